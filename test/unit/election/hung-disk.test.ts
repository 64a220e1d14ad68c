// A primary that answers heartbeats, but stores nothing.
import { describe, expect } from "vitest";
import { FIVE, given, later, PAUSED, SILENT, SLOW_FAILOVER, table, THREE, wrote } from "../../support/given.js";

const outcome = (result) => ({ result, reason: "step-refused", detail: "" });
const writes = (applied, durable, committed = durable) => ({
  ...wrote(applied),
  durable: wrote(durable).position,
  commitPoint: wrote(committed).position,
  commitAgeMs: 6000,
});
/** The sidecar of pod 0 has just had the alarm that its commit point stands still. */
const blocked = (notation = THREE, env = {}) =>
  given(notation, env)
    .mongod(0, writes(5, -1, 0))
    .with({ extras: { commitAlarm: true } });
const afterWait = (set = blocked()) => later(set.expect("wait"), 5000);
const isLeftAlone = (set) => later(afterWait(set).expect("wait"), 20_000).expect("wait");
const suspended = (set?) => afterWait(set).expect("set-abort-limit 0", "failover");
const problems = (set) => set.plan.problems.map(({ reason }) => reason);
const underLock = () => blocked().with({ fsyncLocked: true });
/** Pod 1 has won, and pod 0 cannot step down. */
const replaced = (winner = {}) =>
  suspended()
    .expect("step-up 1")
    .state(0, "recovering")
    .state(1, "primary")
    .mongod(1, { term: 2, ...winner });

describe("a primary that has stored and committed nothing while writes wait", () =>
  table({
    "is reported after five seconds, has its abort turned off, and is then replaced": () => {
      const set = later(blocked().expect("wait"), 4999).expect("wait");
      expect([problems(set), problems(later(set, 1))]).toEqual([[], ["disk-stalled"]]);
      expect(set.plan.proposal.step.change).toEqual({ kind: "set-abort-limit", seconds: 0 });
      set
        .expect("set-abort-limit 0")
        .says("failover", /^Ask mongo-1 .* the disk of the primary, mongo-0, takes no writes/);
    },
    "is replaced also when the waiting writes have no place in the oplog yet": () =>
      suspended(
        blocked()
          .mongod(0, writes(0, 0))
          .with({ journal: { flushes: 7, writers: 1 } }),
      ).expect("step-up 1"),
    "is replaced without a new list of pods": () =>
      suspended(blocked().with({ extras: { commitAlarm: true, remembered: true } })).expect("step-up 1"),
    "is looked at every second": () => expect(blocked().plan.lookInMs).toBe(1000),
    "gets five more seconds with each commit": () => {
      const set = afterWait()
        .mongod(0, writes(5, -1, 1))
        .expect("wait");
      later(later(set, 4999).expect("wait"), 1).expect("set-abort-limit 0");
    },
    "gives way to the freshest of the voters whose disks work": () =>
      expect(
        suspended(
          blocked(FIVE)
            .mongod(2, wrote(3))
            .mongod(4, wrote(4))
            .with({ hungDisks: [4] }),
        ).plan.proposal.step,
      ).toMatchObject({
        target: "mongo-2",
        change: { cause: { kind: "hung-disk", former: "mongo-0", mustHold: wrote(3).position } },
      }),
    "is not replaced until the other disks have worked for five seconds too": () => {
      const set = afterWait(blocked().with({ hungDisks: [1, 2] }))
        .expect("wait")
        .with({ hungDisks: [] })
        .expect("wait");
      later(later(set, 4999).expect("wait"), 1).expect("set-abort-limit 0");
    },
    "is only reported when the freshest cannot stand, the working disks are no majority, or nothing may be done":
      () => {
        for (const set of [
          blocked(`${THREE},hidden`).mongod(2, wrote(3)),
          blocked().mongod(2, SILENT),
          blocked().with({ hungDisks: [2] }),
          blocked().mongod(2, { kind: "unauthorized", setName: "rs0", serving: true, ...wrote(0) }),
          blocked("0:primary 1:secondary 2:arbiter").mongod(2, { position: undefined }),
          blocked().with({ abortLimit: undefined }),
          blocked(THREE, SLOW_FAILOVER),
          blocked().replicas(3, PAUSED),
        ])
          expect(problems(isLeftAlone(set))).toEqual(["disk-stalled"]);
      },
    "stays, and is not said to have a hung disk, while its journal is flushed": () => {
      const set = blocked().expect("wait");
      for (let flushes = 8; flushes < 12; flushes++) {
        expect(problems(later(set.with({ journal: { flushes, writers: 1 } }), 6000))).not.toContain("disk-stalled");
        set.expect("wait");
      }
    },
    "stays if it cannot say whether it is locked, or how its journal is": () =>
      [{ fsyncLocked: undefined }, { journal: undefined }].forEach((facts) => isLeftAlone(blocked().with(facts))),
    "is asked to give way again only five seconds after every candidate has refused for ten": () => {
      const set = later(suspended().expect("step-up 1", "failover", outcome("refused")), 10_000).expect("wait");
      later(later(set, 4999).expect("wait"), 1).expect("step-up 1");
    },
  }));

