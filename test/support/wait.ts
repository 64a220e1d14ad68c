// Polling and timeouts for tests.
import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `attempt` returns something other than false or undefined without throwing, and returns that value. */
export async function until<T>(attempt: () => T | Promise<T>, seconds = 60, everyMs = 200): Promise<T> {
  const deadline = performance.now() + seconds * 1000;
  for (;;) {
    let failure;
    try {
      const result = await attempt();
      if (result !== false && result !== undefined) return result;
      failure = new Error(`Never came true: ${attempt.toString()}`);
    } catch (error) {
      failure = error;
    }
    if (performance.now() > deadline) throw failure;
    await sleep(everyMs);
  }
}

/** The promise's value, or undefined if it takes longer than `ms`. */
export const atMost = <T>(ms: number, promise: Promise<T>) =>
  Promise.race([promise, sleep(ms, undefined, { ref: false })]);
