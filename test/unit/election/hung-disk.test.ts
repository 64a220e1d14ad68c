// A mongod that answers heartbeats but stores no writes: how that is reported, and when such a primary is replaced.
import { describe, expect } from "vitest";
import { FIVE, given, later, PAUSED, SILENT, SLOW_FAILOVER, table, THREE, wrote } from "../../support/given.js";

const outcome = (result) => ({ result, reason: "step-refused", detail: "" });
const writes = (applied, durable, committed = durable) => ({
  ...wrote(applied),
  durable: wrote(durable).position,
  commitPoint: wrote(committed).position,
  commitAgeMs: 6000,
});
/** The sidecar of mongo-0, the primary, has just had the alarm that the majority commit point is not moving. */
const blocked = (notation = THREE, env = {}) =>
  given(notation, env)
    .mongod(0, writes(5, -1, 0))
    .with({ extras: { commitAlarm: true } });
const afterWait = (set = blocked()) => later(set.expect("wait"), 5000);
const expectNoStep = (set) => later(afterWait(set).expect("wait"), 20_000).expect("wait");
const withAbortOff = (set?) => afterWait(set).expect("set-abort-limit 0", "failover");
const problems = (set) => set.plan.problems.map(({ reason }) => reason);
const underLock = () => blocked().with({ fsyncLocked: true });
/** mongo-1 has won the election, and mongo-0 cannot finish stepping down. */
const replaced = (winner = {}) =>
  withAbortOff()
    .expect("step-up 1")
    .state(0, "recovering")
    .state(1, "primary")
    .mongod(1, { term: 2, ...winner });

describe("a primary that has stored and committed nothing while writes wait", () =>
  table({
    "after 5 s, a primary with a hung disk is reported, has its step-down abort turned off, and is replaced": () => {
      const set = later(blocked().expect("wait"), 4999).expect("wait");
      expect([problems(set), problems(later(set, 1))]).toEqual([[], ["disk-stalled"]]);
      expect(set.plan.proposal.step.change).toEqual({ kind: "set-abort-limit", seconds: 0 });
      set
        .expect("set-abort-limit 0")
        .says("failover", /^Ask mongo-1 .* the disk of the primary, mongo-0, takes no writes/);
    },
    "a primary with a hung disk is replaced even if the waiting writes are not in its oplog yet": () =>
      withAbortOff(
        blocked()
          .mongod(0, writes(0, 0))
          .with({ journal: { flushes: 7, writers: 1 } }),
      ).expect("step-up 1"),
    "a primary with a hung disk is replaced without a new list of pods": () =>
      withAbortOff(blocked().with({ extras: { commitAlarm: true, remembered: true } })).expect("step-up 1"),
    "a primary whose writes do not commit is checked every second": () => expect(blocked().plan.lookInMs).toBe(1000),
    "each commit gives a primary with a hung disk five more seconds": () => {
      const set = afterWait()
        .mongod(0, writes(5, -1, 1))
        .expect("wait");
      later(later(set, 4999).expect("wait"), 1).expect("set-abort-limit 0");
    },
    "a primary with a hung disk is replaced by the voter with the newest write among those whose disks work": () =>
      expect(
        withAbortOff(
          blocked(FIVE)
            .mongod(2, wrote(3))
            .mongod(4, wrote(4))
            .with({ hungDisks: [4] }),
        ).plan.proposal.step,
      ).toMatchObject({
        target: "mongo-2",
        change: { cause: { kind: "hung-disk", former: "mongo-0", mustHold: wrote(3).position } },
      }),
    "a primary with a hung disk is not replaced until the other voters' disks have worked for 5 s": () => {
      const set = afterWait(blocked().with({ hungDisks: [1, 2] }))
        .expect("wait")
        .with({ hungDisks: [] })
        .expect("wait");
      later(later(set, 4999).expect("wait"), 1).expect("set-abort-limit 0");
    },
    "a hung disk is only reported if no candidate has a majority of working disks, or failover is not allowed": () => {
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
        expect(problems(expectNoStep(set))).toEqual(["disk-stalled"]);
    },
    "a primary whose journal is still flushed is neither replaced nor reported as having a hung disk": () => {
      const set = blocked().expect("wait");
      for (let flushes = 8; flushes < 12; flushes++) {
        expect(problems(later(set.with({ journal: { flushes, writers: 1 } }), 6000))).not.toContain("disk-stalled");
        set.expect("wait");
      }
    },
    "a primary is not replaced if its fsyncLock state or its journal's flush count cannot be read": () =>
      [{ fsyncLocked: undefined }, { journal: undefined }].forEach((facts) => expectNoStep(blocked().with(facts))),
    "after 10 s of refused step-ups, the next election for a hung disk waits 5 s": () => {
      const set = later(withAbortOff().expect("step-up 1", "failover", outcome("refused")), 10_000).expect("wait");
      later(later(set, 4999).expect("wait"), 1).expect("step-up 1");
    },
  }));

