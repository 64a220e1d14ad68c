// Runs the commands of docs/getting-started.md on a real cluster.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { findTool } from "../support/programs.js";
import { CONTEXT, Namespace } from "./namespace.js";

test("the commands in docs/getting-started.md work on a real cluster as they are written", async () => {
  const namespace = await Namespace.create();
  await namespace.shell(
    "command -v mongosh || { echo 'This test needs mongosh on the PATH: npm install -g mongosh'; exit 1; }",
  );
  const blocks = [...readFileSync("docs/getting-started.md", "utf8").matchAll(/```sh\n([^]*?)```/g)].map(
    ([, text]) => text,
  );
  // Background commands call kubectl by its path: a shell function would run in a subshell, which `kill` would end in place of kubectl.
  const kubectl = `"${findTool("kubectl")}" --context ${CONTEXT} --namespace ${namespace.name}`;
  const helm = `helm() { "${findTool("helm")}" --kube-context ${CONTEXT} --namespace ${namespace.name} "$@"; }`;
  const output = await namespace.shell([helm, ...blocks].join("\n").replaceAll(/^kubectl (?=.*&)/gm, `${kubectl} `));
  console.log(output);
  expect(output).toMatch(/insertedId: 'first'[^]*HEALTHY: .* survives 1 more failure[^]*_id: 'first'/);
  expect(await namespace.kubectl("get", "secrets", "-o=name")).toBe("");
});
