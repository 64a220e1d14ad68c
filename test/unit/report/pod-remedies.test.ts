// Tests the remedies that the status gives for a pod that is not a healthy member.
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

function crashMessage(spec = {}, terminated = {}, name = "mongod") {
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
    ["glibc.pthread.rseq=0 in its spec", tunables("glibc.pthread.rseq=0")],
  ])(
    "the status suggests GLIBC_TUNABLES, for MongoDB 8's crash on new kernels, when a mongod exits with code 1 and has %s",
    (_name, spec) =>
      expect(crashMessage(spec)).toMatch(
        /Linux 6\.19.*kubectl logs mongo-1 -c mongod --previous.*12257600.*name: GLIBC_TUNABLES, value: glibc\.pthread\.rseq=1/,
      ),
  );
});

test.each([
  ["a mongod of version 7.0", [{ image: "mongo:7.0.14" }]],
  ["a mongod whose spec already sets glibc.pthread.rseq=1", [tunables("glibc.pthread.rseq=1")]],
  ["a mongod with an exit code other than 1", [{}, { exitCode: 14 }]],
  ["a container other than mongod", [{}, {}, "exporter"]],
])(
  "the status does not suggest GLIBC_TUNABLES, the fix for MongoDB 8 on new kernels, for the crash of %s",
  (_name, facts) => expect(crashMessage(...facts)).toMatch(/\)\. See `kubectl logs [^`]+`, or correct its spec\.$/),
);

test.each([
  ["its memory limit", { resources: { limits: { memory: "512Mi" } } }, /OOMKilled.*limits\.memory, which is 512Mi/],
  ["its memory request, if the container has no limit", {}, /OOMKilled.*node ran out.*requests\.memory/],
])("the remedy for an OOMKilled container is to raise %s", (_name, spec, words) =>
  expect(crashMessage(spec, { exitCode: 137, reason: "OOMKilled" })).toMatch(words),
);

test.each([
  ["node-lost", false],
  ["terminating-overdue", true],
])(
  "the status of a pod that is reported as %s gives the commands for a node that is gone for good",
  (reason, terminating) => {
    const manifest = unready({ node: "n1", claim: "data-mongo-1", terminating });
    manifest.status.conditions.push({ type: "ContainersReady", status: "True" });
    expect(diagnosis(manifest)).toEqual({
      reason,
      message: expect.stringMatching(/powered off.*`kubectl delete node n1`.*`kubectl mongo-sidecar resync mongo-1`/),
    });
  },
);

test("the remedy for a pod's DNS name that does not resolve mentions the settings for the cluster domain", () =>
  expect(given("0:primary 1:fresh").with({ resolves: false }).status().findings[0].message).toMatch(
    /taken to be cluster\.local.*resolv\.conf.*KUBERNETES_CLUSTER_DOMAIN.*clusterDomain/,
  ));

describe("a pod that is not Ready while its mongod waits to be added", () => {
  const READYZ = { httpGet: { path: "/readyz", port: 9927 } };
  const OWN = { exec: { command: ["mongosh", "--eval", "rs.status()"] } };

  test.each([
    [
      "is reported as joining if the pod is new and its readiness probe is the sidecar's /readyz",
      undefined,
      5,
      "joining",
    ],
    [
      "is reported as pod-not-ready if its readiness probe of /readyz has failed for minutes",
      undefined,
      300,
      "pod-not-ready",
    ],
    ["is reported as readiness-deadlock if mongod has a readiness probe of its own too", OWN, 5, "readiness-deadlock"],
  ])("an unready pod whose mongod waits to be added to the set %s", (_name, mongodProbe, ageSeconds, reason) => {
    const manifest = unready({ createdAt: Date.now() - 1000 * ageSeconds });
    manifest.spec.initContainers = [{ name: "sidecar", restartPolicy: "Always", readinessProbe: READYZ }];
    manifest.spec.containers[0].readinessProbe = mongodProbe;
    const { snapshot } = given("0:primary 1:fresh").pod(1, "not-ready").with({ scope: "all" });
    expect(diagnoseMember(read(manifest), snapshot, Date.now()).reason).toBe(reason);
  });
});
