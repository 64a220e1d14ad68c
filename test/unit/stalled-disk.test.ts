// A primary that answers, but writes nothing.
import { describe, expect } from "vitest";
import { FIVE, given, later, PAUSED, SILENT, SLOW_FAILOVER, table, THREE, wrote } from "../support/given.js";

const outcome = (result) => ({ result, reason: "step-refused", detail: "" });
const writes = (applied, durable) => ({ ...wrote(applied), durable: wrote(durable).position });
const stalled = (notation = THREE, env = {}) => given(notation, env).mongod(0, writes(5, -1));
const hung = (set = stalled()) => later(set.expect("wait"), 6000);
const underLock = () =>
  given(THREE)
    .with({ locked: true })
    .mongod(0, { ...writes(5, -1), writeAgeMs: 6000 });
const problems = (set) => set.plan.problems.map(({ reason }) => reason);
const deposed = (result = "applied") => hung().expect("depose 1", "failover", outcome(result));

describe("a primary whose writes do not reach its disk", () =>
  table({
    "is deposed after six seconds, and reported from then on": () => {
      const set = later(stalled().expect("wait"), 5999).expect("wait", "steady");
      expect([problems(set), problems(later(set, 1))]).toEqual([[], ["disk-stalled"]]);
      set.says("failover", /^Ask mongo-1 .* mongo-0, has taken no write for 6 s\.$/);
    },
    "is looked at every second once it has not moved, as a busy or an idle one is not": () =>
      expect(
        [-1, 1, 5].map((durable) => later(stalled().expect("wait"), 1).mongod(0, writes(5, durable)).plan.lookInMs),
      ).toEqual([1000, undefined, undefined]),
    "and at once if its disk is a second behind": () => {
      const { position } = wrote(5);
      const durable = { ...position, seconds: position.seconds - 1 };
      expect(given(THREE).mongod(0, { position, durable }).plan.lookInMs).toBe(1000);
    },
    "gets six more seconds with each write that does": () =>
      later(later(hung().mongod(0, writes(5, 1)).mongod(1, wrote(2)).expect("wait"), 5999).expect("wait"), 1).expect(
        "depose 1",
      ),
    "needs a journal that is not flushed for three seconds if no secondary has a write beyond its disk": () =>
      later(later(hung(stalled().mongod(0, writes(5, 0))).expect("wait"), 2999).expect("wait"), 1).expect("depose 1"),
    "then stays, if the flushes cannot be read": () => {
      const set = hung(stalled().mongod(0, writes(5, 0))).expect("wait");
      later(set.with({ flushes: undefined }), 60_000).expect("wait");
    },
    "is neither deposed nor reported while its journal is flushed": () => {
      const set = later(stalled().expect("wait"), 1000).expect("wait");
      for (let flushes = 8; flushes < 12; flushes++) {
        expect(problems(later(set.with({ flushes }), 6000))).toEqual([]);
        set.expect("wait");
      }
    },
    "counts no voter that is syncing, or that refuses the login": () => {
      hung().mongod(2, { initialSync: true }).expect("demote 2");
      hung()
        .mongod(2, { kind: "locked", setName: "rs0", serving: true, ...wrote(0) })
        .expect("wait");
    },
    "stays until the others have fetched nothing for a second": () => {
      const set = hung(stalled(`${THREE},lag`))
        .state(2, "secondary")
        .expect("wait");
      later(later(set, 999).expect("wait"), 1).expect("depose 1");
    },
    "gives way to the freshest, backed by the voters with data that answer": () =>
      expect(
        hung(stalled(`${FIVE} 5:secondary,spare`).mongod(2, wrote(3)).mongod(4, SILENT)).plan.proposal.step.change,
      ).toEqual({ kind: "depose", successor: "mongo-2", limitSeconds: 30 }),
    "is only reported when the freshest cannot stand, the others are no majority, or nothing may be done": () => {
      for (const set of [
        stalled(`${THREE},hidden`).mongod(2, wrote(3)),
        stalled(`${FIVE},hidden`).mongod(4, wrote(3)),
        stalled().mongod(2, SILENT),
        stalled().mongod(2, writes(0, -1)),
        stalled("0:primary 1:secondary 2:arbiter").mongod(2, { position: undefined }),
        stalled(THREE, SLOW_FAILOVER),
        stalled().replicas(3, PAUSED),
      ])
        expect(problems(hung(set).expect("wait"))).toEqual(["disk-stalled"]);
    },
    "is tried again every five seconds": () => {
      const set = hung(stalled().with({ stepDownLimit: undefined })).expect("depose 1", "failover", outcome("refused"));
      later(later(set, 4999).expect("wait"), 1).expect("depose 1");
    },
    "is left alone if it cannot say whether it is locked": () =>
      expect(problems(hung(stalled().with({ locked: undefined })).expect("wait"))).toEqual([]),
    "a secondary's disk is not watched": () =>
      expect(problems(hung(given(THREE).from(1).mongod(1, writes(5, 0))).expect("wait"))).toEqual([]),
  }));

describe("a mongod under fsyncLock", () =>
  table({
    "is reported, and never deposed": () =>
      expect(problems(hung(underLock()).expect("wait"))).toEqual(["fsync-locked"]),
    "has its six seconds once it is unlocked": () => {
      const set = hung(underLock()).expect("wait").with({ locked: false }).expect("wait");
      later(later(set, 5999).expect("wait"), 1).expect("depose 1");
    },
    "is found as soon as an idle primary's no-op is overdue": () =>
      expect(
        [10_499, 10_500].map((writeAgeMs) =>
          problems(given(THREE).from(1).with({ locked: true }).mongod(1, { writeAgeMs })),
        ),
      ).toEqual([[], ["fsync-locked"]]),
    "and is looked for at that moment, by the last pass before it": () =>
      expect(
        [4999, 5000, 10_499, 10_500].map((writeAgeMs) => given(THREE).mongod(0, { writeAgeMs }).plan.lookInMs),
      ).toEqual([undefined, 5500, 1, undefined]),
    "stays reported in each pass, however recent its last write": () =>
      expect(problems(later(hung(underLock()).expect("wait"), 1))).toEqual(["fsync-locked"]),
  }));

describe("the limit on a step-down", () =>
  table({
    "is put back three seconds after a step-up that may have been applied": () => {
      for (const result of ["applied", "uncertain"]) {
        const set = later(later(deposed(result).with({ stepDownLimit: 2 }), 2999).expect("wait"), 1);
        expect(set.plan.proposal.step.change).toEqual({ kind: "restore-limit", seconds: 30 });
      }
    },
    "and at once after one that was not": () =>
      ["refused", "stale"].forEach((result) => deposed(result).expect("restore-limit 0")),
    "also when the mongod was away meanwhile, and is a secondary now": () => {
      const set = later(deposed(), 3000).mongod(0, SILENT).expect("wait");
      set.mongod(0, {}).state(0, "secondary").state(1, "primary").expect("restore-limit 0").expect("wait", "following");
    },
    "every half second until the mongod answers": () => {
      const set = deposed("refused").mongod(0, {});
      for (const result of ["uncertain", "refused"])
        later(later(set.expect("restore-limit 0", "failover", outcome(result)), 499).expect("wait"), 1);
      set.expect("wait");
    },
    "after a pause, and not during it": () =>
      deposed("refused").replicas(3, PAUSED).expect("wait", "paused").replicas(3).expect("restore-limit 0"),
  }));
