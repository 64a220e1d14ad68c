// When a secondary's sidecar changes the set in place of the primary's sidecar.
import { describe, expect } from "vitest";
import { FIVE, given, table, THREE } from "../../support/given.js";

const JOINER = `${THREE} 3:fresh`;
const from = (self, notation = JOINER) => given(notation).from(self).with({ scope: "all" });
const withIdleSidecars = (set, ...ordinals) =>
  set.with({ extras: { idleSidecars: ordinals.map((each) => `mongo-${each}`) } });

describe("a secondary's sidecar that acts in place of the primary's sidecar", () =>
  table({
    "a due change of members is left to the primary's sidecar for 5 s by the first secondary's sidecar in name order, and for 10 s by the second's":
      () => {
        expect(from(1).plan).toMatchObject({
          reason: "following",
          state: { standBy: { askAt: 5000 } },
          nextPassInMs: 5000,
        });
        expect(from(2).plan.state.standBy.askAt).toBe(10_000);
      },
    "a secondary's sidecar sends a due reconfiguration to the primary if the primary's sidecar is not working": () => {
      const { proposal } = withIdleSidecars(from(1), 0).plan;
      expect([proposal.step.target, proposal.step.precondition.kind]).toEqual(["mongo-0", "primary"]);
      expect(proposal.message).toMatch(/^Add mongo-3.*stands in for that of mongo-0/);
    },
    "a secondary's sidecar makes no change of members if the primary's sidecar is working, and checks on that sidecar again 5 s later":
      () =>
        expect(withIdleSidecars(from(1)).plan).toMatchObject({
          reason: "following",
          due: [],
          state: { standBy: { askAt: 5000 } },
        }),
    "the sidecar of the second secondary in name order changes the set only when neither the primary's sidecar nor the first secondary's is working":
      () => {
        withIdleSidecars(from(2), 0).expect("wait", "following");
        withIdleSidecars(from(2), 0, 1).expect("add 3");
      },
    "the sidecar of the third secondary in name order never changes the set in place of the primary's sidecar": () =>
      withIdleSidecars(from(3, `${FIVE} 5:fresh`), 0, 1, 2).expect("wait", "following"),
    "if the first secondary in name order is down, terminating or not Ready, the next secondary's sidecar acts for a primary's sidecar that is not working":
      () => {
        withIdleSidecars(from(2).state(1, "down"), 0).expect("add 3");
        for (const state of ["terminating", "not-ready"]) withIdleSidecars(from(2).pod(1, state), 0).expect("add 3");
      },
    "a secondary's sidecar that acts for the primary's sidecar waits the same 300 s before it removes a down member":
      () => withIdleSidecars(from(1, "0:primary 1:secondary 2:down"), 0).after("300s").expect("remove 2", "dead"),
    "a secondary's sidecar that has changed the set for the primary's sidecar checks on that sidecar again before the next change, but without the usual 5 s wait":
      () => {
        const set = withIdleSidecars(from(1), 0)
          .expect("add 3")
          .state(3, "syncing")
          .with({ extras: {} })
          .expect("wait", "settling");
        expect(set.with({ now: 1000 }).pod(4, {}).replicas(5).state(4, "fresh").plan.state.standBy.askAt).toBe(1000);
      },
    "a secondary's sidecar that has an overdue change of members, but cannot check whether the primary's sidecar is working, tries again every 250 ms":
      () => expect(from(1).expect("wait").with({ now: 6000 }).plan.nextPassInMs).toBe(250),
    "a secondary's sidecar stops waiting to make a change of members for the primary's sidecar when the StatefulSet gets the paused annotation":
      () =>
        expect(from(1).expect("wait").replicas(4, { "mongo-k8s-sidecar/paused": "true" }).plan.state.standBy).toEqual(
          {},
        ),
    "a secondary's sidecar that is the backup for the primary's sidecar stops querying the primary while the set needs no change, and resumes when a pod's annotations change":
      () => {
        const set = from(1, THREE).expect("wait", "following").with({ scope: undefined });
        expect(set.plan.state.standBy.fingerprintWhenInStep).toBeDefined();
        expect(set.option(2, { priority: "2" }).plan.state.standBy).toEqual({});
      },
  }));
