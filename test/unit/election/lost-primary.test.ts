// Failover after the primary crashes or its node goes silent: when an election is called, who stands, and what follows it.
import { describe, expect } from "vitest";
import { NOT_READ } from "../../../src/core/fact.js";
import { electableCandidates, emptiedVoters } from "../../../src/election/candidates.js";
import { lastWriteOf } from "../../../src/election/lost-primary.js";
import { runElection } from "../../../src/election/procedure.js";
import { withView } from "../../../src/identity/view.js";
import { returned } from "../../support/given-up.js";
import {
  endOf,
  FIVE,
  fullName,
  given,
  later,
  PAUSED,
  CONNECTION_REFUSED,
  SILENT,
  SLOW_FAILOVER,
  table,
  THREE,
  wrote as at,
} from "../../support/given.js";

const REFUSED = { result: "refused" };
const closes = (set, name = "mongo-0") =>
  set.with({ extras: { lostPrimary: endOf(name, at(0), { term: set.term, at: set.now }) } });
/** A scenario for the sidecar of mongo-1, just after its connection to the primary has closed. */
const closed = (notation = THREE, env = {}) => closes(given(notation, env).from(1));
const crashed = (notation = THREE, env = {}) => closed(notation, env).state(0, "down").mongod(0, CONNECTION_REFUSED);
const expectNoElection = (set) => expect(set.plan.state.election).toBeUndefined();
const won = (set, ms) => later(set, ms).with({ term: 2 }).state(1, "primary");

