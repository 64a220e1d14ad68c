// Tests of the checker on hand-made steps, without a planner. Each test says exactly which invariants refuse the step.
import { describe, expect } from "vitest";
import { plainMember } from "../../../src/core/configuration.js";
import { FIVE, FRESH, fullName, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";
import { verdictOn } from "../../support/verdict.js";

const DEAD = "0:primary 1:secondary 2:down";
const ALONE = "0:secondary 1:down 2:down";
const HEADLESS = "0:secondary 1:secondary 2:secondary";
const NEW = "0:fresh 1:fresh";
const LOCKED = { kind: "unauthorized", cause: "login", serving: false };
const PAUSED = { "mongo-k8s-sidecar/paused": "true" };
const SPARE = { votes: 0, priority: 0, tags: { sidecarPriority: "1" } };
const VOTER = { votes: 1, priority: 1, tags: {} };

/** Runs the checker. `passes` asserts that no invariant is broken, and `breaks` that exactly one is broken for each phrase given. */
function judging(set, change, options?) {
  const verdict = verdictOn(set, change, options);
  return {
    breaks: (...words) => expect(verdict).toEqual(words.map((each) => expect.stringContaining(each))),
    passes: () => expect(verdict).toEqual([]),
  };
}
const reconfiguring = (set, members, options?) => judging(set, { kind: "update", members }, options);
const removing = (set, ...ids) =>
  reconfiguring(
    set,
    set.members.filter(({ id }) => !ids.includes(id)),
  );
const changing = (set, id, changes, options?) =>
  reconfiguring(
    set,
    set.members.map((member) => (member.id === id ? { ...member, ...changes } : member)),
    options,
  );
const adding = (set, changes = SPARE, options?) =>
  reconfiguring(set, [...set.members, { ...plainMember(3, fullName(3)), ...changes }], options);
const forcing = (set, change = {}, options?) =>
  judging(
    set,
    {
      kind: change.giveUp ? "recover" : "force",
      version: set.version,
      members: set.members,
      outranks: true,
      ...change,
    },
    options,
  );
const forcingAlone = (set, change = {}) => forcing(set, { members: set.members.slice(0, 1), ...change });
const initiating = (set, options?) => judging(set, { kind: "initiate" }, options);
const joiner = (state = "fresh") => given(`${THREE} 3:${state}`);
const gone = (set) => set.pod(1, "absent").pod(2, "absent");
const crowd = (size, voters) =>
  given(
    [
      "0:primary",
      ...Array.from({ length: size - 1 }, (_, n) => `${n + 1}:secondary${n + 1 < voters ? "" : ",spare"}`),
    ].join(" "),
  );
const unchanged = (set) => reconfiguring(set, set.members);
const position = (seconds) => ({ term: 1, seconds, increment: 0 });

function without(podName, set) {
  const { snapshot } = set;
  snapshot.probes.delete(podName);
  return { snapshot };
}

function withStatus(set, id, changes) {
  return set.mongod(set.self, {
    statuses: set.snapshot.local.statuses.map((each) => (each.id === id ? { ...each, ...changes } : each)),
  });
}

/** Checks a reconfiguration that gives member 2 the new IP of its pod. */
function moving(mongod, notation = DEAD) {
  const set = givenByIp(notation).pod(2, { ip: "10.0.1.2" });
  return changing(set.mongod(2, mongod.kind === "outside" ? { config: set.config, ...mongod } : mongod), 2, {
    host: "10.0.1.2:27017",
  });
}

const AFTER_HANDOVER = { kind: "step-up", cause: { kind: "handover", former: "mongo-0" } };

describe("any step", () =>
  table({
    "needs the pods": () => unchanged(given(THREE).with({ apiDown: true })).breaks("pods are unknown"),
    "is refused while paused": () =>
      ["initiate", "force", "remove", "handover", "redirect", "create-admin", "step-up", "end-catch-up"].forEach(
        (kind) => judging(given(THREE).replicas(3, PAUSED), { kind }).breaks("paused"),
      ),
    "also when another of the StatefulSets is": () =>
      unchanged(
        given(THREE).with({ sets: [statefulSetManifest("mongo", 3), statefulSetManifest("other", 0, PAUSED)] }),
      ).breaks("paused"),
    "but a person's force is not": () => forcingAlone(gone(given(ALONE).replicas(3, PAUSED)), { giveUp: [] }).passes(),
    "which no other step can claim to be": () =>
      judging(given(THREE).replicas(3, PAUSED), { kind: "redirect", giveUp: [] }).breaks("paused"),
    "is refused at zero replicas": () => unchanged(given(THREE).replicas(0)).breaks("zero replicas"),
    "but not while one StatefulSet has some, or none can be read": () =>
      [[statefulSetManifest("mongo", 3), statefulSetManifest("other", 0)], undefined].forEach((sets) =>
        unchanged(given(THREE).with({ sets })).passes(),
      ),
    "has the precondition of its kind": () =>
      reconfiguring(given(THREE), [], { precondition: { kind: "state" } }).breaks("precondition"),
    "is taken on a primary": () =>
      [given(THREE).from(1), given(THREE).mongod(0, SILENT)].forEach((set) =>
        unchanged(set).breaks("only on a primary"),
      ),
    "that has answered": () =>
      judging(given(THREE), { kind: "end-catch-up" }, { target: "mongo-1" }).breaks("only on a primary"),
    "which may be another pod's": () =>
      judging(given(THREE).from(1).pod(1, "terminating"), { kind: "end-catch-up" }, { target: "mongo-0" }).passes(),
    "a step-up is for a secondary": () => {
      judging(given(THREE), AFTER_HANDOVER).breaks("only on a secondary");
      judging(given(THREE).state(0, "secondary").from(1).with({ scope: "all" }), AFTER_HANDOVER).passes();
    },
    "initiating and forcing are for the local mongod": () =>
      [initiating(given(NEW), { target: "mongo-1" }), forcing(given(HEADLESS), {}, { target: "mongo-1" })].forEach(
        ({ breaks }) => breaks("local mongod"),
      ),
    "a successor is eligible": () => {
      judging(given(THREE), { kind: "handover", successor: "mongo-1" }).passes();
      judging(given(THREE).pod(1, "terminating"), { kind: "handover", successor: "mongo-1" }).breaks(
        "successor is eligible",
      );
    },
    "or outlasts a retired primary": () =>
      ["passes", "breaks"].forEach((verdict, index) =>
        judging(given("0:secondary 1:secondary 2:primary").replicas(1).pod(0, "terminating"), {
          kind: "handover",
          successor: `mongo-${index}`,
        })[verdict]("outlasts"),
      ),
  }));

describe("a reconfiguration", () =>
  table({
    "builds on the primary's version": () =>
      reconfiguring(given(THREE), [], { precondition: { kind: "primary", version: 7 } }).breaks("primary's version"),
    "waits for the commit": () => unchanged(given(THREE).with({ committed: false })).breaks("committed"),
    "changes one voter at most": () => {
      removing(given(FIVE).replicas(3), 3, 4).breaks("at most one voter");
      removing(given(FIVE).replicas(3), 4).passes();
    },
    "counting new votes and new addresses too": () => {
      const set = given(`${THREE} 3:secondary,spare 4:secondary,spare`);
      reconfiguring(
        set,
        set.members.map((member) => ({ ...member, ...VOTER })),
      ).breaks("at most one voter");
    },
    "keeps a healthy majority": () => changing(given(DEAD), 1, SPARE).breaks("healthy majority"),
    "in which arbiters count, and uncounted votes do not": () =>
      ["0:primary 1:down 2:arbiter", "0:primary 1:down,uncounted"].forEach((set) => unchanged(given(set)).passes()),
    "and a member at its new address does": () => moving({ kind: "outside" }, "0:primary 2:down").passes(),
    "keeps the primary": () => removing(given(THREE).pod(0, "terminating"), 0).breaks("primary keeps"),
    "and its priority": () =>
      changing(given(THREE).option(0, { priority: "0" }), 0, { priority: 0 }).breaks("primary keeps"),
    "has at most 50 members": () => {
      unchanged(crowd(50, 7)).passes();
      unchanged(crowd(51, 7)).breaks("50 members");
    },
    "and one to seven voters": () => {
      unchanged(crowd(8, 8)).breaks("seven voters");
      unchanged(crowd(1, 1)).passes();
      forcing(given("0:secondary,spare"), { giveUp: [] }).breaks("seven voters");
    },
    "with distinct ids and hosts": () => {
      const set = given(`${THREE},spare`);
      reconfiguring(set, [...set.members, set.member(2)]).breaks("ids are distinct", "hosts are distinct");
    },
    "and no priority without a vote": () => changing(given(THREE), 2, { ...SPARE, priority: 1 }).breaks("priority 0"),
  }));

describe("a removal", () =>
  table({
    "not of a healthy, wanted member": () =>
      [
        given(THREE),
        givenByIp(THREE),
        given(THREE).pod(2, "absent"),
        givenByIp(THREE).pod(2, "absent"),
        givenByIp(THREE).edit(2, { tags: {} }),
      ].forEach((set) => removing(set, 2).breaks("healthy, wanted")),
    "under any form of its name": () =>
      [
        "MONGO-2.mongo.DB.svc.cluster.local.:27017",
        "mongo-2.mongo.db.:27017",
        "mongo-2.mongo.db:27017",
        "mongo-2.mongo:27017",
        "mongo-2:27017",
      ].forEach((host) => removing(given(THREE).edit(2, { host }).pod(2, "absent"), 2).breaks("healthy, wanted")),
    "or under an IPv6 address": () =>
      removing(
        givenByIp(THREE)
          .edit(2, { host: "[fd00::2]:27017", tags: {} })
          .pod(2, { ips: ["10.0.0.2", "fd00::2"] }),
        2,
      ).breaks("healthy, wanted"),
    "or with an ordinal past 9": () =>
      removing(given("0:primary 1:secondary 10:secondary").pod(10, "absent"), 10).breaks("healthy, wanted"),
    "of two pods at one IP, the eligible one is the member": () =>
      removing(givenByIp(THREE).pod(1, { ip: "10.0.0.2", terminating: true }), 2).breaks("healthy, wanted"),
    "but of one that is down, excluded or retired": () =>
      [
        given(DEAD),
        given(THREE).pod(2, "not-ready"),
        given(THREE).replicas(2),
        given(THREE).replicas(2).pod(2, "absent"),
        given(THREE).listOnly().pod(2, "absent"),
      ].forEach((set) => removing(set, 2).passes()),
    "a StatefulSet's range starts at its first ordinal": () => {
      const set = (ordinal) =>
        given("1:secondary 2:secondary 3:primary 4:secondary")
          .with({
            sets: [statefulSetManifest("alpha", 9), statefulSetManifest("mongo", 3, {}, { ordinals: { start: 2 } })],
          })
          .pod(ordinal, "absent");
      removing(set(1), 1).passes();
      [2, 4].forEach((ordinal) => removing(set(ordinal), ordinal).breaks("healthy, wanted"));
    },
    "a member whose StatefulSet has no pod left is still ours": () =>
      removing(
        given(`${THREE} x:down`)
          .edit(99, { host: "reports-0.mongo.db.svc.cluster.local:27017" })
          .with({ sets: [statefulSetManifest("mongo", 3), statefulSetManifest("reports", 0)] }),
        99,
      ).passes(),
    "not of a foreign member": () =>
      [
        "dr.backup.example.com:27017",
        "mongo-1.mongo.other.svc.cluster.local:27017",
        "backup.dr.db.svc.cluster.local:27017",
        "mongo-1-old.mongo:27017",
        "db.example1:27017",
        "mongo-5.other.db.svc.cluster.local:27017",
      ].forEach((host) => removing(given(`${THREE} x:down`).edit(99, { host }), 99).breaks("foreign")),
    "nor of an unknown IP that is up": () =>
      removing(given(`${THREE} x:secondary`).edit(99, { host: "10.9.9.9:27017" }), 99).breaks("foreign"),
    "but of one that is down": () =>
      ["10.9.9.9:27017", "[fd00::9]:27017", "gone:27017"].forEach((host) =>
        removing(given(`${THREE} x:down`).edit(99, { host }), 99).passes(),
      ),
    "unless its options were set by hand": () =>
      removing(given(`${THREE} x:down,tag`).edit(99, { host: "10.9.9.9:27017" }), 99).breaks("by hand"),
    "not of a wanted member with options set by hand": () =>
      [
        { priority: 2 },
        { priority: 0 },
        { priority: 0, hidden: true },
        { priority: 0, delay: 5 },
        { votes: 0, priority: 0 },
        { arbiter: true },
        { tags: { rack: "a" } },
        { tags: { notsidecarPod: "a" } },
        { horizons: { out: "a:1" } },
        { ...SPARE, tags: { sidecarPriority: "2" } },
      ].forEach((options) =>
        [given(DEAD), given(DEAD).pod(2, "absent")].forEach((set) =>
          removing(set.edit(2, options), 2).breaks("by hand"),
        ),
      ),
    "one undeclared tag is enough": () =>
      removing(
        given(DEAD)
          .edit(2, { tags: { rack: "a", use: "b" } })
          .option(2, { tags: "use=b" }),
        2,
      ).breaks("by hand"),
    "but of one whose pod declares them": () =>
      [
        [{ priority: 2 }, { priority: "2" }],
        [{ priority: 0, hidden: true }, { hidden: "yes" }],
        [{ priority: 0, delay: 5 }, { "delay-seconds": "5" }],
        [{ votes: 0, priority: 0 }, { votes: "0" }],
        [{ tags: { rack: "a" } }, { tags: "rack=a" }],
        [{ horizons: { out: "a:1" } }, { horizons: "out=a:1" }],
        [SPARE, {}],
      ].forEach(([held, declared]) => removing(given(DEAD).edit(2, held).option(2, declared), 2).passes()),
    "or that is retired": () => removing(given(`${DEAD},tag`).replicas(2), 2).passes(),
  }));

describe("an addition", () =>
  table({
    "of an empty, eligible pod without a vote": () => adding(joiner()).passes(),
    "not with a vote, unless it is an arbiter": () => {
      adding(joiner(), VOTER).breaks("no vote");
      adding(joiner(), { arbiter: true, priority: 0 }).passes();
    },
    "not of a pod that is excluded, absent or unresolved": () =>
      [joiner().pod(3, "terminating"), joiner().pod(3, "absent"), joiner().with({ resolves: false })].forEach((set) =>
        adding(set).breaks("eligible pod"),
      ),
    "or was not probed": () => adding(joiner(), SPARE, without("mongo-3", joiner())).breaks("eligible pod"),
    "or whose mongod cannot join": () =>
      ["silent", "stopping", "standalone"].forEach((kind) =>
        adding(joiner().mongod(3, { kind })).breaks("mongod answers"),
      ),
    "or holds another set": () =>
      adding(joiner().mongod(3, { kind: "outside", config: { setId: "theirs", members: [] } })).breaks("no other set"),
    "or holds data, or may": () =>
      [joiner().unreplicated(3, "some"), joiner().unreplicated(3, "unknown"), joiner().mongod(3, LOCKED)].forEach(
        (set) => adding(set).breaks("erases no data"),
      ),
    "unless a person allows it, or it is an arbiter": () =>
      [{ "discard-data": "yes" }, { arbiter: "yes" }].forEach((option) =>
        adding(joiner().unreplicated(3, "some").option(3, option)).passes(),
      ),
    "or its own claim was provisioned for it": () =>
      adding(
        joiner()
          .unreplicated(3, "some")
          .claims({ 2: { provisioned: true, createdAt: 0 }, 3: { provisioned: true, createdAt: -2000 } }),
      ).passes(),
    "which no other claim was": () =>
      [
        { 3: { provisioned: true, createdAt: -2001 } },
        { 3: { createdAt: 0 } },
        { 3: { provisioned: true, createdAt: 0, restored: true } },
        { 2: { provisioned: true, createdAt: 0 } },
        { kind: "forbidden" },
      ].forEach((claims) => adding(joiner().unreplicated(3, "some").claims(claims)).breaks("erases no data")),
    "all of its claims count": () => {
      const set = joiner()
        .unreplicated(3, "some")
        .claims({ 3: { provisioned: true, createdAt: 0 } });
      const { snapshot } = set;
      snapshot.cluster.pods[3].claims.push("journal");
      adding(set, SPARE, { snapshot }).breaks("erases no data");
    },
    "a claim that was new proves nothing once its pod has been given up": () => {
      const set = joiner()
        .edit(1, { tags: { sidecarGivenUp: "mongo-3" } })
        .unreplicated(3, "unknown")
        .claims({ 3: { provisioned: true, createdAt: 0 } });
      adding(set).passes();
      adding(set.mongod(3, LOCKED)).breaks("erases no data");
    },
    "of a former member": () =>
      [joiner("outside"), joiner("outside").edit(0, { tags: { sidecarGivenUp: "mongo-30" } })].forEach((set) =>
        adding(set).passes(),
      ),
    "but not of a diverged one": () =>
      adding(joiner("outside").unreplicated(3, "some").option(3, { "discard-data": "yes" })).breaks("erases no data"),
    "nor of one that was given up and not compared, unless a person allows it": () => {
      const set = joiner("outside").edit(1, { tags: { sidecarGivenUp: "mongo-4,mongo-3" } });
      adding(set).breaks("erases no data");
      adding(set.option(3, { "discard-data": "yes" })).passes();
    },
  }));

describe("a change to a member", () =>
  table({
    "not to a foreign one": () =>
      changing(given(`${THREE} x:down,novote`), 99, { tags: { sidecarZone: "a" } }).breaks("foreign"),
    "nor is a foreign one moved to a pod that was not probed": () => {
      const set = given(DEAD).edit(2, { host: "mongo-2.old.db.svc.cluster.local:27017" });
      changing(set, 2, { host: fullName(2) }, without("mongo-2", set)).breaks("foreign", "answer");
    },
    "keeps what was set by hand": () =>
      [
        { tags: {} },
        { priority: 2 },
        { priority: 0, hidden: true },
        { horizons: { out: "a:1" } },
        { votes: 0, priority: 0 },
      ].forEach((change) =>
        changing(given(`${THREE},tag`).option(2, { "discard-data": "yes" }), 2, change).breaks("by hand are kept"),
      ),
    "a hidden or delayed member has no priority to keep": () =>
      [{ hidden: true }, { delay: 5 }].forEach((option) =>
        changing(given(`${THREE},spare`).edit(2, option), 2, { tags: { sidecarPriority: "0" } }).passes(),
      ),
    "unless its pod declares options": () =>
      changing(given(THREE).option(2, { priority: "2" }), 2, { priority: 2 }).passes(),
    "withholding a vote keeps them": () =>
      [given(THREE), given(DEAD).pod(2, "absent")].forEach((set) => changing(set, 2, SPARE).passes()),
    "a vote goes to an eligible, caught-up secondary": () =>
      changing(withStatus(given(`${THREE},spare`), 2, { position: position(98) }), 2, VOTER).passes(),
    "and to no other": () =>
      [
        withStatus(given(`${THREE},spare`), 2, { position: position(97) }),
        withStatus(given(`${THREE},spare`), 2, { position: undefined }),
        withStatus(given(`${THREE},spare`), 0, { position: undefined }),
        given("0:primary 1:secondary 2:syncing,spare"),
        given(`${THREE},spare`).pod(2, "not-ready"),
        given(`${THREE},spare`).pod(2, "absent"),
      ].forEach((set) => changing(set, 2, VOTER).breaks("caught-up secondary")),
    "the lag is counted from the primary": () =>
      changing(given("0:secondary,lag 1:primary 2:secondary,spare,lag"), 2, VOTER).breaks("caught-up secondary"),
    "a vote follows its data to a new address": () =>
      [{ kind: "outside" }, { ...LOCKED, serving: true }].forEach((mongod) => moving(mongod).passes()),
    "but not to an empty or unknown disk": () => {
      moving(FRESH).breaks("empty disk");
      [LOCKED, { kind: "outside", position: "empty" }].forEach((mongod) =>
        moving(mongod).breaks(...(mongod === LOCKED ? ["erases no data"] : []), "empty disk"),
      );
    },
    "a member without a vote may go to an empty one": () => moving(FRESH, `${DEAD},spare`).passes(),
    "but not to one with other data, unless it is an arbiter": () => {
      moving(LOCKED, `${DEAD},spare`).breaks("erases no data");
      moving(LOCKED, "0:primary 1:secondary 2:arbiter").passes();
    },
    "a new address must answer": () => moving(SILENT).breaks("mongod answers"),
  }));

describe("a force", () =>
  table({
    "of the same voters, when a majority of them hold the configuration": () =>
      [HEADLESS, "0:secondary 1:secondary 2:down"].forEach((set) => forcing(given(set)).passes()),
    "beside a silent voter, only by the first voter, and outranking": () => {
      const set = () => given("0:secondary 1:secondary 2:down");
      [forcing(set().from(1)), forcing(set(), { outranks: false })].forEach(({ breaks }) =>
        breaks("only the first voter"),
      );
    },
    "beside a foreign one, by any": () => forcing(given(`${HEADLESS} x:down`).from(1), { outranks: false }).passes(),
    "an arbiter needs no data for that": () =>
      forcing(given("0:secondary 1:arbiter 2:down").mongod(1, { position: undefined })).passes(),
    "not in manual recovery, except by a person": () => {
      const set = given(HEADLESS, { MONGO_SIDECAR_RECOVERY: "manual" });
      forcing(set).breaks("manual");
      forcing(set, { giveUp: [] }).passes();
    },
    "not by a pod without the set": () => forcing(given(HEADLESS).mongod(0, FRESH)).breaks("holds the set"),
    "not while a primary is in sight": () => forcing(given(THREE).from(1), { giveUp: [] }).breaks("in sight"),
    "or in a peer's sight": () =>
      [
        { statuses: [{ state: "secondary" }, { state: "primary" }] },
        { ...LOCKED, setName: "rs0", seesPrimary: true },
      ].forEach((peer) => forcing(given(HEADLESS).mongod(2, peer)).breaks("in sight")),
    "another set's primary is no matter": () =>
      [
        { statuses: [{ state: "primary" }], config: { setId: "theirs", version: 9, members: [] } },
        { ...LOCKED, setName: "other", seesPrimary: true },
        { ...LOCKED, setName: "rs0", seesPrimary: false },
      ].forEach((peer) => forcing(given(HEADLESS).mongod(2, peer)).passes()),
    "not with half of the voters": () => forcing(given("0:secondary 1:down")).breaks("majority of them"),
    "not by counting a non-voter": () => forcing(given(`${ALONE} 3:secondary,spare`)).breaks("majority of them"),
    "or an empty disk, an unread oplog, a locked mongod or another set": () =>
      [
        { position: "empty" },
        { position: undefined },
        { ...LOCKED, setName: "rs0" },
        { config: { setId: "theirs", version: 1, term: 1, members: [] } },
      ].forEach((peer) => forcing(given("0:secondary 1:secondary 2:down").mongod(1, peer)).breaks("majority of them")),
    "or a voter whose older configuration has other voters": () => {
      const set = given("0:secondary 1:secondary 2:down").with({ version: 2 });
      [{ version: 1 }, { term: 0 }, { term: 0, version: 3 }].forEach((older) =>
        forcing(set.mongod(1, { config: { ...set.config, ...older, members: set.members.slice(0, 2) } })).breaks(
          "majority of them",
        ),
      );
    },
    "not on an older configuration": () =>
      [{ version: 2 }, { version: 2, term: undefined }].forEach((newer) => {
        const set = given(HEADLESS);
        forcing(set.mongod(2, { config: { ...set.config, ...newer } })).breaks("newest configuration");
      }),
    "a forced configuration is ordered by its version alone": () => {
      const set = given(HEADLESS);
      forcing(set.mongod(0, { config: { ...set.config, term: undefined } })).passes();
    },
    "not of other voters": () => forcingAlone(gone(given(ALONE))).breaks("keeps the voters"),
    "unless recovery is set to available": () =>
      forcingAlone(gone(given(ALONE, { MONGO_SIDECAR_RECOVERY: "available" }))).passes(),
    "which never gives up a running pod": () =>
      forcingAlone(given(ALONE, { MONGO_SIDECAR_RECOVERY: "available" })).breaks("only by name"),
    "a person must name each": () => {
      forcingAlone(given(ALONE), { giveUp: ["mongo-1"] }).breaks("only by name");
      forcingAlone(given(ALONE), { giveUp: ["mongo-1", "mongo-2"] }).passes();
    },
    "that is shutting down, locked or not probed": () => {
      const set = given(ALONE).pod(2, "absent");
      forcing(set, { members: [set.member(0)], giveUp: [] }, without("mongo-1", set)).breaks("only by name");
      [{ kind: "stopping" }, LOCKED].forEach((peer) =>
        forcingAlone(set.mongod(1, peer), { giveUp: [] }).breaks("only by name"),
      );
    },
    "but not one that is empty, not Ready, or kept": () => {
      [FRESH, { ...LOCKED, empty: true }].forEach((peer) =>
        forcingAlone(given(ALONE).pod(2, "not-ready").mongod(1, peer), { giveUp: [] }).passes(),
      );
      forcing(given(ALONE), { giveUp: [] }).passes();
    },
    "a change of addresses gives up nobody": () => forcing(given(HEADLESS).pod(3, "ready")).passes(),
  }));

describe("an initiation", () =>
  table({
    "among fresh pods": () => initiating(given(NEW)).passes(),
    "not by an excluded pod": () => initiating(given(NEW).pod(0, "not-ready")).breaks("eligible pod"),
    "or on a mongod that is not fresh": () => {
      const { snapshot } = given(NEW);
      initiating(given(NEW), { snapshot: { ...snapshot, local: LOCKED } }).breaks("fresh mongod initiates");
    },
    "not beside a standalone's collections": () => initiating(given(NEW).unreplicated(1, "some")).breaks("standalone"),
    "unless they are its own, an arbiter's, only users, or may be erased": () =>
      [
        given(NEW).unreplicated(0, "some"),
        given(NEW).unreplicated(1, "some").option(1, { arbiter: "true" }),
        given(NEW).with({ unreplicatedBy: new Map([[1, { kind: "some", onlyUsers: true }]]) }),
        given(NEW).unreplicated(1, "some").option(1, { "discard-data": "true" }),
      ].forEach((set) => initiating(set).passes()),
    "not when bootstrap is off": () => initiating(given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "never" })).breaks("allowed"),
    "not beside a set": () => initiating(given("0:fresh 1:secondary")).breaks("holds a configuration", "has started"),
    "not beside a pod that was not probed, or is silent or locked": () =>
      [
        initiating(given(NEW), without("mongo-1", given(NEW))),
        ...[SILENT, LOCKED].map((peer) => initiating(given(NEW).mongod(1, peer))),
      ].forEach(({ breaks }) => breaks("has started")),
    "a pod that has run and stopped holds up all but an eager one": () =>
      ["auto", "eager"].forEach((mode) => {
        const set = given(NEW, { MONGO_SIDECAR_BOOTSTRAP: mode }).pod(1, "pending");
        const { snapshot } = set;
        snapshot.cluster.pods[1].started = true;
        initiating(set, { snapshot })[mode === "auto" ? "breaks" : "passes"]("has started");
      }),
    "with claims that are seen, new, unbound or forbidden": () =>
      [
        given(NEW).claims({ 0: {}, 1: {} }),
        given(NEW)
          .pod(1, "pending")
          .claims({ 1: { createdAt: 0, provisioned: true }, 5: { bound: false } }),
        given(NEW).claims({ kind: "forbidden" }),
        given(NEW)
          .claims({ 1: { name: "shared" } })
          .pod(1, { claim: "shared" }),
      ].forEach((set) => initiating(set).passes()),
    "not with one that is unseen, restored, or older than its Pending pod": () =>
      [
        { 0: {}, 5: {} },
        { 0: { name: "data-west-mongo-0" } },
        { 5: { bound: false, restored: true } },
        { 1: { provisioned: true } },
        { 1: { createdAt: 0 } },
        { 5: { createdAt: 0, provisioned: true } },
      ].forEach((claims) => initiating(given(NEW).pod(1, "pending").claims(claims)).breaks("volume claim")),
    "or new, but under a pod that has started": () =>
      initiating(
        given(NEW)
          .mongod(1, SILENT)
          .claims({ 1: { createdAt: 0, provisioned: true } }),
      ).breaks("has started", "volume claim"),
    "not with claims that were not read": () =>
      [given(NEW).claims({ kind: "unknown" }), given(NEW).claims({ kind: "not-read" })].forEach((set) =>
        initiating(set).breaks("volume claim"),
      ),
  }));

