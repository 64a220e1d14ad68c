// The election that the sidecar calls in a set that has no primary, and no former primary worth waiting for.
import { describe, expect } from "vitest";
import { detectNoPrimary, noPrimaryStateAfter, withEmptiedVoters } from "../../../src/election/no-primary.js";
import {
  endOf,
  given,
  givenByIp,
  movedTo,
  WITHOUT_PRIMARY,
  later,
  PAUSED,
  CONNECTION_REFUSED,
  SILENT,
  SLOW_FAILOVER,
  table,
  THREE,
  wrote,
} from "../../support/given.js";

const REFUSED = { result: "refused", reason: "step-refused", detail: "" };
const ONE_DOWN = "0:secondary 1:secondary 2:down";
const afterHalfSecond = (set) => later(set.expect("wait"), 500);
const nobodyStands = (set) => set.after("14s").expect("wait");
const refusesLogin = (facts) => ({ kind: "unauthorized", setName: "rs0", serving: true, seesPrimary: false, ...facts });
/**
 * A scenario in which the sidecar of mongo-1 has seen mongo-0 as the primary of term 1. Now mongo-0 is a secondary, and mongo-2 is
 * down.
 */
const steppedDown = () => given(THREE).from(1).expect("wait").state(0, "secondary").state(2, "down");
/**
 * A scenario after a forced reconfiguration by the sidecar of mongo-0: mongo-0 and mongo-1 are members again at their new IPs, and
 * mongo-2 is down.
 */
function forced(outcome?) {
  const set = givenByIp(THREE).state(2, "down");
  for (const ordinal of [0, 1]) movedTo(set, ordinal);
  const { members } = set.after("1s").plan.proposal.step.change;
  set.expect("force 0", undefined, outcome).with({ members, configTerm: undefined });
  return set.state(0, "secondary").state(1, "secondary");
}

