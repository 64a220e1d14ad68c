// Partitions without root: a pod's IP is a relay to its mongod, which drops the traffic of pods on the other side.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";

export class Relay {
  readonly #sockets = new Set<Socket>();
  readonly #greetings = new Map<Socket, string>();
  readonly #server = createServer({ noDelay: true }, (socket) => this.#accept(socket));

  /** `drops` is given a connection's first message, in which a mongod or a sidecar says who it is. */
  constructor(
    private readonly port: number,
    private readonly drops: (greeting: string) => boolean,
  ) {}

  async listen(ip: string) {
    await once(this.#server.listen(this.port, ip), "listening");
    return this;
  }

  /** Takes no new connection, and resets those that it would drop: a firewall that refuses one side. */
  refuse() {
    this.#server.close();
    for (const [socket, greeting] of this.#greetings) if (this.drops(greeting)) socket.destroy();
  }

  close() {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #accept(client: Socket) {
    const server = connect({ port: this.port, host: "127.0.0.1", noDelay: true });
    let greeting: string | undefined;
    let lost = false;
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      this.#sockets.add(from);
      from.on("data", (chunk) => {
        greeting ??= chunk.toString("latin1");
        this.#greetings.set(from, greeting);
        // A stream with a gap is useless, so it is closed when traffic flows again.
        if (this.drops(greeting)) lost = true;
        else if (lost) from.destroy();
        else to.write(chunk);
      });
      from
        .on("error", () => {})
        .on("close", () => (this.#sockets.delete(from), this.#greetings.delete(from), to.destroy()));
    }
  }
}
