// Shows the progress of a backup or a restore on a terminal.

/**
 * A callback that is given the name of a stage of a backup or restore, and, where that is known, the fraction of the stage that is done.
 */
export type Progress = (stage: string, fraction?: number) => void;

export const NO_PROGRESS: Progress = () => undefined;

export const formatBytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

/** The progress line for a stage that has run for `elapsedMs`, such as "Copying the base: 25%, 1 min 30 s left". */
export function progressLine(stage: string, fraction: number | undefined, elapsedMs: number): string {
  if (!fraction) return stage;
  const seconds = Math.ceil((elapsedMs / 1000 / fraction) * (1 - fraction));
  const minutes = seconds >= 60 ? `${Math.floor(seconds / 60)} min ` : "";
  return `${stage}: ${Math.floor(100 * fraction)}%, ${minutes}${seconds % 60} s left`;
}

/** Shows progress on one terminal line, which is rewritten a few times a second. The next output overwrites that line. */
export function progressOn(terminal: NodeJS.WriteStream): Progress {
  let [current, startedAt, shownAt] = ["", 0, 0];
  return (stage, fraction) => {
    if (stage !== current) [current, startedAt, shownAt] = [stage, Date.now(), 0];
    if (!terminal.isTTY || (Date.now() - shownAt < 200 && fraction !== 1)) return;
    shownAt = Date.now();
    terminal.write(`${progressLine(stage, fraction, shownAt - startedAt)}\u001B[K\r`);
  };
}