describe("when the primary's port refuses connections", () =>
  table({
    "when the primary's port refuses connections, another member is asked to stand for election at once": () =>
      crashed().expect("step-up 1", "failover"),
    "after the primary crashes, the member with the newest write is asked to stand for election": () =>
      crashed().mongod(2, at(1)).expect("step-up 2"),
    "after the primary crashes, the member of the highest priority that can win is asked to stand for election": () => {
      crashed(`${FIVE},priority=2`).mongod(2, at(1)).expect("step-up 4");
      crashed(`${THREE},priority=2`).mongod(1, at(1)).expect("step-up 1");
    },
    "after the primary crashes, a member whose newest write is not on its disk is not asked to stand for election":
      () =>
        crashed(FIVE)
          .mongod(1, { durable: at(-1).position })
          .expect("step-up 2"),
    "after the primary crashes, the next candidate is asked to stand for election as soon as one replSetStepUp to the first candidate times out":
      () => {
        const set = crashed(FIVE).expect("step-up 1", "failover", { result: "uncertain" });
        later(set.mongod(1, { term: 2 }).expect("wait"), 300).expect("step-up 2");
      },
    "after the primary crashes, a Ready pod is asked to stand for election before a pod that is not Ready": () =>
      crashed().pod(1, "not-ready").expect("step-up 2"),
    "after the primary crashes, a member that is terminating, scaled away, hidden or recovering is never asked to stand for election":
      () => {
        crashed().pod(1, "terminating").expect("step-up 2");
        crashed().replicas(2).mongod(2, at(1)).expect("wait", "failover");
        crashed(`${THREE},hidden`).mongod(2, at(1)).expect("wait", "failover");
        crashed().state(1, "recovering").expect("step-up 2");
      },
    "when only an arbiter can confirm that the primary has crashed, the arbiter's sidecar calls the election, and the secondary's sidecar does not":
      () => {
        crashed("0:primary 1:secondary 2:arbiter").expect("wait", "failover");
        crashed("0:primary 1:secondary 2:arbiter").from(2).expect("step-up 1");
      },
    "a primary that crashes, restarts and crashes again is replaced only by a member that has the newest write that it showed after the restart":
      () => {
        const set = crashed().state(1, "recovering").state(2, "recovering").expect("wait");
        later(set.state(0, "recovering").mongod(0, at(5)), 1000).expect("wait");
        set.state(1, "secondary").state(2, "secondary").state(0, "down").mongod(0, CONNECTION_REFUSED).expect("wait");
        set.mongod(2, at(5)).expect("step-up 2");
      },
    "a member is not asked to replace a crashed primary merely because it has a write of a later term, since it may still lack that primary's last write":
      () =>
        crashed()
          .mongod(2, { position: { term: 2, seconds: 101, increment: 0 } })
          .expect("wait"),
    "a member whose newest write came from an earlier primary is not asked to replace a crashed primary, even if that write is newer than the crashed primary's last write, which it may lack":
      () => {
        const again = () =>
          closes(given(THREE).from(1).with({ term: 3 }))
            .state(0, "down")
            .mongod(0, CONNECTION_REFUSED);
        const inTerm = (term) => again().mongod(2, { position: { term, seconds: 101, increment: 0 } });
        inTerm(2).expect("wait");
        inTerm(3).expect("step-up 2");
      },
    "a failover is given up after three seconds in which no majority of the voters answers": () => {
      const set = later(crashed(FIVE).state(3, "down").state(4, "down").expect("wait"), 2999).expect(
        "wait",
        "failover",
      );
      expectNoElection(later(set, 1));
    },
    "after the primary crashes, no member is asked to stand for election without a majority of the voters": () =>
      crashed(FIVE).state(3, "down").state(4, "down").expect("wait"),
    "after the primary crashes, a candidate gets replSetStepUp every 0.3 s, and the next candidate is tried after four refusals":
      () => {
        const set = crashed();
        for (let round = 0; round < 4; round++)
          later(later(set.expect("step-up 1", "failover", REFUSED), 299).expect("wait"), 1);
        set.expect("step-up 2");
      },
    "after the primary crashes, a candidate is unfrozen with replSetFreeze: 0 only when every candidate has refused replSetStepUp":
      () => {
        const set = crashed(`${THREE},priority=0`);
        const unfreezes = Array.from({ length: 5 }, () => {
          const { unfreeze = false } = set.plan.proposal.step.change;
          later(set.expect("step-up 1", "failover", REFUSED), 300);
          return unfreeze;
        });
        expect(unfreezes).toEqual([false, false, false, false, true]);
      },
    "a failover ends once the new primary takes writes and the other voters have been told to sync from it": () => {
      const set = won(crashed().expect("step-up 1"), 100).mongod(1, { writable: false }).expect("wait");
      const { election, failedOverAt } = later(set, 150).mongod(1, {}).expect("follow 1").plan.state;
      expect([election, failedOverAt]).toEqual([undefined, 250]);
    },
    "the election after a second crash waits until five seconds after the first failover": () => {
      const set = won(crashed(FIVE).from(2).expect("step-up 1"), 200).expect("follow 1").expect("wait");
      closes(later(set, 1000), "mongo-1").state(1, "down").mongod(1, CONNECTION_REFUSED).expect("wait", "failover");
      later(later(set, 3999).expect("wait", "failover"), 1).expect("step-up 2");
    },
    "the sidecar calls no election for a crashed primary while FAST_FAILOVER is false or the set is paused": () => {
      crashed(THREE, { MONGO_SIDECAR_FAST_FAILOVER: "false" }).expect("wait", "no-primary");
      crashed().replicas(3, { "mongo-k8s-sidecar/paused": "true" }).expect("wait", "paused");
    },
  }));

describe("a closed connection alone calls no election", () =>
  table({
    "a sidecar whose connection to the primary has closed calls no election if the primary still answers": () => {
      const { election, failedOverAt } = closed().plan.state;
      expect([election, failedOverAt]).toEqual([undefined, undefined]);
    },
    "if the connection to the primary closes and new connections then time out, the sidecar drops the failover after a second":
      () => {
        const set = closed().state(0, "down").mongod(0, SILENT).expect("wait", "failover");
        expectNoElection(later(later(set, 999).expect("wait", "failover"), 1));
      },
    "a primary that refuses one sidecar's connections is not replaced while the other pods' mongods still reach it":
      () => later(closed().mongod(0, CONNECTION_REFUSED).expect("wait", "failover"), 2999).expect("wait", "failover"),
    "a primary that refuses one sidecar's connections is not replaced while no other pod answers to confirm the crash":
      () => crashed(FIVE).mongod(2, SILENT).mongod(3, SILENT).mongod(4, SILENT).expect("wait"),
    "a sidecar calls no election if the other members notice the primary's crash only 3 s after that sidecar lost its connection":
      () => {
        const crashAfter = (ms) => {
          const set = later(closed().mongod(0, CONNECTION_REFUSED).expect("wait", "failover"), ms);
          return set.expect("wait").state(0, "down");
        };
        crashAfter(2999).expect("step-up 1");
        crashAfter(3000).expect("wait");
      },
    "an arbiter that refuses the sidecar's login confirms the primary's crash if its reply to hello shows no primary":
      () => {
        const refusesLogin = (seesPrimary) =>
          crashed("0:primary 1:secondary 2:arbiter").mongod(2, {
            kind: "unauthorized",
            setName: "rs0",
            serving: true,
            seesPrimary,
          });
        refusesLogin(true).expect("wait");
        refusesLogin(false).expect("step-up 1");
      },
    "a primary that is shutting down gets a second to find its own successor": () =>
      later(later(closed().mongod(0, { kind: "stopping" }).expect("wait"), 999).expect("wait"), 1).expect("step-up 1"),
  }));