describe("a primary whose disk hangs while the secondaries commit its writes", () =>
  table({
    "a primary with a hung disk is reported but not replaced while the secondaries commit its writes": () => {
      const set = given(THREE);
      for (let write = 1; write < 20; write++) later(set.mongod(0, writes(write, -1, write)), 1000).expect("wait");
      expect(problems(set)).toEqual(["disk-stalled"]);
    },
  }));

describe("the new primary that replaces one with a hung disk", () =>
  table({
    "a new primary ends its catch-up phase although the old primary has later writes on its hung disk": () =>
      replaced({ writable: false }).expect("end-catch-up 1"),
    "after a hung disk, the new primary's catch-up phase goes on while a working secondary has a newer write": () =>
      replaced({ writable: false }).mongod(2, wrote(1)).expect("wait"),
    "secondaries are sent from a primary with a hung disk to the new primary, again and again until none is left":
      () => {
        const set = replaced();
        expect(set.plan.proposal.step.change).toMatchObject({
          kind: "follow",
          followers: ["mongo-2"],
          hung: "mongo-0",
        });
        later(set.expect("follow 1"), 200).expect("follow 1", "handover", { result: "unneeded" });
        expect(set.plan.state.election).toBeUndefined();
      },
  }));

describe("a mongod under fsyncLock", () =>
  table({
    "a primary under fsyncLock is reported, and never replaced": () =>
      expect(problems(expectNoStep(underLock()))).toEqual(["fsync-locked"]),
    "the 5 s before a primary is replaced for a hung disk begin only once fsyncLock is released": () => {
      const set = afterWait(underLock()).expect("wait").with({ fsyncLocked: false }).expect("wait");
      later(later(set, 4999).expect("wait"), 1).expect("set-abort-limit 0");
    },
    "fsyncLock is reported as soon as an idle primary's no-op is overdue": () =>
      expect(
        [10_499, 10_500].map((writeAgeMs) =>
          problems(given(THREE).from(1).with({ fsyncLocked: true }).mongod(1, { writeAgeMs })),
        ),
      ).toEqual([[], ["fsync-locked"]]),
    "once the last write is 5 s old, a pass is scheduled for when the primary's no-op would be overdue": () =>
      expect(
        [4999, 5000, 10_499, 10_500].map((writeAgeMs) => given(THREE).mongod(0, { writeAgeMs }).plan.lookInMs),
      ).toEqual([undefined, 5500, 1, undefined]),
    "fsyncLock stays reported in every pass, however recent the mongod's last write": () =>
      expect(problems(underLock().expect("wait").mongod(0, {}).with({ extras: {} }))).toEqual(["fsync-locked"]),
  }));

describe("fassertOnLockTimeoutForStepUpDown", () => {
  const diskWorksAgain = (set = withAbortOff()) => set.mongod(0, {}).with({ extras: {} });
  table({
    "fassertOnLockTimeoutForStepUpDown is set back to its old value once the disk works": () => {
      const set = later(diskWorksAgain(), 1000);
      expect(set.plan.proposal.step.change).toEqual({ kind: "set-abort-limit", seconds: 30 });
      expect(set.expect("set-abort-limit 0").expect("wait", "steady").memory.suspendedAbortSeconds).toBeUndefined();
    },
    "fassertOnLockTimeoutForStepUpDown stays at 0 until the old primary has finished stepping down": () =>
      later(diskWorksAgain().mongod(0, { writable: false }), 20_000).expect("wait"),
    "fassertOnLockTimeoutForStepUpDown is not set back if mongod has restarted meanwhile": () =>
      later(diskWorksAgain(), 1000).with({ abortLimit: 15 }).expect("wait", "steady"),
    "fassertOnLockTimeoutForStepUpDown is set back after a pause of the set, and not during the pause": () =>
      later(diskWorksAgain(), 1000)
        .replicas(3, PAUSED)
        .expect("wait", "paused")
        .replicas(3)
        .expect("set-abort-limit 0"),
  });
});
