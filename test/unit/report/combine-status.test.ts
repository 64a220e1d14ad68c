// How the `status` command combines the status that it has built with the statuses of running sidecars.
import { expect } from "vitest";
import { bestInformed, combineStatuses, isFromPrimary } from "../../../src/report/combine-status.js";
import { table } from "../../support/given.js";

const SET = { name: "rs0", primary: "mongo-0", tolerance: 1, toleranceAfterNodeLoss: 0, toleranceAfterZoneLoss: 0 };
const COUNTDOWN = { reason: "dead", message: "Remove mongo-2.", dueInSeconds: 30 };
const REFUSED = { reason: "step-refused", message: "Refused." };

const finding = (pod: string, reason: string, message = "") => ({ pod, reason, message });
const seenFrom = (observer?: string, facts = {}) => ({
  observer,
  health: "healthy",
  set: SET,
  next: { reason: "steady", message: "" },
  members: [{ name: "mongo-0", state: "primary" }],
  findings: [],
  ...facts,
});
const degraded = (...findings) => ({ health: "degraded", findings });

/**
 * Builds what the `status` command prints when it runs in mongo-1. Each argument gives what differs from a healthy status; a sidecar
 * that is left out gave no answer.
 */
const inPod = ({ own = {}, lead, local, localMongodIsFresh = false }) =>
  combineStatuses({
    own: seenFrom("mongo-1", own),
    leadSidecar: lead && seenFrom("mongo-0", lead),
    localSidecar: local && seenFrom("mongo-1", local),
    localMongodIsFresh,
  });

const STATISTICS = {
  set: { ...SET, oplogWindowSeconds: 60, oplogUsed: 0.5, featureCompatibilityVersion: "8.0" },
  members: [{ name: "mongo-0", state: "down", volumeUsed: 0.9, server: "8.0.4", certificateExpires: "2030-01-01" }],
  warnings: [finding("mongo-0", "volume-filling")],
  lastIncident: { kind: "failover" },
};
const WITH_STATISTICS = { ...STATISTICS, members: [{ ...STATISTICS.members[0], state: "primary" }] };
const NO_TOLERANCE = { ...SET, tolerance: 0, toleranceAfterNodeLoss: -1, toleranceAfterZoneLoss: -1 };

table({
  "`status`, run in a pod, shows what it has read itself when no sidecar answers": () => {
    const own = { next: COUNTDOWN, warnings: [finding("mongo-1", "oplog-window")] };
    expect(inPod({ own })).toEqual(seenFrom("mongo-1", own));
  },
  "`status`, run in a pod, takes nothing from the running sidecars if it cannot tell the set's health itself": () =>
    expect(inPod({ own: { health: "unknown" }, lead: degraded(finding("mongo-0", "disk-stalled")) })).toEqual(
      seenFrom("mongo-1", { health: "unknown" }),
    ),
  "`status`, run in a pod, takes statistics, warnings and the last incident from the primary's sidecar, but reads the members' states itself":
    () => expect(inPod({ lead: STATISTICS, local: {} })).toEqual(seenFrom("mongo-1", WITH_STATISTICS)),
  "`status`, run in a pod, takes statistics, but neither health nor next action, from that pod's sidecar when the primary's sidecar does not answer":
    () =>
      expect(inPod({ local: { ...STATISTICS, health: "degraded", next: COUNTDOWN } })).toEqual(
        seenFrom("mongo-1", WITH_STATISTICS),
      ),
  "`status`, run in a pod, takes the next action, its countdown and the dry-run flag from the primary's sidecar": () =>
    expect(inPod({ own: { next: REFUSED }, lead: { next: COUNTDOWN, dryRun: true } })).toMatchObject({
      next: COUNTDOWN,
      dryRun: true,
    }),
  "`status`, run in a pod whose mongod is in no set yet, shows what that pod's sidecar will do next, unless the command has itself found a problem that blocks that action":
    () =>
      expect(
        [{ next: REFUSED }, {}].map((own) => inPod({ own, lead: { next: COUNTDOWN }, localMongodIsFresh: true }).next),
      ).toEqual([REFUSED, COUNTDOWN]),
  "`status`, run in a pod, calls the set degraded when the primary's sidecar does, or when that sidecar cannot tell the set's health":
    () =>
      expect(["healthy", "degraded", "unknown"].map((health) => inPod({ lead: { health } }).health)).toEqual([
        "healthy",
        "degraded",
        "degraded",
      ]),
  "`status`, run in a pod, calls the set degraded if it finds so itself, although the primary's sidecar calls the set healthy":
    () => expect(inPod({ own: { health: "degraded" }, lead: {} }).health).toBe("degraded"),
  "`status`, run in a pod, takes from the running sidecars only the problems that it cannot detect itself, such as fsyncLock, and shows each once":
    () => {
      const [own, locked] = [finding("mongo-2", "syncing"), finding("mongo-0", "fsync-locked")];
      const declarations = ["first", "second"].map((message) => finding("mongo-1", "bad-declaration", message));
      const { findings } = inPod({
        own: degraded(own),
        local: degraded(...declarations, locked),
        lead: degraded(locked, finding("mongo-2", "member-down")),
      });
      expect(findings).toEqual([own, ...declarations, locked]);
    },
  "`status`, run in a pod, calls the set degraded if that pod's sidecar reports a stalled disk, and names the disk as the cause":
    () =>
      expect(inPod({ lead: {}, local: degraded(finding("mongo-1", "disk-stalled")) })).toMatchObject({
        health: "degraded",
        cause: { pod: "mongo-1", reason: "disk-stalled" },
        next: { reason: "settling" },
      }),
  "`status`, run in a pod, takes the number of failures that the set survives from the primary's sidecar only if that sidecar reports a stalled or fsync-locked member":
    () =>
      expect(
        ["replication-stalled", "fsync-locked", "member-down"].map(
          (reason) => inPod({ lead: { ...degraded(finding("mongo-2", reason)), set: NO_TOLERANCE } }).set,
        ),
      ).toEqual([NO_TOLERANCE, NO_TOLERANCE, SET]),
  "`status`, run in a pod, never says that the set survives more failures than it has worked out itself, even if a sidecar that sees a stalled disk says so":
    () => {
      const lead = { ...degraded(finding("mongo-2", "disk-stalled")), set: { ...SET, tolerance: 2 } };
      expect(inPod({ lead }).set.tolerance).toBe(1);
    },
});