const EMPTY = { initialSync: true, position: undefined };
const withLastReport = (set, write) => (
  Object.assign(set.extras.lostPrimary, { reports: write ? [{ ...set.extras.lostPrimary.reports[0], ...write }] : [] }),
  set
);
const refusesLogin = (facts?) => ({
  kind: "unauthorized",
  setName: "rs0",
  serving: true,
  seesPrimary: false,
  ...facts,
});

describe("an election that the sidecar calls loses no write that waiting for the primary would have kept", () =>
  table({
    "after the primary crashes, a voter that has no data or is in initial sync does not count towards a candidate's majority":
      () => {
        crashed().mongod(2, EMPTY).expect("wait", "failover");
        crashed().state(2, "syncing").mongod(2, { initialSync: true }).expect("wait", "failover");
        crashed(FIVE).mongod(4, EMPTY).expect("step-up 1");
      },
    "after the primary crashes, a member with an older configuration is not asked to stand for election": () => {
      const set = crashed()
        .mongod(2, { config: { ...given(THREE).config, version: 2 } })
        .pod(2, "terminating");
      set.expect("wait", "failover");
    },
    "after the primary crashes, a voter that was seen without data does not count towards a candidate's majority, even once it has synced":
      () => later(crashed().mongod(2, EMPTY).expect("wait").mongod(2, {}), 3000).expect("wait", "failover"),
    "after the primary crashes, a voter that the sidecar cannot reach, or that holds another replica set, does not count towards a candidate's majority":
      () => {
        crashed(FIVE).mongod(3, SILENT).mongod(4, SILENT).expect("wait", "failover");
        crashed(`0:primary 1:secondary 2:secondary 3:down x:secondary`).expect("wait", "failover");
        const set = crashed();
        set.mongod(2, { config: { ...set.config, name: "other", setId: "theirs" } }).expect("wait", "failover");
      },
    "a voter that refuses the sidecar's login counts towards a candidate's majority if hello shows it as PRIMARY or SECONDARY, with no write newer than the candidate's":
      () => {
        crashed()
          .mongod(2, refusesLogin(at(0)))
          .expect("step-up 1");
        for (const facts of [at(1), {}, { ...at(0), serving: false }])
          crashed(FIVE).state(4, "down").mongod(3, refusesLogin(facts)).expect("wait", "failover");
      },
    "after the primary crashes, a member is asked to stand for election only once it has the primary's last known write":
      () =>
        later(withLastReport(crashed(), at(5)).mongod(2, at(4)).expect("wait", "failover").mongod(2, at(5)), 50).expect(
          "step-up 2",
        ),
    "no election is called if the crashed primary's last write is unknown": () =>
      withLastReport(crashed(), undefined).expect("wait", "failover"),
    "a crashed primary that restarts during the failover is itself asked to stand for election, if it has the newest of the writes that survived":
      () => {
        const back = (write, own) =>
          later(withLastReport(crashed(), write).expect("wait").state(0, "secondary").mongod(0, own), 1000);
        back(undefined, at(9)).expect("step-up 0");
        back(at(9), at(0)).expect("step-up 0");
      },
    "when a crashed primary comes back with an empty volume, its successor must still have the last write from before the crash":
      () => {
        const set = withLastReport(crashed(), at(9)).state(0, "syncing").mongod(0, EMPTY).expect("wait");
        later(set.state(0, "secondary").mongod(0, at(0)), 2000).expect("wait", "failover");
      },
  }));

