// Extends the fake clock of fakes.ts to `setInterval` and to the `setTimeout` of node:timers/promises.
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { onClock } from "./fakes.js";

/** Like `onClock`, for code that also uses intervals or sleeps. */
export const onClockWithAllTimers = (run) =>
  onClock(async (advance, ...row) => {
    const real = { setInterval, clearInterval };
    const realSleep = timers.setTimeout;
    Object.assign(globalThis, {
      setInterval(fire, ms) {
        const interval = { timer: undefined };
        const tick = () => {
          interval.timer = setTimeout(tick, ms);
          fire();
        };
        interval.timer = setTimeout(tick, ms);
        return interval;
      },
      clearInterval: (interval) => (interval?.timer ? clearTimeout(interval.timer) : real.clearInterval(interval)),
    });
    timers.setTimeout = (ms, value, { signal } = {}) =>
      new Promise((resolve, reject) => {
        signal?.throwIfAborted();
        const onAbort = () => reject(signal.reason);
        signal?.addEventListener("abort", onAbort);
        setTimeout(() => {
          signal?.removeEventListener("abort", onAbort);
          resolve(value);
        }, ms);
      });
    syncBuiltinESMExports();
    try {
      await run(advance, ...row);
    } finally {
      Object.assign(globalThis, real);
      timers.setTimeout = realSleep;
      syncBuiltinESMExports();
    }
  });
