// npm run test:matrix -- [--short] [versions]: the tests on real servers, on each supported MongoDB.
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";
import { mongodOfVersion, versionOf } from "./support/programs.js";

const { values, positionals } = parseArgs({ options: { short: { type: "boolean" } }, allowPositionals: true });
const SHORT = ["--project", "mongod", "--testNamePattern", "every pod restarts with|of 3 members, a killed"];
// The tests in test/kube whose results depend on MongoDB's version, and which are therefore run on each version.
const FULL = [
  "--project",
  "quick",
  "--project",
  "mongod",
  "--project",
  "kube",
  "test/mongod",
  "kube/tls",
  "kube/sharding",
  "kube/membership",
  "kube/new-names",
  "kube/fencing",
  "kube/lone-pod",
];

const results = (positionals.length > 0 ? positionals : ["5.0", "6.0", "7.0", "8.0", "8.3"]).map((version) => {
  const mongod = mongodOfVersion(version);
  const vitest = ["npx", "vitest", "run", "--reporter", "verbose", ...(values.short ? SHORT : FULL)];
  const { status } = spawnSync("test/support/private-hosts.sh", vitest, {
    stdio: "inherit",
    env: { ...process.env, MONGOMS_SYSTEM_BINARY: mongod, FULL_RUN: "true" },
  });
  return { version: versionOf(mongod), passed: status === 0 };
});
console.table(results);
process.exitCode = results.every(({ passed }) => passed) ? 0 : 1;
