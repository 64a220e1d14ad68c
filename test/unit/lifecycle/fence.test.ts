// Tests of fencing, by which a sidecar keeps its mongod from being primary: on a volume that the `recover` command dropped from the set,
// and in the younger of two replica sets. Also tests the safety checker's rules for both.
import { describe, expect } from "vitest";
import { planRecover } from "../../../src/lifecycle/drop-voters.js";
import { roleLabelChanges } from "../../../src/report/role-label.js";
import { besideSurvivor, isReady, mark, returned } from "../../support/given-up.js";
import { FRESH, given, SILENT, later, table, THREE, PAUSED } from "../../support/given.js";
import { brokenInvariants } from "../../support/broken-invariants.js";

const position = { term: 1, seconds: 100, increment: 0 };

describe("a volume that the `recover` command dropped from the set", () =>
  table({
    "a mongod that the `recover` command dropped from the set gets replSetFreeze again every second, and at once if it has become primary":
      () => {
        const set = returned().expect("fence 1", "given-up").expect("renew-fence 1");
        later(later(set, 999).expect("wait", "given-up"), 1).expect("renew-fence 1");
        set.state(1, "primary").expect("renew-fence 1");
      },
    "the status of a pod that the `recover` command dropped from the set says to bring back the pods that `recover` kept, or where to run `recover` again":
      () =>
        expect(returned().plan).toMatchObject({
          recoverIn: "mongo-1",
          message: expect.stringMatching(/Bring back.*recover/),
        }),
    "a mongod is kept from being primary when the `recover` command has marked another voter's volume claim as dropped, unless that annotation is for another set or an older configuration":
      () => {
        returned({ 1: {}, 2: { mark } }).expect("fence 1");
        returned({ 1: {}, 2: { mark: { ...mark, setId: "theirs" } } }).expect("wait", "no-primary");
        returned({ 1: {}, 2: { mark } }).with({ version: 1000 }).expect("wait", "no-primary");
      },
    "a mongod that the `recover` command dropped stays fenced (kept from being primary) while the Kubernetes API, the volume claims or the mongod cannot be read":
      () => {
        const fenced = () => later(returned().expect("fence 1"), 1000);
        fenced().with({ apiDown: true }).expect("renew-fence 1", "given-up");
        fenced().claims({ kind: "unknown" }).expect("renew-fence 1", "given-up");
        fenced()
          .mongod(1, SILENT)
          .expect("wait", "given-up")
          .mongod(1, undefined)
          .with({ apiDown: true })
          .expect("renew-fence 1");
      },
    "a mongod that the `recover` command dropped is not newly fenced (kept from being primary) while the StatefulSet has the paused annotation":
      () => returned().replicas(3, PAUSED).expect("wait", "paused"),
    "a pod that the `recover` command dropped from the set is not Ready, unless OrderedReady would otherwise not create a pod with a higher ordinal":
      () =>
        expect(
          [
            returned(),
            returned().pod(2, "absent"),
            returned().listOnly().pod(2, "absent"),
            returned().replicas(2).pod(2, "absent"),
          ].map(isReady),
        ).toEqual([false, true, true, false]),
    "a pod that the `recover` command dropped becomes Ready, but is still kept from being primary, once the recovered set is shown to have that pod's last write":
      () => {
        const judged = (kind, options = {}) =>
          besideSurvivor().option(1, options).unreplicated(1, kind).expect("fence 1", "given-up");
        const discard = { "discard-data": "true" };
        expect(
          [judged("none"), judged("some"), judged("unknown"), judged("unknown", discard), judged("some", discard)].map(
            isReady,
          ),
        ).toEqual([true, false, false, true, false]);
        judged("some").expectMessage("given-up", /It has writes that the set lacks.*mongodump/);
      },
    "a mongod that the `recover` command dropped stays fenced (kept from being primary) after it has got the configuration that removed it":
      () => {
        const set = besideSurvivor();
        set.mongod(1, { kind: "outside", config: set.mongods.get(0).config, position }).expect("fence 1", "given-up");
      },
    "when a mongod that the `recover` command dropped is a member again, it is unfrozen, and the annotation that marks its volume claim as dropped is removed once":
      () => {
        const set = returned().expect("fence 1").with({ version: 1001 }).pod(0, "ready").state(0, "primary");
        expect(set.plan.proposal.step.change).toEqual({ kind: "unfence", frozen: true, claims: ["data-mongo-1"] });
        set.expect("unfence 1", "fence-lifted").expect("wait", "following");
      },
    "a mongod that the `recover` command dropped may be primary again when a person has added it back to the set": () =>
      returned()
        .expect("fence 1")
        .with({ version: 1001 })
        .edit(0, { tags: { sidecarGivenUp: "mongo-1" } })
        .expect("unfence 1"),
    "the status of a pod that the `recover` command marked as dropped gives the kubectl command that removes the volume claims' given-up annotations, in case `recover` never completed":
      () =>
        returned().expectMessage(
          "given-up",
          /kubectl -n db annotate pvc data-mongo-1 data-mongo-2 mongo-k8s-sidecar\/given-up-$/,
        ),
    "volume claims are checked for the `recover` command's dropped-volume annotation at start-up, and then every 10 s only by the primary's sidecar while a pod's member is down":
      () => {
        const reads = (set) =>
          [0, 9999, 1].map((ms) => {
            const { claimsAsked } = later(set, ms).snapshot;
            set.expect("wait");
            return claimsAsked.length;
          });
        const onClaims = (notation) => {
          const set = given(notation).claims({});
          // From here on, the sidecar sees the volume claims only if it asks to read them.
          delete set.extras.claims;
          return set;
        };
        expect(reads(onClaims(THREE))).toEqual([3, 0, 0]);
        expect(reads(onClaims(`${THREE} x:down`))).toEqual([3, 0, 0]);
        expect(reads(onClaims("0:primary 1:secondary 2:down"))).toEqual([3, 0, 3]);
        expect(reads(onClaims("0:primary 1:secondary 2:down").from(1))).toEqual([3, 0, 0]);
        expect(onClaims(THREE).claims({ kind: "unknown" }).plan.state.fence.checked).toBeUndefined();
      },
    "the status does not advise the discard-data annotation for a volume that the `recover` command dropped, until that volume has been checked for writes that the set lacks":
      () => {
        const advice = (set) => JSON.stringify(set.status()).includes("discard-data");
        const beside = () => given("0:primary 1:outside").edit(0, { tags: { sidecarGivenUp: "mongo-1" } });
        expect([advice(beside()), advice(beside().unreplicated(1, "unknown"))]).toEqual([false, true]);
      },
    "a pod that the `recover` command kept in the set is Ready, but is kept from being primary, until its mongod gets the new configuration":
      () => {
        const set = given(THREE).state(0, "down").from(1).claims({ 0: { mark } }).expect("fence 1");
        const config = { ...set.config, version: 1000, term: undefined, members: set.members.slice(1) };
        later(set.mongod(2, { kind: "outside", config, position }), 1000);
        expect([set.snapshot.claimsAsked.includes("data-mongo-0"), isReady(set)]).toEqual([true, true]);
      },
    "a mongod that the `recover` command dropped may be primary again when a person removes the annotations that mark the volume claims as dropped":
      () => returned().expect("fence 1").claims({ 1: {} }).expect("unfence 1"),
    "a pod that the `recover` command dropped is no longer fenced (kept from being primary) once its volume is empty":
      () => returned().expect("fence 1").mongod(1, FRESH).expect("wait", "awaiting-admission"),
    "the `recover` command can run on volumes that an earlier `recover` dropped, and then forces a configuration version above the one recorded on their claims":
      () =>
        expect(planRecover(returned({ 0: {}, 1: { mark }, 2: { mark } }).snapshot.view).change.marking).toMatchObject({
          claims: [{ name: "data-mongo-0" }],
          mark: { setId: "ours", before: 1_001_000 },
        }),
  }));