describe("when every voter answers, and none is primary", () =>
  table({
    "when every voter answers and none is primary, a member is asked to stand for election after half a second": () =>
      later(later(given(WITHOUT_PRIMARY).expect("wait"), 499).expect("wait"), 1).expect("step-up 0", "failover"),
    "without a primary, the member with the newest write is asked to stand for election, in the latest term": () =>
      expect(
        afterHalfSecond(given(WITHOUT_PRIMARY).mongod(1, { term: 4 }).mongod(2, wrote(3))).plan.proposal.step,
      ).toEqual({
        target: "mongo-2",
        precondition: { kind: "state", state: "secondary", setId: "ours", term: 4 },
        change: { kind: "step-up", cause: { kind: "no-primary", mustHold: wrote(3).position } },
      }),
    "without a primary, member priority picks the candidate for election only among the members that have the newest write":
      () => {
        afterHalfSecond(given(`${WITHOUT_PRIMARY},priority=2`)).expect("step-up 2");
        afterHalfSecond(given(`${WITHOUT_PRIMARY},priority=2`).mongod(1, wrote(1))).expect("step-up 1");
      },
    "without a primary, no election is called while only a member that cannot be elected has the newest write": () =>
      [
        given(`${WITHOUT_PRIMARY},hidden`).mongod(2, wrote(1)),
        given(`${WITHOUT_PRIMARY},priority=0`).mongod(2, wrote(1)),
        given(WITHOUT_PRIMARY).pod(2, "terminating").mongod(2, wrote(1)),
      ].forEach(nobodyStands),
    "without a primary, the sidecar calls no election if a voter was seen without data, even after that voter has synced":
      () => {
        const set = given(WITHOUT_PRIMARY).mongod(2, { initialSync: true }).expect("wait");
        nobodyStands(set.mongod(2, {}));
      },
    "if a voter is down and the last primary came back without data, the set's newest write is unknown, so the sidecar calls no election":
      () => {
        const set = steppedDown().mongod(0, { initialSync: true, position: undefined }).expect("wait");
        nobodyStands(set.mongod(0, {}));
      },
    "without a primary, a new configuration restarts the sidecar's 0.5 s wait before it calls an election, and each new term doubles that wait, up to 10 s":
      () => {
        for (const [change, ms] of [
          [{ version: 2 }, 500],
          [{ term: 2 }, 1000],
          [{ term: 3 }, 2000],
          [{ term: 9 }, 10_000],
        ])
          later(
            later(afterHalfSecond(given(WITHOUT_PRIMARY)).with(change).expect("wait"), ms - 1).expect("wait"),
            1,
          ).expect("step-up 0");
      },
    "if a primary appears and is lost again, the sidecar's half-second wait before it calls an election starts again":
      () =>
        afterHalfSecond(
          afterHalfSecond(given(WITHOUT_PRIMARY)).state(2, "primary").expect("wait").state(2, "secondary"),
        ).expect("step-up 0"),
    "without a primary, the next candidate is asked to stand for election when the first candidate refuses replSetStepUp":
      () => afterHalfSecond(given(WITHOUT_PRIMARY)).expect("step-up 0", "failover", REFUSED).expect("step-up 1"),
    "when every candidate has refused replSetStepUp, the status says that there is no primary": () =>
      afterHalfSecond(given(WITHOUT_PRIMARY).mongod(0, wrote(1)))
        .expect("step-up 0", "failover", REFUSED)
        .expect("wait", "no-primary"),
    "after an election in a set without a primary, the other voters are told to sync from the winner": () => {
      const set = afterHalfSecond(given(WITHOUT_PRIMARY)).expect("step-up 0");
      set.with({ term: 2 }).state(0, "primary").expect("follow 0").expect("wait", "steady");
    },
    "a voter that refuses the sidecar's login, but is PRIMARY or SECONDARY, may be the primary, so the sidecar calls no election":
      () => {
        nobodyStands(given(WITHOUT_PRIMARY).mongod(2, refusesLogin(wrote(0))));
        afterHalfSecond(given(WITHOUT_PRIMARY).mongod(2, refusesLogin({ ...wrote(0), serving: false }))).expect(
          "step-up 0",
        );
      },
    "an arbiter that refuses the sidecar's login cannot be the primary, so the sidecar still calls an election in a set without one":
      () =>
        afterHalfSecond(given("0:secondary 1:secondary 2:arbiter").mongod(2, refusesLogin({ arbiter: true }))).expect(
          "step-up 0",
        ),
    "the sidecar calls no election in a set without a primary while FAST_FAILOVER is false or the StatefulSet has the paused annotation":
      () => {
        afterHalfSecond(given(WITHOUT_PRIMARY, SLOW_FAILOVER)).expect("wait", "no-primary");
        afterHalfSecond(given(WITHOUT_PRIMARY)).replicas(3, PAUSED).expect("wait", "paused");
      },
  }));

describe("a voter whose newest write is unknown", () =>
  table({
    "without a primary, the sidecar calls no election while a voter does not answer, has an empty oplog, or holds another replica set":
      () => {
        const theirs = { config: { ...given(THREE).config, setId: "theirs" } };
        for (const mongod of [SILENT, CONNECTION_REFUSED, { position: "empty" }, theirs])
          nobodyStands(given(WITHOUT_PRIMARY).mongod(2, mongod));
      },
    "without a primary, the sidecar calls no election while a voter's pod is gone, since that voter can come back under its DNS name":
      () => nobodyStands(given(ONE_DOWN).pod(2, "absent")),
    "without a primary, the sidecar calls an election even though an arbiter or a member without a vote is down":
      () => {
        afterHalfSecond(given(ONE_DOWN).edit(2, { arbiter: true, priority: 0 })).expect("step-up 0");
        afterHalfSecond(given(`${WITHOUT_PRIMARY} 3:down,spare`)).expect("step-up 0");
      },
    "without a primary, the sidecar calls an election without waiting for a voter whose host is an old IP of its pod, since that voter cannot return there":
      () => {
        for (const change of ["absent", "terminating", { ip: "10.0.1.2" }])
          afterHalfSecond(givenByIp(ONE_DOWN).pod(2, change)).expect("step-up 0");
        nobodyStands(givenByIp(ONE_DOWN));
      },
    "the sidecar calls no election while heartbeats still show a terminating pod as primary at its IP, unless that pod's port refuses connections":
      () => {
        const lost = (mongod) =>
          givenByIp(THREE).from(1).with({ scope: "all" }).pod(0, "terminating").mongod(0, mongod);
        nobodyStands(lost(SILENT));
        afterHalfSecond(lost(CONNECTION_REFUSED)).expect("step-up 1");
      },
    "without a primary, the sidecar calls an election although a voter is down, if the last primary answers and still has its own writes, so that the down voter can have none newer":
      () =>
        expect(afterHalfSecond(steppedDown()).plan.proposal.step.change.cause).toMatchObject({
          kind: "no-primary",
          former: "mongo-0",
        }),
    "without a primary, the sidecar calls no election while a down voter may have newer writes: the last primary has lost its own writes, or there has been a later primary":
      () => {
        nobodyStands(steppedDown().mongod(0, wrote(0, 0)));
        nobodyStands(steppedDown().mongod(1, wrote(0, 2)));
      },
    "right after its own forced reconfiguration, a sidecar calls an election without waiting for a voter that is down":
      () =>
        expect(afterHalfSecond(forced()).plan.proposal.step.change.cause).toMatchObject({
          kind: "no-primary",
          forced: true,
        }),
    "a sidecar calls no election while a voter is down, if its forced reconfiguration was refused, or a primary has been elected since then":
      () => {
        nobodyStands(forced(REFUSED));
        nobodyStands(forced().with({ configTerm: 2 }));
      },
  }));

