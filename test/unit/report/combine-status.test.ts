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

/** The command runs in mongo-1. Each argument gives what differs from a healthy status; a sidecar that is left out gave no answer. */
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
  "in a pod, the command's own status stands when no sidecar answers": () => {
    const own = { next: COUNTDOWN, warnings: [finding("mongo-1", "oplog-window")] };
    expect(inPod({ own })).toEqual(seenFrom("mongo-1", own));
  },
  "in a pod, a command that cannot tell the set's health takes nothing from the sidecars": () =>
    expect(inPod({ own: { health: "unknown" }, lead: degraded(finding("mongo-0", "disk-stalled")) })).toEqual(
      seenFrom("mongo-1", { health: "unknown" }),
    ),
  "in a pod, statistics, warnings and the last incident come from the lead sidecar, and member states from the command":
    () => expect(inPod({ lead: STATISTICS, local: {} })).toEqual(seenFrom("mongo-1", WITH_STATISTICS)),
  "in a pod, the local sidecar gives the statistics, but neither health nor next step, when the lead sidecar is silent":
    () =>
      expect(inPod({ local: { ...STATISTICS, health: "degraded", next: COUNTDOWN } })).toEqual(
        seenFrom("mongo-1", WITH_STATISTICS),
      ),
  "in a pod, the next step, its countdown and the dry-run flag come from the lead sidecar": () =>
    expect(inPod({ own: { next: REFUSED }, lead: { next: COUNTDOWN, dryRun: true } })).toMatchObject({
      next: COUNTDOWN,
      dryRun: true,
    }),
  "beside a mongod with no configuration, the command keeps its own next step only if that step is a problem": () =>
    expect(
      [{ next: REFUSED }, {}].map((own) => inPod({ own, lead: { next: COUNTDOWN }, localMongodIsFresh: true }).next),
    ).toEqual([REFUSED, COUNTDOWN]),
  "in a pod, the set is degraded when the lead sidecar calls it degraded or cannot tell": () =>
    expect(["healthy", "degraded", "unknown"].map((health) => inPod({ lead: { health } }).health)).toEqual([
      "healthy",
      "degraded",
      "degraded",
    ]),
  "in a pod, a set that the command finds degraded stays degraded although the lead sidecar calls it healthy": () =>
    expect(inPod({ own: { health: "degraded" }, lead: {} }).health).toBe("degraded"),
  "in a pod, each finding that only a running sidecar can make is added once, and other sidecar findings are left out":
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
  "in a pod, a finding of the local sidecar makes a healthy set degraded, and becomes the cause": () =>
    expect(inPod({ lead: {}, local: degraded(finding("mongo-1", "disk-stalled")) })).toMatchObject({
      health: "degraded",
      cause: { pod: "mongo-1", reason: "disk-stalled" },
      next: { reason: "settling" },
    }),
  "in a pod, the sidecar's tolerances count only when it reports a stalled or fsync-locked member": () =>
    expect(
      ["replication-stalled", "fsync-locked", "member-down"].map(
        (reason) => inPod({ lead: { ...degraded(finding("mongo-2", reason)), set: NO_TOLERANCE } }).set,
      ),
    ).toEqual([NO_TOLERANCE, NO_TOLERANCE, SET]),
  "in a pod, a sidecar that reports a stalled member never raises the tolerance that the command has found": () => {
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
  "outside a pod, the command's own status stands when no sidecar answers": () => {
    const own = ofKubernetes(finding("mongo-0", "pod-not-ready"));
    expect(outsidePod(own)).toEqual(own);
  },
  "outside a pod, the lead sidecar's status stands when the command has no finding": () => {
    const lead = { ...STATISTICS, next: COUNTDOWN };
    expect(outsidePod(ofKubernetes(), lead)).toEqual(seenFrom("mongo-0", lead));
  },
  "outside a pod, the command's finding replaces the sidecar's for a stopped pod, but not for a running pod": () => {
    const [syncing, pending] = [finding("mongo-0", "syncing"), finding("mongo-1", "claim-pending")];
    const own = ofKubernetes(finding("mongo-0", "pod-not-ready"), pending);
    expect(outsidePod(own, degraded(finding("mongo-1", "pod-starting"), syncing)).findings).toEqual([syncing, pending]);
  },
  "outside a pod, an absent pod that the sidecar has not noticed makes the set degraded, and becomes the cause": () =>
    expect(outsidePod(ofKubernetes(finding("mongo-2", "pod-absent")), {})).toMatchObject({
      health: "degraded",
      cause: { pod: "mongo-2", reason: "pod-absent" },
    }),
});

table({
  "a status is from the primary only if its observer is the primary that it names": () =>
    expect([seenFrom("mongo-0"), seenFrom("mongo-1"), ofKubernetes(), undefined].map(isFromPrimary)).toEqual([
      true,
      false,
      false,
      false,
    ]),
  "the best-informed sidecar names a primary, or else a set, and is never a sidecar that cannot tell the health":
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
