// Tests a release's artifacts as their users would use them: outside the checkout, with the examples exactly as the docs give them.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { load, loadAll } from "js-yaml";
import { afterAll, beforeAll, expect, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";

const { version, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const scratch = mkdtempSync(join(tmpdir(), "package-"));
const out = join(scratch, "release");
const FLAGS = ["--image", "registry.example/Team/sidecar", "--source", "https://code.example/team/sidecar"];
// Leave out vitest's and npm's own environment variables, which would make the nested runs act as part of this test run.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(VITEST|NODE_|npm_(?!config_registry))/.test(name)),
  ),
  PATH: `${dirname(findTool("helm"))}:${process.env.PATH}`,
};
const release = (tag: string, to = out) =>
  runToEnd(process.execPath, ["scripts/release.mjs", "--tag", tag, "--out", to, ...FLAGS], { env });

beforeAll(async () => {
  const { code, stderr } = await release(`v${version}`);
  if (code !== 0) throw new Error(stderr);
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Installs the package from `source` into a new project, and there type-checks and runs the examples of docs/testing.md. */
async function installAndRunExamples(name: string, source: string) {
  const cwd = join(scratch, name);
  mkdirSync(cwd);
  const run = async (command: string) => {
    const { code, stdout, stderr } = await runToEnd("sh", ["-c", command], { cwd, env });
    expect(code, `${command}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  };
  const example = (language: string) =>
    new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``).exec(readFileSync("docs/testing.md", "utf8"))[1];
  const compilerOptions = { strict: true, module: "nodenext", target: "es2022", noEmit: true, types: ["node"] };
  const files = {
    "package.json": "{}",
    "tsconfig.json": JSON.stringify({
      compilerOptions: { ...compilerOptions, skipLibCheck: true },
      include: ["*.mts"],
    }),
    "package-types.json": JSON.stringify({ compilerOptions, files: ["package-types.cts"] }),
    "package-types.cts":
      'import { startReplicaSet, startSidecar } from "mongo-k8s-sidecar";\nvoid [startReplicaSet, startSidecar];\n',
    "payments.test.mts": example("ts"),
    "step-down.test.js": `${example("js")}
      test("the example's client is connected", () => client.db().command({ ping: 1 }));`,
    "library.test.js":
      'test("startSidecar loads", () => expect(() => require("mongo-k8s-sidecar").startSidecar({ podName: "?", listPods() {} })).toThrow("POD_NAME"));',
    "node-test.mjs": `import { test } from "node:test"; import { startReplicaSet } from "mongo-k8s-sidecar";
      test("one member", async () => (await startReplicaSet({ members: 1 })).stop());`,
  };
  for (const [file, text] of Object.entries(files)) writeFileSync(join(cwd, file), text);
  expect(files["payments.test.mts"].trim().split("\n").length).toBeLessThan(15);

  await run(`npm install --no-audit --no-fund --save-dev '${source}'`);
  expect(readdirSync(join(cwd, "node_modules")).filter((each) => !each.startsWith("."))).toEqual(["mongo-k8s-sidecar"]);
  const tools = ["mongodb", "vitest", "typescript", "@types/node"].map((each) => `'${each}@${devDependencies[each]}'`);
  await run(`npm install --no-audit --no-fund --prefer-offline --save-dev jest@30 ${tools.join(" ")}`);
  await run("npx tsc && npx tsc -p package-types.json");
  await run("npx vitest run payments");
  await run("npx jest step-down library");
  await run("node --test node-test.mjs");
  return { installed: join(cwd, "node_modules/mongo-k8s-sidecar"), run };
}

test("the npm package installs with no dependencies, and the examples in docs/testing.md run with it", async () => {
  const tarball = join(out, `team-mongo-k8s-sidecar-${version}.tgz`);
  const { installed } = await installAndRunExamples("packed", `mongo-k8s-sidecar@file:${tarball}`);
  expect(readFileSync(join(installed, "dist/library.cjs"), "utf8")).not.toContain("KubeConfig");
  const links = [...readFileSync(join(installed, "README.md"), "utf8").matchAll(/\]\((?!https:|#)([^)#]+)/g)];
  expect(links.map(([, path]) => path).filter((path) => !existsSync(join(installed, path)))).toEqual([]);

  const bed = await testbed({ main: join(installed, "dist/main.js") });
  await bed.form(1);
  expect(await bed.allSteps()).toEqual(["initiate mongo-0"]);
});

fullRunTest(
  "the package installs from a tarball that is packed in a fresh clone, and both the examples in docs/testing.md and the `demo` command run with it",
  async () => {
    const clone = join(scratch, "clone");
    execFileSync("git", ["clone", "--quiet", ".", clone]);
    expect(await runToEnd("sh", ["-c", "npm ci && npm pack"], { cwd: clone, env })).toMatchObject({ code: 0 });
    const { run } = await installAndRunExamples("cloned", join(clone, `mongo-k8s-sidecar-${version}.tgz`));
    expect(await run("node_modules/.bin/mongo-k8s-sidecar demo")).toMatch(
      /writes paused for [^]* 0 of \d+ acknowledged writes are lost/,
    );
  },
);

test("the packaged chart names the sidecar image of the same release", () => {
  const rendered = execFileSync(findTool("helm"), ["template", "db", join(out, `mongo-${version}.tgz`)], {
    encoding: "utf8",
  });
  const images = JSON.stringify(loadAll(rendered)).match(/(?<="image":")[^"]+/g);
  expect([...new Set(images)].sort()).toEqual([
    "docker.io/library/mongo:8.0",
    `registry.example/team/sidecar:${version}`,
  ]);
});

test("the kubectl plugin runs under kubectl when it is installed as its krew manifest says", async () => {
  const { metadata, spec } = load(readFileSync(join(out, "mongo-sidecar.yaml"), "utf8"));
  const [{ uri, sha256, bin }] = spec.platforms;
  const file = `kubectl-mongo_sidecar-${version}.tar.gz`;
  expect([uri, spec.version]).toEqual([
    `https://code.example/team/sidecar/releases/download/v${version}/${file}`,
    `v${version}`,
  ]);
  expect(
    createHash("sha256")
      .update(readFileSync(join(out, file)))
      .digest("hex"),
  ).toBe(sha256);
  const store = mkdtempSync(join(scratch, "krew-"));
  execFileSync("tar", ["-xzf", join(out, file)], { cwd: store });
  symlinkSync(join(store, bin), join(store, `kubectl-${metadata.name.replace("-", "_")}`));
  const result = await runToEnd(findTool("kubectl"), ["mongo-sidecar", "--help"], {
    env: { PATH: `${store}:${process.env.PATH}` },
  });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/history[^]*switchover/) });
});

test("the release script builds nothing for a tag that differs from the version in package.json", async () => {
  const to = join(scratch, "refused");
  expect([await release("v99.0.0", to), existsSync(to)]).toMatchObject([
    { code: 1, stderr: expect.stringContaining("as in package.json") },
    false,
  ]);
});

test("the image's bill of materials lists the packages in the image's bundles, and no build tool", () => {
  const { components } = JSON.parse(readFileSync("dist/image.cdx.json", "utf8"));
  const names = components.map(({ name }) => name);
  // A package URL with the unscoped name would identify an unrelated package on npm.
  expect(components.filter(({ purl }) => purl?.startsWith("pkg:npm/mongo-k8s-sidecar@"))).toEqual([]);
  expect(names).toEqual(
    expect.arrayContaining(["mongo-k8s-sidecar", "mongodb", "@kubernetes/client-node", "pino", "node-forge"]),
  );
  expect(names.filter((name) => /esbuild|typescript|vitest|memory-server/.test(name))).toEqual([]);
});
