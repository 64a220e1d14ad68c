// What a sidecar beside a secondary says and reads while it has no step to take.
import { describe, expect } from "vitest";
import { NOT_READ } from "../../../src/core/fact.js";
import { withView } from "../../../src/identity/view.js";
import { checkPeerSidecars } from "../../../src/membership/stand-in.js";
import { FIVE, given, table, THREE } from "../../support/given.js";

const canAsk = (set) => set.with({ extras: { idleSidecars: [] } });
const probed = (set) => [...set.snapshot.probes.keys()];
const resting = () => canAsk(given(THREE).from(1)).expect("wait", "following");

describe("a follower", () =>
  table({
    "names the primary whose sidecar is at work": () =>
      given(THREE).from(1).says("following", "mongo-0 is the primary, and its sidecar changes the set."),
    "says that nothing changes under a primary that is no pod": () =>
      canAsk(given("0:secondary 1:secondary x:primary").from(0)).says(
        "following",
        /^dr\.backup\.example\.com:27017 is the primary\. It is none of these pods/,
      ),
    "reads the primary alone if it stands by, and nobody otherwise": () =>
      expect([1, 2, 3].map((self) => probed(canAsk(given(FIVE).from(self))))).toEqual([["mongo-0"], ["mongo-0"], []]),
    "does not read the primary if it could never ask that one's sidecar": () =>
      expect(probed(given(THREE).from(1))).toEqual([]),
    "does not stand by while its own pod is leaving": () =>
      canAsk(given(`${THREE} 3:fresh`).from(1).pod(1, "terminating"))
        .with({ scope: "all", extras: { idleSidecars: ["mongo-0", "mongo-2"] } })
        .expect("wait", "following"),
    "drops its timers when it can no longer plan from the primary's view": () => {
      const set = given("0:primary 1:secondary 2:down").from(1).with({ scope: "all" }).expect("wait");
      expect(set.memory.memory.timers.running).not.toEqual([]);
      expect(set.with({ scope: undefined }).plan.state.memory.timers.running).toEqual([]);
    },
  }));

describe("a stand-in at rest", () =>
  table({
    "reads nobody, and its timers run on": () => {
      const set = resting().with({ now: 5000 });
      expect(probed(set)).toEqual([]);
      expect(set.plan.state.memory.timers).toMatchObject({
        now: 5000,
        running: expect.arrayContaining([{ kind: "healthy", subject: "mongo-2", since: 0 }]),
      });
    },
    "reads the primary again after an election, a reconfiguration or a member's change of state": () =>
      [resting().with({ term: 2 }), resting().with({ version: 2 }), resting().state(2, "down")].forEach((set) =>
        expect(probed(set)).toContain("mongo-0"),
      ),
  }));

describe("the sidecars before a stand-in", () => {
  const asked = (set, askAt) =>
    checkPeerSidecars(
      withView({ ...set.snapshot, idleSidecars: NOT_READ }),
      { standBy: { askAt } },
      { now: 5000 },
    ).idleSidecars?.map(({ name }) => name);
  table({
    "are asked only once a step is overdue": () =>
      expect([undefined, 5001, 5000].map((at) => asked(given(THREE).from(2), at))).toEqual([
        undefined,
        undefined,
        ["mongo-0", "mongo-1"],
      ]),
    "are not asked once there is no primary, or none that has a pod with an IP": () =>
      [given(THREE).state(0, "down"), given(THREE).pod(0, "absent"), given(THREE).pod(0, "pending")].forEach((set) =>
        expect(asked(set.from(2), 5000)).toBeUndefined(),
      ),
    "are asked without a pause by one that has just acted": () => {
      const set = given(`${THREE} 3:fresh`).from(1).with({ scope: "all" });
      expect(set.with({ memory: { ...set.memory, standBy: { acting: true } } }).plan.lookInMs).toBe(0);
    },
  });
});
