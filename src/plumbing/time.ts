/**
 * The one way to put a deadline on anything. The task gets a signal by which it can stop early, but need not heed it.
 * Rejects when the time is up, or when `controller` is aborted.
 */
export async function within<T>(
  ms: number,
  task: (signal: AbortSignal) => Promise<T>,
  controller = new AbortController(),
): Promise<T> {
  const { signal } = controller;
  const timer = setTimeout(() => controller.abort(new Error(`no answer within ${ms / 1000} s`)), ms);
  try {
    const aborted = new Promise<never>((_resolve, reject) =>
      signal.addEventListener("abort", () => reject(signal.reason)),
    );
    return await Promise.race([aborted, task(signal)]);
  } finally {
    clearTimeout(timer);
  }
}

/** Calls made while one is under way share its result. */
export function shared<T>(task: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () => (running ??= task().finally(() => (running = undefined)));
}
