// Two helpers for asynchronous calls: putting a deadline on a call, and letting concurrent callers share one call.
export interface Deadline {
  /**
   * A signal that is aborted at the deadline, for a task that can stop early. An AbortSignal is costly, so Node creates it only on
   * first use.
   */
  readonly signal: AbortSignal;
}

/** Runs `task` with a deadline of `ms`. Rejects when the time is up, or when `cancel` is aborted. Use this for every deadline. */
export async function withDeadline<T>(
  ms: number,
  task: (deadline: Deadline) => Promise<T>,
  cancel?: AbortController,
): Promise<T> {
  const controller = cancel ?? new AbortController();
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<T>((resolve, reject) => {
      timer = setTimeout(() => {
        const error = new Error(`no answer within ${ms / 1000} s`);
        reject(error);
        controller.abort(error);
      }, ms);
      cancel?.signal.addEventListener("abort", () => reject(cancel.signal.reason));
      task(controller).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
  }
}

/** Wraps `task` so that a call made while the task is already running gets the result of that run, and starts no second run. */
export function singleFlight<T>(task: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () => (running ??= task().finally(() => (running = undefined)));
}