describe("names", () =>
  table({
    "a StatefulSet's own name may hold a number": () =>
      removing(
        given(`${THREE} x:secondary`)
          .edit(99, { host: "db-7a-1.mongo:27017" })
          .with({ sets: [statefulSetManifest("mongo", 3), statefulSetManifest("db-7a", 2)] }),
        99,
      ).breaks("healthy, wanted"),
    "a pod is wanted without its StatefulSet, unless it is retired": () => {
      removing(given(THREE).listOnly(), 2).breaks("healthy, wanted");
      removing(given(`${DEAD},tag`).pod(2, { owner: "ReplicaSet", terminating: true }), 2).passes();
    },
    "where the pods have no service, a member's name may have any": () =>
      removing(
        [0, 1].reduce((set, ordinal) => set.pod(ordinal, { owner: "ReplicaSet" }), given(DEAD).pod(2, "absent")),
        2,
      ).passes(),
    "a force that swaps one voter for another is refused": () => {
      const set = given(`${HEADLESS} 3:secondary,spare`);
      forcing(set, {
        members: set.members.map((member) => ({ ...member, ...(member.id === 2 ? SPARE : VOTER) })),
      }).breaks("keeps the voters");
    },
    "an ordinal has all its digits": () =>
      removing(given("0:primary 1:secondary 10:secondary").replicas(2).pod(10, "absent"), 10).passes(),
    "a foreign member may stay as it is": () => unchanged(given(`${THREE} x:down,novote`)).passes(),
    "a member without a status is not up, and gains no vote": () => {
      const set = given(`${THREE},spare`);
      changing(set.mongod(0, { statuses: set.snapshot.local.statuses.slice(0, 2) }), 2, VOTER).breaks("caught-up");
    },
    "a new member may come first in the list": () =>
      reconfiguring(joiner(), [{ ...plainMember(3, fullName(3)), ...SPARE }, ...joiner().members]).passes(),
  }));