const wentSilent = (witnesses, notation = THREE, env = {}) => {
  const set = closed(notation, env).mongod(0, SILENT).with({ silentTo: witnesses });
  Object.assign(set.extras.lostPrimary, { how: "silent", reports: [{ ...at(0), at: -3700 }] });
  return set;
};

describe("when the primary's node stops answering", () =>
  table({
    "a member is asked to stand for election when a majority of the voters gets no TCP handshake from the primary's node":
      () => {
        wentSilent([1, 2]).expectMessage("failover", /^Ask mongo-1 .* mongo-0, is on a node that has gone silent\.$/);
        wentSilent([1, 2, 3], FIVE).expect("step-up 1");
      },
    "a primary whose node stops answering is replaced only 3.7 s after it last reported its newest write, so that a 3 s network outage causes no failover":
      () => {
        const set = wentSilent([1, 2]);
        set.extras.lostPrimary.reports[0].at = -2000;
        later(later(set.expect("wait"), 1699).expect("wait"), 1).expect("step-up 1");
      },
    "a primary whose node stops answering is left to MongoDB's election timeout if the default write concern is w: 1, or is unknown":
      () =>
        [1, undefined].forEach((defaultWriteConcern) =>
          wentSilent([1, 2]).with({ defaultWriteConcern }).expect("wait", "failover"),
        ),
    "FAST_FAILOVER_WITH_W1 lets a primary whose node stops answering be replaced under a default write concern of w: 1":
      () =>
        wentSilent([1, 2], THREE, { MONGO_SIDECAR_FAST_FAILOVER_WITH_W1: "true" })
          .with({ defaultWriteConcern: 1 })
          .expect("step-up 1"),
    "a sidecar calls an election when a majority of the voters cannot reach the primary's node, even if its own pod is not in that majority":
      () => wentSilent([2, 3, 4], FIVE).expect("step-up 1"),
    "the sidecar drops a failover after a second if less than a majority of the voters find the primary's node unreachable":
      () => {
        for (const set of [wentSilent([1]), wentSilent([1, 2], FIVE), wentSilent([1, 2], `${THREE} 3:secondary`)])
          expectNoElection(
            later(later(set.expectMessage("failover", /mongo-0, has gone silent/), 999).expect("wait", "failover"), 1),
          );
      },
    "a member without a vote does not count towards the majority that must find the primary's node unreachable before a failover":
      () => wentSilent([1, 3], `${THREE} 3:secondary,spare`).expect("wait"),
    "a voter's report that the primary's node is unreachable still counts towards the majority for a failover when it takes 0.9 s to arrive":
      () =>
        later(wentSilent([1]).expect("wait"), 900)
          .with({ silentTo: [1, 2] })
          .expect("step-up 1"),
    "a primary whose node seemed unreachable is not replaced if it answers after all": () => {
      expectNoElection(wentSilent([1, 2]).mongod(0, {}));
      expectNoElection(later(wentSilent([1, 2]).mongod(0, refusesLogin()).expect("wait"), 1000));
    },
    "after the primary's node stops answering, the failover waits longer than a second for a lagging candidate to get the primary's last write":
      () =>
        later(withLastReport(wentSilent([1, 2]), at(5)).expect("wait"), 5000)
          .expect("wait", "failover")
          .mongod(2, at(5))
          .expect("step-up 2"),
    "the other sidecars are not asked whether they reach the primary's node when the connection to the primary was closed instead of timing out":
      () =>
        closed()
          .mongod(0, SILENT)
          .with({ silentTo: [1, 2] })
          .expectMessage("failover", /mongo-0, has closed/),
    "the sidecar calls no election for a primary whose node stops answering while FAST_FAILOVER is false or the set is paused":
      () => {
        wentSilent([1, 2], THREE, SLOW_FAILOVER).expect("wait", "following");
        wentSilent([1, 2]).replicas(3, PAUSED).expect("wait", "paused");
      },
  }));

