// When a secondary's sidecar takes a step in place of the primary's sidecar.
import { describe, expect } from "vitest";
import { FIVE, given, table, THREE } from "../../support/given.js";

const JOINER = `${THREE} 3:fresh`;
const from = (self, notation = JOINER) => given(notation).from(self).with({ scope: "all" });
const withIdleSidecars = (set, ...ordinals) =>
  set.with({ extras: { idleSidecars: ordinals.map((each) => `mongo-${each}`) } });

describe("a stand-in", () =>
  table({
    "the first stand-in leaves a due step to the primary's sidecar for 5 s, and the second stand-in for 10 s": () => {
      expect(from(1).plan).toMatchObject({ reason: "following", state: { standBy: { askAt: 5000 } }, lookInMs: 5000 });
      expect(from(2).plan.state.standBy.askAt).toBe(10_000);
    },
    "a stand-in takes a due step on the primary if the primary's sidecar is not at work": () => {
      const { proposal } = withIdleSidecars(from(1), 0).plan;
      expect([proposal.step.target, proposal.step.precondition.kind]).toEqual(["mongo-0", "primary"]);
      expect(proposal.message).toMatch(/^Add mongo-3.*stands in for that of mongo-0/);
    },
    "a stand-in takes no step if the primary's sidecar is at work, and asks again 5 s later": () =>
      expect(withIdleSidecars(from(1)).plan).toMatchObject({
        reason: "following",
        due: [],
        state: { standBy: { askAt: 5000 } },
      }),
    "the second stand-in acts only when the first stand-in is not at work either": () => {
      withIdleSidecars(from(2), 0).expect("wait", "following");
      withIdleSidecars(from(2), 0, 1).expect("add 3");
    },
    "a third secondary's sidecar never stands in": () =>
      withIdleSidecars(from(3, `${FIVE} 5:fresh`), 0, 1, 2).expect("wait", "following"),
    "a secondary that is down, terminating or not Ready gives its place as stand-in to the next secondary": () => {
      withIdleSidecars(from(2).state(1, "down"), 0).expect("add 3");
      for (const state of ["terminating", "not-ready"]) withIdleSidecars(from(2).pod(1, state), 0).expect("add 3");
    },
    "a stand-in waits the same 300 s as the primary's sidecar before it removes a dead member": () =>
      withIdleSidecars(from(1, "0:primary 1:secondary 2:down"), 0).after("300s").expect("remove 2", "dead"),
    "a stand-in that has taken a step asks the primary's sidecar again before the next step, but without the 5 s wait":
      () => {
        const set = withIdleSidecars(from(1), 0)
          .expect("add 3")
          .state(3, "syncing")
          .with({ extras: {} })
          .expect("wait", "settling");
        expect(set.with({ now: 1000 }).pod(4, {}).replicas(5).state(4, "fresh").plan.state.standBy.askAt).toBe(1000);
      },
    "a stand-in that cannot ask the other sidecars pauses 250 ms between passes": () =>
      expect(from(1).expect("wait").with({ now: 6000 }).plan.lookInMs).toBe(250),
    "a stand-in forgets an overdue step when the set is paused": () =>
      expect(from(1).expect("wait").replicas(4, { "mongo-k8s-sidecar/paused": "true" }).plan.state.standBy).toEqual({}),
    "a stand-in rests while the set is steady, and stops resting when a pod's options change": () => {
      const set = from(1, THREE).expect("wait", "following").with({ scope: undefined });
      expect(set.plan.state.standBy.restingAt).toBeDefined();
      expect(set.option(2, { priority: "2" }).plan.state.standBy).toEqual({});
    },
  }));
