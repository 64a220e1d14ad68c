// Shows the progress of a backup or a restore on a terminal.

/** A callback that is given the name of a stage, and the number of bytes that the stage has processed since the last call. */
export type Progress = (stage: string, bytes: number) => void;

export const formatBytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

/** Shows progress on one terminal line, which is rewritten a few times a second. The next output overwrites that line. */
export function progressOn(terminal: NodeJS.WriteStream): Progress {
  let [current, sum, shownAt] = ["", 0, 0];
  return (stage, bytes) => {
    if (stage !== current) [current, sum, shownAt] = [stage, 0, 0];
    sum += bytes;
    if (!terminal.isTTY || Date.now() - shownAt < 200) return;
    shownAt = Date.now();
    terminal.write(`${stage}: ${formatBytes(sum)}\u001B[K\r`);
  };
}
