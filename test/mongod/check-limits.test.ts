// Tests of the `check` command on input that is very large, or that expands to something very large.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { nestedAliases, times } from "../support/bulk.js";
import { runToEnd } from "../support/processes.js";
import { MAIN } from "../support/sidecar-process.js";

const [RBAC, SERVICES, SET] = ["rbac", "services", "statefulset"].map(
  (name) => `${readFileSync(`k8s-examples/basic/${name}.yaml`, "utf8")}---\n`,
);
const BASIC = RBAC + SERVICES + SET;
const MIB = 1024 * 1024;
const SOUND = { code: 0, stdout: "StatefulSet mongo: nothing would break, and nothing is missing.\n" };

/**
 * Writes `texts` as files in a new directory, and runs the `check` command there. A run that takes over 30 s is killed, and has no exit
 * code.
 */
function check(texts: string[], line = `exec "$0" "$1" check .`) {
  const cwd = mkdtempSync(join(tmpdir(), "manifests-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  texts.forEach((text, index) => writeFileSync(join(cwd, `${index}.yaml`), text));
  return runToEnd("bash", ["-c", line, process.execPath, MAIN], { cwd, timeout: 30_000, killSignal: "SIGKILL" });
}

const setsOf = (bytes: number) => SET.repeat(Math.ceil(bytes / SET.length));
const withMongod = (lines: string) => BASIC.replace(/args:(\s+- (mongod|--.*))+/, () => lines);
const configured = (file: string) =>
  withMongod("command: [mongod, -f, /etc/mongo/mongod.conf]")
    .replace("- { name: data, mountPath: /data/db }", "- { name: config, mountPath: /etc/mongo }\n            $&")
    .replace("      initContainers:", "      volumes: [{ name: config, configMap: { name: config } }]\n$&") +
  JSON.stringify({ kind: "ConfigMap", metadata: { name: "config" }, data: { "mongod.conf": file } });
const WRITTEN_OUT = "with its YAML aliases written out, is over the limit of";

test.each([
  ["nine levels of nested YAML aliases", () => [`${BASIC}padding:\n${nestedAliases()}`], `${WRITTEN_OUT} 32 MiB`],
  ["50 MB of StatefulSets", () => [setsOf(50e6)], "over the limit of 32 MiB"],
  [
    "files that are over the size limit only when added together",
    () => [setsOf(17 * MIB), setsOf(17 * MIB)],
    "over the limit of 32 MiB",
  ],
  [
    "files whose expanded YAML aliases are over the size limit only when added together",
    () => [BASIC, ...Array(4).fill(`text: &a ${"x".repeat(10_000)}\ncopies: [${"*a, ".repeat(1000)}]`)],
    `${WRITTEN_OUT} 32 MiB`,
  ],
  ["a YAML alias inside its own anchor", () => [`${BASIC}loop: &a [*a]`], "over the limit of 100 levels of nesting"],
  ["5,000 nested brackets", () => [`${BASIC}deep: ${"[".repeat(5000)}`], "over the limit of 100 levels of nesting"],
  ["more than 50,000 objects", () => [BASIC, "kind: Secret\n---\n".repeat(50_000)], "over the limit of 50,000 objects"],
  ["501 StatefulSets", () => [SET.repeat(501)], "over the limit of 500 workloads"],
  [
    "nested YAML aliases in mongod's configuration file",
    () => [configured(`net:\n  bindIp:\n${nestedAliases("  ")}`)],
    `${WRITTEN_OUT} 64 KiB`,
  ],
  [
    "a long environment variable that mongod's arguments repeat 200 times",
    () => [
      withMongod(`args: [mongod, "${"$(A) ".repeat(200)}"]`).replace(
        /GLIBC_TUNABLES, .*/,
        `A, value: ${"x".repeat(1000)} }`,
      ),
    ],
    "over the limit of 128 KiB",
  ],
  [
    "an image name of 1,500 characters",
    () => [BASIC.replace(/image: .*/, `image: ${"mongo".repeat(300)}`)],
    "at most 1024 characters",
  ],
])("the `check` command refuses %s, and names the limit", async (_name, texts, words) => {
  expect(await check(texts())).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(words) });
});

test("the `check` command refuses standard input of over 32 MiB", async () => {
  const { code, stderr } = await check([], `exec "$0" "$1" check - < <(yes '# comment' | head -c 100000000)`);
  expect([code, stderr]).toEqual([2, expect.stringContaining("over the limit of 32 MiB")]);
});

test("the `check` command reads a List of 2,000 pods from a pipe", async () => {
  const env = times(40, (index) => `      - name: SETTING_${index}\n        value: some value of the usual length\n`);
  const pod = (index) =>
    `- kind: Pod\n  metadata:\n    name: web-${index}\n  spec:\n    containers:\n    - env:\n${env}`;
  const list = `kind: List\nitems:\n${times(2000, pod)}`;
  expect(await check([BASIC + list], `exec "$0" "$1" check <(cat 0.yaml)`)).toMatchObject(SOUND);
});

test("the `check` command accepts labels that 2,000 objects share through a YAML anchor", async () => {
  const first = `- metadata: { labels: &common { ${times(8, (index) => `label${index}: value, `)} } }\n`;
  const others = times(2000, (index) => `- metadata: { labels: { <<: *common, app: web-${index} } }\n`);
  expect(await check([`${BASIC}kind: List\nitems:\n${first}${others}`])).toMatchObject(SOUND);
});

test("the `check` command accepts a pod selector with a million empty terms", async () => {
  const env = `MONGO_SIDECAR_POD_LABELS, value: "app=mongo${",".repeat(MIB)}"`;
  expect(await check([BASIC.replace('MONGO_SIDECAR_SHORT_TIMERS, value: "true"', env)])).toMatchObject(SOUND);
});
