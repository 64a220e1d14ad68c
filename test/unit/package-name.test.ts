// The name mongo-k8s-sidecar on npm belongs to an unrelated package, so nothing in this repository may make a package manager fetch it.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const PACKAGE_MANAGER = /\b(?:npm|npx|pnpm|pnpx|yarn|bun|bunx|deno)\s[^\n`;&|#]*/g;
/** The unscoped name as a whole argument, with or without a version. An alias for a scoped package does not match. */
const UNSCOPED_ARGUMENT = /(?:[\s="']|npm:)mongo-k8s-sidecar(?:@(?!npm:@)|[\s"',)]|\.?$|\.\s)/;
const UNSCOPED_DEPENDENCY = /"mongo-k8s-sidecar":\s*"(?:[\d^~*>]|latest)[^\n]*/g;

function fetchesIn(text: string) {
  const commands = text.replaceAll(/\\\r?\n/g, " ").match(PACKAGE_MANAGER) ?? [];
  return [...commands.filter((command) => UNSCOPED_ARGUMENT.test(command)), ...(text.match(UNSCOPED_DEPENDENCY) ?? [])];
}

test("no command in the docs, the chart, the examples, the messages, the scripts or the tests fetches the unscoped npm name mongo-k8s-sidecar, which is an unrelated package", () => {
  const folders = ["docs", "k8s-examples", "src", "scripts", "test", ".github", ".ci"];
  const paths = [
    ...readdirSync("."),
    ...folders.flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name))),
  ].filter((path) => statSync(path).isFile() && !import.meta.filename.endsWith(path));
  expect(paths).toEqual(expect.arrayContaining(["README.md", "k8s-examples/chart/templates/NOTES.txt"]));
  expect(paths.flatMap((path) => fetchesIn(readFileSync(path, "utf8")).map((line) => `${path}: ${line}`))).toEqual([]);
});

test.each([
  ["npm i -D mongodb mongo-k8s-sidecar", 1],
  ["npm install \\\n  mongo-k8s-sidecar@1.0.0", 1],
  ["Run `npx mongo-k8s-sidecar`.", 1],
  ["npm exec --package=mongo-k8s-sidecar -- demo", 1],
  ["yarn add 'mongo-k8s-sidecar'", 1],
  ["deno run npm:mongo-k8s-sidecar", 1],
  ['"mongo-k8s-sidecar": "^1.0.0"', 1],
  ["npm install mongo-k8s-sidecar@npm:@team/mongo-k8s-sidecar", 0],
  ["npm install ./mongo-k8s-sidecar-1.0.0.tgz", 0],
  ["npm ci && mongo-k8s-sidecar status", 0],
])("the search for commands that fetch the unscoped npm package, given %j, finds %i", (text, count) => {
  expect(fetchesIn(text)).toHaveLength(count);
});

test("the repository's package.json is marked private, so that only the release's scoped copy can be published to npm", () => {
  expect(JSON.parse(readFileSync("package.json", "utf8")).private).toBe(true);
});
