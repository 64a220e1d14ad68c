// The progress line of a backup or a restore.
import { expect, test } from "vitest";
import { formatBytes, progressLine, progressOn } from "../../../../src/tools/backup/progress.js";

test.each([
  [undefined, 1000, "Copying"],
  [0, 1000, "Copying"],
  [0.25, 30_000, "Copying: 25%, 1 min 30 s left"],
  [0.999, 1000, "Copying: 99%, 1 s left"],
])(
  "in the progress line of a backup or restore, a stage with the fraction %s done after %s ms is shown as %j",
  (fraction, ms, line) => expect(progressLine("Copying", fraction, ms)).toBe(line),
);

test("the size of a backup is shown in decimal megabytes", () => expect(formatBytes(1_540_000)).toBe("1.5 MB"));

function shownOn(isTTY: boolean) {
  const lines: string[] = [];
  const progress = progressOn({ isTTY, write: (line) => lines.push(line) });
  for (const [stage, fraction] of [["A"], ["A", 0.5], ["A", 1], ["B"]]) progress(stage, fraction);
  return lines;
}

test("a backup or restore shows each stage's start and end on a terminal at once, and no update that follows another immediately", () =>
  expect(shownOn(true)).toEqual(["A\u001B[K\r", "A: 100%, 0 s left\u001B[K\r", "B\u001B[K\r"]));

test("a backup or restore writes no progress line to a pipe", () => expect(shownOn(false)).toEqual([]));