describe("when the sidecar saw how the last primary was lost", () => {
  const withFormerPrimary = (set, name, write) =>
    set.with({
      extras: { formerPrimary: endOf(name, write === undefined ? undefined : wrote(write)) },
    });
  table({
    "the sidecar calls no election while the last primary does not answer and is known to have had a write that the other members lack":
      () => nobodyStands(withFormerPrimary(forced(), "mongo-2", 1).expect("wait")),
    "the sidecar calls an election without waiting for the last primary to return, if that primary is not known to have a newer write, already answers, or is no longer a member":
      () => {
        for (const [name, write] of [
          ["mongo-2", 0],
          ["mongo-2", undefined],
          ["mongo-1", 1],
          ["mongo-7", 1],
        ])
          afterHalfSecond(withFormerPrimary(forced(), name, write)).expect("step-up 0");
      },
  });
});

describe("the election in a set without a primary", () => {
  /** A scenario in which mongo-0 has been elected in term 2, and is still in its catch-up phase. */
  const catchingUp = (set) =>
    afterHalfSecond(set).expect("step-up 0").with({ term: 2 }).state(0, "primary").mongod(0, { writable: false });
  table({
    "the log says that the candidate in a set without a primary has the newest write": () =>
      afterHalfSecond(given(WITHOUT_PRIMARY)).expectMessage(
        "failover",
        "Ask mongo-0 to stand for election: there is no primary, and it has the newest write.",
      ),
    "a sidecar whose own mongod is not a member of the set calls no election": () =>
      nobodyStands(given(`${WITHOUT_PRIMARY} 3:outside`).from(3).with({ scope: "all" })),
    "a candidate that has left replSetStepUp unanswered is not asked again for 10 s": () => {
      const set = afterHalfSecond(given(WITHOUT_PRIMARY).mongod(0, wrote(1)));
      set.expect("step-up 0", "failover", { result: "uncertain" });
      later(later(set, 9999).expect("wait"), 1).expect("step-up 0");
    },
    "the sidecar stops tracking the election that it called in a set without a primary if the winner no longer shows as primary":
      () => expect(afterHalfSecond(given(WITHOUT_PRIMARY)).expect("step-up 0").plan.state.election).toBeUndefined(),
    "the status says that a new primary is awaited while the winner is in its catch-up phase": () =>
      catchingUp(given(WITHOUT_PRIMARY)).expectMessage("failover", "Waiting for a new primary to take writes."),
    "in a set that had no primary, the newly elected primary is told to end its catch-up phase instead of waiting for a member that does not answer":
      () => catchingUp(givenByIp(ONE_DOWN).pod(2, "terminating")).expect("end-catch-up 0"),
    "an election in a set that had no primary is not recorded as a failover, so it does not delay the next failover":
      () => {
        const { election, failedOverAt } = catchingUp(given(WITHOUT_PRIMARY)).mongod(0, {}).expect("follow 0")
          .plan.state;
        expect([election, failedOverAt]).toEqual([undefined, undefined]);
      },
    "without a primary, the sidecar calls no election while a voter outside Kubernetes is down, even if that voter's host is an IP":
      () => nobodyStands(given("0:secondary 1:secondary x:down").edit(99, { host: "10.9.9.9:27017" })),
    "the sidecar calls an election without waiting for a last primary that is down, if a voter that answers has that primary's last write":
      () =>
        afterHalfSecond(
          forced()
            .mongod(1, wrote(1))
            .with({ extras: { formerPrimary: endOf("mongo-2", wrote(1)) } }),
        ).expect("step-up 1"),
  });
});

