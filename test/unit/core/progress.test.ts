// Tests of stall detection: a member has stalled if its durable optime does not advance while it has writes to store.
import { describe, expect } from "vitest";
import { NO_STANDSTILL, trackProgress } from "../../../src/core/progress.js";
import { withCause } from "../../../src/report/status.js";
import { FIVE, given, later, table, THREE, wrote } from "../../support/given.js";

const stalledIn = (set) => set.snapshot.view.members.filter(({ stalled }) => stalled).map(({ entry }) => entry.id);
const after = (notation, ms) => later(given(notation).expect("wait"), ms);
const ONE_STUCK = `${THREE},stuck`;

/**
 * The progress that is tracked over readings of the primary, 5 s apart. A reading overrides the status of member 2, then of the primary.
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

describe("a member has stalled", () =>
  table({
    "after five seconds behind the primary at one position": () =>
      expect([4999, 5000].map((ms) => stalledIn(after(ONE_STUCK, ms)))).toEqual([[], [2]]),
    "never in an idle set": () => expect(stalledIn(after(THREE, 600_000))).toEqual([]),
    "never if it is meant to be behind": () =>
      expect(stalledIn(later(given(ONE_STUCK).edit(2, { delay: 3600 }).expect("wait"), 5000))).toEqual([]),
    "not while it moves, however far behind it is": () =>
      expect(tracked([{ durable: at(-9) }], [{ durable: at(-8) }]).members.get(2).forMs).toBe(0),
    "not for the time in which it has not answered": () =>
      expect(tracked([BEHIND], [{ ...BEHIND, reportAgeMs: 4000 }]).members.get(2).forMs).toBe(1000),
    "not while it is down, starting or syncing": () =>
      expect(
        ["down", "starting", "syncing", "recovering"].map((state) => tracked([{ ...BEHIND, state }]).members.size),
      ).toEqual([0, 0, 0, 0]),
    "not for writes that the primary has not stored itself": () =>
      expect([...tracked([{}, { position: at(5) }], [{}, { position: at(9) }]).members.keys()]).toEqual([0]),
    "when it has applied writes that do not reach its own disk": () =>
      expect(tracked([{ position: at(5) }], [{ position: at(9) }]).members.get(2).forMs).toBe(5000),
  }));

describe("the commit point stands still", () =>
  table({
    "while it is behind the primary's newest write": () => {
      const standstill = (first, second) =>
        tracked([{}, { commitPoint: at(first) }], [{}, { commitPoint: at(second) }]).commit?.forMs;
      expect([standstill(-1, -1), standstill(-2, -1), standstill(0, 0)]).toEqual([5000, 0, undefined]);
    },
    "and the primary's sidecar reports that": () =>
      expect(
        later(
          given(THREE)
            .mongod(0, { commitPoint: at(-1) })
            .expect("wait"),
          5000,
        ).plan.problems,
      ).toMatchObject([{ reason: "commit-stalled" }]),
  }));

describe("a voter that has stalled", () =>
  table({
    "does not count towards the tolerance": () => expect(after(ONE_STUCK, 5000).status().set.tolerance).toBe(0),
    "makes the set degraded, and is named as the cause": () =>
      expect(after(ONE_STUCK, 5000).status()).toMatchObject({
        health: "degraded",
        cause: { pod: "mongo-2", reason: "replication-stalled" },
      }),
    "is the cause of a commit point that stands still, and is itself explained by its disk": () => {
      const causeOf = (...findings) => {
        const { cause, findings: left } = withCause({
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
    "keeps another voter's pod from going": () =>
      expect(
        [4999, 5000].map((ms) => later(given(ONE_STUCK).from(1).expect("wait"), ms).pod(1, "terminating").staysBecause),
      ).toEqual([undefined, "the other voters are not a healthy majority"]),
    "is not handed the primary role": () =>
      after("0:primary 1:secondary,stuck 2:secondary 3:secondary 4:secondary", 5000)
        .pod(0, "terminating")
        .expect("handover 2"),
    "loses its vote to a spare, 15 s later": () =>
      after(`${ONE_STUCK} 3:secondary,spare`, 5000).after("15s").expect("promote 3").expect("demote 2"),
    "is never removed for it": () => after(`${FIVE},stuck`, 5000).after("900s").expect("wait"),
    "is looked at every second": () =>
      expect([after(ONE_STUCK, 1), after(THREE, 1)].map(({ plan }) => plan.lookInMs)).toEqual([1000, undefined]),
  }));

describe("a primary that has stalled", () =>
  table({
    "is not asked to store a new configuration": () =>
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