const LAST_WRITE = { term: 1, seconds: 100, increment: 0 };
const REFUSES = { kind: "silent", cause: "refused" };
const lost = (mongod, env?) => given(THREE, env).from(1).with({ scope: "all" }).mongod(0, mongod);
const failingOver = (set, options?) =>
  judging(set, { kind: "step-up", cause: { kind: "crash", former: "mongo-0", mustHold: LAST_WRITE } }, options);

describe("a failover", () =>
  table({
    "follows a refusal, or the old primary's own word": () =>
      [REFUSES, { kind: "stopping" }].forEach((mongod) => failingOver(lost(mongod)).passes()),
    "never follows silence": () => {
      for (const mongod of [SILENT, LOCKED]) failingOver(lost(mongod)).breaks("silence");
      const set = lost(REFUSES);
      failingOver(set, without("mongo-0", set)).breaks("silence");
    },
    "is not called beside a primary": () => {
      failingOver(lost(undefined)).breaks("is primary");
      const set = lost(REFUSES).state(0, "down").state(1, "primary");
      failingOver(set, { target: "mongo-2", ...without("mongo-1", set) }).breaks("is primary");
    },
    "is not called when it is turned off, or paused": () => {
      failingOver(lost(REFUSES, { MONGO_SIDECAR_FAST_FAILOVER: " No " })).breaks("is on");
      failingOver(lost(REFUSES).replicas(3, PAUSED)).breaks("paused");
    },
    "asks no pod that is leaving": () => {
      failingOver(lost(REFUSES).pod(1, "terminating")).breaks("leaving");
      failingOver(lost(REFUSES).replicas(2), { target: "mongo-2" }).breaks("leaving");
    },
    "asks only a secondary": () => failingOver(lost(REFUSES).state(1, "syncing")).breaks("only on a secondary"),
  }));

