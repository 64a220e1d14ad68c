// What begins and ends a fence beyond the plain cases, what is read for it, and what the fenced sidecar says.
import { describe, expect } from "vitest";
import { besideSurvivor, isReady, mark, returned } from "../../support/given-up.js";
import { FRESH, given, SILENT, later, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const position = { term: 1, seconds: 100, increment: 0 };
const DISCARD = { "discard-data": "true" };

describe("a volume that was given up", () =>
  table({
    "sends a person to the survivor with the newest data": () =>
      returned()
        .mongod(2, { position: { ...position, seconds: 101 } })
        .says("given-up", /^mongo-1 is fenced, and takes no writes.*recover` in the sidecar of mongo-2\./),
    "does not take a primary of the void configuration for the live set": () =>
      returned()
        .state(2, "primary")
        .says("given-up", /Bring back the pods that the recovery kept/),
    "says whether it has writes that the live set lacks": () => {
      const judged = (set) => set.expect("fence 1");
      judged(besideSurvivor().unreplicated(1, "none")).says("given-up", /It has no write that the set lacks/);
      judged(besideSurvivor()).says("given-up", /It may have writes that the set lacks/);
    },
    "may be discarded unread by its own pod's annotation, and by no other's": () =>
      expect([1, 2].map((ordinal) => isReady(besideSurvivor().option(ordinal, DISCARD).expect("fence 1")))).toEqual([
        true,
        false,
      ]),
    "is not Ready beside a recovered set that has left it out, and has no primary": () => {
      const set = returned();
      const config = { ...set.config, version: 1000, term: undefined, members: [set.member(2)] };
      expect(isReady(set.mongod(2, { kind: "outside", config, position }))).toBe(false);
    },
    "is not Ready for the sake of another StatefulSet's pod, or of a foreign member": () => {
      const sets = [statefulSetManifest("mongo", 3), statefulSetManifest("zeta", 1)];
      expect([returned().with({ sets }), returned(undefined, " x:down").listOnly()].map(isReady)).toEqual([
        false,
        false,
      ]);
    },
    "is not fenced once it has heard of its removal, unless its own claim is marked": () => {
      const set = besideSurvivor(returned({ 1: {}, 2: { mark } }));
      set.claims({ 0: { mark }, 1: {} }).mongod(1, { kind: "outside", config: set.mongods.get(0).config, position });
      set.expect("wait", "awaiting-admission");
    },
    "gets no first freeze while the pods are unknown": () =>
      returned()
        .says("given-up", /is fenced/)
        .with({ apiDown: true })
        .expect("wait", "given-up"),
    "reports the fence even when the freeze is refused": () =>
      returned()
        .expect("fence 1")
        .expect("renew-fence 1", "given-up", { result: "refused", reason: "step-refused", detail: "" })
        .expect("wait", "given-up"),
    "takes no declared step between two freezes": () => {
      const set = returned().expect("fence 1").expect("renew-fence 1");
      const certificate = { served: { fingerprint: "old" }, inFile: { fingerprint: "new" }, trust: "" };
      set.with({ extras: { ...set.extras, declared: { faults: [], certificate } } }).expect("wait", "given-up");
    },
  }));

describe("lifting a fence", () =>
  table({
    "takes off a mark that is left, although this sidecar sent no freeze": () =>
      expect(returned().with({ version: 1001 }).plan.proposal).toMatchObject({
        message: "Lift the fence of mongo-1: its mongod holds the set that is in use.",
        step: { change: { kind: "unfence", frozen: false, claims: ["data-mongo-1"] } },
      }),
    "sends no thaw to a primary": () =>
      expect(
        returned().expect("fence 1").with({ version: 1001 }).state(1, "primary").plan.proposal.step.change,
      ).toMatchObject({ kind: "unfence", frozen: false }),
  }));

/** Pod 0 is in a young set, and pods 1 and 2 hold an older one. */
function twoSets(members = given(THREE).members, own = "0:primary") {
  const set = given(`${own} 1:outside 2:outside`);
  return set.mongod(1, holding("older", members, findsItself(1))).mongod(2, holding("older", members, findsItself(2)));
}
const findsItself = (id) => ({ kind: "member", statuses: [{ id, state: "secondary", self: true }] });
function holding(setId, members = given(THREE).members, more = {}) {
  return { kind: "outside", config: { name: "rs0", setId, version: 1, term: 1, members }, position, ...more };
}
const PAIR = "0:primary 3:secondary";

describe("an older set wins", () => {
  const elsewhere = () => given(THREE).members.map((each) => ({ ...each, host: `db${each.id}.example.com:27017` }));
  const shownBy = (proof) => {
    const set = twoSets();
    for (const id of [1, 2]) set.mongod(id, holding("older", elsewhere(), proof(id)));
    return set;
  };
  table({
    "with a majority of its voters, whatever became of its other members": () =>
      twoSets(given("1:primary 2:secondary,novote").members, PAIR).mongod(2, SILENT).expect("fence 0", "two-sets"),
    "under names that are no pod's, if its mongods find themselves in it": () => shownBy(findsItself).expect("fence 0"),
    "but not while its mongods do not find themselves in it, whatever their names and stamps say": () => {
      shownBy((id) => ({
        stamp: { setId: "older", memberId: id, host: `db${id}.example.com:27017`, claims: [] },
      })).expect("wait", "settling");
      twoSets().mongod(1, holding("older")).mongod(2, holding("older")).expect("wait", "settling");
    },
    "if only one of its mongods sees its primary": () =>
      twoSets()
        .mongod(1, holding("older", undefined, { kind: "member", statuses: [{ id: 0, state: "primary" }] }))
        .mongod(2, holding("older", undefined, { position: "empty" }))
        .expect("fence 0"),
  });
});

describe("the fence of the younger set", () => {
  const fenced = (own?) => twoSets(undefined, own).expect("fence 0").state(0, "secondary");
  const shrunk = () => holding("older", given("1:primary").members);
  table({
    "stays while one volume still holds the older": () =>
      [FRESH, holding("eldest")].forEach((other) => fenced().mongod(2, other).expect("renew-fence 0", "two-sets")),
    "stays while a silent pod that held it has been scaled away, but still exists": () =>
      fenced().replicas(1).mongod(1, SILENT).mongod(2, FRESH).expect("renew-fence 0"),
    "ends when the older has shrunk to one volume, and yields": () =>
      [FRESH, holding("eldest")].forEach((other) =>
        fenced(PAIR).mongod(1, shrunk()).mongod(2, other).expect("unfence 0"),
      ),
    "ends when a pod that held it follows this set, even if it does not answer us": () => {
      const set = fenced()
        .with({ members: given("0:primary 1:secondary").members })
        .state(1, "secondary");
      set.mongod(1, SILENT).mongod(2, FRESH).expect("unfence 0");
    },
    "counts its five minutes from when the older was last seen": () => {
      const set = twoSets().listOnly().with({ now: 1_000_000 }).expect("fence 0").state(0, "secondary");
      later(set.pod(1, "absent").pod(2, "absent"), 299_999).expect("renew-fence 0");
    },
  });
});

describe("what is read for a fence", () => {
  /** The claims are read only when asked for. */
  function onClaims(set) {
    delete set.claims({}).extras.claims;
    return set;
  }
  const readsAfter = (set, pauses) =>
    pauses.map((ms) => {
      const { claimsAsked } = later(set, ms).snapshot;
      set.expect("wait");
      return claimsAsked.length > 0;
    });
  table({
    "the claims of the voters, and the pod's own": () =>
      expect(onClaims(given(`${THREE} 3:secondary,novote 4:secondary,novote`).from(3)).snapshot.claimsAsked).toEqual(
        [0, 1, 2, 3].map((ordinal) => `data-mongo-${ordinal}`),
      ),
    "again every 10 s, by a primary beside a pod that is no member": () => {
      const set = onClaims(given(THREE).pod(3, "ready").replicas(4));
      expect(readsAfter(set, [60_000, 9999, 1, 9999, 1])).toEqual([true, false, true, false, true]);
    },
    "pods without claims count as checked, until the set looks different": () => {
      const set = given(THREE);
      const checkedAt = (term) => later(set, 1000).with({ term }).plan.state.fence.checked.at;
      expect([1, 1, 2].map(checkedAt)).toEqual([1000, 1000, 3000]);
    },
    "the mongod's own writes, only if it was given up and another is primary": () => {
      const isCompared = (set) => set.snapshot.ownUnreplicated.kind !== "not-read";
      expect(
        [
          besideSurvivor().expect("fence 1"),
          returned().state(1, "primary").expect("fence 1"),
          twoSets(undefined, "0:secondary 3:primary").from(0).expect("fence 0"),
          given(THREE).from(1),
        ].map(isCompared),
      ).toEqual([true, false, false, false]);
    },
  });
});
