// The rarer cases of fencing, by which a sidecar keeps its mongod from being primary: when it begins and ends, what the sidecar reads
// to decide, and what its status then says.
import { describe, expect } from "vitest";
import { besideSurvivor, isReady, mark, returned } from "../../support/given-up.js";
import { FRESH, given, SILENT, later, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const position = { term: 1, seconds: 100, increment: 0 };
const DISCARD = { "discard-data": "true" };

describe("a volume that the `recover` command dropped from the set", () =>
  table({
    "the status of a pod that the `recover` command dropped from the set names the pod with the newest data as the place to run `recover` again":
      () =>
        returned()
          .mongod(2, { position: { ...position, seconds: 101 } })
          .expectMessage("given-up", /^mongo-1 is fenced, and takes no writes.*recover` in the sidecar of mongo-2\./),
    "a primary elected among the members that the `recover` command dropped is not mistaken for the primary of the recovered set":
      () =>
        returned()
          .state(2, "primary")
          .expectMessage("given-up", /Bring back the pods that the recovery kept/),
    "the status of a pod that the `recover` command dropped from the set says whether its volume has writes that the recovered set lacks":
      () => {
        const judged = (set) => set.expect("fence 1");
        judged(besideSurvivor().unreplicated(1, "none")).expectMessage(
          "given-up",
          /It has no write that the set lacks/,
        );
        judged(besideSurvivor()).expectMessage("given-up", /It may have writes that the set lacks/);
      },
    "a pod that the `recover` command dropped, and that may have writes which the set lacks, is Ready only if that very pod has the discard-data annotation":
      () =>
        expect([1, 2].map((ordinal) => isReady(besideSurvivor().option(ordinal, DISCARD).expect("fence 1")))).toEqual([
          true,
          false,
        ]),
    "a pod that the `recover` command dropped from the set is not Ready while the recovered set has no primary": () => {
      const set = returned();
      const config = { ...set.config, version: 1000, term: undefined, members: [set.member(2)] };
      expect(isReady(set.mongod(2, { kind: "outside", config, position }))).toBe(false);
    },
    "a pod that the `recover` command dropped from the set is made Ready only to let its own StatefulSet create later pods, not when the missing member is in another StatefulSet or outside Kubernetes":
      () => {
        const sets = [statefulSetManifest("mongo", 3), statefulSetManifest("zeta", 1)];
        expect([returned().with({ sets }), returned(undefined, " x:down").listOnly()].map(isReady)).toEqual([
          false,
          false,
        ]);
      },
    "a member that was removed normally, after a recovery, is not kept from being primary just because the `recover` command marked other pods' volume claims as dropped":
      () => {
        const set = besideSurvivor(returned({ 1: {}, 2: { mark } }));
        set.claims({ 0: { mark }, 1: {} }).mongod(1, { kind: "outside", config: set.mongods.get(0).config, position });
        set.expect("wait", "awaiting-admission");
      },
    "a mongod that the `recover` command dropped from the set is not newly frozen with replSetFreeze while the pods cannot be listed":
      () =>
        returned()
          .expectMessage("given-up", /is fenced/)
          .with({ apiDown: true })
          .expect("wait", "given-up"),
    "the status still says that the `recover` command dropped a pod from the set when its mongod refuses replSetFreeze":
      () =>
        returned()
          .expect("fence 1")
          .expect("renew-fence 1", "given-up", { result: "refused", reason: "step-refused", detail: "" })
          .expect("wait", "given-up"),
    "the sidecar of a fenced mongod (one kept from being primary) does not reload a TLS certificate between two replSetFreeze commands":
      () => {
        const set = returned().expect("fence 1").expect("renew-fence 1");
        const certificate = { served: { fingerprint: "old" }, inFile: { fingerprint: "new" }, trust: "" };
        set.with({ extras: { ...set.extras, declared: { faults: [], certificate } } }).expect("wait", "given-up");
      },
  }));

describe("letting a fenced mongod be primary again", () =>
  table({
    "the annotation that marks a volume claim as dropped by the `recover` command is removed once its pod is a member again, even if its sidecar never froze the mongod":
      () =>
        expect(returned().with({ version: 1001 }).plan.proposal).toMatchObject({
          message: "Lift the fence of mongo-1: its mongod holds the set that is in use.",
          step: { change: { kind: "unfence", frozen: false, claims: ["data-mongo-1"] } },
        }),
    "when the sidecar stops keeping its mongod from being primary, it sends no replSetFreeze if that mongod is already primary":
      () =>
        expect(
          returned().expect("fence 1").with({ version: 1001 }).state(1, "primary").plan.proposal.step.change,
        ).toMatchObject({ kind: "unfence", frozen: false }),
  }));

/** A scenario with two replica sets among the pods: mongo-0 is in the younger set, and mongo-1 and mongo-2 hold the older set. */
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
    "of two replica sets among the pods, the younger is kept from having a primary once a majority of the older set's voters is up, even if a non-voter is down":
      () =>
        twoSets(given("1:primary 2:secondary,novote").members, PAIR).mongod(2, SILENT).expect("fence 0", "two-sets"),
    "the younger of two replica sets is kept from having a primary even if the older set's hosts are not the pods' DNS names, as long as the older set's mongods are working members":
      () => shownBy(findsItself).expect("fence 0"),
    "the younger of two replica sets may keep its primary while the older set's mongods cannot elect one, because none finds its own address in its configuration":
      () => {
        shownBy((id) => ({
          stamp: { setId: "older", memberId: id, host: `db${id}.example.com:27017`, claims: [] },
        })).expect("wait", "settling");
        twoSets().mongod(1, holding("older")).mongod(2, holding("older")).expect("wait", "settling");
      },
    "the younger of two replica sets among the pods is kept from having a primary even if only one of the older set's mongods sees a primary":
      () =>
        twoSets()
          .mongod(1, holding("older", undefined, { kind: "member", statuses: [{ id: 0, state: "primary" }] }))
          .mongod(2, holding("older", undefined, { position: "empty" }))
          .expect("fence 0"),
  });
});

describe("keeping the younger of two replica sets from having a primary", () => {
  const fenced = (own?) => twoSets(undefined, own).expect("fence 0").state(0, "secondary");
  const shrunk = () => holding("older", given("1:primary").members);
  table({
    "the younger of two replica sets stays fenced (kept from having a primary) while even one volume still holds the older set":
      () =>
        [FRESH, holding("eldest")].forEach((other) => fenced().mongod(2, other).expect("renew-fence 0", "two-sets")),
    "the younger of two replica sets stays fenced (kept from having a primary) while a scaled-away pod of the older set still exists and does not answer":
      () => fenced().replicas(1).mongod(1, SILENT).mongod(2, FRESH).expect("renew-fence 0"),
    "the younger of two replica sets may have a primary again when the older set has shrunk to one member": () =>
      [FRESH, holding("eldest")].forEach((other) =>
        fenced(PAIR).mongod(1, shrunk()).mongod(2, other).expect("unfence 0"),
      ),
    "the younger of two replica sets may have a primary again when the older set's last pod has joined the younger set, even if that pod does not answer":
      () => {
        const set = fenced()
          .with({ members: given("0:primary 1:secondary").members })
          .state(1, "secondary");
        set.mongod(1, SILENT).mongod(2, FRESH).expect("unfence 0");
      },
    "when the older of two replica sets loses its pods, the younger is kept from having a primary for five minutes from when the older set was last seen":
      () => {
        const set = twoSets().listOnly().with({ now: 1_000_000 }).expect("fence 0").state(0, "secondary");
        later(set.pod(1, "absent").pod(2, "absent"), 299_999).expect("renew-fence 0");
      },
  });
});

describe("what the sidecar reads to decide whether its mongod may be primary", () => {
  /** Gives each pod a volume claim, which the sidecar sees only if it asks to read that claim. */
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
    "the sidecar looks for the annotation that marks a volume as dropped by the `recover` command on the voters' volume claims, and on its own pod's claim":
      () =>
        expect(onClaims(given(`${THREE} 3:secondary,novote 4:secondary,novote`).from(3)).snapshot.claimsAsked).toEqual(
          [0, 1, 2, 3].map((ordinal) => `data-mongo-${ordinal}`),
        ),
    "while a pod is not a member, the primary's sidecar checks every 10 s whether the `recover` command has marked a volume claim as dropped":
      () => {
        const set = onClaims(given(THREE).pod(3, "ready").replicas(4));
        expect(readsAfter(set, [60_000, 9999, 1, 9999, 1])).toEqual([true, false, true, false, true]);
      },
    "where pods have no volume claims, the sidecar repeats its check for volumes that the `recover` command dropped from the set only when the election term or a member's state changes":
      () => {
        const set = given(THREE);
        const checkedAt = (term) => later(set, 1000).with({ term }).plan.state.fence.checked.at;
        expect([1, 1, 2].map(checkedAt)).toEqual([1000, 1000, 3000]);
      },
    "a sidecar checks its mongod for writes that the primary lacks only if the `recover` command dropped that mongod from the set and another pod is primary":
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
