import { describe, expect } from "vitest";
import {
  endOf,
  FIVE,
  fullName,
  given,
  later,
  PAUSED,
  REFUSES,
  SILENT,
  SLOW_FAILOVER,
  table,
  THREE,
  wrote as at,
} from "../../support/given.js";

const REFUSED = { result: "refused" };
const closes = (set, name = "mongo-0") =>
  set.with({ extras: { lostPrimary: endOf(name, at(0), { term: set.term, at: set.now }) } });
/** Seen from pod 1, just after the connection has closed. */
const closed = (notation = THREE, env = {}) => closes(given(notation, env).from(1));
const crashed = (notation = THREE, env = {}) => closed(notation, env).state(0, "down").mongod(0, REFUSES);
const isOver = (set) => expect(set.plan.state.election).toBeUndefined();
const won = (set, ms) => later(set, ms).with({ term: 2 }).state(1, "primary");

describe("when the primary's port refuses", () =>
  table({
    "a member stands at once": () => crashed().expect("step-up 1", "failover"),
    "the freshest": () => crashed().mongod(2, at(1)).expect("step-up 2"),
    "of the highest priority that can win": () => {
      crashed(`${FIVE},priority=2`).mongod(2, at(1)).expect("step-up 4");
      crashed(`${THREE},priority=2`).mongod(1, at(1)).expect("step-up 1");
    },
    "a member whose newest write is not on its disk does not stand": () =>
      crashed(FIVE)
        .mongod(1, { durable: at(-1).position })
        .expect("step-up 2"),
    "a candidate that does not answer is passed over after one time-out": () => {
      const set = crashed(FIVE).expect("step-up 1", "failover", { result: "uncertain" });
      later(set.mongod(1, { term: 2 }).expect("wait"), 300).expect("step-up 2");
    },
    "Ready rather than not": () => crashed().pod(1, "not-ready").expect("step-up 2"),
    "never one that is leaving, hidden or syncing": () => {
      crashed().pod(1, "terminating").expect("step-up 2");
      crashed().replicas(2).mongod(2, at(1)).expect("wait", "failover");
      crashed(`${THREE},hidden`).mongod(2, at(1)).expect("wait", "failover");
      crashed().state(1, "recovering").expect("step-up 2");
    },
    "an arbiter's vote counts, and its own sidecar calls the election": () => {
      crashed("0:primary 1:secondary 2:arbiter").expect("wait", "failover");
      crashed("0:primary 1:secondary 2:arbiter").from(2).expect("step-up 1");
    },
    "what it showed between two crashes is its last write": () => {
      const set = crashed().state(1, "recovering").state(2, "recovering").expect("wait");
      later(set.state(0, "recovering").mongod(0, at(5)), 1000).expect("wait");
      set.state(1, "secondary").state(2, "secondary").state(0, "down").mongod(0, REFUSES).expect("wait");
      set.mongod(2, at(5)).expect("step-up 2");
    },
    "a write of a later primary does not stand for it": () =>
      crashed()
        .mongod(2, { position: { term: 2, seconds: 101, increment: 0 } })
        .expect("wait"),
    "nor does one of a primary between its two terms": () => {
      const again = () =>
        closes(given(THREE).from(1).with({ term: 3 }))
          .state(0, "down")
          .mongod(0, REFUSES);
      const inTerm = (term) => again().mongod(2, { position: { term, seconds: 101, increment: 0 } });
      inTerm(2).expect("wait");
      inTerm(3).expect("step-up 2");
    },
    "it is given up after three seconds in which no majority answers": () => {
      const set = later(crashed(FIVE).state(3, "down").state(4, "down").expect("wait"), 2999).expect(
        "wait",
        "failover",
      );
      isOver(later(set, 1));
    },
    "nobody stands without a majority": () => crashed(FIVE).state(3, "down").state(4, "down").expect("wait"),
    "it is asked again every 0.3 s, and another after four refusals": () => {
      const set = crashed();
      for (let round = 0; round < 4; round++)
        later(later(set.expect("step-up 1", "failover", REFUSED), 299).expect("wait"), 1);
      set.expect("step-up 2");
    },
    "when every candidate has refused, a freeze is lifted": () => {
      const set = crashed(`${THREE},priority=0`);
      const thaws = Array.from({ length: 5 }, () => {
        const { unfreeze = false } = set.plan.proposal.step.change;
        later(set.expect("step-up 1", "failover", REFUSED), 300);
        return unfreeze;
      });
      expect(thaws).toEqual([false, false, false, false, true]);
    },
    "it is over once the winner takes writes and the others have been sent to it": () => {
      const set = won(crashed().expect("step-up 1"), 100).mongod(1, { writable: false }).expect("wait");
      const { election, failedOverAt } = later(set, 150).mongod(1, {}).expect("follow 1").plan.state;
      expect([election, failedOverAt]).toEqual([undefined, 250]);
    },
    "a second crash waits until five seconds after the first failover": () => {
      const set = won(crashed(FIVE).from(2).expect("step-up 1"), 200).expect("follow 1").expect("wait");
      closes(later(set, 1000), "mongo-1").state(1, "down").mongod(1, REFUSES).expect("wait", "failover");
      later(later(set, 3999).expect("wait", "failover"), 1).expect("step-up 2");
    },
    "nothing is called when it is turned off, or paused": () => {
      crashed(THREE, { MONGO_SIDECAR_FAST_FAILOVER: "false" }).expect("wait", "no-primary");
      crashed().replicas(3, { "mongo-k8s-sidecar/paused": "true" }).expect("wait", "paused");
    },
  }));