const PODS = [
  { name: "mongo-0", running: true },
  { name: "mongo-1", running: false },
];
const ofKubernetes = (...findings) =>
  seenFrom(undefined, { health: findings.length > 0 ? "degraded" : "unknown", set: undefined, findings });
const outsidePod = (own, lead?) => combineStatuses({ own, leadSidecar: lead && seenFrom("mongo-0", lead), pods: PODS });

table({
  "`status`, run outside the pods, shows what it has read from Kubernetes when no sidecar answers": () => {
    const own = ofKubernetes(finding("mongo-0", "pod-not-ready"));
    expect(outsidePod(own)).toEqual(own);
  },
  "`status`, run outside the pods, shows the status of the primary's sidecar unchanged when Kubernetes shows nothing wrong with any pod":
    () => {
      const lead = { ...STATISTICS, next: COUNTDOWN };
      expect(outsidePod(ofKubernetes(), lead)).toEqual(seenFrom("mongo-0", lead));
    },
  "`status`, run outside the pods, shows its own diagnosis of a pod that is not running, and the sidecar's diagnosis of a running pod":
    () => {
      const [syncing, pending] = [finding("mongo-0", "syncing"), finding("mongo-1", "claim-pending")];
      const own = ofKubernetes(finding("mongo-0", "pod-not-ready"), pending);
      expect(outsidePod(own, degraded(finding("mongo-1", "pod-starting"), syncing)).findings).toEqual([
        syncing,
        pending,
      ]);
    },
  "`status`, run outside the pods, calls the set degraded if a pod is missing that the sidecar has not noticed, and names that pod as the cause":
    () =>
      expect(outsidePod(ofKubernetes(finding("mongo-2", "pod-absent")), {})).toMatchObject({
        health: "degraded",
        cause: { pod: "mongo-2", reason: "pod-absent" },
      }),
});

table({
  "a status is taken to come from the primary's sidecar only if the pod that reports it is the pod that it names as primary":
    () =>
      expect([seenFrom("mongo-0"), seenFrom("mongo-1"), ofKubernetes(), undefined].map(isFromPrimary)).toEqual([
        true,
        false,
        false,
        false,
      ]),
  "without an answer from the primary's sidecar, `status` prefers a sidecar that sees a primary, then one that sees a set, and never one that cannot tell the health":
    () => {
      const answers = [
        undefined,
        seenFrom("stale", { health: "unknown" }),
        seenFrom("no set", { set: undefined }),
        seenFrom("no primary", { set: { name: "rs0" } }),
        seenFrom("names the primary"),
      ];
      expect([5, 4, 3, 2].map((count) => bestInformed(answers.slice(0, count))?.observer)).toEqual([
        "names the primary",
        "no primary",
        "no set",
        undefined,
      ]);
    },
});
