// Tests of stall detection: a member has stalled if its durable optime does not advance while it has writes to store.
import { describe, expect, test } from "vitest";
import { NO_STANDSTILL, trackProgress } from "../../../src/core/progress.js";
import { withMainCause } from "../../../src/report/status.js";
import { FIVE, given, later, table, THREE, wrote } from "../../support/given.js";

const stalledIn = (set) => set.snapshot.view.members.filter(({ stalled }) => stalled).map(({ entry }) => entry.id);
const after = (notation, ms) => later(given(notation).expect("wait"), ms);
const ONE_STUCK = `${THREE},stuck`;

/**
 * Tracks replication progress over a series of `replSetGetStatus` readings from the primary, 5 s apart. Each reading gives what
 * differs from a healthy status: first for member 2, then for the primary.
 */
function tracked(...readings) {
  const { local } = given(THREE).snapshot;
  return readings.reduce((progress, [status, own = {}], index) => {
    const statuses = local.statuses.map((each) => ({
      ...each,
      ...(each.id === 2 && status),
      ...(each.id === 0 && own),
    }));
    return trackProgress(progress, { ...local, statuses, commitPoint: own.commitPoint }, 5000 * index);
  }, NO_STANDSTILL);
}
const at = (increment) => wrote(increment).position;
const BEHIND = { durable: at(-1) };

describe("detecting a member whose replication has stalled", () =>
  table({
    "a member counts as stalled once its durable optime has stood still behind the primary's for five seconds": () =>
      expect([4999, 5000].map((ms) => stalledIn(after(ONE_STUCK, ms)))).toEqual([[], [2]]),
    "in a set that takes no writes, no member counts as stalled, although no optime advances": () =>
      expect(stalledIn(after(THREE, 600_000))).toEqual([]),
    "a member with secondaryDelaySecs does not count as stalled when its durable optime stands still": () =>
      expect(stalledIn(later(given(ONE_STUCK).edit(2, { delay: 3600 }).expect("wait"), 5000))).toEqual([]),
    "a member whose durable optime advances does not count as stalled, however far behind it is": () =>
      expect(tracked([{ durable: at(-9) }], [{ durable: at(-8) }]).members.get(2).forMs).toBe(0),
    "time in which a member does not answer heartbeats does not count towards the five seconds after which its replication is called stalled":
      () => expect(tracked([BEHIND], [{ ...BEHIND, reportAgeMs: 4000 }]).members.get(2).forMs).toBe(1000),
    "a member that is down, starting, in initial sync or RECOVERING does not count as stalled, although its durable optime is behind":
      () =>
        expect(
          ["down", "starting", "syncing", "recovering"].map((state) => tracked([{ ...BEHIND, state }]).members.size),
        ).toEqual([0, 0, 0, 0]),
    "a secondary does not count as stalled for lacking writes that the primary has not stored on disk": () =>
      expect([...tracked([{}, { position: at(5) }], [{}, { position: at(9) }]).members.keys()]).toEqual([0]),
    "a member counts as stalled when the writes that it has applied do not reach its own disk": () =>
      expect(tracked([{ position: at(5) }], [{ position: at(9) }]).members.get(2).forMs).toBe(5000),
  }));

describe("a majority commit point that stalls", () =>
  table({
    "the majority commit point counts as stalled only while it is behind the primary's newest write and does not advance":
      () => {
        const standstill = (first, second) =>
          tracked([{}, { commitPoint: at(first) }], [{}, { commitPoint: at(second) }]).commit?.forMs;
        expect([standstill(-1, -1), standstill(-2, -1), standstill(0, 0)]).toEqual([5000, 0, undefined]);
      },
    "the primary's sidecar reports the problem `commit-stalled` once the majority commit point has stood still for five seconds":
      () =>
        expect(
          later(
            given(THREE)
              .mongod(0, { commitPoint: at(-1) })
              .expect("wait"),
            5000,
          ).plan.problems,
        ).toMatchObject([{ reason: "commit-stalled" }]),
  }));

describe("a voter whose replication has stalled", () =>
  table({
    "a voter whose replication has stalled does not count towards the number of failures that the set can survive":
      () => expect(after(ONE_STUCK, 5000).status().set.tolerance).toBe(0),
    "a voter whose replication has stalled makes the set's status degraded, and is named as the cause": () =>
      expect(after(ONE_STUCK, 5000).status()).toMatchObject({
        health: "degraded",
        cause: { pod: "mongo-2", reason: "replication-stalled" },
      }),
    "when majority writes stall, the status names a secondary's stalled disk as the cause, and does not report a stall of the primary twice":
      () => {
        const causeOf = (...findings) => {
          const { cause, findings: left } = withMainCause({
            ...after(ONE_STUCK, 5000).status(),
            findings: findings.map((each) => ({ pod: each.split(" ")[0], reason: each.split(" ")[1], message: "" })),
          });
          return [cause.pod, cause.reason, left.length];
        };
        expect(causeOf("mongo-0 commit-stalled", "mongo-2 replication-stalled", "mongo-2 disk-stalled")).toEqual([
          "mongo-2",
          "disk-stalled",
          2,
        ]);
        expect(causeOf("mongo-0 replication-stalled", "mongo-0 commit-stalled")).toEqual([
          "mongo-0",
          "commit-stalled",
          1,
        ]);
      },
    "while one of three voters has stalled in replication, the preStop hook holds back the shutdown of another voter's pod":
      () =>
        expect(
          [4999, 5000].map(
            (ms) => later(given(ONE_STUCK).from(1).expect("wait"), ms).pod(1, "terminating").staysBecause,
          ),
        ).toEqual([undefined, "the other voters are not a healthy majority"]),
    "a voter whose replication has stalled is not chosen to take over from a primary whose pod is terminating": () =>
      after("0:primary 1:secondary,stuck 2:secondary 3:secondary 4:secondary", 5000)
        .pod(0, "terminating")
        .expect("handover 2"),
    "a voter whose replication has been stalled for 15 s loses its vote to a healthy non-voting member": () =>
      after(`${ONE_STUCK} 3:secondary,spare`, 5000).after("15s").expect("promote 3").expect("demote 2"),
    "a voter whose replication has stalled is never removed from the set for that reason": () =>
      after(`${FIVE},stuck`, 5000).after("900s").expect("wait"),
    "while a voter's durable optime stands still behind the primary's, the sidecar checks the set every second": () =>
      expect([after(ONE_STUCK, 1), after(THREE, 1)].map(({ plan }) => plan.nextPassInMs)).toEqual([1000, undefined]),
  }));

describe("a primary that has stalled", () =>
  table({
    "no new member is added while the primary's own writes do not reach its disk": () =>
      later(
        given(THREE)
          .mongod(0, { durable: at(-1) })
          .expect("wait"),
        5000,
      )
        .pod(3, "ready")
        .replicas(4)
        .state(3, "fresh")
        .expect("wait"),
  }));

test("the status gives the command that kills a stalled secondary's mongod only while its sync source is down", () => {
  const messageFor = (source: number) => {
    const set = after("0:primary 1:down 2:secondary,stuck 3:secondary 4:secondary", 5000);
    const syncSource = set.config.members[source].host;
    const statuses = set.snapshot.local.statuses.map((each) => (each.id === 2 ? { ...each, syncSource } : each));
    return set
      .mongod(0, { statuses })
      .status()
      .findings.find(({ pod }) => pod === "mongo-2").message;
  };
  expect([1, 0].map((source) => messageFor(source).includes("kubectl delete pod mongo-2"))).toEqual([true, false]);
});