describe("a primary whose disk hangs while the secondaries commit its writes", () =>
  table({
    "is reported, and not replaced": () => {
      const set = given(THREE);
      for (let write = 1; write < 20; write++) later(set.mongod(0, writes(write, -1, write)), 1000).expect("wait");
      expect(problems(set)).toEqual(["disk-stalled"]);
    },
  }));

describe("the winner beside a hung primary", () =>
  table({
    "ends its catch-up, although the hung primary has later writes": () =>
      replaced({ writable: false }).expect("end-catch-up 1"),
    "does not end its catch-up while a working secondary is ahead": () =>
      replaced({ writable: false }).mongod(2, wrote(1)).expect("wait"),
    "gets the other secondaries, whose cursors on the hung primary are ended, until none is left there": () => {
      const set = replaced();
      expect(set.plan.proposal.step.change).toMatchObject({ kind: "follow", followers: ["mongo-2"], hung: "mongo-0" });
      later(set.expect("follow 1"), 200).expect("follow 1", "handover", { result: "unneeded" });
      expect(set.plan.state.election).toBeUndefined();
    },
  }));

describe("a mongod under fsyncLock", () =>
  table({
    "is reported, and never replaced": () => expect(problems(isLeftAlone(underLock()))).toEqual(["fsync-locked"]),
    "has its five seconds once it is unlocked": () => {
      const set = afterWait(underLock()).expect("wait").with({ fsyncLocked: false }).expect("wait");
      later(later(set, 4999).expect("wait"), 1).expect("set-abort-limit 0");
    },
    "is found as soon as an idle primary's no-op is overdue": () =>
      expect(
        [10_499, 10_500].map((writeAgeMs) =>
          problems(given(THREE).from(1).with({ fsyncLocked: true }).mongod(1, { writeAgeMs })),
        ),
      ).toEqual([[], ["fsync-locked"]]),
    "is looked for when that no-op is overdue, by the last pass before": () =>
      expect(
        [4999, 5000, 10_499, 10_500].map((writeAgeMs) => given(THREE).mongod(0, { writeAgeMs }).plan.lookInMs),
      ).toEqual([undefined, 5500, 1, undefined]),
    "stays reported in each pass, however recent its last write": () =>
      expect(problems(underLock().expect("wait").mongod(0, {}).with({ extras: {} }))).toEqual(["fsync-locked"]),
  }));

describe("the time before an abort", () => {
  const thawed = (set = suspended()) => set.mongod(0, {}).with({ extras: {} });
  table({
    "is given back as it was, once the disk works": () => {
      const set = later(thawed(), 1000);
      expect(set.plan.proposal.step.change).toEqual({ kind: "set-abort-limit", seconds: 30 });
      expect(set.expect("set-abort-limit 0").expect("wait", "steady").memory.suspendedAbortSeconds).toBeUndefined();
    },
    "stays off while the former primary has not finished stepping down": () =>
      later(thawed().mongod(0, { writable: false }), 20_000).expect("wait"),
    "is left alone if mongod has restarted meanwhile": () =>
      later(thawed(), 1000).with({ abortLimit: 15 }).expect("wait", "steady"),
    "is given back after a pause, and not during it": () =>
      later(thawed(), 1000).replicas(3, PAUSED).expect("wait", "paused").replicas(3).expect("set-abort-limit 0"),
  });
});
