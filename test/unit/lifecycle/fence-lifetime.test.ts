// The rarer cases that begin and end a fence, what is read to decide on a fence, and what a fenced pod's sidecar reports.
import { describe, expect } from "vitest";
import { besideSurvivor, isReady, mark, returned } from "../../support/given-up.js";
import { FRESH, given, SILENT, later, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const position = { term: 1, seconds: 100, increment: 0 };
const DISCARD = { "discard-data": "true" };

describe("a volume that was given up", () =>
  table({
    "a given-up pod's message says to run recover in the surviving pod with the newest data": () =>
      returned()
        .mongod(2, { position: { ...position, seconds: 101 } })
        .says("given-up", /^mongo-1 is fenced, and takes no writes.*recover` in the sidecar of mongo-2\./),
    "a primary of the given-up configuration is not mistaken for the recovered set's primary": () =>
      returned()
        .state(2, "primary")
        .says("given-up", /Bring back the pods that the recovery kept/),
    "a given-up pod's message says whether its volume has writes that the recovered set lacks": () => {
      const judged = (set) => set.expect("fence 1");
      judged(besideSurvivor().unreplicated(1, "none")).says("given-up", /It has no write that the set lacks/);
      judged(besideSurvivor()).says("given-up", /It may have writes that the set lacks/);
    },
    "a given-up pod whose writes are unknown is Ready with discard-data on itself, but not on another pod": () =>
      expect([1, 2].map((ordinal) => isReady(besideSurvivor().option(ordinal, DISCARD).expect("fence 1")))).toEqual([
        true,
        false,
      ]),
    "a given-up pod is not Ready while the recovered set that left it out has no primary": () => {
      const set = returned();
      const config = { ...set.config, version: 1000, term: undefined, members: [set.member(2)] };
      expect(isReady(set.mongod(2, { kind: "outside", config, position }))).toBe(false);
    },
    "a given-up pod is not made Ready for a missing pod of another StatefulSet, or a member outside the cluster":
      () => {
        const sets = [statefulSetManifest("mongo", 3), statefulSetManifest("zeta", 1)];
        expect([returned().with({ sets }), returned(undefined, " x:down").listOnly()].map(isReady)).toEqual([
          false,
          false,
        ]);
      },
    "a removed mongod that holds the recovered configuration is not fenced if its own claim has no mark": () => {
      const set = besideSurvivor(returned({ 1: {}, 2: { mark } }));
      set.claims({ 0: { mark }, 1: {} }).mongod(1, { kind: "outside", config: set.mongods.get(0).config, position });
      set.expect("wait", "awaiting-admission");
    },
    "a given-up mongod gets no first replSetFreeze while the pods are unknown": () =>
      returned()
        .says("given-up", /is fenced/)
        .with({ apiDown: true })
        .expect("wait", "given-up"),
    "a fence is still reported when replSetFreeze is refused": () =>
      returned()
        .expect("fence 1")
        .expect("renew-fence 1", "given-up", { result: "refused", reason: "step-refused", detail: "" })
        .expect("wait", "given-up"),
    "a fenced mongod's sidecar does not reload a certificate between two freezes": () => {
      const set = returned().expect("fence 1").expect("renew-fence 1");
      const certificate = { served: { fingerprint: "old" }, inFile: { fingerprint: "new" }, trust: "" };
      set.with({ extras: { ...set.extras, declared: { faults: [], certificate } } }).expect("wait", "given-up");
    },
  }));

describe("lifting a fence", () =>
  table({
    "a given-up mark that is left on a member's claim is taken off, even if this sidecar sent no freeze": () =>
      expect(returned().with({ version: 1001 }).plan.proposal).toMatchObject({
        message: "Lift the fence of mongo-1: its mongod holds the set that is in use.",
        step: { change: { kind: "unfence", frozen: false, claims: ["data-mongo-1"] } },
      }),
    "lifting a fence sends no replSetFreeze to a mongod that is primary": () =>
      expect(
        returned().expect("fence 1").with({ version: 1001 }).state(1, "primary").plan.proposal.step.change,
      ).toMatchObject({ kind: "unfence", frozen: false }),
  }));

/** mongo-0 is in a younger set, and mongo-1 and mongo-2 hold an older set. */
function twoSets(members = given(THREE).members, own = "0:primary") {
  const set = given(`${own} 1:outside 2:outside`);
  return set.mongod(1, holding("older", members, findsItself(1))).mongod(2, holding("older", members, findsItself(2)));
}
const findsItself = (id) => ({ kind: "member", statuses: [{ id, state: "secondary", self: true }] });
function holding(setId, members = given(THREE).members, more = {}) {
  return { kind: "outside", config: { name: "rs0", setId, version: 1, term: 1, members }, position, ...more };
}
const PAIR = "0:primary 3:secondary";

describe("an older set among the pods", () => {
  const elsewhere = () => given(THREE).members.map((each) => ({ ...each, host: `db${each.id}.example.com:27017` }));
  const shownBy = (proof) => {
    const set = twoSets();
    for (const id of [1, 2]) set.mongod(id, holding("older", elsewhere(), proof(id)));
    return set;
  };
  table({
    "an older set fences a younger set once a majority of its voters is up, whatever became of its other members": () =>
      twoSets(given("1:primary 2:secondary,novote").members, PAIR).mongod(2, SILENT).expect("fence 0", "two-sets"),
    "an older set under names that are no pod's fences a younger set, if its mongods find themselves in it": () =>
      shownBy(findsItself).expect("fence 0"),
    "an older set fences nothing while its mongods do not find themselves in it, whatever their stamps say": () => {
      shownBy((id) => ({
        stamp: { setId: "older", memberId: id, host: `db${id}.example.com:27017`, claims: [] },
      })).expect("wait", "settling");
      twoSets().mongod(1, holding("older")).mongod(2, holding("older")).expect("wait", "settling");
    },
    "an older set fences a younger set even if only one of its mongods sees its primary": () =>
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
    "the younger set stays fenced while one volume still holds the older set": () =>
      [FRESH, holding("eldest")].forEach((other) => fenced().mongod(2, other).expect("renew-fence 0", "two-sets")),
    "the younger set stays fenced while a silent pod of the older set is scaled away, but still exists": () =>
      fenced().replicas(1).mongod(1, SILENT).mongod(2, FRESH).expect("renew-fence 0"),
    "the younger set's fence ends when the older set has shrunk to one member": () =>
      [FRESH, holding("eldest")].forEach((other) =>
        fenced(PAIR).mongod(1, shrunk()).mongod(2, other).expect("unfence 0"),
      ),
    "the younger set's fence ends when a pod of the older set has joined it, even if that pod does not answer": () => {
      const set = fenced()
        .with({ members: given("0:primary 1:secondary").members })
        .state(1, "secondary");
      set.mongod(1, SILENT).mongod(2, FRESH).expect("unfence 0");
    },
    "the five minutes for which missing pods keep a fence count from when the older set was last seen": () => {
      const set = twoSets().listOnly().with({ now: 1_000_000 }).expect("fence 0").state(0, "secondary");
      later(set.pod(1, "absent").pod(2, "absent"), 299_999).expect("renew-fence 0");
    },
  });
});

describe("what is read for a fence", () => {
  /** Gives each pod a claim, which the scenario reads only when the planner asks for it. */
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
    "given-up marks are looked for on the voters' claims, and on the local pod's own claim": () =>
      expect(onClaims(given(`${THREE} 3:secondary,novote 4:secondary,novote`).from(3)).snapshot.claimsAsked).toEqual(
        [0, 1, 2, 3].map((ordinal) => `data-mongo-${ordinal}`),
      ),
    "the primary's sidecar reads the given-up marks every 10 s while a pod is no member": () => {
      const set = onClaims(given(THREE).pod(3, "ready").replicas(4));
      expect(readsAfter(set, [60_000, 9999, 1, 9999, 1])).toEqual([true, false, true, false, true]);
    },
    "pods without claims count as checked for given-up marks, until the term or a member's state changes": () => {
      const set = given(THREE);
      const checkedAt = (term) => later(set, 1000).with({ term }).plan.state.fence.checked.at;
      expect([1, 1, 2].map(checkedAt)).toEqual([1000, 1000, 3000]);
    },
    "the local mongod's writes are compared with the primary's only if it was given up and another pod is primary":
      () => {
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
