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

describe("the election after the primary has stepped down", () =>
  table({
    "after the primary steps down, its chosen successor is asked to stand for election after 0.3 s, and again every 0.3 s":
      () => {
        const set = steppedDown();
        for (let round = 0; round < 3; round++)
          later(later(set, 299).expect("wait", "handover"), 1).expect("step-up 1", "handover", { result: "refused" });
      },
    "after the primary steps down, its chosen successor gets replSetStepUp only if it is still a secondary, and no newer election has begun":
      () =>
        expect(later(steppedDown(), 300).plan.proposal.step).toEqual({
          target: "mongo-1",
          precondition: { kind: "state", state: "secondary", setId: "ours", term: 1 },
          change: { kind: "step-up", cause: { kind: "handover", former: "mongo-0" } },
        }),
    "after the primary steps down, its chosen successor is not asked to stand for election while that successor does not answer":
      () => later(steppedDown().mongod(1, SILENT), 300).expect("wait", "handover"),
    "after the primary steps down, its chosen successor is not asked to stand for election while winning would need the vote of a member without data":
      () =>
        later(
          steppedDown()
            .mongod(0, { position: at(7) })
            .mongod(2, { initialSync: true }),
          300,
        ).expect("wait", "handover"),
    "ten seconds after the primary has stepped down, the sidecar stops sending replSetStepUp and leaves the election to MongoDB":
      () => expectNoElection(later(later(steppedDown(), 9999).expect("step-up 1"), 1)),
    "the paused annotation on the StatefulSet at once ends the election that the sidecar runs after the primary steps down":
      () => later(steppedDown().replicas(3, { "mongo-k8s-sidecar/paused": "true" }), 300).expect("wait", "paused"),
    "the sidecar begins no election after a replSetStepDown that was refused": () =>
      expectNoElection(
        given(THREE)
          .pod(0, "terminating")
          .expect("handover 1", "handover", { result: "refused" })
          .state(0, "secondary"),
      ),
    "the sidecar begins no election after adding a member": () =>
      expectNoElection(given("0:primary 1:fresh").expect("add 1").state(0, "secondary")),
    "if an election after the primary's step-down ends without a winner, the chosen successor is asked to stand for election again 0.3 s later":
      () =>
        later(later(later(steppedDown(), 300).mongod(2, { term: 2 }).expect("wait"), 299).expect("wait"), 1).expect(
          "step-up 1",
        ),
    "after the primary steps down, the sidecar waits 2.5 s before it sends replSetStepUp if the term has risen and a voter is unreachable, since that voter may have been elected":
      () =>
        later(
          later(steppedDown().mongod(1, { term: 2 }).mongod(2, SILENT).expect("wait"), 2499).expect("wait"),
          1,
        ).expect("step-up 1"),
    "after the primary steps down, the sidecar waits only 0.3 s before it sends replSetStepUp if the only voter that does not answer is down, and so cannot have been elected":
      () => later(steppedDown(FIVE).state(4, "down").mongod(1, { term: 2 }).expect("wait"), 300).expect("step-up 1"),
    "after the primary steps down, the sidecar stops sending replSetStepUp once other members show an unreachable member as the primary of a new term":
      () =>
        expectNoElection(
          later(steppedDown().with({ term: 2 }).state(2, "primary").mongod(2, SILENT).expect("wait", "handover"), 2500),
        ),
    "after the primary steps down, outdated heartbeats that still show a primary in the old term are not taken for a new primary, so the chosen successor still gets replSetStepUp":
      () => later(steppedDown().state(2, "primary").mongod(2, SILENT), 300).expect("step-up 1"),
    "after a step-down, the preStop hook keeps the old primary's pod from stopping until the new primary takes writes":
      () => {
        expect(catchingUp({ position: at(6) }).expect("wait").staysBecause).toBe("an election is under way");
        expect(catchingUp({ writable: true }).expect("follow 1").expect("wait").staysBecause).toBeUndefined();
      },
    "a planned handover of the primary role ends once the new primary takes writes and the voters sync from it, and is not recorded as a failover":
      () => {
        const { election, failedOverAt } = catchingUp({ writable: true }).expect("follow 1").plan.state;
        expect([election, failedOverAt]).toEqual([undefined, undefined]);
      },
    "after a planned step-down, a new primary that has every write is told once to end its catch-up phase": () => {
      const set = catchingUp();
      expect(set.plan.proposal.step.precondition).toEqual({ kind: "state", state: "primary", setId: "ours", term: 2 });
      expectNoElection(
        set.expect("end-catch-up 1").expect("wait", "handover").mongod(1, { term: 2 }).expect("follow 1"),
      );
    },
    "after a planned step-down, the new primary's catch-up phase is not cut short while another member has a newer write":
      () =>
        catchingUp()
          .mongod(2, { position: at(8) })
          .expect("wait"),
    "after a planned step-down, the sidecar does not end the new primary's catch-up phase early if that primary lacks the old primary's last write, shows no oplog position, or was elected after another election in between":
      () =>
        [{ position: at(6) }, { term: 3 }, { position: undefined }].forEach((winner) =>
          catchingUp(winner).expect("wait", "handover"),
        ),
  }));

