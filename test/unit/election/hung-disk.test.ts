// A mongod that answers heartbeats but stores no writes: how that is reported, and when such a primary is replaced.
import { describe, expect, test } from "vitest";
import { known, unknown } from "../../../src/core/fact.js";
import { detectHungDisk, restoreAbortLimit } from "../../../src/election/hung-disk.js";
import { planForWinner } from "../../../src/election/winner.js";
import {
  FIVE,
  fullName,
  given,
  later,
  PAUSED,
  SILENT,
  SLOW_FAILOVER,
  table,
  THREE,
  wrote,
} from "../../support/given.js";

const outcome = (result) => ({ result, reason: "step-refused", detail: "" });
const writes = (applied, durable, committed = durable) => ({
  ...wrote(applied),
  durable: wrote(durable).position,
  commitPoint: wrote(committed).position,
  commitAgeMs: 6000,
});
/**
 * A scenario in which the sidecar of mongo-0, the primary, has just noticed that writes are waiting and the majority commit point is
 * not moving.
 */
const blocked = (notation = THREE, env = {}) =>
  given(notation, env)
    .mongod(0, writes(5, -1, 0))
    .with({ extras: { commitAlarm: true } });
const afterWait = (set = blocked()) => later(set.expect("wait"), 5000);
const expectNoStep = (set) => later(afterWait(set).expect("wait"), 20_000).expect("wait");
const withAbortOff = (set?) => afterWait(set).expect("set-abort-limit 0", "failover");
const problems = (set) => set.plan.problems.map(({ reason }) => reason);
const underLock = () => blocked().with({ fsyncLocked: true });
/** A scenario in which mongo-1 has been elected to replace mongo-0, whose disk hangs, and mongo-0 cannot finish stepping down. */
const replaced = (winner = {}) =>
  withAbortOff()
    .expect("step-up 1")
    .state(0, "recovering")
    .state(1, "primary")
    .mongod(1, { term: 2, ...winner });