describe("the winner of a failover", () => {
  const winner = (set = wentSilent([1, 2])) => won(set.expect("step-up 1"), 100).state(0, "down");
  const catchingUp = (set?, facts = {}) => winner(set).mongod(1, { writable: false, ...facts });
  table({
    "a new primary is told to end its catch-up phase instead of waiting for the old primary's unreachable node": () =>
      catchingUp().expect("end-catch-up 1"),
    "after the primary crashes, a new primary is told to end its catch-up phase instead of waiting for another member that does not answer":
      () => catchingUp(crashed(FIVE).mongod(4, SILENT)).expect("end-catch-up 1"),
    "a new primary finishes its catch-up phase by itself when no member keeps it waiting": () =>
      catchingUp(crashed()).expect("wait", "failover"),
    "after a failover, the new primary's catch-up phase is not cut short while another member has a newer write": () =>
      catchingUp().mongod(2, at(1)).expect("wait", "failover"),
    "a new primary's catch-up phase is not cut short while it lacks the old primary's last known write": () =>
      catchingUp(undefined, { position: { term: 1, seconds: 99, increment: 0 } })
        .mongod(2, SILENT)
        .expect("wait", "failover"),
    "a new primary's catch-up phase is not cut short when the old primary answers again": () =>
      catchingUp(crashed(FIVE).mongod(4, SILENT)).state(0, "secondary").mongod(0, {}).expect("wait", "failover"),
    "after a failover, the data-bearing voters that answer are told to sync from the new primary, and not from members that do not answer":
      () =>
        expect(winner(crashed(`${THREE} 3:arbiter 4:secondary 5:secondary,spare`)).plan.proposal.step).toEqual({
          target: "mongo-1",
          precondition: { kind: "state", state: "primary", setId: "ours", term: 2 },
          change: {
            kind: "follow",
            followers: ["mongo-2", "mongo-4"],
            lost: [fullName(0)],
            heartbeat: { primaryHost: fullName(1), setName: "rs0", version: 1, term: 2, strangerId: 6 },
          },
        }),
    "after the primary crashes, the voters are told only once to sync from the new primary, even if that fails": () =>
      expectNoElection(winner(crashed()).expect("follow 1", "handover", REFUSED)),
    "after a failover from an unreachable node, the new primary's sidecar first makes one attempt to have its mongod send heartbeats more often":
      () => expectNoElection(winner().expect("hurry-heartbeats 1", "handover", REFUSED).expect("follow 1")),
    "after a failover from an unreachable node, only the new primary's own sidecar tells that primary to send heartbeats more often":
      () => winner().from(2).expect("follow 1"),
    "a failover ends as soon as the new primary takes writes, if no other voter answers and so none can be told to sync from it":
      () => expect(winner().mongod(2, SILENT).plan).toMatchObject({ due: [], state: { failedOverAt: 100 } }),
    "after a failover, the sidecar sends the new primary no command while the StatefulSet has the paused annotation":
      () => winner().replicas(3, PAUSED).expect("wait", "paused"),
  });
});

