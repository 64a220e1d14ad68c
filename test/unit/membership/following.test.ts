// Tests which mongods a secondary's sidecar reads, and what its status says, while it has nothing to change.
import { describe, expect } from "vitest";
import { NOT_READ } from "../../../src/core/fact.js";
import { withView } from "../../../src/identity/view.js";
import { checkPeerSidecars } from "../../../src/membership/stand-in.js";
import { FIVE, given, table, THREE } from "../../support/given.js";

const canAsk = (set) => set.with({ extras: { idleSidecars: [] } });
const probed = (set) => [...set.snapshot.probes.keys()];
const resting = () => canAsk(given(THREE).from(1)).expect("wait", "following");

describe("a secondary's sidecar", () =>
  table({
    "a secondary's sidecar reports which pod is primary, and that the primary's sidecar changes the set": () =>
      given(THREE).from(1).expectMessage("following", "mongo-0 is the primary, and its sidecar changes the set."),
    "a secondary's sidecar reports that no sidecar will change the set while the primary is not one of the pods": () =>
      canAsk(given("0:secondary 1:secondary x:primary").from(0)).expectMessage(
        "following",
        /^dr\.backup\.example\.com:27017 is the primary\. It is none of these pods/,
      ),
    "of the secondaries' sidecars, only the two that would take over if the primary's sidecar failed query another mongod, and they query only the primary":
      () =>
        expect([1, 2, 3].map((self) => probed(canAsk(given(FIVE).from(self))))).toEqual([["mongo-0"], ["mongo-0"], []]),
    "a secondary's sidecar that has no way to contact other sidecars does not query the primary's mongod": () =>
      expect(probed(given(THREE).from(1))).toEqual([]),
    "a secondary's sidecar whose own pod is terminating does not add members in place of a primary's sidecar that is not working":
      () =>
        canAsk(given(`${THREE} 3:fresh`).from(1).pod(1, "terminating"))
          .with({ scope: "all", extras: { idleSidecars: ["mongo-0", "mongo-2"] } })
          .expect("wait", "following"),
    "a secondary's sidecar that is the backup for the primary's sidecar forgets how long members have been down once it no longer queries the primary":
      () => {
        const set = given("0:primary 1:secondary 2:down").from(1).with({ scope: "all" }).expect("wait");
        expect(set.memory.memory.timers.running).not.toEqual([]);
        expect(set.with({ scope: undefined }).plan.state.memory.timers.running).toEqual([]);
      },
    "the status of a secondary's sidecar begins with the name of the primary": () =>
      given(THREE)
        .from(1)
        .expectMessage("following", /^mongo-0 is the primary/),
    "the sidecar of a pod that is not a member yet reports that the set has a primary that its mongod does not replicate from yet":
      () =>
        given("0:primary 1:outside")
          .from(1)
          .expectMessage("awaiting-admission", /not following yet/),
  }));

describe("a secondary's sidecar that is the backup for the primary's, while no change is needed", () =>
  table({
    "a secondary's sidecar that is the backup for the primary's sidecar queries no other mongod while the set needs no change, but keeps timing how long members are healthy":
      () => {
        const set = resting().with({ now: 5000 });
        expect(probed(set)).toEqual([]);
        expect(set.plan.state.memory.timers).toMatchObject({
          now: 5000,
          running: expect.arrayContaining([{ kind: "healthy", subject: "mongo-2", since: 0 }]),
        });
      },
    "a secondary's sidecar that is the backup for the primary's sidecar queries the primary again after an election, a reconfiguration or a change of a member's state":
      () =>
        [resting().with({ term: 2 }), resting().with({ version: 2 }), resting().state(2, "down")].forEach((set) =>
          expect(probed(set)).toContain("mongo-0"),
        ),
  }));

describe("a secondary's sidecar that checks whether other sidecars are working", () => {
  const asked = (set, askAt) =>
    checkPeerSidecars(
      withView({ ...set.snapshot, idleSidecars: NOT_READ }),
      { standBy: { askAt } },
      { now: 5000 },
    ).idleSidecars?.map(({ name }) => name);
  table({
    "a secondary's sidecar checks whether the sidecars that should change the set before it, such as the primary's, are working only once a change of members is overdue":
      () =>
        expect([undefined, 5001, 5000].map((at) => asked(given(THREE).from(2), at))).toEqual([
          undefined,
          undefined,
          ["mongo-0", "mongo-1"],
        ]),
    "a secondary's sidecar does not check whether other sidecars are working when there is no primary, or the primary has no pod with an IP":
      () =>
        [given(THREE).state(0, "down"), given(THREE).pod(0, "absent"), given(THREE).pod(0, "pending")].forEach((set) =>
          expect(asked(set.from(2), 5000)).toBeUndefined(),
        ),
    "a secondary's sidecar that has just changed the set in place of the primary's sidecar checks again without a pause whether that sidecar is working":
      () => {
        const set = given(`${THREE} 3:fresh`).from(1).with({ scope: "all" });
        expect(set.with({ memory: { ...set.memory, standBy: { acting: true } } }).plan.nextPassInMs).toBe(0);
      },
  });
});
