/** Is told of further bytes that have been through a stage. */
export type Progress = (stage: string, bytes: number) => void;

export const formatBytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

/** One line, which is rewritten a few times a second. What is printed next overwrites it. */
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