describe("the candidates for an election", () => {
  /** In this scenario mongo-0 is down, so a candidate for election needs the votes of both other members. */
  const twoLeft = (notation = "1:secondary 2:secondary") => given(`0:down ${notation}`).from(1);
  function viewOf(set, stalledIds = []) {
    const progress = { members: new Map(stalledIds.map((id) => [id, { forMs: 5000 }])) };
    return withView({ ...set.with({ scope: "all" }).snapshot, progress }).view;
  }
  const candidatesIn = (set, stalledIds?) =>
    electableCandidates(viewOf(set, stalledIds), () => true).map(({ entry }) => entry.id);
  table({
    "a member whose durable optime has been stuck for 5 s is no candidate for election": () =>
      expect(candidatesIn(twoLeft("1:secondary 2:secondary 3:secondary 4:secondary"), [1])).toEqual([2, 3, 4]),
    "a member whose durable optime has been stuck for 5 s does not count towards a candidate's majority": () =>
      expect(candidatesIn(twoLeft(), [2])).toEqual([]),
    "a member that does not report its durable optime can still be a candidate for election": () =>
      expect(candidatesIn(twoLeft().mongod(1, { durable: undefined }))).toEqual([1, 2]),
    "a voter whose oplog cannot be read does not count towards a candidate's majority": () =>
      expect(candidatesIn(twoLeft().mongod(2, { position: undefined }))).toEqual([]),
    "a voter that does not find itself in its configuration does not count towards a candidate's majority": () =>
      expect(candidatesIn(twoLeft().state(2, "outside"))).toEqual([]),
    "a voter that refuses the sidecar's login counts towards a candidate's majority, but is no candidate for election itself":
      () => expect(candidatesIn(twoLeft().mongod(2, refusesLogin(at(0))))).toEqual([1]),
    "an arbiter's vote counts towards a candidate's majority in an election, although an arbiter has no oplog": () =>
      expect(candidatesIn(twoLeft("1:secondary 2:arbiter").mongod(2, { position: "empty" }))).toEqual([1]),
    "an arbiter, which never has data, is not listed among the voters that have lost their data": () => {
      const set = twoLeft("1:secondary 2:arbiter 3:syncing").mongod(2, { position: "empty" }).mongod(3, EMPTY);
      expect(emptiedVoters(viewOf(set))).toEqual(["mongo-3"]);
    },
    "a member whose pod asks for priority 0 is no candidate for election": () =>
      expect(candidatesIn(twoLeft().option(1, { priority: "0" }))).toEqual([2]),
    "a voter is no candidate for election until it gets back the priority that the sidecar took away with its vote":
      () => expect(candidatesIn(twoLeft().edit(1, { priority: 0, tags: { sidecarPriority: "1" } }))).toEqual([2]),
    "candidates for election are ordered by priority, then Ready pods first, then by newest write": () => {
      const set = given(
        "0:secondary 1:secondary 2:secondary,priority=2 3:secondary 4:secondary 5:secondary,priority=3",
      );
      set.pod(0, "not-ready").pod(2, "not-ready").mongod(0, at(1)).mongod(4, at(1));
      expect(candidatesIn(set)).toEqual([5, 2, 4, 1, 3, 0]);
    },
  });
});

describe("the last known write of a lost primary", () => {
  /**
   * Builds a primary that was lost at time 0. The arguments say how long before that it reported its newest write (2), and the write
   * before (1).
   */
  const lastWriteNumber = (how, ...agesMs) =>
    lastWriteOf({ how, at: 0, reports: agesMs.map((ageMs, index) => ({ ...at(2 - index), at: -ageMs })) })?.increment;
  table({
    "a successor need not have a write that the primary reported in the last 0.1 s before its crash, but must have the write reported before that":
      () => expect([lastWriteNumber("closed", 99, 499), lastWriteNumber("closed", 100, 500)]).toEqual([1, 2]),
    "if a primary reported both of its last two writes within 0.1 s of its crash, its successor need only have the older write":
      () => expect(lastWriteNumber("closed", 10, 20)).toBe(1),
    "a crashed primary's last write is taken as unknown if it had not reported its newest write to the sidecar for over a second":
      () => expect([lastWriteNumber("closed", 1000), lastWriteNumber("closed", 1001)]).toEqual([2, undefined]),
    "when the primary's node stops answering, its successor must have the write from the primary's second-last report, since the write in the last report may never have replicated":
      () => expect(lastWriteNumber("silent", 4000, 4400)).toBe(1),
    "the last known write of a primary that stepped down is the newest write that it reported to the sidecar, however recent or old that report is":
      () => expect([lastWriteNumber("stepped-down", 0, 400), lastWriteNumber("stepped-down", 4000)]).toEqual([2, 2]),
    "a lost primary's last write is taken as unknown if it never reported a write to the sidecar": () =>
      expect(["closed", "silent", "stepped-down"].map((how) => lastWriteNumber(how))).toEqual([
        undefined,
        undefined,
        undefined,
      ]),
  });
});

