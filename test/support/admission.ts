// Checks that the real API server admits a set of manifests.
import { expect } from "vitest";
import { testbed } from "./fixture.js";
import { KubeApi, request } from "./kube-api.js";
import { runToEnd } from "./processes.js";
import { findTool } from "./programs.js";

/**
 * Applies the manifests as a server-side dry run, in a namespace that warns of anything below the Pod Security `level`. Any
 * warning fails the test.
 */
export async function expectAdmitted(source: (bed) => Promise<string[]> | string[], level: string) {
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
