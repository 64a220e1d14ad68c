// What a backup process must undo before it ends on a signal: a member's `fsyncLock`, a scratch mongod, a scratch directory.

const EXIT_WITHIN_MS = 20_000;
const pending = new Set<() => Promise<unknown>>();
let isExiting = false;

/** Runs `work`, and then `undo` exactly once: when the work has ended in any way, or when the process is told to end. */
export async function withUndo<T>(work: () => Promise<T>, undo: () => Promise<unknown>): Promise<T> {
  if (isExiting) throw new Error("The process is ending.");
  let undoing: Promise<unknown> | undefined;
  const undoOnce = (): Promise<unknown> => (undoing ??= undo().finally(() => pending.delete(undoOnce)));
  pending.add(undoOnce);
  const result = await work().catch(async (error: unknown) => {
    // If both the work and its clean-up fail, the work's error is the cause, so the clean-up's error must not hide it.
    await undoOnce().catch(() => undefined);
    throw error;
  });
  await undoOnce();
  return result;
}

export async function undoAllAndExit(): Promise<never> {
  isExiting = true;
  setTimeout(() => process.exit(1), EXIT_WITHIN_MS);
  for (const undo of [...pending].reverse()) await undo().catch(() => undefined);
  process.exit(1);
}
