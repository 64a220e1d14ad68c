// What is shipped beside the code: the package, the examples, the chart and the workflows.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { KubeApi, request } from "../support/kube-api.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";

const helm = (...flags) => runToEnd(findTool("helm"), ["template", "db", "k8s-examples/chart", ...flags]);

async function expectAdmitted(source: (bed) => Promise<string[]> | string[], level: string) {
  const bed = await testbed({ api: new KubeApi() });
  const { namespace, adminKubeconfig } = bed.api;
  await request("PATCH", `/api/v1/namespaces/${namespace}`, {
    metadata: { labels: { "pod-security.kubernetes.io/warn": level } },
  });
  for (const kind of ["roles", "rolebindings", "serviceaccounts"]) await bed.api.call("DELETE", `${kind}/mongo`);
  const flags = [
    "--kubeconfig",
    bed.file("admin", adminKubeconfig),
    "--cache-dir",
    bed.directory,
    "-n",
    namespace,
    "--warnings-as-errors",
  ];
  expect(
    await runToEnd(findTool("kubectl"), [...flags, "apply", "--dry-run=server", ...(await source(bed))]),
  ).toMatchObject({ code: 0, stderr: "" });
}

test.each([
  ["basic", "restricted"],
  ["secured", "restricted"],
  ["hidden-member", "restricted"],
  ["original", "baseline"],
])("the API accepts k8s-examples/%s at the Pod Security level %s", (example, level) =>
  expectAdmitted(() => ["-k", `k8s-examples/${example}`], level),
);

test("the API accepts the StorageClass", () =>
  expectAdmitted(() => ["-f", "k8s-examples/storage-class.yaml"], "restricted"));

test.each([
  "tls.enabled=true",
  "auth.enabled=false,primaryService.enabled=false,sidecar.env.MONGO_SIDECAR_DRY_RUN=true",
])("the API accepts the chart with %s", (values) =>
  expectAdmitted(async (bed) => ["-f", bed.file("chart.yaml", (await helm("--set", values)).stdout)], "restricted"),
);

test("the chart's schema refuses a misspelt value", async () => {
  expect(await helm("--set", "replica=3")).toMatchObject({ code: 1, stderr: expect.stringContaining("replica") });
});

test("actionlint accepts the workflows", async () => {
  const workflows = readdirSync(".github/workflows").map((name) => join(".github/workflows", name));
  expect(await runToEnd(findTool("actionlint"), workflows)).toMatchObject({ code: 0, stdout: "" });
});

test("the packed package, unpacked outside the checkout, forms a set", async () => {
  const bed = await testbed({ api: new KubeApi() });
  const { directory } = bed;
  const [{ filename }] = JSON.parse(
    execFileSync("npm", ["pack", "--json", "--ignore-scripts", "--pack-destination", directory], { encoding: "utf8" }),
  );
  execFileSync("tar", ["-xzf", filename], { cwd: directory });
  const main = (bed.options.main = join(directory, "package/dist/main.js"));
  expect(await runToEnd(main, ["--version"])).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\d+\.\d+/) });
  await bed.form(1);
  expect(await bed.allSteps()).toEqual(["initiate mongo-0"]);
});
