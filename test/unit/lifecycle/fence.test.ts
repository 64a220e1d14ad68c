import { describe, expect } from "vitest";
import { planRecover } from "../../../src/lifecycle/drop-voters.js";
import { relabellings } from "../../../src/report/role-label.js";
import { besideSurvivor, isReady, mark, returned } from "../../support/given-up.js";
import { FRESH, given, SILENT, later, table, THREE, PAUSED } from "../../support/given.js";
import { verdictOn } from "../../support/verdict.js";

const position = { term: 1, seconds: 100, increment: 0 };
const PAUSED = { "mongo-k8s-sidecar/paused": "true" };

describe("a volume that was given up", () =>
  table({
    "is fenced, again every second, and at once if it is primary": () => {
      const set = returned().expect("fence 1", "given-up").expect("renew-fence 1");
      later(later(set, 999).expect("wait", "given-up"), 1).expect("renew-fence 1");
      set.state(1, "primary").expect("renew-fence 1");
    },
    "names the way on": () =>
      expect(returned().plan).toMatchObject({
        recoverIn: "mongo-1",
        message: expect.stringMatching(/Bring back.*recover/),
      }),
    "also by another voter's mark, but not by one of another set or an older recovery": () => {
      returned({ 1: {}, 2: { mark } }).expect("fence 1");
      returned({ 1: {}, 2: { mark: { ...mark, setId: "theirs" } } }).expect("wait", "no-primary");
      returned({ 1: {}, 2: { mark } }).with({ version: 1000 }).expect("wait", "no-primary");
    },
    "stays fenced while the API, the claims or its mongod cannot be read": () => {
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
    "is not touched while the set is paused": () => returned().replicas(3, PAUSED).expect("wait", "paused"),
    "is not Ready, unless a later pod waits for that": () =>
      expect(
        [
          returned(),
          returned().pod(2, "absent"),
          returned().listOnly().pod(2, "absent"),
          returned().replicas(2).pod(2, "absent"),
        ].map(isReady),
      ).toEqual([false, true, true, false]),
    "is Ready, and still frozen, once the live set has its last write": () => {
      const judged = (kind, options = {}) =>
        besideSurvivor().option(1, options).unreplicated(1, kind).expect("fence 1", "given-up");
      const discard = { "discard-data": "true" };
      expect(
        [judged("none"), judged("some"), judged("unknown"), judged("unknown", discard), judged("some", discard)].map(
          isReady,
        ),
      ).toEqual([true, false, false, true, false]);
      judged("some").says("given-up", /It has writes that the set lacks.*mongodump/);
    },
    "stays so when it has heard of its removal": () => {
      const set = besideSurvivor();
      set.mongod(1, { kind: "outside", config: set.mongods.get(0).config, position }).expect("fence 1", "given-up");
    },
    "is let go, and its mark taken off once, when it is a member again": () => {
      const set = returned().expect("fence 1").with({ version: 1001 }).pod(0, "ready").state(0, "primary");
      expect(set.plan.proposal.step.change).toEqual({ kind: "unfence", frozen: true, claims: ["data-mongo-1"] });
      set.expect("unfence 1", "fence-lifted").expect("wait", "following");
    },
    "or when a person has added it back": () =>
      returned()
        .expect("fence 1")
        .with({ version: 1001 })
        .edit(0, { tags: { sidecarGivenUp: "mongo-1" } })
        .expect("unfence 1"),
    "says how to take off the marks of a recovery that never forced": () =>
      returned().says("given-up", /kubectl -n db annotate pvc data-mongo-1 data-mongo-2 mongo-k8s-sidecar\/given-up-$/),
    "is looked for at a start, without a primary, and every 10 s by a primary whose member is away": () => {
      const reads = (set) =>
        [0, 9999, 1].map((ms) => {
          const { claimsAsked } = later(set, ms).snapshot;
          set.expect("wait");
          return claimsAsked.length;
        });
      const onClaims = (notation) => {
        const set = given(notation).claims({});
        // They are read only when asked for.
        delete set.extras.claims;
        return set;
      };
      expect(reads(onClaims(THREE))).toEqual([3, 0, 0]);
      expect(reads(onClaims(`${THREE} x:down`))).toEqual([3, 0, 0]);
      expect(reads(onClaims("0:primary 1:secondary 2:down"))).toEqual([3, 0, 3]);
      expect(reads(onClaims("0:primary 1:secondary 2:down").from(1))).toEqual([3, 0, 0]);
      expect(onClaims(THREE).claims({ kind: "unknown" }).plan.state.fence.checked).toBeUndefined();
    },
    "advises no discarding of a volume that it has not looked at": () => {
      const advice = (set) => JSON.stringify(set.status()).includes("discard-data");
      const beside = () => given("0:primary 1:outside").edit(0, { tags: { sidecarGivenUp: "mongo-1" } });
      expect([advice(beside()), advice(beside().unreplicated(1, "unknown"))]).toEqual([false, true]);
    },
    "stays fenced but Ready if the recovery kept it, and it has not heard of that": () => {
      const set = given(THREE).state(0, "down").from(1).claims({ 0: { mark } }).expect("fence 1");
      const config = { ...set.config, version: 1000, term: undefined, members: set.members.slice(1) };
      later(set.mongod(2, { kind: "outside", config, position }), 1000);
      expect([set.snapshot.claimsAsked.includes("data-mongo-0"), isReady(set)]).toEqual([true, true]);
    },
    "is let go when a person takes the marks off": () =>
      returned().expect("fence 1").claims({ 1: {} }).expect("unfence 1"),
    "is no longer fenced once it is empty": () =>
      returned().expect("fence 1").mongod(1, FRESH).expect("wait", "awaiting-admission"),
    "can be recovered in turn, above the mark": () =>
      expect(planRecover(returned({ 0: {}, 1: { mark }, 2: { mark } }).snapshot.view).change.marking).toMatchObject({
        claims: [{ name: "data-mongo-0" }],
        mark: { setId: "ours", before: 1_001_000 },
      }),
  }));

/** Pod 0 is a set by itself, and pods 1 and 2 hold a set of three. */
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

describe("of two sets", () =>
  table({
    "the younger is fenced, is not Ready and has no role label": () => {
      const set = twoSets().pod(0, { labels: { "mongo-k8s-sidecar/role": "primary" } });
      set
        .says("two-sets", /replicaSetId older, on mongo-1, mongo-2.*replicaSetId ours, on mongo-0.*save both/)
        .expect("fence 0");
      expect([isReady(set), relabellings(set.snapshot, true).map(({ role }) => role)]).toEqual([false, [undefined]]);
    },
    "not the older, nor one of another name": () => {
      twoSets({ theirs: "younger", own: "0:primary 3:secondary" }).expect("wait", "settling");
      twoSets({ name: "other" }).expect("wait", "settling");
    },
    "not by an older set that has neither a primary nor a majority with data": () => {
      twoSets().pod(2, "absent").expect("wait", "settling");
      const set = twoSets();
      set.mongod(2, { ...set.mongods.get(2), initialSync: true }).expect("wait", "settling");
    },
    "nor by volumes that the older set had removed": () =>
      [given("5:primary 6:secondary 7:secondary"), given("5:primary")].forEach(({ members }) =>
        twoSets({ members }).expect("wait", "settling"),
      ),
    "an older set of two does not yield while one of them has no vote": () =>
      twoSets({ members: given("1:primary 2:secondary,spare").members, own: "0:primary 3:secondary" }).expect(
        "fence 0",
      ),
    "without the StatefulSet, missing pods count as holding it for five minutes": () => {
      const set = twoSets().listOnly().expect("fence 0").state(0, "secondary").pod(1, "absent").pod(2, "absent");
      later(later(set, 299_999).expect("renew-fence 0"), 1).expect("unfence 0");
    },
    "but by one whose primary is in sight": () => {
      const { local } = given(THREE).from(1).snapshot;
      twoSets()
        .pod(2, "absent")
        .mongod(1, { ...local, config: { ...local.config, setId: "older" } })
        .expect("fence 0");
    },
    "one old volume that is a set by itself yields to a set of several": () => {
      const members = given("1:primary").members;
      twoSets({ members, own: "0:primary 3:secondary" }).expect("wait", "settling");
      twoSets({ members }).expect("fence 0");
      twoSets({ theirs: "younger" }).expect("fence 0");
    },
    "the fence outlasts the other set's silence and restarts": () => {
      const set = later(twoSets().expect("fence 0").state(0, "secondary"), 1000);
      later(set.mongod(1, SILENT).pod(2, "absent").expect("renew-fence 0", "two-sets"), 1000)
        .mongod(1, FRESH)
        .expect("renew-fence 0");
      expect(isReady(set)).toBe(true);
    },
    "a pause stops a new fence, and keeps renewing one that stands": () => {
      twoSets().replicas(3, PAUSED).expect("wait", "paused");
      later(twoSets().expect("fence 0").state(0, "secondary").replicas(3, PAUSED), 120_000).expect(
        "renew-fence 0",
        "two-sets",
      );
    },
    "and ends when its volumes are empty or scaled away": () => {
      const fenced = () => twoSets().expect("fence 0").state(0, "secondary");
      fenced().mongod(1, FRESH).mongod(2, FRESH).expect("unfence 0");
      fenced().replicas(1).pod(1, "absent").pod(2, "absent").expect("unfence 0");
    },
  }));

describe("the checker", () => {
  const breaks = (verdict, words) => expect(verdict).toEqual([expect.stringContaining(words)]);
  const fence = { kind: "fence" };
  table({
    "refuses a fence without a reason, or on another mongod": () => {
      breaks(verdictOn(given(THREE), fence), "only for a mark");
      breaks(verdictOn(twoSets({ name: "other" }), fence), "only for a mark");
      breaks(verdictOn(returned({ 1: { mark: { ...mark, setId: "theirs" } } }), fence), "only for a mark");
      breaks(verdictOn(returned(), fence, { target: "mongo-2" }), "only on its local mongod");
      breaks(verdictOn(given("0:fresh"), fence), "that holds a set");
    },
    "refuses to fence a live primary for a mark that is older than its configuration": () =>
      breaks(verdictOn(returned().state(1, "primary").with({ version: 1001 }), fence), "voids its configuration"),
    "refuses to fence a live primary for volumes of another set that cannot elect one": () => {
      const leftOver = twoSets();
      for (const id of [1, 2]) leftOver.mongod(id, { ...leftOver.mongods.get(id), kind: "outside" });
      for (const set of [leftOver, twoSets().mongod(2, SILENT)]) breaks(verdictOn(set, fence), "can take writes");
    },
    "allows only a renewal while the pods are unknown": () => {
      breaks(verdictOn(returned().with({ apiDown: true }), fence), "pods are unknown");
      expect(verdictOn(returned().with({ apiDown: true }), { kind: "renew-fence" })).toEqual([]);
    },
    "keeps a void configuration fenced, and unforced": () => {
      const set = returned().pod(0, "ready").state(0, "secondary");
      breaks(verdictOn(set, { kind: "unfence" }), "stays fenced");
      breaks(verdictOn(set, { kind: "force", version: 1, members: set.members }), "does not revive");
      breaks(
        verdictOn(set.claims({ kind: "unknown" }), { kind: "force", version: 1, members: set.members }),
        "does not revive",
      );
    },
  });
});