describe("the start of the election after a planned step-down", () => {
  const stepOn = (kind) => ({ target: "mongo-0", precondition: { kind, term: 4 } });
  table({
    "after the primary steps down, its chosen successor is asked to stand for election at once if no other secondary can be elected":
      () => steppedDown(`${THREE},priority=0`).expect("step-up 1", "handover"),
    "when the primary steps down for a successor, the sidecar records the old primary, the successor and the term for the election that follows":
      () =>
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
    "when the sidecar begins an election by sending replSetStepUp to a candidate, it does not record that candidate as the old primary":
      () =>
        expect(electionBegunBy(stepOn("state"), { election: { cause: "no-primary" } }, 0)).toMatchObject({
          cause: "no-primary",
          former: undefined,
        }),
    "the sidecar follows an election through only if the command that began it recorded the election term, by which the winner is later recognised":
      () => expect(electionBegunBy(stepOn("holds"), { election: { cause: "handover" } }, 0)).toBeUndefined(),
    "after a planned step-down, the chosen successor is asked to stand for election even with FAST_FAILOVER=false":
      () =>
        later(given(THREE, SLOW_FAILOVER).pod(0, "terminating").expect("handover 1").state(0, "secondary"), 300).expect(
          "step-up 1",
          "handover",
        ),
    "the connections that a primary closes in a planned step-down are not mistaken for a crash": () =>
      steppedDown()
        .with({ extras: { lostPrimary: endOf("mongo-0", { position: at(0) }) } })
        .expectMessage("handover", "Waiting for mongo-1 to be elected."),
  });
});

describe("the course of the election after a planned step-down", () =>
  table({
    "after a planned step-down, a chosen successor that keeps refusing replSetStepUp is never unfrozen with replSetFreeze: 0":
      () => {
        const set = steppedDown();
        for (let round = 0; round < 5; round++) later(set, 300).expect("step-up 1", "handover", { result: "refused" });
        expect(later(set, 300).plan.proposal.step.change.unfreeze).toBeUndefined();
      },
    "after the primary steps down, the sidecar waits only 0.3 s before it sends replSetStepUp if the only unreachable member has no vote, and so cannot have been elected":
      () =>
        later(
          steppedDown(`${THREE} 3:secondary,novote`).mongod(3, SILENT).mongod(1, { term: 2 }).expect("wait"),
          300,
        ).expect("step-up 1"),
    "when the primary steps down and then becomes unreachable, the sidecar does not assume that it was elected again, and sends its chosen successor replSetStepUp after only 0.3 s":
      () =>
        later(steppedDown().from(1).mongod(0, SILENT).mongod(1, { term: 2 }).expect("wait"), 300).expect("step-up 1"),
    "after the primary steps down, the sidecar waits 2.5 s before it sends replSetStepUp if the term has risen and a voter runs outside Kubernetes, since that voter may have been elected":
      () => {
        const set = steppedDown(`${THREE} x:secondary`).mongod(1, { term: 2 }).expect("wait");
        later(later(set, 2499).expect("wait"), 1).expect("step-up 1");
      },
    "after a planned step-down, the new primary's catch-up phase is not cut short while the old primary does not show its last write":
      () => catchingUp().from(1).mongod(0, SILENT).expect("wait", "handover"),
    "the log says why a new primary's catch-up phase is ended": () =>
      catchingUp().expectMessage(
        "handover",
        "Ask mongo-1 to end its catch-up phase, since it has every write that can be fetched.",
      ),
    "the log names the new primary that the other voters are told to sync from": () =>
      catchingUp({ writable: true }).expectMessage("handover", "Have the other voters fetch from mongo-1 now."),
  }));
