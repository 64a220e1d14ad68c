// Tests of the files that are shipped beside the code: the example manifests and the GitHub workflows.
import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { expectAdmitted } from "../support/admission.js";
import { testbed } from "../support/fixture.js";
import { KubeApi, request } from "../support/kube-api.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { runCommand } from "../support/sidecar-process.js";

const withKubectl = () => ({ PATH: `${dirname(findTool("kubectl"))}:${process.env.PATH}` });

test.each([
  ["basic", "restricted"],
  ["secured", "restricted"],
  ["hidden-member", "restricted"],
  ["backups", "restricted"],
  ["sharded", "restricted"],
  ["original", "baseline"],
])("the API server admits k8s-examples/%s at the Pod Security level %s", (example, level) =>
  expectAdmitted(() => ["-k", `k8s-examples/${example}`], level),
);

test("the API server admits k8s-examples/storage-class.yaml", () =>
  expectAdmitted(() => ["-f", "k8s-examples/storage-class.yaml"], "restricted"));

test("the `check` command finds no problem in the examples, and only missing features in the original sidecar's manifest", async () => {
  const check = (example) => runCommand(["check", `k8s-examples/${example}`], withKubectl());
  for (const example of ["basic", "secured", "hidden-member", "backups", "sharded"])
    expect(await check(example)).toMatchObject({
      code: 0,
      stdout: expect.not.stringMatching(/BREAKS|MISSING|NOT CHECKED/),
    });
  expect(await check("original")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("MISSING: There is no preStop hook"),
  });
});

test("create-secrets.sh makes a CA, and a certificate for the pods that the CA has signed", async () => {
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

test("actionlint accepts the GitHub workflows", async () => {
  const workflows = readdirSync(".github/workflows").map((name) => join(".github/workflows", name));
  expect(await runToEnd(findTool("actionlint"), workflows)).toMatchObject({ code: 0, stdout: "" });
});

test.each(["view", "edit", "admin", "cluster-admin"])(
  "the `check` command judges a binding to the built-in ClusterRole %s by the rules that the real API server has for that role",
  async (name) => {
    const bed = await testbed({ api: new KubeApi() });
    const { items } = await request("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles");
    // No controller runs here to aggregate the built-in ClusterRoles, so the test collects their parts itself.
    const parts = { view: ["view"], edit: ["view", "edit"], admin: ["view", "edit", "admin"] }[name]?.map(
      (each) => `system:aggregate-to-${each}`,
    ) ?? [name];
    const rules = items.filter(({ metadata }) => parts.includes(metadata.name)).flatMap((role) => role.rules);
    const basic = ["rbac", "services", "statefulset"].map((file) =>
      readFileSync(`k8s-examples/basic/${file}.yaml`, "utf8"),
    );
    const bound = basic.join("---\n").replace("kind: Role, name: mongo", `kind: ClusterRole, name: ${name}`);
    const check = (text: string) => runCommand(["check", bed.file("input.yaml", text)]);
    const real = JSON.stringify({ kind: "ClusterRole", metadata: { name }, rules });
    expect(await check(bound)).toEqual(await check(`${bound}---\n${real}`));
  },
);
