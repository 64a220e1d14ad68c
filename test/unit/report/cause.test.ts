// Tests that the status names one cause, and that its health, the pods' problems and the sidecar's next action do not contradict each
// other.
import { describe, expect, test } from "vitest";
import { formatStatus } from "../../../src/tools/cli/table.js";
import { readEvidence, stuckPodsIn } from "../../../src/io/kube/evidence.js";
import { buildStatus, withMainCause } from "../../../src/report/status.js";
import { given, later, PAUSED, table, THREE } from "../../support/given.js";

const STEADY = { reason: "steady", message: "" };
const reasons = ({ findings }) => findings.map(({ pod, reason }) => `${pod} ${reason}`);
const statusAt = ({ snapshot }, times) =>
  buildStatus({ cluster: snapshot.cluster, snapshot, next: STEADY, evidence: new Map(), ...times });

test.each([
  [
    "the primary's problem is named as the cause, rather than another member's problem",
    "settling",
    ["1 member-down", "0 disk-stalled"],
    "0 disk-stalled",
  ],
  [
    "a member that is down is named as the cause, rather than a member that is syncing",
    "settling",
    ["1 syncing", "2 member-down"],
    "2 member-down",
  ],
  ["a member in initial sync is named as the cause when nothing else is wrong", "settling", ["1 syncing"], "1 syncing"],
  [
    "a change that mongod refused is named as the cause, rather than a member that is down",
    "step-refused",
    ["1 member-down"],
    "step-refused",
  ],
  [
    "an absent pod is named as the cause, rather than the lack of a primary",
    "no-primary",
    ["1 pod-absent"],
    "1 pod-absent",
  ],
  [
    "an absent pod is named as the cause, rather than the need to run `recover`",
    "needs-recover",
    ["1 pod-absent"],
    "1 pod-absent",
  ],
  [
    "an absent pod is named as the cause, rather than the lack of a safe reconfiguration",
    "no-safe-step",
    ["1 pod-absent"],
    "1 pod-absent",
  ],
  [
    "the lack of a primary is named as the cause, rather than a member that is syncing",
    "no-primary",
    ["1 syncing"],
    "no-primary",
  ],
  ["the sidecar's next action is named as the cause when no pod has a problem", "failover", [], "failover"],
])("in the status of a degraded set, %s", (_name, reason, found, expected) => {
  const findings = found.map((each) => each.split(" ")).map(([pod, reason]) => ({ pod, reason }));
  const { cause, next } = withMainCause({ health: "degraded", set: { primary: "0" }, next: { reason }, findings });
  expect([Object.values(cause).join(" "), next.reason]).toEqual([expected, reason]);
});

table({
  "the status of a healthy set names no cause of trouble, and says 'steady' in place of a next action": () =>
    expect(given(THREE).status()).toMatchObject({ health: "healthy", cause: undefined, next: { reason: "steady" } }),
  "the status of a degraded set with no change due says 'settling' and names the pods that it watches, and never says 'steady'":
    () => {
      const status = statusAt(given("0:primary 1:syncing 2:syncing"), { now: 0 });
      expect(status.next).toEqual({ reason: "settling", message: "No change is due. Watching mongo-1, mongo-2." });
      expect(formatStatus(status, false)).toMatch(/^DEGRADED.*syncing/);
      expect(formatStatus(status, false)).not.toMatch(/steady/);
    },
  "a member with an emptied volume is reported as syncing, and not as a DNS fault, in its pod's first minute": () => {
    const set = given("0:primary 1:secondary 2:down")
      .mongod(2, { kind: "fresh", setName: "rs0" })
      .with({ resolves: false });
    expect([59_999, 60_000].map((now) => reasons(statusAt(set, { now })))).toEqual([
      ["mongo-2 syncing"],
      ["mongo-2 name-unresolved"],
    ]);
  },
  "a pod is reported as stuck Terminating only if the pods were listed after its deletion deadline": () => {
    const [set, now] = [given(THREE).pod(2, "terminating"), Date.now() + 600_000];
    expect([Date.now(), undefined].map((listedAt) => reasons(statusAt(set, { now, listedAt })))).toEqual([
      ["mongo-2 pod-terminating"],
      ["mongo-2 terminating-overdue"],
    ]);
  },
  "an arbiter that refuses the sidecar's password does not make the status degraded, even in the arbiter's own pod as long as the arbiter sees a primary":
    () => {
      const arbiter = { kind: "unauthorized", cause: "login", setName: "rs0", serving: true, arbiter: true };
      const from = (self, seesPrimary) =>
        given("0:primary 1:secondary 2:arbiter")
          .with({ scope: "all", self })
          .mongod(2, { ...arbiter, seesPrimary })
          .status();
      expect([from(0, true), from(2, true), from(2, false)]).toMatchObject([
        { health: "healthy" },
        { health: "healthy", next: { reason: "following" } },
        { health: "degraded", cause: { reason: "no-primary" } },
      ]);
    },
});