describe("a reconfiguration from another pod", () => {
  const standingIn = (idleSidecars) => {
    const set = given(THREE).from(1).with({ scope: "all", extras: { idleSidecars } });
    return reconfiguring(set, set.members, { target: "mongo-0" });
  };
  table({
    "passes while the primary's sidecar is not at work": () => standingIn(["mongo-0"]).passes(),
    "and not while it is, or has not been asked": () =>
      [[], ["mongo-2"], undefined].forEach((idle) => standingIn(idle).breaks("not at work")),
  });
});

describe("an arbiter counts towards the new majority", () =>
  table({
    "only if its heartbeats reach the primary": () => {
      const allowed = { MONGO_SIDECAR_ONE_COPY_WRITES: "true" };
      changing(given("0:primary 1:down 2:arbiter", allowed), 1, SPARE).passes();
      changing(given("0:primary 1:down 2:arbiter,deaf", allowed), 1, SPARE).breaks("healthy majority");
    },
    "a majority write comes to be on one member only by a person's choice": () => {
      changing(given("0:primary 1:down 2:arbiter"), 1, SPARE).breaks("on one member only");
      changing(given("0:primary 1:down 2:arbiter").option(1, { votes: "0" }), 1, SPARE).passes();
    },
  }));

describe("an announcement", () => {
  const moved = () => given(THREE).state(2, "outside");
  const announcing = (set, change = {}, target = "mongo-2") =>
    judging(set, { kind: "announce", term: 1, primaryHost: fullName(0), ...change }, { target });
  table({
    "passes for a member that has yet to hear of its address": () => announcing(moved()).passes(),
    "also while another member has no pod": () => announcing(moved().pod(1, "absent")).passes(),
    "comes only from the primary": () => {
      announcing(moved().from(1)).breaks("only the primary's");
      announcing(moved().mongod(0, FRESH)).breaks("only the primary's");
    },
    "names no other source or term": () =>
      [{ term: 2 }, { primaryHost: fullName(1) }].forEach((change) =>
        announcing(moved(), change).breaks("names the primary"),
      ),
    "goes to no pod that is not a member": () =>
      announcing(joiner("outside"), {}, "mongo-3").breaks("member's address"),
    "and to no mongod that is empty, unread or in another set": () => {
      for (const mongod of [FRESH, { config: { setId: "other", members: [] } }])
        announcing(moved().mongod(2, mongod)).breaks("holds this set");
      announcing(given(THREE)).breaks("holds this set");
    },
  });
});

