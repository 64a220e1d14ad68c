// What is shipped beside the code: the package, the examples and the workflows.
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { expectAdmitted } from "../support/admission.js";
import { testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { runCommand } from "../support/sidecar-process.js";

const withKubectl = () => ({ PATH: `${dirname(findTool("kubectl"))}:${process.env.PATH}` });

test.each([
  ["basic", "restricted"],
  ["secured", "restricted"],
  ["hidden-member", "restricted"],
  ["sharded", "restricted"],
  ["original", "baseline"],
])("the API accepts k8s-examples/%s at the Pod Security level %s", (example, level) =>
  expectAdmitted(() => ["-k", `k8s-examples/${example}`], level),
);

test("the API accepts the StorageClass", () =>
  expectAdmitted(() => ["-f", "k8s-examples/storage-class.yaml"], "restricted"));

test("check finds nothing in the examples, and nothing that would break in the original's shape", async () => {
  const check = (example) => runCommand(["check", `k8s-examples/${example}`], withKubectl());
  for (const example of ["basic", "secured", "hidden-member", "sharded"])
    expect(await check(example)).toMatchObject({ code: 0, stdout: expect.not.stringMatching(/BREAKS|MISSING/) });
  expect(await check("original")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("MISSING: There is no preStop hook"),
  });
});

test("create-secrets.sh makes a certificate for the pods, signed by its CA", async () => {
  const bed = await testbed({ api: new KubeApi() });
  const { namespace, adminKubeconfig } = bed.api;
  const flags = [namespace, "--kubeconfig", bed.file("admin", adminKubeconfig), "--cache-dir", bed.directory];
  expect(await runToEnd("k8s-examples/secured/create-secrets.sh", flags, { env: withKubectl() })).toMatchObject({
    code: 0,
  });
  const { data } = await bed.api.call("GET", "secrets/mongo-tls");
  const [ca, member] = [data["ca.crt"], data["tls.crt"]].map((text) => new X509Certificate(atob(text)));
  expect([ca.ca, member.ca, member.verify(ca.publicKey)]).toEqual([true, false, true]);
  expect(member.checkHost(`mongo-2.mongo.${namespace}.svc.cluster.local`)).toBeDefined();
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
  const { bin } = JSON.parse(readFileSync(join(directory, "package/package.json"), "utf8"));
  symlinkSync(join(directory, "package", bin["kubectl-mongo_sidecar"]), join(directory, "kubectl-mongo_sidecar"));
  const plugin = await runToEnd(findTool("kubectl"), ["mongo-sidecar", "--help"], {
    env: { PATH: `${directory}:${process.env.PATH}` },
  });
  expect(plugin).toMatchObject({ code: 0, stdout: expect.stringContaining("switchover") });
  await bed.form(1);
  expect(await bed.allSteps()).toEqual(["initiate mongo-0"]);
});
