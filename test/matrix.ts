// npm run test:matrix -- [--short] [versions]: the tests on real servers, on each supported MongoDB.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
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

// Backups refuse MongoDB 5.0. A test in backup-bases.test.ts proves that refusal, and starts a 5.0 of its own.
const BACKUP_REFUSAL = [
  "--project",
  "mongod",
  "backup-bases",
  "--testNamePattern",
  "no base backup is taken of MongoDB 5.0",
];
const WITHOUT_BACKUPS = [
  ...FULL.filter((each) => each !== "test/mongod"),
  ...readdirSync("test/mongod").flatMap((name) => (name.startsWith("backup-") ? [] : `test/mongod/${name}`)),
];

const results = (positionals.length > 0 ? positionals : ["5.0", "6.0", "7.0", "8.0", "8.3"]).map((version) => {
  const mongod = mongodOfVersion(version);
  const passes = (selection: string[]) =>
    spawnSync("test/support/private-hosts.sh", ["npx", "vitest", "run", "--reporter", "verbose", ...selection], {
      stdio: "inherit",
      env: { ...process.env, MONGOMS_SYSTEM_BINARY: mongod, FULL_RUN: "true" },
    }).status === 0;
  const refusesBackups = versionOf(mongod).startsWith("5.");
  const runs = values.short ? [SHORT] : refusesBackups ? [WITHOUT_BACKUPS, BACKUP_REFUSAL] : [FULL];
  const backups = refusesBackups ? "refused" : "supported";
  return { version: versionOf(mongod), backups, passed: runs.map(passes).every(Boolean) };
});
console.table(results);
process.exitCode = results.every(({ passed }) => passed) ? 0 : 1;