describe("an election", () => {
  const standing = (set) => judging(set, AFTER_HANDOVER);
  const at = (changes) => ({ position: { ...LAST_WRITE, ...changes } });
  table({
    "needs a majority that answers, holds data and is not ahead": () => {
      standing(lost(REFUSES)).passes();
      const unfit = [SILENT, FRESH, { initialSync: true }, { position: undefined }, { ...LOCKED, ...at({}) }];
      for (const mongod of [...unfit, at({ term: 2, seconds: 1 }), at({ seconds: 101 }), at({ increment: 1 })])
        standing(lost(REFUSES).mongod(2, mongod)).breaks("majority of voters that answer");
      standing(lost(REFUSES).mongod(2, { ...LOCKED, serving: true, ...at({ seconds: 99, increment: 5 }) })).passes();
    },
    "half is no majority, and a vote that the server does not count is none": () => {
      const four = (last) => given(`0:down 1:secondary 2:secondary ${last}`).from(1).with({ scope: "all" });
      standing(four("3:down")).breaks("majority of voters that answer");
      standing(four("3:down,uncounted")).passes();
    },
    "a failover's candidate has the last known write": () =>
      failingOver(
        lost(REFUSES)
          .mongod(1, at({ seconds: 99 }))
          .mongod(2, at({ seconds: 99 })),
      ).breaks("last known write"),
    "a winner catches up while a member is ahead": () => {
      const winner = (mongod) =>
        judging(given(THREE).with({ scope: "all" }).mongod(2, mongod), { kind: "end-catch-up" });
      winner(at({ increment: 1 })).breaks("is ahead");
      [SILENT, at({})].forEach((mongod) => winner(mongod).passes());
    },
  });
});

