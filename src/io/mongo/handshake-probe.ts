// Asks a node's kernel for TCP handshakes. It completes or refuses them for a process that has stalled, and a dead node does neither.
import { connect, type Socket } from "node:net";

const EVERY_MS = 200;
/** Knocks are counted, and not the time, so that a stall of this process is not taken for the node's silence. */
const UNANSWERED = 7;

interface Listeners {
  onSilence(): void;
  /** With the port, if the answer was a refusal. */
  onAnswer(refusedAt?: number): void;
}

export class HandshakeProbe {
  #timer?: NodeJS.Timeout;
  /** The sockets of each knock that has no answer yet, oldest first. */
  #waiting: Socket[][] = [];
  #unanswered = 0;

  constructor(
    private readonly host: string,
    private readonly ports: readonly number[],
    private readonly listeners: Listeners,
  ) {}

  start(): void {
    if (this.#timer) return;
    this.#timer = setInterval(() => this.#knock(), EVERY_MS);
    this.#knock();
  }

  stop(): void {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#forget();
  }

  #knock(): void {
    if (this.#unanswered++ === UNANSWERED) this.listeners.onSilence();
    if (this.#waiting.length > UNANSWERED) for (const socket of this.#waiting.shift() ?? []) socket.destroy();
    const sockets = this.ports.map((port) =>
      connect({ host: this.host, port })
        .on("connect", () => this.#answered())
        // Any other error comes from a router, or from our own kernel.
        .on("error", ({ code }: NodeJS.ErrnoException) => code === "ECONNREFUSED" && this.#answered(port)),
    );
    this.#waiting.push(sockets);
  }

  #answered(refusedAt?: number): void {
    this.#forget();
    this.listeners.onAnswer(refusedAt);
  }

  #forget(): void {
    for (const socket of this.#waiting.splice(0).flat()) socket.destroy();
    this.#unanswered = 0;
  }
}
