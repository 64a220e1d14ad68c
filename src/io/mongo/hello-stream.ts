// A raw connection on which a mongod streams `hello` replies several times a second. Streaming `hello` needs no login.
// The driver's monitor does the same for four times the CPU, and cannot tell a silent node from a stalled process.
import { connect, type Socket } from "node:net";
import { connect as connectTls, type ConnectionOptions } from "node:tls";
import { BSON, type Document } from "mongodb";
import type { WatchListeners } from "./client.js";
import type { Endpoint } from "./connection.js";
import { parsePosition } from "./documents.js";
import { HandshakeProbe } from "./handshake-probe.js";

const REPORT_EVERY_MS = 400;
/** After this long without a `hello` reply, TCP handshakes with the mongod's node are attempted. */
const OVERDUE_MS = 600;
/**
 * A connection that brings no `hello` reply for this long, although the node answers TCP handshakes, is closed so that it is reopened.
 */
const BROKEN_MS = 10_000;
const OP_MSG = 2013;
const EXHAUST_ALLOWED = 1 << 16;
/** The offset of the BSON body in an OP_MSG: after the header, the flags, and the kind byte of the only section. */
const BODY_OFFSET = 21;
const MAX_REPLY_BYTES = 1 << 20;

function encode(command: Document, flags: number): Buffer {
  const message = Buffer.concat([Buffer.alloc(BODY_OFFSET), BSON.serialize({ ...command, $db: "admin" })]);
  message.writeInt32LE(message.length, 0);
  message.writeInt32LE(OP_MSG, 12);
  message.writeInt32LE(flags, 16);
  return message;
}

export class HelloStream {
  readonly #socket: Socket;
  readonly #handshakeProbe: HandshakeProbe;
  #unread: Buffer = Buffer.alloc(0);
  #lastReplyAt?: number;

  /**
   * `otherPort` is a second port of the same pod. The TCP handshakes that test whether the node is alive go there too, in case
   * mongod's listen queue is full.
   */
  constructor(
    { ip: host, port }: Endpoint,
    otherPort: number,
    appName: string,
    tls: ConnectionOptions | undefined,
    private readonly listeners: WatchListeners,
  ) {
    this.#handshakeProbe = new HandshakeProbe(host, [port, otherPort], {
      onSilence: () => listeners.onSilence(true),
      onAnswer: (refusedPort) => {
        listeners.onSilence(false);
        if (refusedPort === port || performance.now() - (this.#lastReplyAt ?? 0) > BROKEN_MS) this.#closeAsLost();
      },
    });
    this.#socket = (tls ? connectTls({ ...tls, host, port }) : connect({ host, port }))
      .on("data", (chunk: Buffer) => this.#receive(chunk))
      .on("timeout", () => (this.#lastReplyAt === undefined ? this.close() : this.#handshakeProbe.start()))
      .on("error", () => this.#closeAsLost())
      .on("end", () => this.#closeAsLost())
      .setTimeout(BROKEN_MS);
    // mongod requires `application`, `driver` and `os` in the client metadata, and shows them in its log.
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

  #closeAsLost(): void {
    if (this.#closed) return;
    this.close();
    if (this.#lastReplyAt !== undefined) this.listeners.onClose();
  }

  #receive(chunk: Buffer): void {
    this.#unread = this.#unread.length === 0 ? chunk : Buffer.concat([this.#unread, chunk]);
    while (this.#unread.length >= BODY_OFFSET && !this.#closed) {
      const length = this.#unread.readInt32LE(0);
      if (length > MAX_REPLY_BYTES) return this.#closeAsLost();
      if (length > this.#unread.length) return;
      let reply: Document;
      try {
        reply = BSON.deserialize(this.#unread.subarray(BODY_OFFSET, length), { promoteLongs: true });
      } catch {
        return this.#closeAsLost();
      }
      this.#unread = this.#unread.subarray(length);
      this.#report(reply);
    }
  }

  #report({ ok, isWritablePrimary, lastWrite, topologyVersion }: Document): void {
    // A mongod that is shutting down answers `hello` with an error.
    if (!ok || !topologyVersion) return this.#closeAsLost();
    if (this.#lastReplyAt === undefined) {
      const version = { ...topologyVersion, counter: BSON.Long.fromNumber(topologyVersion.counter) };
      const hello = { hello: 1, topologyVersion: version, maxAwaitTimeMS: REPORT_EVERY_MS };
      this.#socket.setTimeout(OVERDUE_MS).write(encode(hello, EXHAUST_ALLOWED));
    }
    this.#lastReplyAt = performance.now();
    this.#handshakeProbe.stop();
    this.listeners.onReport(isWritablePrimary === true, parsePosition(lastWrite?.opTime));
  }
}