describe("what the checker does not know", () =>
  table({
    "a kind of step is refused": () =>
      ["drop-everything", "toString"].forEach((kind) =>
        judging(given(THREE), { kind }).breaks("a kind that has invariants"),
      ),
  }));

describe("who initiates", () => {
  const all = (notation = NEW) => given(notation).with({ scope: "all" });
  table({
    "only the first pod": () => {
      initiating(all().from(1)).breaks("only the first pod");
      initiating(all().from(1).listOnly().pod(0, "absent")).breaks("only the first pod");
      initiating(all().with({ sets: [statefulSetManifest("mongo", 2), statefulSetManifest("alpha", 1)] })).breaks(
        "only the first",
      );
      initiating(all().with({ sets: [statefulSetManifest("mongo", 2), statefulSetManifest("alpha", 0)] })).passes();
      initiating(
        all("1:fresh")
          .from(1)
          .with({ sets: [statefulSetManifest("mongo", 1, {}, { ordinals: { start: 1 } })] }),
      ).passes();
    },
    "without StatefulSets, only the oldest pod that can be primary": () => {
      const aged = (...createdAt) =>
        createdAt.reduce((each, at, ordinal) => each.pod(ordinal, { owner: null, createdAt: at }), all().listOnly());
      initiating(aged(1000, 2000)).passes();
      initiating(aged(1000, 1000)).passes();
      initiating(aged(2000, 1000)).breaks("only the first pod");
      const unable = [
        { arbiter: "true" },
        { hidden: "true" },
        { "delay-seconds": "60" },
        { votes: "0" },
        { priority: "0" },
      ];
      for (const options of unable) initiating(aged(2000, 1000).option(1, options)).passes();
    },
    "or a former standalone": () => initiating(all().from(1).unreplicated(1, "some")).passes(),
    "not a lone pod on a claim that may not be read": () => {
      const forbidden = (notation, env?) => given(notation, env).listOnly().claims({ kind: "forbidden" });
      initiating(forbidden("0:fresh")).breaks("lone pod");
      initiating(forbidden(NEW).option(1, { arbiter: "true" })).breaks("lone pod");
      initiating(forbidden(NEW).pod(1, { claim: undefined })).breaks("lone pod");
      initiating(forbidden(NEW)).passes();
      initiating(forbidden("0:fresh").pod(0, { claim: undefined })).passes();
      initiating(forbidden("0:fresh", { MONGO_SIDECAR_BOOTSTRAP: "eager" })).passes();
    },
  });
});