describe("a closed connection alone calls no election", () =>
  table({
    "when the primary answers": () => {
      const { election, failedOverAt } = closed().plan.state;
      expect([election, failedOverAt]).toEqual([undefined, undefined]);
    },
    "when it is silent": () => {
      const set = closed().state(0, "down").mongod(0, SILENT).expect("wait", "failover");
      isOver(later(later(set, 999).expect("wait", "failover"), 1));
    },
    "when the other pods' mongods still reach it": () =>
      later(closed().mongod(0, REFUSES).expect("wait", "failover"), 2999).expect("wait", "failover"),
    "when no other pod answers": () =>
      crashed(FIVE).mongod(2, SILENT).mongod(3, SILENT).mongod(4, SILENT).expect("wait"),
    "when the others lose it only seconds later, with writes that we have not heard of": () => {
      const crashAfter = (ms) => {
        const set = later(closed().mongod(0, REFUSES).expect("wait", "failover"), ms);
        return set.expect("wait").state(0, "down");
      };
      crashAfter(2999).expect("step-up 1");
      crashAfter(3000).expect("wait");
    },
    "an arbiter that refuses the login is a witness by its hello": () => {
      const locked = (seesPrimary) =>
        crashed("0:primary 1:secondary 2:arbiter").mongod(2, {
          kind: "unauthorized",
          setName: "rs0",
          serving: true,
          seesPrimary,
        });
      locked(true).expect("wait");
      locked(false).expect("step-up 1");
    },
    "a primary that is shutting down has a second to find its own successor": () =>
      later(later(closed().mongod(0, { kind: "stopping" }).expect("wait"), 999).expect("wait"), 1).expect("step-up 1"),
  }));

const EMPTY = { initialSync: true, position: undefined };
const lastWrite = (set, write) => (
  Object.assign(set.extras.lostPrimary, { reports: write ? [{ ...set.extras.lostPrimary.reports[0], ...write }] : [] }),
  set
);
const locked = (facts?) => ({ kind: "unauthorized", setName: "rs0", serving: true, seesPrimary: false, ...facts });

describe("an early election is never worse than waiting", () =>
  table({
    "an empty or syncing voter backs no one": () => {
      crashed().mongod(2, EMPTY).expect("wait", "failover");
      crashed().state(2, "syncing").mongod(2, { initialSync: true }).expect("wait", "failover");
      crashed(FIVE).mongod(4, EMPTY).expect("step-up 1");
    },
    "a candidate with an older configuration waits for the newest": () => {
      const set = crashed()
        .mongod(2, { config: { ...given(THREE).config, version: 2 } })
        .pod(2, "terminating");
      set.expect("wait", "failover");
    },
    "nor once it has synced from the candidate": () =>
      later(crashed().mongod(2, EMPTY).expect("wait").mongod(2, {}), 3000).expect("wait", "failover"),
    "nor a voter that only heartbeats show, or that holds another set": () => {
      crashed(FIVE).mongod(3, SILENT).mongod(4, SILENT).expect("wait", "failover");
      crashed(`0:primary 1:secondary 2:secondary 3:down x:secondary`).expect("wait", "failover");
      const set = crashed();
      set.mongod(2, { config: { ...set.config, name: "other", setId: "theirs" } }).expect("wait", "failover");
    },
    "a voter that refuses the login counts by its hello": () => {
      crashed()
        .mongod(2, locked(at(0)))
        .expect("step-up 1");
      for (const facts of [at(1), {}, { ...at(0), serving: false }])
        crashed(FIVE).state(4, "down").mongod(3, locked(facts)).expect("wait", "failover");
    },
    "the candidate has the primary's last known write": () =>
      later(lastWrite(crashed(), at(5)).mongod(2, at(4)).expect("wait", "failover").mongod(2, at(5)), 50).expect(
        "step-up 2",
      ),
    "nobody stands if that is not known": () => lastWrite(crashed(), undefined).expect("wait", "failover"),
    "a primary that is back says what it has kept": () => {
      const back = (write, own) =>
        later(lastWrite(crashed(), write).expect("wait").state(0, "secondary").mongod(0, own), 1000);
      back(undefined, at(9)).expect("step-up 0");
      back(at(9), at(0)).expect("step-up 0");
    },
    "unless it came back empty": () => {
      const set = lastWrite(crashed(), at(9)).state(0, "syncing").mongod(0, EMPTY).expect("wait");
      later(set.state(0, "secondary").mongod(0, at(0)), 2000).expect("wait", "failover");
    },
  }));

