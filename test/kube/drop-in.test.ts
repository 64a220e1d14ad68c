// Tests that the image is a drop-in for the original sidecar and its forks: the args and variables in their manifests still work.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { end, launch } from "../support/processes.js";
import { MAIN } from "../support/sidecar-process.js";
import { until } from "../support/wait.js";

test.each(["npm start", "start", "npm run start"])(
  "the sidecar starts when its container has the args '%s', as in manifests written for the original sidecar",
  async (args) => {
    const bed = await testbed();
    const child = launch(process.execPath, [MAIN, ...args.split(" ")], {
      env: { ...bed.env, MONGO_SIDECAR_HTTP_PORT: "0" },
    });
    onTestFinished(() => end(child));
    const first = await Promise.race([once(child.stdout, "data"), once(child.stderr, "data")]);
    expect(String(first)).toContain("mongo-k8s-sidecar has started");
  },
);

test("KUBE_CLUSTER_SKIP_TLS_VERIFY lets the sidecar use an API server whose certificate cannot be verified", async () => {
  const bed = await testbed({ api: new KubeApi() });
  const strict = readFileSync(bed.env.KUBECONFIG, "utf8").replace(/(insecure-skip-tls-verify"?: ?)true/, "$1false");
  bed.env.KUBECONFIG = bed.file("strict", strict);
  const [pod] = await bed.declare(1);
  await pod.publish();
  const reasonWith = async (value: string) => {
    pod.env.KUBE_CLUSTER_SKIP_TLS_VERIFY = value;
    await pod.restartSidecar();
    return (await until(async () => (await pod.sidecar.status()).next)).reason;
  };
  pod.startSidecar();
  expect([await reasonWith(""), await reasonWith("true")]).toEqual(["api-unavailable", "mongod-unreachable"]);
});