/** A scenario with two replica sets among the pods: mongo-0 is a set by itself, and mongo-1 and mongo-2 hold a set of three members. */
function twoSets({ theirs = "older", name = "rs0", members = given(THREE).members, own = "0:primary" } = {}) {
  const set = given(`${own} 1:outside 2:outside`);
  const config = { ...set.config, setId: theirs, name, members };
  for (const id of [1, 2]) {
    const isIn = members.some((member) => member.id === id);
    set.mongod(
      id,
      isIn
        ? { kind: "member", config, position, statuses: [{ id, state: "secondary", self: true }] }
        : { kind: "outside", config, position },
    );
  }
  return set;
}

describe("two sets among the pods", () =>
  table({
    "of two replica sets among the pods, the younger set's pod is fenced (kept from being primary), is not Ready and loses its role label":
      () => {
        const set = twoSets().pod(0, { labels: { "mongo-k8s-sidecar/role": "primary" } });
        set
          .expectMessage(
            "two-sets",
            /replicaSetId older, on mongo-1, mongo-2.*replicaSetId ours, on mongo-0.*save both/,
          )
          .expect("fence 0");
        expect([isReady(set), roleLabelChanges(set.snapshot, true).map(({ role }) => role)]).toEqual([
          false,
          [undefined],
        ]);
      },
    "a replica set keeps its primary when other pods hold a younger set, or a set with another name": () => {
      twoSets({ theirs: "younger", own: "0:primary 3:secondary" }).expect("wait", "settling");
      twoSets({ name: "other" }).expect("wait", "settling");
    },
    "a replica set keeps its primary when other pods hold an older set that has neither a primary nor a majority with data":
      () => {
        twoSets().pod(2, "absent").expect("wait", "settling");
        const set = twoSets();
        set.mongod(2, { ...set.mongods.get(2), initialSync: true }).expect("wait", "settling");
      },
    "a replica set keeps its primary when other pods only hold volumes of members that an older set had removed": () =>
      [given("5:primary 6:secondary 7:secondary"), given("5:primary")].forEach(({ members }) =>
        twoSets({ members }).expect("wait", "settling"),
      ),
    "the younger of two replica sets is fenced (kept from having a primary) when the older set has two members, even if one of those has no vote":
      () =>
        twoSets({ members: given("1:primary 2:secondary,spare").members, own: "0:primary 3:secondary" }).expect(
          "fence 0",
        ),
    "if StatefulSets cannot be read, the younger of two replica sets is kept from having a primary for five minutes after the older set's pods disappear":
      () => {
        const set = twoSets().listOnly().expect("fence 0").state(0, "secondary").pod(1, "absent").pod(2, "absent");
        later(later(set, 299_999).expect("renew-fence 0"), 1).expect("unfence 0");
      },
    "the younger of two replica sets is fenced (kept from having a primary) when a pod of the older set sees a primary":
      () => {
        const { local } = given(THREE).from(1).snapshot;
        twoSets()
          .pod(2, "absent")
          .mongod(1, { ...local, config: { ...local.config, setId: "older" } })
          .expect("fence 0");
      },
    "of two replica sets among the pods, an older set of one member is the one kept from having a primary if the younger set has several members":
      () => {
        const members = given("1:primary").members;
        twoSets({ members, own: "0:primary 3:secondary" }).expect("wait", "settling");
        twoSets({ members }).expect("fence 0");
        twoSets({ theirs: "younger" }).expect("fence 0");
      },
    "the younger of two replica sets stays fenced (kept from having a primary) while the older set's pods do not answer or are restarting":
      () => {
        const set = later(twoSets().expect("fence 0").state(0, "secondary"), 1000);
        later(set.mongod(1, SILENT).pod(2, "absent").expect("renew-fence 0", "two-sets"), 1000)
          .mongod(1, FRESH)
          .expect("renew-fence 0");
        expect(isReady(set)).toBe(true);
      },
    "while the StatefulSet has the paused annotation, no mongod is newly frozen to keep it from being primary, but an existing replSetFreeze is still renewed":
      () => {
        twoSets().replicas(3, PAUSED).expect("wait", "paused");
        later(twoSets().expect("fence 0").state(0, "secondary").replicas(3, PAUSED), 120_000).expect(
          "renew-fence 0",
          "two-sets",
        );
      },
    "the younger of two replica sets may have a primary again when the older set's volumes are empty or scaled away":
      () => {
        const fenced = () => twoSets().expect("fence 0").state(0, "secondary");
        fenced().mongod(1, FRESH).mongod(2, FRESH).expect("unfence 0");
        fenced().replicas(1).pod(1, "absent").pod(2, "absent").expect("unfence 0");
      },
  }));