describe("a member that is too stale to catch up", () => {
  /** A scenario in which mongo-1's last write is at second 90, and the primary's oplog starts at second `seconds`. */
  const stale = (others = "", seconds = 91) =>
    given(`0:primary 1:recovering,lag${others}`).with({ extras: { oplogStart: { term: 1, seconds, increment: 0 } } });
  const overdue = (set) => later(later(set.expect("wait"), 14_999).expect("wait"), 1);
  const statusOf = (set) => set.status(new Map(), { pods: new Map(), oplog: { seconds: 9, filled: 1 } });
  table({
    "for a member that is too stale to catch up, the status gives the command to empty its volume, and no early warning about the oplog window":
      () =>
        expect(statusOf(stale(" 2:secondary").claims({}))).toMatchObject({
          findings: [
            {
              reason: "member-recovering",
              message: expect.stringMatching(/afresh: kubectl delete --wait=false pvc\/data-mongo-1 pod\/mongo-1$/),
            },
          ],
          warnings: [],
        }),
    "a member whose last write is the oldest entry in the oplog is not too stale to catch up": () => {
      expect(statusOf(stale(" 2:secondary", 90))).toMatchObject({
        findings: [{ reason: "syncing" }],
        warnings: [{ reason: "oplog-window" }],
      });
      overdue(stale("", 90)).expect("wait");
    },
    "a member that is too stale to catch up loses its vote after 15 s if majority writes wait for it": () =>
      overdue(stale())
        .expectMessage("writes-stalled", /too stale to catch up/)
        .expect("demote 1"),
    "a member that is too stale to catch up keeps its vote if majority writes do not wait for it": () =>
      overdue(stale(" 2:secondary")).expect("wait"),
    "a member that is too stale to catch up keeps its vote if majority writes would still be blocked after that vote was taken away":
      () => overdue(stale(" 2:down")).expect("wait"),
    "a member that is too stale to catch up keeps its vote while an operator has paused the sidecar's changes to the set":
      () => overdue(stale().replicas(2, PAUSED)).expect("wait", "paused"),
  });
});

describe("a pod that its StatefulSet cannot create", () => {
  const set = () => given("0:primary 1:secondary").replicas(4);
  const event = (reason, pod, minute) => ({
    reason,
    message: `create Pod ${pod} in StatefulSet mongo ${reason === "FailedCreate" ? "failed error: exceeded quota" : "successful"}`,
    lastTimestamp: `2025-01-01T00:0${minute}:00Z`,
    metadata: {},
  });
  const absentPod = { uid: "mongo-2", name: "mongo-2", claims: [], absentFrom: "mongo" };

  test("of a StatefulSet's absent pods, only the one with the lowest ordinal has the reason for its absence looked up in Kubernetes Events", () =>
    expect(stuckPodsIn(set().snapshot.cluster)).toEqual([absentPod]));
  test.each([
    [
      "the status message about a missing pod quotes the StatefulSet's FailedCreate Event",
      [event("SuccessfulCreate", "mongo-2", 1), event("FailedCreate", "mongo-2", 2)],
      /cannot create it.*exceeded quota\.$/,
    ],
    [
      "the status message about a missing pod ignores a FailedCreate Event from before the pod was last created",
      [event("FailedCreate", "mongo-2", 1), event("SuccessfulCreate", "mongo-2", 2)],
      /OrderedReady/,
    ],
    [
      "the status message about a missing pod ignores a FailedCreate Event about another pod",
      [event("FailedCreate", "mongo-20", 1)],
      /OrderedReady/,
    ],
    [
      "the status message about a missing pod quotes a FailedCreate Event even after a later SuccessfulDelete Event",
      [event("FailedCreate", "mongo-2", 1), event("SuccessfulDelete", "mongo-2", 2)],
      /exceeded quota/,
    ],
  ])("%s", async (_name, items, words) => {
    const OF_SET = "involvedObject.kind=StatefulSet,involvedObject.name=mongo";
    const api = { call: async (_path, { query }) => ({ items: query.fieldSelector === OF_SET ? items : [] }) };
    const { findings } = set().status(new Map([["mongo-2", await readEvidence(api, absentPod)]]));
    expect(findings[0]).toEqual({ pod: "mongo-2", reason: "pod-absent", message: expect.stringMatching(words) });
  });
});
