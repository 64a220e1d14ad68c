// Tests the findings and remedies in the status, the table that `status` prints, and the role label.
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
  ["no-replset", /--replSet/, given(JOINING).mongod(1, { kind: "standalone" })],
  [
    "name-unresolved",
    /NAME is mongodb.*subdomain.* is mongo\..*publishNotReadyAddresses/,
    given(JOINING, { KUBERNETES_MONGO_SERVICE_NAME: "mongodb" }).with({ resolves: false }),
  ],
  ["name-unresolved", /headless.*publishNotReadyAddresses/, given(JOINING).with({ resolves: false })],
  ["readiness-deadlock", /deadlock.*\/readyz.*REQUIRE_READY=false/, given(JOINING).pod(1, "not-ready")],
  ["key-mismatch", /--keyFile/, keyRejected()],
  ["tls-failed", /MONGO_TLS_CA/, given(JOINING).mongod(1, silent("tls"))],
  ["member-recovering", /too stale/, tooStale()],
  ["server-too-old", /4\.4 or later/, given(JOINING).mongod(1, silent("too-old"))],
  ["pod-absent", /does not exist/, given(JOINING).pod(1, "absent")],
])("a pod with the finding %s gets a message that matches %s, and causes no reconfiguration", (reason, words, set) => {
  expect(set.expect("wait").status()).toMatchObject({
    health: "degraded",
    findings: [{ pod: "mongo-1", reason, message: expect.stringMatching(words) }],
  });
});

test("the status table shows the pods, the members, the tolerance and the countdown to the next step", () => {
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
  ["retired", () => given(THREE).replicas(2).pod(2, LABELLED)],
])("an old primary whose pod is %s keeps the primary label until the new primary has the label", (_state, set) => {
  expect(relabelled(set().from(2))).toEqual([]);
  expect(relabelled(set())).toEqual(["mongo-0 primary"]);
  expect(relabelled(set().pod(0, LABELLED).from(2))).toEqual(["mongo-2 secondary"]);
  expect(relabelled(set().pod(0, LABELLED))).toContain("mongo-2 none");
});

test("an old primary whose pod is not leaving, as on a dead node, loses the primary label at once", () => {
  expect(relabelled(given(THREE).pod(2, LABELLED))).toEqual(["mongo-0 primary", "mongo-2 none"]);
});
