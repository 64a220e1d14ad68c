// A connection on which a mongod says `hello` several times a second, unasked. That needs no login.
// The driver's monitor does the same for four times the CPU, and cannot tell a silent node from a stalled process.
import { connect, type Socket } from "node:net";
import { connect as connectTls, type ConnectionOptions } from "node:tls";
import { BSON, type Document } from "mongodb";
import type { WatchListeners } from "./client.js";
import type { Endpoint } from "./connection.js";
import { parsePosition } from "./documents.js";
import { HandshakeProbe } from "./handshake-probe.js";

const REPORT_EVERY_MS = 400;
const OVERDUE_MS = 600;
/** A connection that says nothing for so long, although its node answers, is opened again. */
const BROKEN_MS = 10_000;
const OP_MSG = 2013;
const EXHAUST_ALLOWED = 1 << 16;
/** The message's header, its flags, and the kind of its only section. */
const BODY_AT = 21;
const LONGEST_REPLY = 1 << 20;

function encode(command: Document, flags: number): Buffer {
  const message = Buffer.concat([Buffer.alloc(BODY_AT), BSON.serialize({ ...command, $db: "admin" })]);
  message.writeInt32LE(message.length, 0);
  message.writeInt32LE(OP_MSG, 12);
  message.writeInt32LE(flags, 16);
  return message;
}

export class HelloStream {
  readonly #socket: Socket;
  readonly #handshakeProbe: HandshakeProbe;
  #unread: Buffer = Buffer.alloc(0);
  #heardAt?: number;

  /** `otherPort` is any other on the same node, for when mongod's own has no room for a connection. */
  constructor(
    { ip: host, port }: Endpoint,
    otherPort: number,
    appName: string,
    tls: ConnectionOptions | undefined,
    private readonly listeners: WatchListeners,
  ) {
    this.#handshakeProbe = new HandshakeProbe(host, [port, otherPort], {
      onSilence: () => listeners.onSilence(true),
      onAnswer: (refusedAt) => {
        listeners.onSilence(false);
        if (refusedAt === port || performance.now() - (this.#heardAt ?? 0) > BROKEN_MS) this.#end();
      },
    });
    this.#socket = (tls ? connectTls({ ...tls, host, port }) : connect({ host, port }))
      .on("data", (chunk: Buffer) => this.#receive(chunk))
      .on("timeout", () => (this.#heardAt === undefined ? this.close() : this.#handshakeProbe.start()))
      .on("error", () => this.#end())
      .on("end", () => this.#end())
      .setTimeout(BROKEN_MS);
    // The server wants all three, and shows them in its log.
    const client = {
      application: { name: appName },
      driver: { name: "mongo-k8s-sidecar", version: "1" },
      os: { type: "Linux" },
    };
    this.#socket.write(encode({ hello: 1, client }, 0));
  }

  #closed = false;

  get closed(): boolean {
    return this.#closed;
  }

  close(): void {
    this.#closed = true;
    this.#handshakeProbe.stop();
    this.#socket.destroy();
  }

  #end(): void {
    if (this.#closed) return;
    this.close();
    if (this.#heardAt !== undefined) this.listeners.onClose();
  }

  #receive(chunk: Buffer): void {
    this.#unread = this.#unread.length === 0 ? chunk : Buffer.concat([this.#unread, chunk]);
    while (this.#unread.length >= BODY_AT && !this.#closed) {
      const length = this.#unread.readInt32LE(0);
      if (length > LONGEST_REPLY) return this.#end();
      if (length > this.#unread.length) return;
      let reply: Document;
      try {
        reply = BSON.deserialize(this.#unread.subarray(BODY_AT, length), { promoteLongs: true });
      } catch {
        return this.#end();
      }
      this.#unread = this.#unread.subarray(length);
      this.#report(reply);
    }
  }

  #report({ ok, isWritablePrimary, lastWrite, topologyVersion }: Document): void {
    // A mongod that is shutting down answers with an error.
    if (!ok || !topologyVersion) return this.#end();
    if (this.#heardAt === undefined) {
      const version = { ...topologyVersion, counter: BSON.Long.fromNumber(topologyVersion.counter) };
      const hello = { hello: 1, topologyVersion: version, maxAwaitTimeMS: REPORT_EVERY_MS };
      this.#socket.setTimeout(OVERDUE_MS).write(encode(hello, EXHAUST_ALLOWED));
    }
    this.#heardAt = performance.now();
    this.#handshakeProbe.stop();
    this.listeners.onReport(isWritablePrimary === true, parsePosition(lastWrite?.opTime));
  }
}