describe("the proof that the primary is lost", () =>
  table({
    "the replSetStepUp after a crash is logged with the primary that refuses connections, and requires the candidate to have that primary's last write":
      () =>
        expect(crashed().plan.proposal).toMatchObject({
          message: "Ask mongo-1 to stand for election: the primary, mongo-0, refuses connections.",
          step: { change: { cause: { kind: "crash", former: "mongo-0", mustHold: at(0).position } } },
        }),
    "when a primary that is shutting down is replaced, the log says that it has given up the role and no member has taken it":
      () =>
        later(closed().mongod(0, { kind: "stopping" }).expect("wait"), 1000).expectMessage(
          "failover",
          "Ask mongo-1 to stand for election: the primary, mongo-0, has given up the primary role, and no member has taken it.",
        ),
    "a mongod that sees a secondary as down, but still reaches the primary, does not confirm that the primary has crashed":
      () => closed(FIVE).state(4, "down").mongod(0, CONNECTION_REFUSED).expect("wait", "failover"),
    "a data-bearing mongod that refuses the sidecar's login, and is neither PRIMARY nor SECONDARY, does not confirm that the primary has crashed":
      () =>
        expectNoElection(
          later(
            closed(FIVE)
              .mongod(0, CONNECTION_REFUSED)
              .mongod(4, refusesLogin({ serving: false }))
              .expect("wait"),
            3000,
          ),
        ),
    "one other data-bearing member that sees the primary as down is enough to confirm a crash, even in a set with an arbiter":
      () => crashed(`${THREE} 3:arbiter`).expect("step-up 1"),
    "a primary whose pod is gone is not proved to have crashed, so the sidecar drops the failover after a second":
      () => {
        const set = closed().state(0, "down").pod(0, "absent").expect("wait", "failover");
        expectNoElection(later(later(set, 999).expect("wait", "failover"), 1));
      },
    "the loss of a primary that is no longer a member calls no election": () => {
      const set = closes(given("0:down 1:secondary 2:secondary").from(1), "mongo-7").expect("wait", "failover");
      expectNoElection(later(set, 1000));
    },
    "a voter that refuses the sidecar's login counts towards the majority that must answer within three seconds for a failover to go on":
      () =>
        later(
          withLastReport(crashed(), at(5))
            .mongod(2, refusesLogin(at(0)))
            .expect("wait"),
          3000,
        ).expect("wait", "failover"),
    "a failover is given up after three seconds if a majority would need a voter outside Kubernetes": () =>
      expectNoElection(later(crashed(`${THREE} 3:down x:secondary`).expect("wait", "failover"), 3000)),
    "a primary whose node stops answering is not replaced if it never reported its newest write to the sidecar": () =>
      later(withLastReport(wentSilent([1, 2]), undefined).expect("wait", "failover"), 3700).expect("wait", "failover"),
    "the sidecar does not give up a failover when the primary that closed its connections answers again but takes no writes":
      () => closed().mongod(0, { writable: false }).expect("wait", "failover"),
  }));

