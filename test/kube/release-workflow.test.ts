// Runs the shell steps of .github/workflows/release.yaml, with a real npm, against local stand-ins. The steps that use an action are not
// run: a push of the image is only counted, and the jobs share one directory in place of an artifact.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { load } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { fullRunTest } from "../support/fixture.js";
import { runToEnd } from "../support/processes.js";
import { installCommands, npmRegistry } from "../support/release-services.js";

const { jobs } = load(readFileSync(".github/workflows/release.yaml", "utf8"));
const PACKAGE = "@some-team/mongo-k8s-sidecar";
const CHECKOUT = ["README.md", "LICENSE", "CHANGELOG.md", "docs", "dist", "k8s-examples", "scripts", "node_modules"];

/** A test checkout of the repository Some-Team/sidecar at the tag of `version`, and the services that the workflow publishes to. */
async function repositoryAt(version: string) {
  const scratch = mkdtempSync(join(tmpdir(), "workflow-"));
  onTestFinished(() => rmSync(scratch, { recursive: true, force: true }));
  const [cwd, commands] = [join(scratch, "checkout"), join(scratch, "commands")];
  mkdirSync(cwd);
  for (const path of CHECKOUT) symlinkSync(resolve(path), join(cwd, path));
  writeFileSync(
    join(cwd, "package.json"),
    JSON.stringify({ ...JSON.parse(readFileSync("package.json", "utf8")), version }),
  );
  // The workflow's Node 24 comes with npm 11. The npm of an older Node has no trusted publishing.
  execFileSync("npm", ["install", "--prefix", scratch, "--prefer-offline", "--no-audit", "--silent", "npm@11"]);
  const [registry, recorded] = [await npmRegistry(), installCommands(commands)];
  const env = {
    PATH: `${commands}:${scratch}/node_modules/.bin:${process.env.PATH}`,
    HOME: scratch,
    npm_config_registry: registry.url,
    GITHUB_ACTIONS: "true",
    GITHUB_SERVER_URL: "https://code.example",
    GITHUB_REPOSITORY: "Some-Team/sidecar",
    GITHUB_REF_NAME: `v${version}`,
  };
  const identity = { ACTIONS_ID_TOKEN_REQUEST_URL: `${registry.url}/identity`, ACTIONS_ID_TOKEN_REQUEST_TOKEN: "job" };
  const succeeded = new Set(["test"]);
  let imagePushes = 0;

  /** Runs each job that has not succeeded and whose `needs` have, as "Re-run failed jobs" does. Returns the failed steps' output. */
  async function run() {
    let failures = "";
    for (const [name, { needs = [], steps, permissions }] of Object.entries(jobs)) {
      if (succeeded.has(name) || ![needs].flat().every((each) => succeeded.has(each))) continue;
      const failure = await runSteps(steps, { ...env, ...(permissions?.["id-token"] === "write" && identity) });
      if (failure === undefined) succeeded.add(name);
      else failures += `${name}: ${failure}`;
    }
    return failures;
  }

  async function runSteps(steps, jobEnv) {
    for (const step of steps) {
      if (step.with?.push) imagePushes++;
      if (!step.run || step.run === "npm ci") continue;
      const { code, stdout, stderr } = await runToEnd("bash", ["-ec", step.run], { cwd, env: jobEnv });
      if (code !== 0) return stdout + stderr;
    }
    return undefined;
  }

  function runAllJobsAgain() {
    for (const name of Object.keys(jobs)) if (name !== "test") succeeded.delete(name);
    rmSync(join(cwd, "release"), { recursive: true });
    return run();
  }

  const published = () => ({
    packages: [...registry.packages.keys()],
    imagePushes,
    charts: recorded("charts"),
    assets: recorded("assets").sort(),
  });
  /** Runs a command in an empty project that uses the stand-in registry, and returns the command's output. */
  async function runAsUser(command: string) {
    const project = mkdtempSync(join(scratch, "project-"));
    writeFileSync(join(project, "package.json"), "{}");
    const { stdout, stderr } = await runToEnd("bash", ["-ec", command], { cwd: project, env });
    return stdout + stderr;
  }

  const packedPage = (page: string) =>
    execFileSync("tar", ["-xzOf", `release/some-team-mongo-k8s-sidecar-${version}.tgz`, `package/docs/${page}`], {
      cwd,
      encoding: "utf8",
    });
  return {
    runAsUser,
    packedPage,
    registry,
    recorded,
    published,
    run,
    runAllJobsAgain,
    outageFile: join(commands, "outage"),
  };
}