const wentSilent = (witnesses, notation = THREE, env = {}) => {
  const set = closed(notation, env).mongod(0, SILENT).with({ silentTo: witnesses });
  Object.assign(set.extras.lostPrimary, { how: "silent", reports: [{ ...at(0), at: -3700 }] });
  return set;
};

describe("when the primary's node goes silent", () =>
  table({
    "a member stands at once if a majority of the voters gets no handshake": () => {
      wentSilent([1, 2]).says("failover", /^Ask mongo-1 .* mongo-0, is on a node that has gone silent\.$/);
      wentSilent([1, 2, 3], FIVE).expect("step-up 1");
    },
    "but not until 3.7 s after the primary's last report, so that a link may be down for 3 s": () => {
      const set = wentSilent([1, 2]);
      set.extras.lostPrimary.reports[0].at = -2000;
      later(later(set.expect("wait"), 1699).expect("wait"), 1).expect("step-up 1");
    },
    "a default write concern of w: 1, or an unknown one, leaves the election to MongoDB": () =>
      [1, undefined].forEach((defaultWriteConcern) =>
        wentSilent([1, 2]).with({ defaultWriteConcern }).expect("wait", "failover"),
      ),
    "a person can ask for the election under w: 1 too": () =>
      wentSilent([1, 2], THREE, { MONGO_SIDECAR_FAST_FAILOVER_WITH_W1: "true" })
        .with({ defaultWriteConcern: 1 })
        .expect("step-up 1"),
    "of which this sidecar need not be one": () => wentSilent([2, 3, 4], FIVE).expect("step-up 1"),
    "fewer make it a false alarm after a second": () => {
      for (const set of [wentSilent([1]), wentSilent([1, 2], FIVE), wentSilent([1, 2], `${THREE} 3:secondary`)])
        isOver(later(later(set.says("failover", /mongo-0, has gone silent/), 999).expect("wait", "failover"), 1));
    },
    "a member without a vote is no witness": () => wentSilent([1, 3], `${THREE} 3:secondary,spare`).expect("wait"),
    "a witness may come late": () =>
      later(wentSilent([1]).expect("wait"), 900)
        .with({ silentTo: [1, 2] })
        .expect("step-up 1"),
    "a primary that answers after all stays": () => {
      isOver(wentSilent([1, 2]).mongod(0, {}));
      isOver(later(wentSilent([1, 2]).mongod(0, locked()).expect("wait"), 1000));
    },
    "a candidate that lags is waited for, past the second of a false alarm": () =>
      later(lastWrite(wentSilent([1, 2]), at(5)).expect("wait"), 5000)
        .expect("wait", "failover")
        .mongod(2, at(5))
        .expect("step-up 2"),
    "nobody is asked about the node when only a connection has closed": () =>
      closed()
        .mongod(0, SILENT)
        .with({ silentTo: [1, 2] })
        .says("failover", /mongo-0, has closed/),
    "nothing is called when it is turned off, or paused": () => {
      wentSilent([1, 2], THREE, SLOW_FAILOVER).expect("wait", "following");
      wentSilent([1, 2]).replicas(3, PAUSED).expect("wait", "paused");
    },
  }));

describe("the winner of a failover", () => {
  const winner = (set = wentSilent([1, 2])) => won(set.expect("step-up 1"), 100).state(0, "down");
  const catchingUp = (set?, facts = {}) => winner(set).mongod(1, { writable: false, ...facts });
  table({
    "does not wait for a silent node in its catch-up phase": () => catchingUp().expect("end-catch-up 1"),
    "nor, after a crash, for another member that is silent": () =>
      catchingUp(crashed(FIVE).mongod(4, SILENT)).expect("end-catch-up 1"),
    "is left to catch up when no member keeps it waiting": () => catchingUp(crashed()).expect("wait", "failover"),
    "or a member that answers is ahead": () => catchingUp().mongod(2, at(1)).expect("wait", "failover"),
    "or it lacks the last known write": () =>
      catchingUp(undefined, { position: { term: 1, seconds: 99, increment: 0 } })
        .mongod(2, SILENT)
        .expect("wait", "failover"),
    "or the old primary is back": () =>
      catchingUp(crashed(FIVE).mongod(4, SILENT)).state(0, "secondary").mongod(0, {}).expect("wait", "failover"),
    "is followed by the voters with data that answer, away from those that do not": () =>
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
    "once, whatever comes of it": () => isOver(winner(crashed()).expect("follow 1", "handover", REFUSED)),
    "after a silent node, the winner's own sidecar first brings its heartbeats forward, once": () =>
      isOver(winner().expect("hurry-heartbeats 1", "handover", REFUSED).expect("follow 1")),
    "another sidecar leaves the winner's heartbeats to the winner's own": () => winner().from(2).expect("follow 1"),
    "and not when there is nobody to follow": () =>
      expect(winner().mongod(2, SILENT).plan).toMatchObject({ due: [], state: { failedOverAt: 100 } }),
    "or the set is paused": () => winner().replicas(3, PAUSED).expect("wait", "paused"),
  });
});
