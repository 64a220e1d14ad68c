import { describe, expect } from "vitest";
import { FIVE, given, SILENT, later, table, THREE } from "../../support/given.js";

const at = (increment) => ({ term: 1, seconds: 100, increment });
const steppedDown = (notation = THREE) =>
  given(notation).pod(0, "terminating").expect("handover 1").state(0, "secondary");
const catchingUp = (winner = {}) =>
  steppedDown()
    .mongod(0, { position: at(7) })
    .state(1, "primary")
    .mongod(1, { term: 2, writable: false, position: at(7), ...winner });
const isOver = (set) => expect(set.plan.state.election).toBeUndefined();

describe("after a step-down", () =>
  table({
    "the successor is asked to stand after 0.3 s, and again every 0.3 s": () => {
      const set = steppedDown();
      for (let round = 0; round < 3; round++)
        later(later(set, 299).expect("wait", "handover"), 1).expect("step-up 1", "handover", { result: "refused" });
    },
    "as long as it is a secondary in the latest term": () =>
      expect(later(steppedDown(), 300).plan.proposal.step).toEqual({
        target: "mongo-1",
        precondition: { kind: "state", state: "secondary", setId: "ours", term: 1 },
        change: { kind: "step-up", cause: { kind: "handover", former: "mongo-0" } },
      }),
    "but not while it does not answer": () => later(steppedDown().mongod(1, SILENT), 300).expect("wait", "handover"),
    "nor while only an empty voter would back it": () =>
      later(
        steppedDown()
          .mongod(0, { position: at(7) })
          .mongod(2, { initialSync: true }),
        300,
      ).expect("wait", "handover"),
    "after ten seconds MongoDB is left to itself": () =>
      isOver(later(later(steppedDown(), 9999).expect("step-up 1"), 1)),
    "a pause ends it at once": () =>
      later(steppedDown().replicas(3, { "mongo-k8s-sidecar/paused": "true" }), 300).expect("wait", "paused"),
    "a step-down that was not applied begins nothing": () =>
      isOver(
        given(THREE)
          .pod(0, "terminating")
          .expect("handover 1", "handover", { result: "refused" })
          .state(0, "secondary"),
      ),
    "nor does any other step": () => isOver(given("0:primary 1:fresh").expect("add 1").state(0, "secondary")),
    "an election without a winner is tried again": () =>
      later(later(later(steppedDown(), 300).mongod(2, { term: 2 }).expect("wait"), 299).expect("wait"), 1).expect(
        "step-up 1",
      ),
    "later, if a member that cannot be asked may have won": () =>
      later(
        later(steppedDown().mongod(1, { term: 2 }).mongod(2, SILENT).expect("wait"), 2499).expect("wait"),
        1,
      ).expect("step-up 1"),
    "which one that is down cannot have": () =>
      later(steppedDown(FIVE).state(4, "down").mongod(1, { term: 2 }).expect("wait"), 300).expect("step-up 1"),
    "it ends when such a winner shows": () =>
      isOver(
        later(steppedDown().with({ term: 2 }).state(2, "primary").mongod(2, SILENT).expect("wait", "handover"), 2500),
      ),
    "a primary that a peer shows in the old term is no winner": () =>
      later(steppedDown().state(2, "primary").mongod(2, SILENT), 300).expect("step-up 1"),
    "the old primary's pod stays until the winner takes writes": () => {
      expect(catchingUp({ position: at(6) }).expect("wait").staysBecause).toBe("an election is under way");
      expect(catchingUp({ writable: true }).expect("follow 1").expect("wait").staysBecause).toBeUndefined();
    },
    "it ends when the winner takes writes and the others follow, and counts as no failover": () => {
      const { election, failedOverAt } = catchingUp({ writable: true }).expect("follow 1").plan.state;
      expect([election, failedOverAt]).toEqual([undefined, undefined]);
    },
    "a winner with every write ends its catch-up phase, once": () => {
      const set = catchingUp();
      expect(set.plan.proposal.step.precondition).toEqual({ kind: "state", state: "primary", setId: "ours", term: 2 });
      isOver(set.expect("end-catch-up 1").expect("wait", "handover").mongod(1, { term: 2 }).expect("follow 1"));
    },
    "not while any member that answers is ahead of it": () =>
      catchingUp()
        .mongod(2, { position: at(8) })
        .expect("wait"),
    "not one that lacks the last write, follows another primary, or does not say how far it is": () =>
      [{ position: at(6) }, { term: 3 }, { position: undefined }].forEach((winner) =>
        catchingUp(winner).expect("wait", "handover"),
      ),
  }));
