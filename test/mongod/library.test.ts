// Tests of the built `startSidecar`: the example in docs/testing.md on real mongods, and the check of its options.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startSidecar } from "../../dist/index.js";
import { runToEnd } from "../support/processes.js";

test("the example in docs/testing.md runs, and moves the primary from mongo-0 to another member", async () => {
  const [, example] = /## The library[^]*?```js\n([^]*?)```/.exec(readFileSync("docs/testing.md", "utf8"));
  const result = await runToEnd(process.execPath, ["--input-type=module", "--eval", example]);
  expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/^before: mongo-0\nafter: mongo-[12]\n$/) });
});

const listPods = () => ({ pods: [] });

test.each([
  [{ podName: "mongo-0", listPods, log: true }, /log is not an option\. The options are podName, /],
  [{ podName: "mongo-0", listPods, MONGO_PORT: "1" }, /MONGO_PORT is not an option\. .*in settings/],
  [{ podName: "mongo-0" }, /listPods: expected a function/],
  [{ listPods }, /podName: expected a string/],
])("startSidecar(%o) is refused, with a message that names the cause", (options, words) => {
  expect(() => startSidecar({ settings: { MONGO_PORT: "1" }, ...options }).stop()).toThrow(words);
});
