// The status names one cause, and its parts do not contradict each other.
import { describe, expect, test } from "vitest";
import { formatStatus } from "../../../src/tools/cli/table.js";
import { readEvidence, stuckPodsIn } from "../../../src/io/kube/evidence.js";
import { buildStatus, withCause } from "../../../src/report/status.js";
import { given, later, PAUSED, table, THREE } from "../../support/given.js";

const STEADY = { reason: "steady", message: "" };
const reasons = ({ findings }) => findings.map(({ pod, reason }) => `${pod} ${reason}`);
const statusAt = ({ snapshot }, times) =>
  buildStatus({ cluster: snapshot.cluster, snapshot, next: STEADY, evidence: new Map(), ...times });

test.each([
  ["the primary's problem comes first", "settling", ["1 member-down", "0 disk-stalled"], "0 disk-stalled"],
  ["a problem comes before normal work", "settling", ["1 syncing", "2 member-down"], "2 member-down"],
  ["normal work is the cause when nothing else is", "settling", ["1 syncing"], "1 syncing"],
  ["a step that cannot be taken comes before any finding", "step-refused", ["1 member-down"], "step-refused"],
  ["having no primary is the result of a problem", "no-primary", ["1 pod-absent"], "1 pod-absent"],
  ["as is needing to recover", "needs-recover", ["1 pod-absent"], "1 pod-absent"],
  ["and having no safe step", "no-safe-step", ["1 pod-absent"], "1 pod-absent"],
  ["but not of normal work", "no-primary", ["1 syncing"], "no-primary"],
  ["without findings it is the next step", "failover", [], "failover"],
])("the cause: %s", (_name, reason, found, expected) => {
  const findings = found.map((each) => each.split(" ")).map(([pod, reason]) => ({ pod, reason }));
  const { cause, next } = withCause({ health: "degraded", set: { primary: "0" }, next: { reason }, findings });
  expect([Object.values(cause).join(" "), next.reason]).toEqual([expected, reason]);
});

table({
  "a healthy set has no cause, and is steady": () =>
    expect(given(THREE).status()).toMatchObject({ health: "healthy", cause: undefined, next: { reason: "steady" } }),
  "a degraded set is never called steady": () => {
    const status = statusAt(given("0:primary 1:syncing 2:syncing"), { now: 0 });
    expect(status.next).toEqual({ reason: "settling", message: "No change is due. Watching mongo-1, mongo-2." });
    expect(formatStatus(status, false)).toMatch(/^DEGRADED.*syncing/);
    expect(formatStatus(status, false)).not.toMatch(/steady/);
  },
  "an emptied member does not blame DNS in its pod's first minute": () => {
    const set = given("0:primary 1:secondary 2:down")
      .mongod(2, { kind: "fresh", setName: "rs0" })
      .with({ resolves: false });
    expect([59_999, 60_000].map((now) => reasons(statusAt(set, { now })))).toEqual([
      ["mongo-2 syncing"],
      ["mongo-2 name-unresolved"],
    ]);
  },
  "a pod is stuck Terminating only if it was listed after its deadline": () => {
    const [set, now] = [given(THREE).pod(2, "terminating"), Date.now() + 600_000];
    expect([Date.now(), undefined].map((listedAt) => reasons(statusAt(set, { now, listedAt })))).toEqual([
      ["mongo-2 pod-terminating"],
      ["mongo-2 terminating-overdue"],
    ]);
  },
  "an arbiter that refuses the password is healthy, from its own pod too": () => {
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
  /** Its last write is at second 90. */
  const stale = (others = "", seconds = 91) =>
    given(`0:primary 1:recovering,lag${others}`).with({ extras: { oplogStart: { term: 1, seconds, increment: 0 } } });
  const overdue = (set) => later(later(set.expect("wait"), 14_999).expect("wait"), 1);
  const statusOf = (set) => set.status(new Map(), { pods: new Map(), oplog: { seconds: 9, filled: 1 } });
  table({
    "gets one remedy, and no warning of what has already happened": () =>
      expect(statusOf(stale(" 2:secondary").claims({}))).toMatchObject({
        findings: [
          {
            reason: "member-recovering",
            message: expect.stringMatching(/afresh: kubectl delete --wait=false pvc\/data-mongo-1 pod\/mongo-1$/),
          },
        ],
        warnings: [],
      }),
    "is not one whose last write is the oldest in the oplog": () => {
      expect(statusOf(stale(" 2:secondary", 90))).toMatchObject({
        findings: [{ reason: "syncing" }],
        warnings: [{ reason: "oplog-window" }],
      });
      overdue(stale("", 90)).expect("wait");
    },
    "loses its vote after 15 s if majority writes wait for it": () =>
      overdue(stale())
        .says("writes-stalled", /too stale to catch up/)
        .expect("demote 1"),
    "keeps it if they do not": () => overdue(stale(" 2:secondary")).expect("wait"),
    "or would still wait without it": () => overdue(stale(" 2:down")).expect("wait"),
    "or the set is paused": () => overdue(stale().replicas(2, PAUSED)).expect("wait", "paused"),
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
  const suspect = { uid: "mongo-2", name: "mongo-2", claims: [], absentFrom: "mongo" };

  test("is the first that is absent", () => expect(stuckPodsIn(set().snapshot.cluster)).toEqual([suspect]));
  test.each([
    [
      "quotes the refusal",
      [event("SuccessfulCreate", "mongo-2", 1), event("FailedCreate", "mongo-2", 2)],
      /cannot create it.*exceeded quota\.$/,
    ],
    [
      "but not one from before it was last created",
      [event("FailedCreate", "mongo-2", 1), event("SuccessfulCreate", "mongo-2", 2)],
      /OrderedReady/,
    ],
    ["nor that of another pod", [event("FailedCreate", "mongo-20", 1)], /OrderedReady/],
    [
      "also after an Event that is not of a creation",
      [event("FailedCreate", "mongo-2", 1), event("SuccessfulDelete", "mongo-2", 2)],
      /exceeded quota/,
    ],
  ])("%s", async (_name, items, words) => {
    const OF_SET = "involvedObject.kind=StatefulSet,involvedObject.name=mongo";
    const api = { call: async (_path, { query }) => ({ items: query.fieldSelector === OF_SET ? items : [] }) };
    const { findings } = set().status(new Map([["mongo-2", await readEvidence(api, suspect)]]));
    expect(findings[0]).toEqual({ pod: "mongo-2", reason: "pod-absent", message: expect.stringMatching(words) });
  });
});