describe("the course of a failover", () => {
  const factsRead = ({ snapshot }) =>
    ["abortLimit", "defaultWriteConcern", "silentTo"].filter((name) => snapshot[name].kind !== "not-read");
  table({
    "during a failover, the sidecar queries only the voters' mongods": () =>
      expect([...crashed(`${THREE} 3:secondary,novote x:secondary`).snapshot.probes.keys()]).toEqual([
        "mongo-0",
        "mongo-1",
        "mongo-2",
      ]),
    "a failover reads the default write concern, and asks the other sidecars about the primary's node, only when that node stops answering":
      () => expect([crashed(), wentSilent([1, 2])].map(factsRead)).toEqual([[], ["defaultWriteConcern", "silentTo"]]),
    "when the primary's node stops answering, the other voters' sidecars, and not the primary's, are asked whether they reach that node":
      () => {
        const set = wentSilent([1, 2]);
        const asked = runElection(withView({ ...set.snapshot, silentTo: NOT_READ }), set.memory, {
          policy: set.settings.policy,
          now: 0,
        });
        expect(asked).toMatchObject({
          kind: "read-request",
          silentTo: { primary: "mongo-0", pods: [{ name: "mongo-2" }] },
        });
      },
    "between two replSetStepUp attempts after a crash, the status says which primary was lost": () =>
      crashed()
        .expect("step-up 1", "failover", REFUSED)
        .expectMessage(
          "failover",
          "The connection to the primary, mongo-0, has closed. Waiting for that primary to answer, or for an election.",
        ),
    "after the primary's node stops answering, a candidate is unfrozen with replSetFreeze: 0 when every candidate has refused replSetStepUp":
      () => {
        const set = wentSilent([1, 2], `${THREE},priority=0`);
        for (let round = 0; round < 4; round++) later(set.expect("step-up 1", "failover", REFUSED), 300);
        expect(set.plan.proposal.step.change.unfreeze).toBe(true);
      },
    "in a failover, the first of two candidates is tried again, with replSetFreeze: 0, only after both have refused replSetStepUp four times":
      () => {
        const set = crashed();
        for (const ordinal of [1, 1, 1, 1, 2, 2, 2, 2]) {
          expect(set.plan.proposal.step.change.unfreeze).toBeUndefined();
          later(set.expect(`step-up ${ordinal}`, "failover", REFUSED), 300);
        }
        expect(set.plan.proposal.step).toMatchObject({ target: "mongo-1", change: { unfreeze: true } });
      },
    "a new election term does not shorten the 3.7 s wait before a primary whose node stops answering is replaced":
      () => {
        const set = wentSilent([1, 2]);
        set.extras.lostPrimary.reports[0].at = -2000;
        later(later(set.mongod(2, { term: 2 }).expect("wait"), 1699).expect("wait"), 1).expect("step-up 1");
      },
    "an unreachable old primary that other members still show as primary is not assumed to have been elected again, so the failover goes on":
      () => later(wentSilent([1, 2]).mongod(2, { term: 2 }).expect("wait"), 300).expect("step-up 1"),
    "the sidecar of a mongod that is fenced (kept from being primary) takes no part in a failover": () => {
      const set = returned().expect("fence 1");
      set.extras.lostPrimary = endOf("mongo-0", at(0));
      set.expect("renew-fence 1", "given-up");
    },
    "no TLS certificate is reloaded during a failover": () => {
      const certificate = { served: { fingerprint: "old" }, inFile: { fingerprint: "new" }, trust: "" };
      crashed()
        .expect("step-up 1", "failover", REFUSED)
        .with({ extras: { declared: { faults: [], certificate } } })
        .expect("wait", "failover");
    },
    "when the sidecar has reused an old list of pods for an election and finds that the election is over, it changes nothing and lists the pods again":
      () =>
        given(`${THREE} 3:fresh`)
          .with({ extras: { usesEarlierPodList: true } })
          .expectMessage("settling", "No election is under way. The pods are listed again."),
    "after a crash, a new primary is told to end its catch-up phase instead of waiting for a non-voter whose state the sidecar does not know":
      () =>
        won(crashed(`${THREE} 3:down,novote`).expect("step-up 1"), 100)
          .mongod(1, { writable: false })
          .expect("end-catch-up 1"),
    "a new primary is told to end its catch-up phase when the crashed primary's pod is gone": () =>
      won(crashed().expect("step-up 1"), 100).pod(0, "absent").mongod(1, { writable: false }).expect("end-catch-up 1"),
    "a new primary's catch-up phase is not cut short if the unreachable old primary's last write is unknown": () =>
      won(withLastReport(wentSilent([1, 2]), undefined).expect("wait"), 100)
        .state(0, "down")
        .mongod(1, { writable: false })
        .expect("wait", "failover"),
    "after a failover from an unreachable node, the new primary sends heartbeats more often until the other voters report their oplog positions to it":
      () =>
        expect(won(wentSilent([1, 2]).expect("step-up 1"), 100).state(0, "down").plan.proposal).toMatchObject({
          message:
            "Have mongo-1 send heartbeats more often, until the other voters report their oplog positions to it.",
          step: { change: { kind: "hurry-heartbeats", followers: ["mongo-2"] } },
        }),
    "after a failover, a voter outside Kubernetes is neither told to sync from the new primary nor treated as an unreachable sync source":
      () =>
        expect(won(crashed(`${FIVE} x:secondary`).expect("step-up 1"), 100).plan.proposal.step.change).toMatchObject({
          followers: ["mongo-2", "mongo-3", "mongo-4"],
          lost: [fullName(0)],
        }),
  });
});
