// Tests the problems and remedies in the status, the table that the `status` command prints, and the role label.
import { expect, test } from "vitest";
import { formatStatus } from "../../../src/tools/cli/table.js";
import { roleLabelChanges } from "../../../src/report/role-label.js";
import { given, SILENT, THREE } from "../../support/given.js";

const JOINING = "0:primary 1:fresh";
const silent = (cause, detail = "detail") => ({ kind: "silent", cause, detail });
const keyRejected = () => {
  const set = given("0:primary 1:down 2:secondary");
  return set.mongod(0, {
    statuses: set.snapshot.local.statuses.map((status) => ({ ...status, keyRejected: status.id === 1 })),
  });
};

const tooStale = () => {
  const set = given("0:primary 1:recovering 2:secondary");
  const at = (seconds) => ({ term: 1, seconds, increment: 0 });
  const statuses = set.snapshot.local.statuses.map((status) =>
    status.id === 1 ? { ...status, position: at(10) } : status,
  );
  return set.mongod(0, { statuses }).with({ extras: { oplogStart: at(20) } });
};

test.each([
  [
    "whose mongod is standalone, and the status names --replSet",
    "no-replset",
    /--replSet/,
    given(JOINING).mongod(1, { kind: "standalone" }),
  ],
  [
    "whose subdomain differs from KUBERNETES_MONGO_SERVICE_NAME, and the status names both",
    "name-unresolved",
    /NAME is mongodb.*subdomain.* is mongo\..*publishNotReadyAddresses/,
    given(JOINING, { KUBERNETES_MONGO_SERVICE_NAME: "mongodb" }).with({ resolves: false }),
  ],
  [
    "whose DNS name does not resolve, and the status says to check the headless Service",
    "name-unresolved",
    /headless.*publishNotReadyAddresses/,
    given(JOINING).with({ resolves: false }),
  ],
  [
    "that is not Ready while its mongod waits to be added, and the status warns of a readiness deadlock",
    "readiness-deadlock",
    /deadlock.*\/readyz.*REQUIRE_READY=false/,
    given(JOINING).pod(1, "not-ready"),
  ],
  ["whose mongod rejects the set's key, and the status names --keyFile", "key-mismatch", /--keyFile/, keyRejected()],
  [
    "whose mongod fails the sidecar's TLS handshake, and the status names MONGO_TLS_CA",
    "tls-failed",
    /MONGO_TLS_CA/,
    given(JOINING).mongod(1, silent("tls")),
  ],
  ["whose mongod is too stale to catch up, and the status says so", "member-recovering", /too stale/, tooStale()],
  [
    "whose mongod is too old, and the status asks for MongoDB 4.4 or later",
    "server-too-old",
    /4\.4 or later/,
    given(JOINING).mongod(1, silent("too-old")),
  ],
  [
    "that its StatefulSet has not created, and the status says that the pod does not exist",
    "pod-absent",
    /does not exist/,
    given(JOINING).pod(1, "absent"),
  ],
])("the set is not reconfigured for a pod %s", (_name, reason, words, set) => {
  expect(set.expect("wait").status()).toMatchObject({
    health: "degraded",
    findings: [{ pod: "mongo-1", reason, message: expect.stringMatching(words) }],
  });
});

test("the `status` command prints the pods, the members, the number of failures that the set survives, and the countdown to the sidecar's next action", () => {
  const status = given("0:primary 1:secondary,lag 2:down x:secondary,novote")
    .zones("abc")
    .mongod(2, SILENT)
    .after("70s")
    .status();
  expect(
    formatStatus(status, false)
      .split("\n")
      .filter((line) => !line.startsWith("  ")),
  ).toEqual([
    "DEGRADED (mongo-2: mongod-unreachable): set rs0, primary mongo-0, 3 voters, survives 0 more failures (seen from mongo-0)",
    "",
    "NAME                         POD       MEMBER     VOTE  LAG   ZONE  PRIORITY  VERSION",
    "dr.backup.example.com:27017  foreign   SECONDARY  no    0 s   -     0         -",
    "mongo-0                      eligible  PRIMARY    yes   0 s   a     1         -",
    "mongo-1                      eligible  SECONDARY  yes   10 s  b     1         -",
    "mongo-2                      eligible  DOWN       yes   -     c     1         -",
    "",
    "mongo-2: mongod-unreachable",
    "",
    "Next, in 230 s: dead",
  ]);
  expect(given(THREE).status().health).toBe("healthy");
});

test("when two pods are labelled primary, the pod with the higher election term keeps the label", () => {
  const labelledInTerm = (term) => ({
    labels: { "mongo-k8s-sidecar/role": "primary" },
    annotations: { "mongo-k8s-sidecar/term": `ours/${term}` },
  });
  const changes = (term) =>
    roleLabelChanges(given(THREE).with({ term }).pod(0, labelledInTerm(term)).pod(1, labelledInTerm(5)).snapshot).map(
      ({ pod, role }) => [pod.name, role],
    );
  expect(changes(6)).toEqual([["mongo-1", undefined]]);
  expect(
    roleLabelChanges(
      given(THREE).pod(1, { ...labelledInTerm(1), annotations: { "mongo-k8s-sidecar/term": "theirs/1" } }).snapshot,
    ),
  ).toEqual([]);
  expect(changes(4)).toEqual([["mongo-0", undefined]]);
});

const LABELLED = { labels: { "mongo-k8s-sidecar/role": "primary" } };
const relabelled = (set) => roleLabelChanges(set.snapshot).map(({ pod, role }) => `${pod.name} ${role ?? "none"}`);

test.each([
  ["terminating", () => given(THREE).pod(2, { ...LABELLED, terminating: true })],
  ["being scaled away", () => given(THREE).replicas(2).pod(2, LABELLED)],
])("an old primary whose pod is %s keeps the primary label until the new primary has the label", (_state, set) => {
  expect(relabelled(set().from(2))).toEqual([]);
  expect(relabelled(set())).toEqual(["mongo-0 primary"]);
  expect(relabelled(set().pod(0, LABELLED).from(2))).toEqual(["mongo-2 secondary"]);
  expect(relabelled(set().pod(0, LABELLED))).toContain("mongo-2 none");
});

test("an old primary whose pod is neither terminating nor being scaled away, as on a dead node, loses the primary label at once", () => {
  expect(relabelled(given(THREE).pod(2, LABELLED))).toEqual(["mongo-0 primary", "mongo-2 none"]);
});
