// Network partitions without root. A TCP relay listens at a pod's IP, forwards to the pod's mongod, and drops traffic from across
// the partition.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";

export class Relay {
  readonly #sockets = new Set<Socket>();
  readonly #greetings = new Map<Socket, string>();
  readonly #server = createServer({ noDelay: true }, (socket) => this.#accept(socket));

  /**
   * `drops` decides whether to drop a connection's traffic. It gets the connection's first message, in which a mongod or sidecar
   * names itself.
   */
  constructor(
    private readonly port: number,
    private readonly drops: (greeting: string) => boolean,
  ) {}

  async listen(ip: string) {
    await once(this.#server.listen(this.port, ip), "listening");
    return this;
  }

  /**
   * Acts as a firewall that rejects one side of the partition: refuses all new connections, and resets the open ones that `drops`
   * selects.
   */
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
        // A connection that has lost data is useless, so the relay closes the connection once traffic may flow again.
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
