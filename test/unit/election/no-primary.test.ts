// An election when there is no primary, and none to wait for.
import { describe, expect } from "vitest";
import {
  endOf,
  given,
  givenByIp,
  movedTo,
  HEADLESS,
  later,
  PAUSED,
  REFUSES,
  SILENT,
  SLOW_FAILOVER,
  table,
  THREE,
  wrote,
} from "../../support/given.js";

const REFUSED = { result: "refused", reason: "step-refused", detail: "" };
const ONE_DOWN = "0:secondary 1:secondary 2:down";
const soon = (set) => later(set.expect("wait"), 500);
const nobodyStands = (set) => set.after("14s").expect("wait");
const locked = (facts) => ({ kind: "unauthorized", setName: "rs0", serving: true, seesPrimary: false, ...facts });
/** Pod 1 has seen pod 0 as primary in term 1. */
const steppedDown = () => given(THREE).from(1).expect("wait").state(0, "secondary").state(2, "down");
/** Pods 0 and 1 are members again, at the new IPs that pod 0 has forced. */
function forced(outcome?) {
  const set = givenByIp(THREE).state(2, "down");
  for (const ordinal of [0, 1]) movedTo(set, ordinal);
  const { members } = set.after("1s").plan.proposal.step.change;
  set.expect("force 0", undefined, outcome).with({ members, configTerm: undefined });
  return set.state(0, "secondary").state(1, "secondary");
}

describe("when every voter answers, and none is primary", () =>
  table({
    "one stands after half a second": () =>
      later(later(given(HEADLESS).expect("wait"), 499).expect("wait"), 1).expect("step-up 0", "failover"),
    "the one with the newest write, in the latest term": () =>
      expect(soon(given(HEADLESS).mongod(1, { term: 4 }).mongod(2, wrote(3))).plan.proposal.step).toEqual({
        target: "mongo-2",
        precondition: { kind: "state", state: "secondary", setId: "ours", term: 4 },
        change: { kind: "step-up", cause: { kind: "no-primary", mustHold: wrote(3).position } },
      }),
    "of the highest priority among those": () => {
      soon(given(`${HEADLESS},priority=2`)).expect("step-up 2");
      soon(given(`${HEADLESS},priority=2`).mongod(1, wrote(1))).expect("step-up 1");
    },
    "nobody, while only a member that cannot stand has that write": () =>
      [
        given(`${HEADLESS},hidden`).mongod(2, wrote(1)),
        given(`${HEADLESS},priority=0`).mongod(2, wrote(1)),
        given(HEADLESS).pod(2, "terminating").mongod(2, wrote(1)),
      ].forEach(nobodyStands),
    "a voter that has been seen empty backs no one, even once it has synced": () => {
      const set = given(HEADLESS).mongod(2, { initialSync: true }).expect("wait");
      nobodyStands(set.mongod(2, {}));
    },
    "nor does a last primary that came back empty show what it had": () => {
      const set = steppedDown().mongod(0, { initialSync: true, position: undefined }).expect("wait");
      nobodyStands(set.mongod(0, {}));
    },
    "a new configuration begins the wait again, and each new term doubles it, up to 10 s": () => {
      for (const [change, ms] of [
        [{ version: 2 }, 500],
        [{ term: 2 }, 1000],
        [{ term: 3 }, 2000],
        [{ term: 9 }, 10_000],
      ])
        later(later(soon(given(HEADLESS)).with(change).expect("wait"), ms - 1).expect("wait"), 1).expect("step-up 0");
    },
    "so does a primary in between": () =>
      soon(soon(given(HEADLESS)).state(2, "primary").expect("wait").state(2, "secondary")).expect("step-up 0"),
    "after a refusal the next one is asked": () =>
      soon(given(HEADLESS)).expect("step-up 0", "failover", REFUSED).expect("step-up 1"),
    "and when all have refused, the status says that there is no primary": () =>
      soon(given(HEADLESS).mongod(0, wrote(1)))
        .expect("step-up 0", "failover", REFUSED)
        .expect("wait", "no-primary"),
    "the winner is seen through until the others follow it": () => {
      const set = soon(given(HEADLESS)).expect("step-up 0");
      set.with({ term: 2 }).state(0, "primary").expect("follow 0").expect("wait", "steady");
    },
    "a voter that refuses the login may be the primary, unless it does not serve": () => {
      nobodyStands(given(HEADLESS).mongod(2, locked(wrote(0))));
      soon(given(HEADLESS).mongod(2, locked({ ...wrote(0), serving: false }))).expect("step-up 0");
    },
    "or is an arbiter": () =>
      soon(given("0:secondary 1:secondary 2:arbiter").mongod(2, locked({ arbiter: true }))).expect("step-up 0"),
    "nothing is called when it is turned off, or paused": () => {
      soon(given(HEADLESS, SLOW_FAILOVER)).expect("wait", "no-primary");
      soon(given(HEADLESS)).replicas(3, PAUSED).expect("wait", "paused");
    },
  }));

