// What `status` tells a person to do about a pod that is no healthy member.
import { describe, expect, test } from "vitest";
import { NO_EVIDENCE } from "../../../src/io/kube/evidence.js";
import { readPod } from "../../../src/discovery/pods.js";
import { diagnoseMember } from "../../../src/report/diagnose-member.js";
import { diagnosePod } from "../../../src/report/diagnose-pod.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { given } from "../../support/given.js";
import { podManifest } from "../../support/manifests.js";

const unready = (facts = {}) => podManifest({ name: "mongo-1", ip: "10.0.0.1", ready: false, ...facts });
const read = (manifest) => readPod(manifest, [], readSettings({}).discovery);
const diagnosis = (manifest) => diagnosePod(read(manifest), NO_EVIDENCE, Date.now());

function crashing(spec = {}, terminated = {}, name = "mongod") {
  const manifest = unready();
  Object.assign(manifest.spec.containers[0], spec);
  const lastState = { terminated: { exitCode: 1, reason: "Error", ...terminated } };
  manifest.status.containerStatuses = [{ name, state: { waiting: { reason: "CrashLoopBackOff" } }, lastState }];
  return diagnosis(manifest).message;
}

const tunables = (value: string) => ({ env: [{ name: "GLIBC_TUNABLES", value }] });

describe("a mongod that exits with code 1", () => {
  test.each([
    ["the image mongo:8.0", {}],
    ["an image whose name shows no version", { image: "registry.example:5000/db:1.2", args: ["--replSet=rs0"] }],
    ["rseq turned off in its spec", tunables("glibc.pthread.rseq=0")],
  ])("is told of GLIBC_TUNABLES, with %s", (_name, spec) =>
    expect(crashing(spec)).toMatch(
      /Linux 6\.19.*kubectl logs mongo-1 -c mongod --previous.*12257600.*name: GLIBC_TUNABLES, value: glibc\.pthread\.rseq=1/,
    ),
  );
});

test.each([
  ["a mongod of version 7.0", [{ image: "mongo:7.0.14" }]],
  ["a mongod whose spec sets it", [tunables("glibc.pthread.rseq=1")]],
  ["a mongod with another exit code", [{}, { exitCode: 14 }]],
  ["another container", [{}, {}, "exporter"]],
])("GLIBC_TUNABLES is not blamed for the crash of %s", (_name, facts) =>
  expect(crashing(...facts)).toMatch(/\)\. See `kubectl logs [^`]+`, or correct its spec\.$/),
);

test.each([
  ["its limit", { resources: { limits: { memory: "512Mi" } } }, /OOMKilled.*limits\.memory, which is 512Mi/],
  ["its node, if it has no limit", {}, /OOMKilled.*node ran out.*requests\.memory/],
])("a container that was killed for lack of memory is told of %s", (_name, spec, words) =>
  expect(crashing(spec, { exitCode: 137, reason: "OOMKilled" })).toMatch(words),
);

test.each([
  ["node-lost", false],
  ["terminating-overdue", true],
])("%s gives the commands for a node that is gone for good", (reason, terminating) => {
  const manifest = unready({ node: "n1", claim: "data-mongo-1", terminating });
  manifest.status.conditions.push({ type: "ContainersReady", status: "True" });
  expect(diagnosis(manifest)).toEqual({
    reason,
    message: expect.stringMatching(/powered off.*`kubectl delete node n1`.*`kubectl mongo-sidecar resync mongo-1`/),
  });
});

test("a name that does not resolve names the settings for the cluster's domain", () =>
  expect(given("0:primary 1:fresh").with({ resolves: false }).status().findings[0].message).toMatch(
    /taken to be cluster\.local.*resolv\.conf.*KUBERNETES_CLUSTER_DOMAIN.*clusterDomain/,
  ));

describe("a pod that is not Ready while its mongod waits to be added", () => {
  const READYZ = { httpGet: { path: "/readyz", port: 9927 } };
  const OWN = { exec: { command: ["mongosh", "--eval", "rs.status()"] } };

  test.each([
    ["is joining, if it is new and probes /readyz", undefined, 5, "joining"],
    ["is not Ready, if its probe of /readyz has failed for minutes", undefined, 300, "pod-not-ready"],
    ["may be in a deadlock, if mongod has a probe of its own too", OWN, 5, "readiness-deadlock"],
  ])("%s", (_name, mongodProbe, ageSeconds, reason) => {
    const manifest = unready({ createdAt: Date.now() - 1000 * ageSeconds });
    manifest.spec.initContainers = [{ name: "sidecar", restartPolicy: "Always", readinessProbe: READYZ }];
    manifest.spec.containers[0].readinessProbe = mongodProbe;
    const { snapshot } = given("0:primary 1:fresh").pod(1, "not-ready").with({ scope: "all" });
    expect(diagnoseMember(read(manifest), snapshot, Date.now()).reason).toBe(reason);
  });
});
