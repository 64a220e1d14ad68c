// Runs the example in docs/library.md against real mongods.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runToEnd } from "../support/processes.js";

test("the example in docs/library.md runs, and moves the primary from mongo-0 to another member", async () => {
  const [, example] = /```js\n([^]*?)```/.exec(readFileSync("docs/library.md", "utf8"));
  const result = await runToEnd(process.execPath, ["--input-type=module", "--eval", example]);
  expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/^before: mongo-0\nafter: mongo-[12]\n$/) });
});
