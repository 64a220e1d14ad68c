// Tells a dead node from a stalled mongod, by attempting TCP handshakes. A live node's kernel completes or refuses a handshake even
// for a process that has stalled. A dead node does neither.
import { connect, type Socket } from "node:net";

const EVERY_MS = 200;
/**
 * A node counts as dead or cut off after this many unanswered TCP handshake attempts. Attempts are counted rather than time, so that a
 * stall of the sidecar's own process is not mistaken for the node's silence.
 */
const ATTEMPTS_UNTIL_SILENT = 7;

interface Listeners {
  onSilence(): void;
  /** Called when the node completes or refuses a TCP handshake. After a refusal, `refusedPort` is the port that refused. */
  onAnswer(refusedPort?: number): void;
}

export class HandshakeProbe {
  #timer?: NodeJS.Timeout;
  /** The sockets of each TCP handshake attempt that has no answer yet, oldest first. An attempt has one socket for each port. */
  #pendingAttempts: Socket[][] = [];
  #unanswered = 0;

  constructor(
    private readonly host: string,
    private readonly ports: readonly number[],
    private readonly listeners: Listeners,
  ) {}

  start(): void {
    if (this.#timer) return;
    this.#timer = setInterval(() => this.#attemptHandshake(), EVERY_MS);
    this.#attemptHandshake();
  }

  stop(): void {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#resetAttempts();
  }

  #attemptHandshake(): void {
    if (this.#unanswered++ === ATTEMPTS_UNTIL_SILENT) this.listeners.onSilence();
    if (this.#pendingAttempts.length > ATTEMPTS_UNTIL_SILENT)
      for (const socket of this.#pendingAttempts.shift() ?? []) socket.destroy();
    const sockets = this.ports.map((port) =>
      connect({ host: this.host, port })
        .on("connect", () => this.#handleAnswer())
        // Only ECONNREFUSED is an answer from the node. Any other error comes from a router, or from the sidecar's own kernel.
        .on("error", ({ code }: NodeJS.ErrnoException) => code === "ECONNREFUSED" && this.#handleAnswer(port)),
    );
    this.#pendingAttempts.push(sockets);
  }

  #handleAnswer(refusedPort?: number): void {
    this.#resetAttempts();
    this.listeners.onAnswer(refusedPort);
  }

  #resetAttempts(): void {
    for (const socket of this.#pendingAttempts.splice(0).flat()) socket.destroy();
    this.#unanswered = 0;
  }
}