describe("what a sidecar remembers about a set without a primary", () => {
  const viewOf = (set) => set.with({ scope: "all" }).snapshot.view;
  const lastPrimary = { name: "mongo-2", term: 1 };
  const isVacant = (set) => detectNoPrimary(viewOf(set), {}, 0).noPrimary.unchanged !== undefined;
  /** The status that a secondary reports, in which its heartbeats still show mongo-0 as the primary. */
  const showingPrimary = (id) => ({
    statuses: [
      { id: 0, state: "primary" },
      { id, state: "secondary", self: true },
    ],
  });
  table({
    "when a primary answers, the sidecar remembers that primary and its term, and forgets which voters it has seen without data":
      () =>
        expect(detectNoPrimary(viewOf(given(THREE)), { emptied: ["mongo-2"], forced: true }, 0)).toEqual({
          noPrimary: { lastPrimary: { name: "mongo-0", term: 1 } },
        }),
    "a primary that other members report, but that does not answer the sidecar, is not remembered as the last primary":
      () =>
        expect(
          detectNoPrimary(viewOf(given(THREE).from(1).mongod(0, SILENT)), { lastPrimary, unchanged: {} }, 0),
        ).toEqual({
          noPrimary: { lastPrimary },
        }),
    "a primary whose term is unknown is not remembered as the last primary": () => {
      const set = given(THREE).mongod(0, { statuses: [{ id: 0, state: "primary", self: true }] });
      expect(detectNoPrimary(viewOf(set), { lastPrimary }, 0)).toEqual({ noPrimary: { lastPrimary } });
    },
    "the sidecar takes the set to have a primary when the members report a primary outside Kubernetes": () =>
      expect(isVacant(given("0:secondary 1:secondary x:primary"))).toBe(false),
    "the sidecar takes the set to have a primary when even one member reports a primary that does not answer the sidecar":
      () => expect(isVacant(given(WITHOUT_PRIMARY).from(1).mongod(0, SILENT).mongod(2, showingPrimary(2)))).toBe(false),
    "the sidecar takes the set to have no primary when the member that others still report as primary says itself that it is a secondary":
      () => expect(isVacant(given(ONE_DOWN).from(1).mongod(1, showingPrimary(1)))).toBe(true),
    "no election is called while a pod that is no member is the primary of another set": () => {
      const { local } = given("3:primary").snapshot;
      const theirs = { ...local, config: { ...local.config, setId: "theirs" } };
      expect(isVacant(given(`${WITHOUT_PRIMARY} 3:outside`).mongod(3, theirs))).toBe(false);
    },
    "without a primary, the sidecar calls no election while a voter's DNS name no longer leads to its pod, even if the mongod in that pod reports its newest write":
      () => {
        const view = viewOf(given(WITHOUT_PRIMARY));
        const members = view.members.map((member) => ({ ...member, outdated: member.name === "mongo-2" }));
        expect(detectNoPrimary({ ...view, members }, {}, 0).due).toBeUndefined();
      },
    "a forced reconfiguration makes the sidecar forget the last primary, but not which voters it has seen without data":
      () =>
        expect(noPrimaryStateAfter({ lastPrimary, emptied: ["mongo-1"] }, { forced: true })).toEqual({
          emptied: ["mongo-1"],
          forced: true,
        }),
    "the sidecar records which voters have no data only in a reconcile pass that has queried the pods' mongods": () => {
      const view = viewOf(given(WITHOUT_PRIMARY).mongod(0, { initialSync: true }));
      const unprobed = { ...view, snapshot: { ...view.snapshot, probes: new Map() } };
      expect([view, unprobed, undefined].map((each) => withEmptiedVoters({}, each))).toEqual([
        { emptied: ["mongo-0"] },
        {},
        {},
      ]);
    },
  });
});