describe("a voter that shows no write", () =>
  table({
    "is waited for": () => {
      const theirs = { config: { ...given(THREE).config, setId: "theirs" } };
      for (const mongod of [SILENT, REFUSES, { position: "empty" }, theirs])
        nobodyStands(given(HEADLESS).mongod(2, mongod));
    },
    "also while its pod is gone, since it comes back under its name": () =>
      nobodyStands(given(ONE_DOWN).pod(2, "absent")),
    "but not an arbiter, or a member without a vote": () => {
      soon(given(ONE_DOWN).edit(2, { arbiter: true, priority: 0 })).expect("step-up 0");
      soon(given(`${HEADLESS} 3:down,spare`)).expect("step-up 0");
    },
    "nor one whose IP is lost": () => {
      for (const change of ["absent", "terminating", { ip: "10.0.1.2" }])
        soon(givenByIp(ONE_DOWN).pod(2, change)).expect("step-up 0");
      nobodyStands(givenByIp(ONE_DOWN));
    },
    "unless a peer still shows that one as primary, and its port does not refuse": () => {
      const lost = (mongod) => givenByIp(THREE).from(1).with({ scope: "all" }).pod(0, "terminating").mongod(0, mongod);
      nobodyStands(lost(SILENT));
      soon(lost(REFUSES)).expect("step-up 1");
    },
    "nor when the last primary answers with a write of its term": () =>
      expect(soon(steppedDown()).plan.proposal.step.change.cause).toMatchObject({
        kind: "no-primary",
        former: "mongo-0",
      }),
    "which says nothing if it has lost that term's writes, or another has written since": () => {
      nobodyStands(steppedDown().mongod(0, wrote(0, 0)));
      nobodyStands(steppedDown().mongod(1, wrote(0, 2)));
    },
    "nor right after this sidecar's own force": () =>
      expect(soon(forced()).plan.proposal.step.change.cause).toMatchObject({ kind: "no-primary", forced: true }),
    "which says nothing if it was not applied, or a primary has taken it over since": () => {
      nobodyStands(forced(REFUSED));
      nobodyStands(forced().with({ configTerm: 2 }));
    },
  }));

describe("when the last primary was seen to end", () => {
  const knowing = (set, name, write) =>
    set.with({
      extras: { formerPrimary: endOf(name, write === undefined ? undefined : wrote(write)) },
    });
  table({
    "nobody stands while it is away with a later write": () =>
      nobodyStands(knowing(forced(), "mongo-2", 1).expect("wait")),
    "one does if it had none, if that is unknown, or if it answers or is no member": () => {
      for (const [name, write] of [
        ["mongo-2", 0],
        ["mongo-2", undefined],
        ["mongo-1", 1],
        ["mongo-7", 1],
      ])
        soon(knowing(forced(), name, write)).expect("step-up 0");
    },
  });
});
