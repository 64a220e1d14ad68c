import { describe, expect } from "vitest";
import { FIVE, given, table, THREE } from "../../support/given.js";

const JOINER = `${THREE} 3:fresh`;
const from = (self, notation = JOINER) => given(notation).from(self).with({ scope: "all" });
const asked = (set, ...ordinals) => set.with({ extras: { idleSidecars: ordinals.map((each) => `mongo-${each}`) } });

describe("a stand-in", () =>
  table({
    "leaves a due step to the primary's sidecar for five seconds, and the second for ten": () => {
      expect(from(1).plan).toMatchObject({ reason: "following", state: { standBy: { askAt: 5000 } }, lookInMs: 5000 });
      expect(from(2).plan.state.standBy.askAt).toBe(10_000);
    },
    "takes it on the primary if that sidecar is not at work": () => {
      const { proposal } = asked(from(1), 0).plan;
      expect([proposal.step.target, proposal.step.precondition.kind]).toEqual(["mongo-0", "primary"]);
      expect(proposal.message).toMatch(/^Add mongo-3.*stands in for that of mongo-0/);
    },
    "and asks again later if it is": () =>
      expect(asked(from(1)).plan).toMatchObject({ reason: "following", due: [], state: { standBy: { askAt: 5000 } } }),
    "the second acts only when the first is out too": () => {
      asked(from(2), 0).expect("wait", "following");
      asked(from(2), 0, 1).expect("add 3");
    },
    "there is no third": () => asked(from(3, `${FIVE} 5:fresh`), 0, 1, 2).expect("wait", "following"),
    "a member that is down, leaving or not Ready gives up its place": () => {
      asked(from(2).state(1, "down"), 0).expect("add 3");
      for (const state of ["terminating", "not-ready"]) asked(from(2).pod(1, state), 0).expect("add 3");
    },
    "it waits as long as the primary's sidecar would": () =>
      asked(from(1, "0:primary 1:secondary 2:down"), 0).after("300s").expect("remove 2", "dead"),
    "having acted, it asks again before the next step, but without a wait": () => {
      const set = asked(from(1), 0).expect("add 3").state(3, "syncing").with({ extras: {} }).expect("wait", "settling");
      expect(set.with({ now: 1000 }).pod(4, {}).replicas(5).state(4, "fresh").plan.state.standBy.askAt).toBe(1000);
    },
    "it does not spin when it cannot ask": () =>
      expect(from(1).expect("wait").with({ now: 6000 }).plan.lookInMs).toBe(250),
    "a pause ends its standing by": () =>
      expect(from(1).expect("wait").replicas(4, { "mongo-k8s-sidecar/paused": "true" }).plan.state.standBy).toEqual({}),
    "it rests until the set looks different": () => {
      const set = from(1, THREE).expect("wait", "following").with({ scope: undefined });
      expect(set.plan.state.standBy.restingAt).toBeDefined();
      expect(set.option(2, { priority: "2" }).plan.state.standBy).toEqual({});
    },
  }));