test("a release that npm refuses publishes nothing, and a release that fails later is completed by running it again", async () => {
  const { registry, recorded, published, runAsUser, packedPage, run, runAllJobsAgain, outageFile } =
    await repositoryAt("1.2.3");
  const refusal = await run();
  expect(published()).toEqual({ packages: [], imagePushes: 0, charts: [], assets: [] });
  expect(refusal).toContain(`npm trust github ${PACKAGE} --repo Some-Team/sidecar --file release.yaml --allow-publish`);

  registry.trustedPackages.add(PACKAGE);
  writeFileSync(outageFile, "");
  expect(await run()).toContain("HTTP 502");
  expect(recorded("draft")).toEqual(["true"]);

  rmSync(outageFile);
  expect(await run()).toBe("");
  expect(recorded("draft")).toEqual(["false"]);
  expect(published()).toEqual({
    packages: [PACKAGE],
    imagePushes: 1,
    charts: ["release/mongo-1.2.3.tgz oci://ghcr.io/some-team/sidecar/charts"],
    assets: [
      "release/kubectl-mongo_sidecar-1.2.3.tar.gz",
      "release/mongo-1.2.3.tgz",
      "release/mongo-sidecar.yaml",
      "release/some-team-mongo-k8s-sidecar-1.2.3.tgz",
    ],
  });
  expect(registry.packages.get(PACKAGE)).toMatchObject({
    access: "public",
    "dist-tags": { latest: "1.2.3" },
    // npm compares this URL with the repository in the identity token, capitals included.
    versions: { "1.2.3": { repository: { url: "git+https://code.example/Some-Team/sidecar.git" } } },
  });
  expect(await runAllJobsAgain()).toBe("");

  const [install] = /^npm install .*@npm:.*/m.exec(packedPage("testing.md"));
  const use = `node -p 'Object.keys(require("mongo-k8s-sidecar")).join()' && ls node_modules/.bin`;
  expect(await runAsUser(`${install} --silent && ${use}`)).toBe(
    "startReplicaSet,startSidecar\nkubectl-mongo_sidecar\nmongo-k8s-sidecar\n",
  );
});

fullRunTest(
  "a prerelease does not become npm's latest version, and a version that npm has with other contents stops the release",
  async () => {
    const { registry, published, run, runAllJobsAgain } = await repositoryAt("2.0.0-rc.1");
    registry.trustedPackages.add(PACKAGE);
    expect(await run()).toBe("");
    const { "dist-tags": tags, versions } = registry.packages.get(PACKAGE);
    expect(tags).toEqual({ next: "2.0.0-rc.1" });

    const before = published();
    versions["2.0.0-rc.1"].dist.integrity = `sha512-${btoa("other contents")}`;
    expect(await runAllJobsAgain()).toContain("with other contents");
    expect(published()).toEqual(before);
  },
);

test("the workflow has no secret but GitHub's own token, and no job that can publish to npm installs dependencies", () => {
  expect(JSON.stringify(jobs).match(/secrets\.(?!GITHUB_TOKEN)\w+/g)).toBeNull();
  const trusted = Object.values(jobs).filter(({ permissions }) => permissions?.["id-token"] === "write");
  expect(JSON.stringify(trusted)).not.toMatch(/npm (ci|install)/);
});