describe("a primary that has stored and committed nothing while writes wait", () =>
  table({
    "after 5 s, a primary with a hung disk is reported, has fassertOnLockTimeoutForStepUpDown set to 0, and is replaced by an election":
      () => {
        const set = later(blocked().expect("wait"), 4999).expect("wait");
        expect([problems(set), problems(later(set, 1))]).toEqual([[], ["disk-stalled"]]);
        expect(set.plan.proposal.step.change).toEqual({ kind: "set-abort-limit", seconds: 0 });
        set
          .expect("set-abort-limit 0")
          .expectMessage("failover", /^Ask mongo-1 .* the disk of the primary, mongo-0, takes no writes/);
      },
    "a primary with a hung disk is replaced even if the waiting writes are not in its oplog yet": () =>
      withAbortOff(
        blocked()
          .mongod(0, writes(0, 0))
          .with({ journal: { flushes: 7, writers: 1 } }),
      ).expect("step-up 1"),
    "a primary with a hung disk is replaced without first listing the pods from the Kubernetes API again": () =>
      withAbortOff(blocked().with({ extras: { commitAlarm: true, usesEarlierPodList: true } })).expect("step-up 1"),
    "the sidecar checks its primary for a hung disk every second while that primary's writes do not commit": () =>
      expect(blocked().plan.nextPassInMs).toBe(1000),
    "each write that reaches a majority restarts the 5 s wait before a primary with a hung disk is replaced": () => {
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
    "a primary with a hung disk is reported but not replaced if no candidate has a majority of voters with working disks, or failover is not allowed":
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
          expect(problems(expectNoStep(set))).toEqual(["disk-stalled"]);
      },
    "a primary whose journal is still flushed is neither replaced nor reported as having a hung disk": () => {
      const set = blocked().expect("wait");
      for (let flushes = 8; flushes < 12; flushes++) {
        expect(problems(later(set.with({ journal: { flushes, writers: 1 } }), 6000))).not.toContain("disk-stalled");
        set.expect("wait");
      }
    },
    "a primary whose disk seems to hang is not replaced if its fsyncLock state or its journal's flush count cannot be read":
      () =>
        [{ fsyncLocked: undefined }, { journal: undefined }].forEach((facts) => expectNoStep(blocked().with(facts))),
    "after 10 s of refused replSetStepUp commands, the sidecar waits 5 s before it tries again to replace a primary with a hung disk":
      () => {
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
    "after a primary with a hung disk is replaced, the new primary's catch-up phase is not cut short while a working secondary has a newer write":
      () => replaced({ writable: false }).mongod(2, wrote(1)).expect("wait"),
    "secondaries are told again and again to sync from the new primary, until none syncs from the old primary with the hung disk":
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
    "fsyncLock is reported once a mongod has applied no write for 10.5 s, since even an idle primary writes a no-op every 10 s":
      () =>
        expect(
          [10_499, 10_500].map((writeAgeMs) =>
            problems(given(THREE).from(1).with({ fsyncLocked: true }).mongod(1, { writeAgeMs })),
          ),
        ).toEqual([[], ["fsync-locked"]]),
    "once the last write is 5 s old, the sidecar schedules a check for fsyncLock for when the primary's periodic no-op write would be overdue":
      () =>
        expect(
          [4999, 5000, 10_499, 10_500].map((writeAgeMs) => given(THREE).mongod(0, { writeAgeMs }).plan.nextPassInMs),
        ).toEqual([undefined, 5500, 1, undefined]),
    "once reported, fsyncLock stays reported while the lock is held, however recent the mongod's last write": () =>
      expect(problems(underLock().expect("wait").mongod(0, {}).with({ extras: {} }))).toEqual(["fsync-locked"]),
  }));

describe("fassertOnLockTimeoutForStepUpDown", () => {
  const diskWorksAgain = (set = withAbortOff()) => set.mongod(0, {}).with({ extras: {} });
  table({
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, is set back to its old value once the disk works":
      () => {
        const set = later(diskWorksAgain(), 1000);
        expect(set.plan.proposal.step.change).toEqual({ kind: "set-abort-limit", seconds: 30 });
        expect(set.expect("set-abort-limit 0").expect("wait", "steady").memory.suspendedAbortSeconds).toBeUndefined();
      },
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, stays at 0 until the old primary has finished stepping down":
      () => later(diskWorksAgain().mongod(0, { writable: false }), 20_000).expect("wait"),
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, is not set back if mongod has restarted meanwhile":
      () => later(diskWorksAgain(), 1000).with({ abortLimit: 15 }).expect("wait", "steady"),
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, is set back only after the StatefulSet's paused annotation is removed":
      () =>
        later(diskWorksAgain(), 1000)
          .replicas(3, PAUSED)
          .expect("wait", "paused")
          .replicas(3)
          .expect("set-abort-limit 0"),
  });
});

/** The problems that the sidecar reports once the given time has passed since it first checked the set. */
function problemsAfter(set, ms) {
  expect(set.plan.problems).toEqual([]);
  return later(set, ms).plan.problems;
}
/** A scenario for the sidecar of mongo-1, a secondary that has applied writes which have not reached its disk. */
const hungSecondary = () => given(THREE).from(1).mongod(1, writes(5, -1));

describe("what is reported about the local disk", () => {
  const hungDisk = (podName, advice = "") => ({
    reason: "disk-stalled",
    message: `The disk of ${podName} takes no writes. Check its volume and its node.${advice}`,
  });
  const BY_HAND = " To move the primary role by hand, delete the pod.";
  table({
    "the report of fsyncLock gives the command that unlocks the mongod": () =>
      expect(underLock().plan.problems).toEqual([
        {
          reason: "fsync-locked",
          message:
            "mongo-0's mongod is locked by fsyncLock, so it writes nothing. If no backup is running, unlock it, once for each lock: " +
            "kubectl exec mongo-0 -- mongosh --eval 'db.fsyncUnlock()', with your login and TLS options.",
        },
      ]),
    "the report of a primary's hung disk says how to move the primary role by hand": () =>
      expect(problemsAfter(blocked(), 5000)).toEqual([hungDisk("mongo-0", BY_HAND)]),
    "the report of a primary's hung disk says that the sidecar's login may lack privileges, if the journal's statistics cannot be read":
      () =>
        expect(problemsAfter(blocked().with({ journal: undefined }), 5000)).toEqual([
          hungDisk("mongo-0", ` The sidecar's login may lack the privileges to move the primary role.${BY_HAND}`),
        ]),
    "a secondary that has stored none of its writes for 5 s is reported as having a hung disk": () =>
      expect([4999, 5000].map((ms) => problemsAfter(hungSecondary(), ms))).toEqual([[], [hungDisk("mongo-1")]]),
    "a primary whose waiting writes are not in its oplog yet is reported as having a hung disk after 5 s": () => {
      const writing = () =>
        blocked()
          .mongod(0, writes(0, 0))
          .with({ journal: { flushes: 7, writers: 1 } });
      expect([4999, 5000].map((ms) => problemsAfter(writing(), ms))).toEqual([[], [hungDisk("mongo-0", BY_HAND)]]);
    },
    "a secondary that lags, but has no applied write waiting for its own disk, is not reported as having a hung disk":
      () => {
        for (const mongod of [{}, { durable: undefined }, { position: undefined }])
          expect(problemsAfter(given(`${THREE},stuck`).from(2).mongod(2, mongod), 5000)).toEqual([]);
      },
    "a primary whose writes have been waiting for its disk is reported as having a hung disk once its journal has not been flushed for a second":
      () => {
        const set = afterWait().with({ journal: { flushes: 8, writers: 0 } });
        expect([0, 999, 1].map((ms) => problems(later(set, ms)))).toEqual([[], [], ["disk-stalled"]]);
      },
    "a primary whose disk works, but whose writes have reached no majority for 5 s, is reported as commit-stalled":
      () => {
        const uncommitted = () => given(THREE).mongod(0, { commitPoint: wrote(-1).position });
        const message =
          "Writes wait on the primary, mongo-0, and none reaches a majority. " +
          "If no member is named as the cause, look for a long write with db.currentOp().";
        expect([4999, 5000].map((ms) => problemsAfter(uncommitted(), ms))).toEqual([
          [],
          [{ reason: "commit-stalled", message }],
        ]);
      },
    "fsyncLock is no longer reported once the mongod has stopped answering": () =>
      expect(problems(underLock().expect("wait").mongod(0, SILENT))).toEqual([]),
  });
});

describe("what is read to judge the local disk", () => {
  const factsRead = ({ snapshot }) =>
    ["fsyncLocked", "journal", "workingDisks"].filter((name) => snapshot[name].kind !== "not-read");
  const withoutTestWrites = ["fsyncLocked", "journal"];
  table({
    "the sidecar reads neither the fsyncLock state nor the journal statistics of a healthy primary": () =>
      expect(factsRead(given(THREE))).toEqual([]),
    "when a primary's periodic no-op write is overdue, the sidecar reads its fsyncLock state, but not its journal statistics":
      () => expect(factsRead(given(THREE).mongod(0, { writeAgeMs: 10_500 }))).toEqual(["fsyncLocked"]),
    "when a secondary's writes do not reach its disk, the sidecar reads its fsyncLock state, but not its journal statistics":
      () => expect(factsRead(later(hungSecondary().expect("wait"), 1))).toEqual(["fsyncLocked"]),
    "the sidecar stops reading the fsyncLock state of a secondary whose disk had hung, once that secondary's writes are on disk":
      () => expect(factsRead(afterWait(hungSecondary()).expect("wait").mongod(1, {}))).toEqual([]),
    "the sidecar keeps checking a primary's disk while writes wait for a majority, even after the background check that first noticed the stuck writes has stopped firing":
      () =>
        expect(
          factsRead(
            blocked()
              .mongod(0, writes(5, 5, 0))
              .expect("wait")
              .with({ extras: {} }),
          ),
        ).toEqual(["fsyncLocked", "journal", "workingDisks"]),
    "the sidecar does not test the other voters' disks, in search of a successor, if the primary has no write waiting, or does not report its commit point or oplog position":
      () => {
        for (const mongod of [
          writes(0, 0),
          { ...writes(5, 5), commitPoint: undefined },
          { ...writes(5, 5, 0), position: undefined },
        ])
          expect(factsRead(blocked().mongod(0, mongod))).toEqual(withoutTestWrites);
      },
    "the sidecar does not test the other voters' disks, in search of a successor, while the primary's journal is still being flushed":
      () =>
        expect(
          factsRead(
            blocked()
              .expect("wait")
              .with({ journal: { flushes: 8, writers: 0 } }),
          ),
        ).toEqual(withoutTestWrites),
    "when the primary's disk seems to hang, the sidecar does not test the other voters' disks while FAST_FAILOVER is false, the sidecars are paused, or the pods cannot be listed":
      () => {
        for (const set of [
          blocked(THREE, SLOW_FAILOVER),
          blocked().replicas(3, PAUSED),
          blocked().with({ apiDown: true }),
        ])
          expect(factsRead(set)).toEqual(withoutTestWrites);
      },
    "in a set of one member, no test write is made to check disks when the primary's disk seems to hang": () =>
      expect(factsRead(blocked("0:primary"))).toEqual(withoutTestWrites),
    "when the primary's disk seems to hang, test writes check the disks of only those other data-bearing voters that are up and have a pod":
      () =>
        expect(blocked(`${THREE} 3:arbiter 4:down 5:secondary,novote x:secondary`).snapshot.workingDisks).toEqual(
          known(["mongo-1", "mongo-2"]),
        ),
    "the sidecar checks a member's disk again after a second when that member's durable optime does not advance": () =>
      expect(later(hungSecondary().expect("wait"), 1).plan.nextPassInMs).toBe(1000),
  });
});

describe("the election for a hung disk", () => {
  /** A scenario in which the primary's disk has hung since time 0, while the disks of the given pods have worked for all that time. */
  const hungSinceZero = (...ordinals) => ({
    flushed: { count: 7, since: 0 },
    blocked: { commitPoint: wrote(0).position, since: 0 },
    workingSince: new Map(ordinals.map((ordinal) => [`mongo-${ordinal}`, 0])),
  });
  const candidatesIn = (set, disk) =>
    detectHungDisk(set.with({ scope: "all" }).snapshot.view, disk, 5000)?.candidates.map(({ name }) => name);
  table({
    "only the primary's own sidecar calls an election to replace a primary with a hung disk": () =>
      expect([0, 1].map((self) => candidatesIn(given(THREE).from(self), hungSinceZero(1, 2)))).toEqual([
        ["mongo-1", "mongo-2"],
        undefined,
      ]),
    "a primary with a hung disk is not replaced before test writes have shown that the other voters' disks work": () =>
      expect(candidatesIn(given(THREE), { ...hungSinceZero(), workingSince: undefined })).toBeUndefined(),
    "a voter whose own disk hangs is no candidate to replace a primary with a hung disk": () =>
      expect(candidatesIn(given(FIVE), hungSinceZero(2, 3, 4))).toEqual(["mongo-2", "mongo-3", "mongo-4"]),
    "a voter without data does not count towards the majority that replaces a primary with a hung disk": () =>
      expect(candidatesIn(given(THREE).mongod(2, { initialSync: true }), hungSinceZero(1, 2))).toBeUndefined(),
    "when choosing a successor for a primary with a hung disk, the sidecar ignores the newest write of a voter that now refuses its login":
      () =>
        expect(
          candidatesIn(
            given(FIVE).mongod(4, { kind: "unauthorized", serving: true, ...wrote(9) }),
            hungSinceZero(1, 2, 3, 4),
          ),
        ).toEqual(["mongo-1", "mongo-2", "mongo-3"]),
    "the successor of a primary with a hung disk must have the newest write of any voter whose disk works": () =>
      expect(
        candidatesIn(given(FIVE).mongod(1, { position: undefined }).mongod(3, wrote(1)), hungSinceZero(1, 2, 3, 4)),
      ).toEqual(["mongo-3"]),
    "a primary with a hung disk is replaced in a set that has a member outside Kubernetes": () =>
      withAbortOff(blocked(`${THREE} x:secondary,novote`)).expect("step-up 1"),
    "a primary with a hung disk is replaced only once the other voters' disks have worked for 5 s since the primary's last journal flush":
      () => {
        const set = later(blocked().expect("wait"), 3000).with({ journal: { flushes: 8, writers: 0 } });
        later(set.expect("wait"), 1000).expect("wait");
        later(later(set, 4999).expect("wait"), 1).expect("set-abort-limit 0");
      },
    "one missed round of test writes does not restart the 5 s for which the other voters' disks must work before a primary with a hung disk is replaced":
      () => {
        const set = later(blocked().expect("wait"), 2000);
        set.with({ extras: { workingDisks: unknown("timeout") } }).expect("wait");
        later(set.with({ extras: {} }), 3000).expect("set-abort-limit 0");
      },
    "the election to replace a primary with a hung disk ends as soon as the primary commits a write": () =>
      expect(withAbortOff().mongod(0, writes(5, -1, 1)).plan.state.election).toBeUndefined(),
    "the election to replace a primary with a hung disk is given up if fassertOnLockTimeoutForStepUpDown cannot be read":
      () => expect(afterWait(blocked().with({ abortLimit: undefined })).plan.state.election).toBeUndefined(),
    "the sidecar begins no election when no member can replace a primary with a hung disk": () =>
      expect(afterWait(blocked().with({ hungDisks: [2] })).plan.state.election).toBeUndefined(),
    "before it replaces a primary with a hung disk, the sidecar sets fassertOnLockTimeoutForStepUpDown to 0 only if the mongod still holds this replica set, and the log names that parameter":
      () =>
        expect(afterWait().plan.proposal).toMatchObject({
          message:
            "Set fassertOnLockTimeoutForStepUpDown on mongo-0 to 0, so that losing an election does not abort its mongod.",
          step: { target: "mongo-0", precondition: { kind: "holds", setId: "ours" } },
        }),
    "between two replSetStepUp attempts to replace a primary with a hung disk, the status says that a new primary is awaited":
      () =>
        withAbortOff()
          .expect("step-up 1", "failover", outcome("refused"))
          .expectMessage("failover", "Waiting for a new primary to take writes."),
    "after a primary with a hung disk is replaced, the new primary's catch-up phase is not cut short if the old primary has stepped down or does not answer":
      () => {
        for (const mongod of [{ term: 2 }, SILENT])
          replaced({ writable: false }).from(1).mongod(0, mongod).expect("wait", "failover");
      },
    "secondaries that sync from the primary with the hung disk are moved away from it": () =>
      expect(replaced().plan.proposal.step.change.lost).toEqual([fullName(0)]),
    "if a primary whose disk had hung wins the election itself, the secondaries that sync from it are not cut off from its oplog":
      () => {
        const { view } = given(THREE).with({ scope: "all", term: 2 }).snapshot;
        expect(planForWinner({ cause: "hung-disk", former: "mongo-0", term: 1 }, view).step.change).toMatchObject({
          followers: ["mongo-1", "mongo-2"],
          lost: [],
          hung: undefined,
        });
      },
  });
});

describe("setting fassertOnLockTimeoutForStepUpDown back", () => {
  /** What the sidecar plans for a mongod on which it has changed fassertOnLockTimeoutForStepUpDown from 30 s to 0. */
  const restoring = (set, { disk = {}, ...facts } = {}) =>
    restoreAbortLimit(
      { ...set.snapshot, abortLimit: known(0), ...facts },
      { suspendedAbortSeconds: 30, attempts: new Map(), disk },
      { now: 0 },
    );
  const NOTHING = { kind: "turn" };
  table({
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, is set back once that primary has become a secondary":
      () =>
        expect(restoring(given(THREE).from(1).mongod(1, { writable: false })).offer.proposals).toMatchObject([
          {
            message: "Set fassertOnLockTimeoutForStepUpDown on mongo-1 back to 30 s.",
            step: { change: { seconds: 30 } },
          },
        ]),
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, stays at 0 while writes still wait on the primary":
      () => expect(restoring(given(THREE), { disk: { blocked: { since: 0 } } })).toEqual(NOTHING),
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, stays at 0 while the old primary still calls itself primary":
      () => {
        const statuses = [{ id: 0, state: "recovering", self: true, superseded: true }];
        expect(restoring(given(THREE).mongod(0, { statuses }))).toEqual(NOTHING);
      },
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, stays at 0 while the mongod's durable optime does not advance":
      () => expect(restoring(later(hungSecondary().expect("wait"), 1))).toEqual(NOTHING),
    "fassertOnLockTimeoutForStepUpDown, which the sidecar set to 0 on a primary with a hung disk, stays at 0 while the pods cannot be listed, or the mongod is not a member":
      () =>
        [given(THREE).with({ apiDown: true }), given(THREE).state(0, "outside")].forEach((set) =>
          expect(restoring(set)).toEqual(NOTHING),
        ),
    "the sidecar remembers the original value of fassertOnLockTimeoutForStepUpDown while that parameter cannot be read":
      () => expect(restoring(given(THREE), { abortLimit: unknown("timeout") })).toEqual(NOTHING),
    "a failed attempt to set fassertOnLockTimeoutForStepUpDown back from 0 to its original value is repeated after a second, and blocks no other work meanwhile":
      () => {
        const set = later(withAbortOff().mongod(0, {}).with({ extras: {} }), 1000);
        set.expect("set-abort-limit 0", "failover", outcome("refused"));
        later(later(set, 999).expect("wait", "steady"), 1).expect("set-abort-limit 0");
      },
  });
});

test("the sidecar times its next check of a primary's hung disk for the end of the 5 s wait before replacing it, and not up to a second later", () => {
  const lookAfter = (ms) => later(blocked().expect("wait"), ms).plan.nextPassInMs;
  expect([3000, 4700].map(lookAfter)).toEqual([1000, 300]);
});
