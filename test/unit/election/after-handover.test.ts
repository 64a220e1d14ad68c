// The election that follows a handover: from `replSetStepDown` on the old primary until the new primary takes writes.
import { describe, expect } from "vitest";
import { electionBegunBy } from "../../../src/election/procedure.js";
import { endOf, FIVE, given, SILENT, SLOW_FAILOVER, later, table, THREE } from "../../support/given.js";

const at = (increment) => ({ term: 1, seconds: 100, increment });
const steppedDown = (notation = THREE) =>
  given(notation).pod(0, "terminating").expect("handover 1").state(0, "secondary");
const catchingUp = (winner = {}) =>
  steppedDown()
    .mongod(0, { position: at(7) })
    .state(1, "primary")
    .mongod(1, { term: 2, writable: false, position: at(7), ...winner });
const expectNoElection = (set) => expect(set.plan.state.election).toBeUndefined();

describe("after a step-down", () =>
  table({
    "after a step-down, the successor is asked to stand after 0.3 s, and again every 0.3 s": () => {
      const set = steppedDown();
      for (let round = 0; round < 3; round++)
        later(later(set, 299).expect("wait", "handover"), 1).expect("step-up 1", "handover", { result: "refused" });
    },
    "the successor gets replSetStepUp only if it is still a secondary in the latest term": () =>
      expect(later(steppedDown(), 300).plan.proposal.step).toEqual({
        target: "mongo-1",
        precondition: { kind: "state", state: "secondary", setId: "ours", term: 1 },
        change: { kind: "step-up", cause: { kind: "handover", former: "mongo-0" } },
      }),
    "a successor that does not answer is not asked to stand": () =>
      later(steppedDown().mongod(1, SILENT), 300).expect("wait", "handover"),
    "a successor is not asked to stand while its majority would depend on an empty voter": () =>
      later(
        steppedDown()
          .mongod(0, { position: at(7) })
          .mongod(2, { initialSync: true }),
        300,
      ).expect("wait", "handover"),
    "ten seconds after a step-down, the sidecar leaves the election to MongoDB": () =>
      expectNoElection(later(later(steppedDown(), 9999).expect("step-up 1"), 1)),
    "pausing the set ends a handover's election at once": () =>
      later(steppedDown().replicas(3, { "mongo-k8s-sidecar/paused": "true" }), 300).expect("wait", "paused"),
    "a step-down that was refused begins no election": () =>
      expectNoElection(
        given(THREE)
          .pod(0, "terminating")
          .expect("handover 1", "handover", { result: "refused" })
          .state(0, "secondary"),
      ),
    "adding a member begins no election": () =>
      expectNoElection(given("0:primary 1:fresh").expect("add 1").state(0, "secondary")),
    "after a new term without a winner, the successor is asked to stand again 0.3 s later": () =>
      later(later(later(steppedDown(), 300).mongod(2, { term: 2 }).expect("wait"), 299).expect("wait"), 1).expect(
        "step-up 1",
      ),
    "after a new term that an unreachable voter may have won, the successor is asked again only 2.5 s later": () =>
      later(
        later(steppedDown().mongod(1, { term: 2 }).mongod(2, SILENT).expect("wait"), 2499).expect("wait"),
        1,
      ).expect("step-up 1"),
    "a voter that is down cannot have won a new term, so the successor is asked again after 0.3 s": () =>
      later(steppedDown(FIVE).state(4, "down").mongod(1, { term: 2 }).expect("wait"), 300).expect("step-up 1"),
    "a handover's election ends when peers show an unreachable member as the primary of a new term": () =>
      expectNoElection(
        later(steppedDown().with({ term: 2 }).state(2, "primary").mongod(2, SILENT).expect("wait", "handover"), 2500),
      ),
    "a member that peers show as primary in the old term has not won the handover's election": () =>
      later(steppedDown().state(2, "primary").mongod(2, SILENT), 300).expect("step-up 1"),
    "the old primary's pod is kept from stopping until the new primary takes writes": () => {
      expect(catchingUp({ position: at(6) }).expect("wait").staysBecause).toBe("an election is under way");
      expect(catchingUp({ writable: true }).expect("follow 1").expect("wait").staysBecause).toBeUndefined();
    },
    "a handover ends when the new primary takes writes and the voters sync from it, and counts as no failover": () => {
      const { election, failedOverAt } = catchingUp({ writable: true }).expect("follow 1").plan.state;
      expect([election, failedOverAt]).toEqual([undefined, undefined]);
    },
    "after a handover, a new primary that has every write is told once to end its catch-up phase": () => {
      const set = catchingUp();
      expect(set.plan.proposal.step.precondition).toEqual({ kind: "state", state: "primary", setId: "ours", term: 2 });
      expectNoElection(
        set.expect("end-catch-up 1").expect("wait", "handover").mongod(1, { term: 2 }).expect("follow 1"),
      );
    },
    "after a handover, the new primary's catch-up phase goes on while another member has a newer write": () =>
      catchingUp()
        .mongod(2, { position: at(8) })
        .expect("wait"),
    "after a handover, catch-up goes on if the new primary lacks the last write, skipped a term, or shows no position":
      () =>
        [{ position: at(6) }, { term: 3 }, { position: undefined }].forEach((winner) =>
          catchingUp(winner).expect("wait", "handover"),
        ),
  }));