describe("the safety checker", () => {
  const breaks = (verdict, words) => expect(verdict).toEqual([expect.stringContaining(words)]);
  const fence = { kind: "fence" };
  table({
    "the safety checker refuses to fence a mongod (keep it from being primary) without a dropped volume or a second set as the reason, or from another pod's sidecar":
      () => {
        breaks(brokenInvariants(given(THREE), fence), "only for a claim's given-up annotation");
        breaks(brokenInvariants(twoSets({ name: "other" }), fence), "only for a claim's given-up annotation");
        breaks(
          brokenInvariants(returned({ 1: { mark: { ...mark, setId: "theirs" } } }), fence),
          "only for a claim's given-up annotation",
        );
        breaks(brokenInvariants(returned(), fence, { target: "mongo-2" }), "only on its local mongod");
        breaks(brokenInvariants(given("0:fresh"), fence), "that holds a set");
      },
    "the safety checker refuses to step down and freeze a primary whose configuration is newer than the one that the `recover` command marked as dropped":
      () =>
        breaks(
          brokenInvariants(returned().state(1, "primary").with({ version: 1001 }), fence),
          "voids its configuration",
        ),
    "the safety checker refuses to step down and freeze a primary in favour of a second replica set that cannot elect a primary":
      () => {
        const leftOver = twoSets();
        for (const id of [1, 2]) leftOver.mongod(id, { ...leftOver.mongods.get(id), kind: "outside" });
        for (const set of [leftOver, twoSets().mongod(2, SILENT)])
          breaks(brokenInvariants(set, fence), "can take writes");
      },
    "while the pods cannot be listed, the safety checker allows a replSetFreeze that keeps a mongod from being primary to be renewed, but allows no new one":
      () => {
        breaks(brokenInvariants(returned().with({ apiDown: true }), fence), "pods are unknown");
        expect(brokenInvariants(returned().with({ apiDown: true }), { kind: "renew-fence" })).toEqual([]);
      },
    "the safety checker refuses to unfreeze a mongod that the `recover` command dropped from the set, or to force that mongod's old configuration":
      () => {
        const set = returned().pod(0, "ready").state(0, "secondary");
        breaks(brokenInvariants(set, { kind: "unfence" }), "stays fenced");
        breaks(brokenInvariants(set, { kind: "force", version: 1, members: set.members }), "does not revive");
        breaks(
          brokenInvariants(set.claims({ kind: "unknown" }), { kind: "force", version: 1, members: set.members }),
          "does not revive",
        );
      },
  });
});
