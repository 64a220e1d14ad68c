// Fakes for the clock, DNS and the connection to a mongod. They do not import vitest, so the mutation runner can use them.
import dns from "node:dns/promises";
import { syncBuiltinESMExports } from "node:module";
import { setImmediate } from "node:timers/promises";
import { MongoNetworkError, MongoServerError } from "mongodb";

/** Wraps a test in a fake clock. `performance.now` and `setTimeout` stand still until the test calls `advance`. */
export const onClock =
  (run) =>
  async (...row) => {
    const real = { setTimeout, clearTimeout };
    const timers = new Set<{ at: number; fire: () => void }>();
    let now = 1_000_000;
    performance.now = () => now;
    Object.assign(globalThis, {
      setTimeout(fire, ms) {
        const timer = { at: now + ms, fire };
        timers.add(timer);
        return timer;
      },
      clearTimeout: (timer) => timers.delete(timer) || real.clearTimeout(timer),
    });
    async function advance(ms: number) {
      const end = now + ms;
      for (;;) {
        await setImmediate();
        const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        now = next?.at ?? end;
        if (!next) return;
        timers.delete(next);
        next.fire();
      }
    }
    try {
      await run(advance, ...row);
    } finally {
      delete performance.now;
      Object.assign(globalThis, real);
    }
  };

export const never = () => new Promise(() => {});
export const after = (ms: number, value) => new Promise((resolve) => setTimeout(() => resolve(value), ms));
/** The promise's value if the promise has already resolved, and otherwise "pending". */
export const valueOrPending = (promise) => Promise.race([promise, setImmediate("pending")]);

export async function withDns<T>(lookup, run: () => Promise<T>) {
  const real = dns.lookup;
  dns.lookup = lookup;
  syncBuiltinESMExports();
  try {
    return await run();
  } finally {
    dns.lookup = real;
    syncBuiltinESMExports();
  }
}

export const serverError = (code: number, message = "no") => new MongoServerError({ code, message });
export const systemError = (code: string, syscall?: string) => Object.assign(new Error(code), { code, syscall });
export const networkError = (code: string, syscall?: string) =>
  new MongoNetworkError(code, { cause: systemError(code, syscall) });
export const batch = (...firstBatch) => ({ cursor: { firstBatch } });

/**
 * A fake connection to a mongod. `answers` is keyed by a command's name, or by its name and value ("find oplog.rs"). An answer is
 * a document, an error to throw, or a function that returns either. `sent` records each command, with its database as `$db`.
 */
export function connectionWith(answers, access = {}) {
  const sent = [];
  const answer = async (command, $db = "admin") => {
    sent.push({ ...command, $db });
    const [[name, value] = []] = Object.entries(command);
    const given = answers[`${name} ${String(value)}`] ?? answers[name] ?? serverError(59, `no such command: ${name}`);
    const reply = typeof given === "function" ? await given(command, $db) : given;
    if (reply instanceof Error) throw reply;
    return reply;
  };
  return {
    access,
    sent,
    closed: false,
    read: answer,
    run: (command, _deadlineMs, database?) => answer(command, database),
    greet: () => answer({ greet: 1 }),
    close() {
      this.closed = true;
    },
  };
}

/** A function that returns the next answer on each call, and then keeps returning the last answer. */
export const inTurn =
  (...answers) =>
  () =>
    answers.length > 1 ? answers.shift() : answers[0];