describe("the start of a handover's election", () => {
  const stepOn = (kind) => ({ target: "mongo-0", precondition: { kind, term: 4 } });
  table({
    "a successor that no other member can oppose is asked to stand at once": () =>
      steppedDown(`${THREE},priority=0`).expect("step-up 1", "handover"),
    "a handover's election records the old primary, the successor and the term": () =>
      expect(
        electionBegunBy(stepOn("primary"), { election: { cause: "handover", successor: "mongo-1" } }, 1000),
      ).toEqual({
        cause: "handover",
        former: "mongo-0",
        successor: "mongo-1",
        term: 4,
        latestTerm: 4,
        startedAt: 1000,
        attempts: 0,
        stepUpAt: 1300,
      }),
    "the target of replSetStepUp is not recorded as the old primary": () =>
      expect(electionBegunBy(stepOn("state"), { election: { cause: "no-primary" } }, 0)).toMatchObject({
        cause: "no-primary",
        former: undefined,
      }),
    "a step whose precondition names no term begins no election": () =>
      expect(electionBegunBy(stepOn("holds"), { election: { cause: "handover" } }, 0)).toBeUndefined(),
    "a handover's election goes on when fast failover is off": () =>
      later(given(THREE, SLOW_FAILOVER).pod(0, "terminating").expect("handover 1").state(0, "secondary"), 300).expect(
        "step-up 1",
        "handover",
      ),
    "the connections that a primary closes as it steps down do not turn a handover into a failover": () =>
      steppedDown()
        .with({ extras: { lostPrimary: endOf("mongo-0", { position: at(0) }) } })
        .says("handover", "Waiting for mongo-1 to be elected."),
  });
});

describe("the course of a handover's election", () =>
  table({
    "a successor that keeps refusing to stand in a handover is never unfrozen": () => {
      const set = steppedDown();
      for (let round = 0; round < 5; round++) later(set, 300).expect("step-up 1", "handover", { result: "refused" });
      expect(later(set, 300).plan.proposal.step.change.unfreeze).toBeUndefined();
    },
    "an unreachable member without a vote cannot have won a new term, so the successor is asked again after 0.3 s":
      () =>
        later(
          steppedDown(`${THREE} 3:secondary,novote`).mongod(3, SILENT).mongod(1, { term: 2 }).expect("wait"),
          300,
        ).expect("step-up 1"),
    "an unreachable old primary has not won a new term, so the successor is asked again after 0.3 s": () =>
      later(steppedDown().from(1).mongod(0, SILENT).mongod(1, { term: 2 }).expect("wait"), 300).expect("step-up 1"),
    "a voter outside the cluster may have won a new term, so the successor is asked again only after 2.5 s": () => {
      const set = steppedDown(`${THREE} x:secondary`).mongod(1, { term: 2 }).expect("wait");
      later(later(set, 2499).expect("wait"), 1).expect("step-up 1");
    },
    "after a handover, the new primary's catch-up phase goes on while the old primary does not show its last write":
      () => catchingUp().from(1).mongod(0, SILENT).expect("wait", "handover"),
    "the log says why a new primary's catch-up phase is ended": () =>
      catchingUp().says(
        "handover",
        "Ask mongo-1 to end its catch-up phase, since it has every write that can be fetched.",
      ),
    "the log names the new primary that the other voters are told to sync from": () =>
      catchingUp({ writable: true }).says("handover", "Have the other voters fetch from mongo-1 now."),
  }));
