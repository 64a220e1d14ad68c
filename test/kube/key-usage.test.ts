// Tests of a certificate that lacks an extended key usage: mongod can serve it, but the other members refuse it as a client
// certificate.
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { authority, certify, servedBy, tlsFlags } from "../support/certificates.js";
import { testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { until } from "../support/wait.js";

/**
 * Forms a set with TLS in which each pod's mongod and sidecar share one PEM file. `renew` replaces that file, and returns the new
 * fingerprint.
 */
async function setWithTls(replicas: number) {
  const bed = await testbed({ api: new KubeApi(), dns: true });
  const pods = await bed.declare(replicas);
  const issuer = authority(bed.directory, "ours");
  certify(bed, pods, issuer);
  const renew = (pod, usages: string) => {
    const key = `${bed.directory}/renewed.key`;
    const extensions = [
      "basicConstraints=CA:FALSE",
      `subjectAltName=DNS:${pod.fullName}`,
      `extendedKeyUsage=${usages}`,
    ];
    const args = [
      ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30".split(" "),
      "-keyout",
      key,
      "-subj",
      `/O=members/CN=${pod.name}`,
      "-CA",
      issuer.ca,
      "-CAkey",
      issuer.ca.replace(/crt$/, "key"),
      ...extensions.flatMap((each) => ["-addext", each]),
    ];
    const certificate = execFileSync("openssl", args, { stdio: "pipe", encoding: "utf8" });
    const path = bed.file(`${pod.name}.pem`, readFileSync(key, "utf8") + certificate);
    pod.mongodArgs = tlsFlags(path, issuer.ca);
    Object.assign(pod.env, { MONGO_TLS_CERT: path, MONGO_TLS_KEY: "" });
    return new X509Certificate(certificate).fingerprint256;
  };
  for (const pod of pods) renew(pod, "serverAuth,clientAuth");
  await bed.form(replicas);
  return { bed, pods, renew };
}

const findingOf = (pod) => expect.poll(() => pod.sidecar.finding(pod.name), { timeout: 15_000, interval: 200 });

test("a renewed certificate that lacks serverAuth or clientAuth is not loaded, and the status names the missing usage", async () => {
  const { pods, renew } = await setWithTls(1);
  const [pod] = pods;
  const served = await servedBy(pod.port);
  for (const [kept, lost] of [
    ["serverAuth", "clientAuth"],
    ["clientAuth", "serverAuth"],
  ]) {
    renew(pod, kept);
    await findingOf(pod).toMatchObject({
      reason: "certificate-not-loaded",
      message: expect.stringContaining(`lacks the extended key usage ${lost}`),
    });
    expect(await servedBy(pod.port)).toBe(served);
  }
  const repaired = renew(pod, "serverAuth,clientAuth");
  await until(async () => (await servedBy(pod.port)) === repaired);
});

test("when a member restarts with a certificate that lacks clientAuth, the status at once quotes the error of its failed heartbeats", async () => {
  const { pods, renew } = await setWithTls(2);
  const restarted = pods[1];
  await restarted.stopMongod();
  renew(restarted, "serverAuth");
  await restarted.startMongod();
  // The restarted member's sidecar can still reach its mongod only because the sidecar keeps its previous client certificate.
  await findingOf(restarted).toMatchObject({
    reason: "tls-failed",
    message: expect.stringMatching(/heartbeats of mongo-1 to mongo-0 .*\(.+\).*clientAuth/),
  });
});
