export interface Deadline {
  /** For a task that can stop early. A signal is costly, and is made only when it is taken. */
  readonly signal: AbortSignal;
}

/** The one way to put a deadline on anything. Rejects when the time is up, or when `cancel` is aborted. */
export async function within<T>(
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

/** Calls made while one is under way share its result. */
export function shared<T>(task: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () => (running ??= task().finally(() => (running = undefined)));
}
