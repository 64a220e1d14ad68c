// Tests of the safety checker on hand-made steps, such as reconfigurations. Each test says exactly which safety rules (invariants)
// refuse the step.
import { describe, expect } from "vitest";
import { plainMember } from "../../../src/core/configuration.js";
import { FIVE, FRESH, fullName, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";
import { brokenInvariants } from "../../support/broken-invariants.js";

const DEAD = "0:primary 1:secondary 2:down";
const ALONE = "0:secondary 1:down 2:down";
const WITHOUT_PRIMARY = "0:secondary 1:secondary 2:secondary";
const NEW = "0:fresh 1:fresh";
const UNAUTHORIZED = { kind: "unauthorized", cause: "login", serving: false };
const PAUSED = { "mongo-k8s-sidecar/paused": "true" };
const SPARE = { votes: 0, priority: 0, tags: { sidecarPriority: "1" } };
const VOTER = { votes: 1, priority: 1, tags: {} };

/**
 * Runs the safety checker. `passes` asserts that no safety rule is broken. `breaks` asserts that each given phrase matches one broken
 * rule, and that no other rule is broken.
 */
function checkStep(set, change, options?) {
  const verdict = brokenInvariants(set, change, options);
  return {
    breaks: (...words) => expect(verdict).toEqual(words.map((each) => expect.stringContaining(each))),
    passes: () => expect(verdict).toEqual([]),
  };
}
const checkReconfiguration = (set, members, options?) => checkStep(set, { kind: "update", members }, options);
const checkRemoval = (set, ...ids) =>
  checkReconfiguration(
    set,
    set.members.filter(({ id }) => !ids.includes(id)),
  );
const checkChange = (set, id, changes, options?) =>
  checkReconfiguration(
    set,
    set.members.map((member) => (member.id === id ? { ...member, ...changes } : member)),
    options,
  );
const checkAddition = (set, changes = SPARE, options?) =>
  checkReconfiguration(set, [...set.members, { ...plainMember(3, fullName(3)), ...changes }], options);
const checkForce = (set, change = {}, options?) =>
  checkStep(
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
const checkForceToOneMember = (set, change = {}) => checkForce(set, { members: set.members.slice(0, 1), ...change });
const checkInitiation = (set, options?) => checkStep(set, { kind: "initiate" }, options);
const joiner = (state = "fresh") => given(`${THREE} 3:${state}`);
const withoutOtherPods = (set) => set.pod(1, "absent").pod(2, "absent");
const setOfSize = (size, voters) =>
  given(
    [
      "0:primary",
      ...Array.from({ length: size - 1 }, (_, n) => `${n + 1}:secondary${n + 1 < voters ? "" : ",spare"}`),
    ].join(" "),
  );
const checkUnchanged = (set) => checkReconfiguration(set, set.members);
const position = (seconds) => ({ term: 1, seconds, increment: 0 });

function withoutProbeOf(podName, set) {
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
function checkMove(mongod, notation = DEAD) {
  const set = givenByIp(notation).pod(2, { ip: "10.0.1.2" });
  return checkChange(set.mongod(2, mongod.kind === "outside" ? { config: set.config, ...mongod } : mongod), 2, {
    host: "10.0.1.2:27017",
  });
}

const AFTER_HANDOVER = { kind: "step-up", cause: { kind: "handover", former: "mongo-0" } };

describe("the safety rules for every command that the sidecar sends", () =>
  table({
    "the safety checker refuses a reconfiguration while the pods cannot be listed from the Kubernetes API": () =>
      checkUnchanged(given(THREE).with({ apiDown: true })).breaks("pods are unknown"),
    "the safety checker refuses reconfigurations, elections and other changes while the StatefulSet has the annotation that pauses the sidecars":
      () =>
        ["initiate", "force", "remove", "handover", "redirect", "create-admin", "step-up", "end-catch-up"].forEach(
          (kind) => checkStep(given(THREE).replicas(3, PAUSED), { kind }).breaks("paused"),
        ),
    "a reconfiguration is refused while any one of the set's StatefulSets has the annotation that pauses the sidecars":
      () =>
        checkUnchanged(
          given(THREE).with({ sets: [statefulSetManifest("mongo", 3), statefulSetManifest("other", 0, PAUSED)] }),
        ).breaks("paused"),
    "the `recover` command may force a reconfiguration although the StatefulSet has the annotation that pauses the sidecars":
      () => checkForceToOneMember(withoutOtherPods(given(ALONE).replicas(3, PAUSED)), { giveUp: [] }).passes(),
    "while the sidecars are paused, the safety checker refuses a sidecar's own forced reconfiguration even if it lists pods to drop, and so looks like a person's `recover` command":
      () => checkStep(given(THREE).replicas(3, PAUSED), { kind: "redirect", giveUp: [] }).breaks("paused"),
    "a reconfiguration is refused while the StatefulSet is scaled to zero replicas": () =>
      checkUnchanged(given(THREE).replicas(0)).breaks("zero replicas"),
    "a reconfiguration is allowed while only one of two StatefulSets is scaled to zero, or when no StatefulSet can be read":
      () =>
        [[statefulSetManifest("mongo", 3), statefulSetManifest("other", 0)], undefined].forEach((sets) =>
          checkUnchanged(given(THREE).with({ sets })).passes(),
        ),
    "the safety checker refuses a reconfiguration that would be sent without a last check that its target is still the writable primary":
      () => checkReconfiguration(given(THREE), [], { precondition: { kind: "state" } }).breaks("precondition"),
    "a reconfiguration is refused on a mongod that is a secondary or does not answer": () =>
      [given(THREE).from(1), given(THREE).mongod(0, SILENT)].forEach((set) =>
        checkUnchanged(set).breaks("only on a primary"),
      ),
    "replSetAbortPrimaryCatchUp is not sent to another pod's mongod unless the sidecar has seen that this mongod is primary":
      () => checkStep(given(THREE), { kind: "end-catch-up" }, { target: "mongo-1" }).breaks("only on a primary"),
    "a secondary's sidecar may send replSetAbortPrimaryCatchUp to a primary in another pod": () =>
      checkStep(given(THREE).from(1).pod(1, "terminating"), { kind: "end-catch-up" }, { target: "mongo-0" }).passes(),
    "replSetStepUp is refused on a primary, and allowed on a secondary": () => {
      checkStep(given(THREE), AFTER_HANDOVER).breaks("only on a secondary");
      checkStep(given(THREE).state(0, "secondary").from(1).with({ scope: "all" }), AFTER_HANDOVER).passes();
    },
    "a sidecar may not send replSetInitiate or a forced reconfiguration to another pod's mongod": () =>
      [
        checkInitiation(given(NEW), { target: "mongo-1" }),
        checkForce(given(WITHOUT_PRIMARY), {}, { target: "mongo-1" }),
      ].forEach(({ breaks }) => breaks("local mongod")),
    "the primary may step down in favour of a pod that is Running and Ready, but not of a terminating pod": () => {
      checkStep(given(THREE), { kind: "handover", successor: "mongo-1" }).passes();
      checkStep(given(THREE).pod(1, "terminating"), { kind: "handover", successor: "mongo-1" }).breaks(
        "successor is eligible",
      );
    },
    "a primary whose pod is being scaled away may step down in favour of a pod that is only restarting, but not of another scaled-away pod":
      () =>
        ["passes", "breaks"].forEach((verdict, index) =>
          checkStep(given("0:secondary 1:secondary 2:primary").replicas(1).pod(0, "terminating"), {
            kind: "handover",
            successor: `mongo-${index}`,
          })[verdict]("outlasts"),
        ),
  }));

describe("the safety rules for a reconfiguration", () =>
  table({
    "a reconfiguration is refused if it was planned from another configuration version than the primary's": () =>
      checkReconfiguration(given(THREE), [], { precondition: { kind: "primary", version: 7 } }).breaks(
        "primary's version",
      ),
    "a reconfiguration is refused while the current configuration is not committed": () =>
      checkUnchanged(given(THREE).with({ committed: false })).breaks("committed"),
    "a reconfiguration may remove one voter, but not two at once": () => {
      checkRemoval(given(FIVE).replicas(3), 3, 4).breaks("at most one voter");
      checkRemoval(given(FIVE).replicas(3), 4).passes();
    },
    "a reconfiguration that gives votes to two members at once is refused": () => {
      const set = given(`${THREE} 3:secondary,spare 4:secondary,spare`);
      checkReconfiguration(
        set,
        set.members.map((member) => ({ ...member, ...VOTER })),
      ).breaks("at most one voter");
    },
    "a reconfiguration is refused if the new voters would have no healthy majority": () =>
      checkChange(given(DEAD), 1, SPARE).breaks("healthy majority"),
    "when a reconfiguration is checked for a healthy majority of voters, an arbiter counts as a voter and a newlyAdded member does not":
      () =>
        ["0:primary 1:down 2:arbiter", "0:primary 1:down,uncounted"].forEach((set) =>
          checkUnchanged(given(set)).passes(),
        ),
    "a down member that a reconfiguration gives its pod's new address counts towards the healthy majority of voters that the reconfiguration needs":
      () => checkMove({ kind: "outside" }, "0:primary 2:down").passes(),
    "a reconfiguration that removes the primary is refused": () =>
      checkRemoval(given(THREE).pod(0, "terminating"), 0).breaks("primary keeps"),
    "a reconfiguration that gives the primary priority 0 is refused": () =>
      checkChange(given(THREE).option(0, { priority: "0" }), 0, { priority: 0 }).breaks("primary keeps"),
    "a configuration of 50 members is allowed, and one of 51 is refused": () => {
      checkUnchanged(setOfSize(50, 7)).passes();
      checkUnchanged(setOfSize(51, 7)).breaks("50 members");
    },
    "a configuration with eight voters or with none is refused, and one with a single voter is allowed": () => {
      checkUnchanged(setOfSize(8, 8)).breaks("seven voters");
      checkUnchanged(setOfSize(1, 1)).passes();
      checkForce(given("0:secondary,spare"), { giveUp: [] }).breaks("seven voters");
    },
    "a configuration in which two members have the same id and host is refused": () => {
      const set = given(`${THREE},spare`);
      checkReconfiguration(set, [...set.members, set.member(2)]).breaks("ids are distinct", "hosts are distinct");
    },
    "a configuration in which a non-voter has a priority above 0 is refused": () =>
      checkChange(given(THREE), 2, { ...SPARE, priority: 1 }).breaks("priority 0"),
  }));

describe("the safety rules for removing a member", () =>
  table({
    "removing a healthy member whose pod has not been scaled away is refused": () =>
      [
        given(THREE),
        givenByIp(THREE),
        given(THREE).pod(2, "absent"),
        givenByIp(THREE).pod(2, "absent"),
        givenByIp(THREE).edit(2, { tags: {} }),
      ].forEach((set) => checkRemoval(set, 2).breaks("healthy, wanted")),
    "removing a healthy member that has not been scaled away is refused under every spelling of its DNS name": () =>
      [
        "MONGO-2.mongo.DB.svc.cluster.local.:27017",
        "mongo-2.mongo.db.:27017",
        "mongo-2.mongo.db:27017",
        "mongo-2.mongo:27017",
        "mongo-2:27017",
      ].forEach((host) => checkRemoval(given(THREE).edit(2, { host }).pod(2, "absent"), 2).breaks("healthy, wanted")),
    "removing a healthy member that has an IPv6 address, and has not been scaled away, is refused": () =>
      checkRemoval(
        givenByIp(THREE)
          .edit(2, { host: "[fd00::2]:27017", tags: {} })
          .pod(2, { ips: ["10.0.0.2", "fd00::2"] }),
        2,
      ).breaks("healthy, wanted"),
    "removing a healthy member whose pod has a two-digit ordinal, and has not been scaled away, is refused": () =>
      checkRemoval(given("0:primary 1:secondary 10:secondary").pod(10, "absent"), 10).breaks("healthy, wanted"),
    "removing a healthy member whose pod is Running and Ready is refused, even if a terminating pod shows the same IP":
      () => checkRemoval(givenByIp(THREE).pod(1, { ip: "10.0.0.2", terminating: true }), 2).breaks("healthy, wanted"),
    "removing a member that is down, or whose pod is not Ready or has been scaled away, is allowed": () =>
      [
        given(DEAD),
        given(THREE).pod(2, "not-ready"),
        given(THREE).replicas(2),
        given(THREE).replicas(2).pod(2, "absent"),
        given(THREE).listOnly().pod(2, "absent"),
      ].forEach((set) => checkRemoval(set, 2).passes()),
    "a healthy member whose ordinal is below its StatefulSet's ordinals.start may be removed, but a member within the StatefulSet's range may not":
      () => {
        const set = (ordinal) =>
          given("1:secondary 2:secondary 3:primary 4:secondary")
            .with({
              sets: [statefulSetManifest("alpha", 9), statefulSetManifest("mongo", 3, {}, { ordinals: { start: 2 } })],
            })
            .pod(ordinal, "absent");
        checkRemoval(set(1), 1).passes();
        [2, 4].forEach((ordinal) => checkRemoval(set(ordinal), ordinal).breaks("healthy, wanted"));
      },
    "a down member of a StatefulSet that was scaled to zero is still recognised as one of the set's pods, and may be removed":
      () =>
        checkRemoval(
          given(`${THREE} x:down`)
            .edit(99, { host: "reports-0.mongo.db.svc.cluster.local:27017" })
            .with({ sets: [statefulSetManifest("mongo", 3), statefulSetManifest("reports", 0)] }),
          99,
        ).passes(),
    "removing a member whose DNS name belongs to none of the set's pods, such as a member in another cluster, is refused":
      () =>
        [
          "dr.backup.example.com:27017",
          "mongo-1.mongo.other.svc.cluster.local:27017",
          "backup.dr.db.svc.cluster.local:27017",
          "mongo-1-old.mongo:27017",
          "db.example1:27017",
          "mongo-5.other.db.svc.cluster.local:27017",
        ].forEach((host) => checkRemoval(given(`${THREE} x:down`).edit(99, { host }), 99).breaks("foreign")),
    "removing a healthy member at an IP that belongs to no pod is refused": () =>
      checkRemoval(given(`${THREE} x:secondary`).edit(99, { host: "10.9.9.9:27017" }), 99).breaks("foreign"),
    "removing a member that is down, at an IP or a hostname without a domain that belongs to no pod, is allowed": () =>
      ["10.9.9.9:27017", "[fd00::9]:27017", "gone:27017"].forEach((host) =>
        checkRemoval(given(`${THREE} x:down`).edit(99, { host }), 99).passes(),
      ),
    "removing a down member at an IP that belongs to no pod is refused if a person has given that member a tag by hand":
      () => checkRemoval(given(`${THREE} x:down,tag`).edit(99, { host: "10.9.9.9:27017" }), 99).breaks("by hand"),
    "removing a down member that has not been scaled away is refused if a person has set its priority, votes, tags or other options by hand":
      () =>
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
            checkRemoval(set.edit(2, options), 2).breaks("by hand"),
          ),
        ),
    "removing a down member that has not been scaled away is refused if even one of its member tags is missing from its pod's annotations":
      () =>
        checkRemoval(
          given(DEAD)
            .edit(2, { tags: { rack: "a", use: "b" } })
            .option(2, { tags: "use=b" }),
          2,
        ).breaks("by hand"),
    "removing a down member is allowed if all of its options (priority, hidden, tags and so on) come from its pod's annotations":
      () =>
        [
          [{ priority: 2 }, { priority: "2" }],
          [{ priority: 0, hidden: true }, { hidden: "yes" }],
          [{ priority: 0, delay: 5 }, { "delay-seconds": "5" }],
          [{ votes: 0, priority: 0 }, { votes: "0" }],
          [{ tags: { rack: "a" } }, { tags: "rack=a" }],
          [{ horizons: { out: "a:1" } }, { horizons: "out=a:1" }],
          [SPARE, {}],
        ].forEach(([held, declared]) => checkRemoval(given(DEAD).edit(2, held).option(2, declared), 2).passes()),
    "removing a scaled-away member is allowed even if a person has given that member a tag by hand": () =>
      checkRemoval(given(`${DEAD},tag`).replicas(2), 2).passes(),
  }));

describe("the safety rules for adding a member", () =>
  table({
    "adding a Running and Ready pod with an empty mongod as a non-voting member is allowed": () =>
      checkAddition(joiner()).passes(),
    "adding a member with a vote is refused, unless the member is an arbiter": () => {
      checkAddition(joiner(), VOTER).breaks("no vote");
      checkAddition(joiner(), { arbiter: true, priority: 0 }).passes();
    },
    "adding a pod that is terminating or absent, or whose DNS name does not resolve, is refused": () =>
      [joiner().pod(3, "terminating"), joiner().pod(3, "absent"), joiner().with({ resolves: false })].forEach((set) =>
        checkAddition(set).breaks("eligible pod"),
      ),
    "adding a pod as a member is refused if the sidecar has not queried that pod's mongod": () =>
      checkAddition(joiner(), SPARE, withoutProbeOf("mongo-3", joiner())).breaks("eligible pod"),
    "adding a pod whose mongod does not answer, is shutting down or runs without --replSet is refused": () =>
      ["silent", "stopping", "standalone"].forEach((kind) =>
        checkAddition(joiner().mongod(3, { kind })).breaks("mongod answers"),
      ),
    "adding a pod whose mongod holds another replica set is refused": () =>
      checkAddition(joiner().mongod(3, { kind: "outside", config: { setId: "theirs", members: [] } })).breaks(
        "no other set",
      ),
    "adding a pod whose mongod holds, or may hold, data that the set lacks is refused": () =>
      [joiner().unreplicated(3, "some"), joiner().unreplicated(3, "unknown"), joiner().mongod(3, UNAUTHORIZED)].forEach(
        (set) => checkAddition(set).breaks("erases no data"),
      ),
    "adding a pod whose data would be erased by joining is allowed if the pod has the discard-data annotation or is an arbiter":
      () =>
        [{ "discard-data": "yes" }, { arbiter: "yes" }].forEach((option) =>
          checkAddition(joiner().unreplicated(3, "some").option(3, option)).passes(),
        ),
    "adding a pod whose data would be erased by joining is allowed if its volume claim was provisioned together with the pod":
      () =>
        checkAddition(
          joiner()
            .unreplicated(3, "some")
            .claims({ 2: { provisioned: true, createdAt: 0 }, 3: { provisioned: true, createdAt: -2000 } }),
        ).passes(),
    "adding a pod whose data would be erased by joining is refused if its volume claim is old, not dynamically provisioned, restored, missing or unreadable":
      () =>
        [
          { 3: { provisioned: true, createdAt: -2001 } },
          { 3: { createdAt: 0 } },
          { 3: { provisioned: true, createdAt: 0, restored: true } },
          { 2: { provisioned: true, createdAt: 0 } },
          { kind: "forbidden" },
        ].forEach((claims) => checkAddition(joiner().unreplicated(3, "some").claims(claims)).breaks("erases no data")),
    "adding a pod whose data would be erased by joining is refused if only one of its two volume claims was created with the pod":
      () => {
        const set = joiner()
          .unreplicated(3, "some")
          .claims({ 3: { provisioned: true, createdAt: 0 } });
        const { snapshot } = set;
        snapshot.cluster.pods[3].claims.push("journal");
        checkAddition(set, SPARE, { snapshot }).breaks("erases no data");
      },
    "a pod that `recover` dropped from the set is not added back merely because its volume claim is new, unless its mongod has never been in a set":
      () => {
        const set = joiner()
          .edit(1, { tags: { sidecarGivenUp: "mongo-3" } })
          .unreplicated(3, "unknown")
          .claims({ 3: { provisioned: true, createdAt: 0 } });
        checkAddition(set).passes();
        checkAddition(set.mongod(3, UNAUTHORIZED)).breaks("erases no data");
      },
    "adding a former member back is allowed": () =>
      [joiner("outside"), joiner("outside").edit(0, { tags: { sidecarGivenUp: "mongo-30" } })].forEach((set) =>
        checkAddition(set).passes(),
      ),
    "adding back a former member that has writes which the set lacks is refused, even if its pod has the discard-data annotation":
      () =>
        checkAddition(joiner("outside").unreplicated(3, "some").option(3, { "discard-data": "yes" })).breaks(
          "erases no data",
        ),
    "a member that `recover` dropped is not added back before its oplog has been compared with the set's, unless its pod has the discard-data annotation":
      () => {
        const set = joiner("outside").edit(1, { tags: { sidecarGivenUp: "mongo-4,mongo-3" } });
        checkAddition(set).breaks("erases no data");
        checkAddition(set.option(3, { "discard-data": "yes" })).passes();
      },
  }));

describe("the safety rules for changing a member", () =>
  table({
    "changing a member that is none of the set's pods, such as a member in another cluster, is refused": () =>
      checkChange(given(`${THREE} x:down,novote`), 99, { tags: { sidecarZone: "a" } }).breaks("foreign"),
    "renaming a member from a DNS name under an unknown Service to a pod's name is refused if the sidecar has not queried that pod's mongod":
      () => {
        const set = given(DEAD).edit(2, { host: "mongo-2.old.db.svc.cluster.local:27017" });
        checkChange(set, 2, { host: fullName(2) }, withoutProbeOf("mongo-2", set)).breaks("foreign", "answer");
      },
    "changing a member's tags, priority, votes or other options is refused if its pod has no annotation that sets member options":
      () =>
        [
          { tags: {} },
          { priority: 2 },
          { priority: 0, hidden: true },
          { horizons: { out: "a:1" } },
          { votes: 0, priority: 0 },
        ].forEach((change) =>
          checkChange(given(`${THREE},tag`).option(2, { "discard-data": "yes" }), 2, change).breaks("by hand are kept"),
        ),
    "on a hidden or delayed member whose vote the sidecar took away, the tag that saves its former priority may be changed":
      () =>
        [{ hidden: true }, { delay: 5 }].forEach((option) =>
          checkChange(given(`${THREE},spare`).edit(2, option), 2, { tags: { sidecarPriority: "0" } }).passes(),
        ),
    "changing a member's priority is allowed if its pod's annotation asks for that priority": () =>
      checkChange(given(THREE).option(2, { priority: "2" }), 2, { priority: 2 }).passes(),
    "the sidecar may take away a member's vote and save its priority in a tag: that does not count as overwriting options that a person set by hand":
      () => [given(THREE), given(DEAD).pod(2, "absent")].forEach((set) => checkChange(set, 2, SPARE).passes()),
    "a secondary that is 2 s behind the primary, in a Running and Ready pod, may gain a vote": () =>
      checkChange(withStatus(given(`${THREE},spare`), 2, { position: position(98) }), 2, VOTER).passes(),
    "a member may not gain a vote if it lags by 3 s, has no known optime or is in initial sync, or if its pod is not Ready or is absent":
      () =>
        [
          withStatus(given(`${THREE},spare`), 2, { position: position(97) }),
          withStatus(given(`${THREE},spare`), 2, { position: undefined }),
          withStatus(given(`${THREE},spare`), 0, { position: undefined }),
          given("0:primary 1:secondary 2:syncing,spare"),
          given(`${THREE},spare`).pod(2, "not-ready"),
          given(`${THREE},spare`).pod(2, "absent"),
        ].forEach((set) => checkChange(set, 2, VOTER).breaks("caught-up secondary")),
    "the lag of a member that is to gain a vote is measured from the primary, and not from the first member in the configuration":
      () =>
        checkChange(given("0:secondary,lag 1:primary 2:secondary,spare,lag"), 2, VOTER).breaks("caught-up secondary"),
    "a voter may move to a new address whose mongod holds the set's data": () =>
      [{ kind: "outside" }, { ...UNAUTHORIZED, serving: true }].forEach((mongod) => checkMove(mongod).passes()),
    "a voter may not move to a new address whose volume is empty or cannot be read": () => {
      checkMove(FRESH).breaks("empty disk");
      [UNAUTHORIZED, { kind: "outside", position: "empty" }].forEach((mongod) =>
        checkMove(mongod).breaks(...(mongod === UNAUTHORIZED ? ["erases no data"] : []), "empty disk"),
      );
    },
    "a non-voter may move to a new address whose volume is empty": () => checkMove(FRESH, `${DEAD},spare`).passes(),
    "a non-voter may not move to a new address whose volume may hold data that joining would erase, but an arbiter may":
      () => {
        checkMove(UNAUTHORIZED, `${DEAD},spare`).breaks("erases no data");
        checkMove(UNAUTHORIZED, "0:primary 1:secondary 2:arbiter").passes();
      },
    "a member may not move to a new address whose mongod does not answer": () =>
      checkMove(SILENT).breaks("mongod answers"),
  }));

describe("the safety rules for a forced reconfiguration", () =>
  table({
    "a forced reconfiguration that keeps the same voters is allowed when a majority of those voters answer and hold the set's configuration":
      () => [WITHOUT_PRIMARY, "0:secondary 1:secondary 2:down"].forEach((set) => checkForce(given(set)).passes()),
    "while a voter does not answer, only one sidecar (that of the first voter in the member list) may force a reconfiguration, and it must use a version above any that the silent voter's sidecar may have forced":
      () => {
        const set = () => given("0:secondary 1:secondary 2:down");
        [checkForce(set().from(1)), checkForce(set(), { outranks: false })].forEach(({ breaks }) =>
          breaks("only the first voter"),
        );
      },
    "the rule that only the first voter's sidecar may force a reconfiguration while a voter does not answer does not apply if that voter runs outside Kubernetes, and so has no sidecar":
      () => checkForce(given(`${WITHOUT_PRIMARY} x:down`).from(1), { outranks: false }).passes(),
    "an arbiter counts towards the majority of voters that a forced reconfiguration needs, although it has no data":
      () => checkForce(given("0:secondary 1:arbiter 2:down").mongod(1, { position: undefined })).passes(),
    "with MONGO_SIDECAR_RECOVERY=manual, only a person's `recover` command may force a reconfiguration": () => {
      const set = given(WITHOUT_PRIMARY, { MONGO_SIDECAR_RECOVERY: "manual" });
      checkForce(set).breaks("manual");
      checkForce(set, { giveUp: [] }).passes();
    },
    "a pod whose mongod holds no replica set configuration may not force a reconfiguration": () =>
      checkForce(given(WITHOUT_PRIMARY).mongod(0, FRESH)).breaks("holds the set"),
    "a forced reconfiguration is refused while the mongod in the sidecar's own pod sees a primary": () =>
      checkForce(given(THREE).from(1), { giveUp: [] }).breaks("in sight"),
    "a forced reconfiguration is refused while another pod's mongod sees a primary": () =>
      [
        { statuses: [{ state: "secondary" }, { state: "primary" }] },
        { ...UNAUTHORIZED, setName: "rs0", seesPrimary: true },
      ].forEach((peer) => checkForce(given(WITHOUT_PRIMARY).mongod(2, peer)).breaks("in sight")),
    "a primary of another replica set does not prevent a forced reconfiguration": () =>
      [
        { statuses: [{ state: "primary" }], config: { setId: "theirs", version: 9, members: [] } },
        { ...UNAUTHORIZED, setName: "other", seesPrimary: true },
        { ...UNAUTHORIZED, setName: "rs0", seesPrimary: false },
      ].forEach((peer) => checkForce(given(WITHOUT_PRIMARY).mongod(2, peer)).passes()),
    "a forced reconfiguration is refused when only half of the voters answer and hold the set's configuration": () =>
      checkForce(given("0:secondary 1:down")).breaks("majority of them"),
    "a non-voter does not count towards the majority that a forced reconfiguration needs": () =>
      checkForce(given(`${ALONE} 3:secondary,spare`)).breaks("majority of them"),
    "a voter that is empty, has an unreadable oplog, refuses the login or holds another set does not count towards the majority that a forced reconfiguration needs":
      () =>
        [
          { position: "empty" },
          { position: undefined },
          { ...UNAUTHORIZED, setName: "rs0" },
          { config: { setId: "theirs", version: 1, term: 1, members: [] } },
        ].forEach((peer) =>
          checkForce(given("0:secondary 1:secondary 2:down").mongod(1, peer)).breaks("majority of them"),
        ),
    "a voter that holds an older configuration with a different list of voters does not count towards the majority that a forced reconfiguration needs":
      () => {
        const set = given("0:secondary 1:secondary 2:down").with({ version: 2 });
        [{ version: 1 }, { term: 0 }, { term: 0, version: 3 }].forEach((older) =>
          checkForce(set.mongod(1, { config: { ...set.config, ...older, members: set.members.slice(0, 2) } })).breaks(
            "majority of them",
          ),
        );
      },
    "a forced reconfiguration is refused if another pod holds a newer configuration": () =>
      [{ version: 2 }, { version: 2, term: undefined }].forEach((newer) => {
        const set = given(WITHOUT_PRIMARY);
        checkForce(set.mongod(2, { config: { ...set.config, ...newer } })).breaks("newest configuration");
      }),
    "a second forced reconfiguration is allowed when the local mongod's configuration came from an earlier one, and the other members hold the same version":
      () => {
        const set = given(WITHOUT_PRIMARY);
        checkForce(set.mongod(0, { config: { ...set.config, term: undefined } })).passes();
      },
    "a forced reconfiguration that drops voters is refused by default": () =>
      checkForceToOneMember(withoutOtherPods(given(ALONE))).breaks("keeps the voters"),
    "with MONGO_SIDECAR_RECOVERY=available, a forced reconfiguration may drop voters whose pods are gone": () =>
      checkForceToOneMember(withoutOtherPods(given(ALONE, { MONGO_SIDECAR_RECOVERY: "available" }))).passes(),
    "even with MONGO_SIDECAR_RECOVERY=available, a forced reconfiguration may not drop a running pod": () =>
      checkForceToOneMember(given(ALONE, { MONGO_SIDECAR_RECOVERY: "available" })).breaks("only by name"),
    "the `recover` command is refused unless the person names every running pod that it would drop from the set":
      () => {
        checkForceToOneMember(given(ALONE), { giveUp: ["mongo-1"] }).breaks("only by name");
        checkForceToOneMember(given(ALONE), { giveUp: ["mongo-1", "mongo-2"] }).passes();
      },
    "the `recover` command may drop a running pod whose mongod is shutting down, refuses the login or was not queried only if the person names that pod":
      () => {
        const set = given(ALONE).pod(2, "absent");
        checkForce(set, { members: [set.member(0)], giveUp: [] }, withoutProbeOf("mongo-1", set)).breaks(
          "only by name",
        );
        [{ kind: "stopping" }, UNAUTHORIZED].forEach((peer) =>
          checkForceToOneMember(set.mongod(1, peer), { giveUp: [] }).breaks("only by name"),
        );
      },
    "the person who runs `recover` need not name, as a pod that may be dropped from the set, a pod that holds no data, is not Ready, or stays a member":
      () => {
        [FRESH, { ...UNAUTHORIZED, empty: true }].forEach((peer) =>
          checkForceToOneMember(given(ALONE).pod(2, "not-ready").mongod(1, peer), { giveUp: [] }).passes(),
        );
        checkForce(given(ALONE), { giveUp: [] }).passes();
      },
    "a forced reconfiguration that keeps every voter is allowed although a running pod that is not a member does not answer":
      () => checkForce(given(WITHOUT_PRIMARY).pod(3, "ready")).passes(),
  }));

describe("the safety rules for replSetInitiate", () =>
  table({
    "initiating a set is allowed when no pod's mongod has ever been in a set": () =>
      checkInitiation(given(NEW)).passes(),
    "a pod that is not Ready may not initiate a set": () =>
      checkInitiation(given(NEW).pod(0, "not-ready")).breaks("eligible pod"),
    "initiating a set is refused on a mongod that refuses the login, and so is not known never to have been in a set":
      () => {
        const { snapshot } = given(NEW);
        checkInitiation(given(NEW), { snapshot: { ...snapshot, local: UNAUTHORIZED } }).breaks(
          "fresh mongod initiates",
        );
      },
    "initiating a set is refused while another pod holds collections from a run without --replSet": () =>
      checkInitiation(given(NEW).unreplicated(1, "some")).breaks("standalone"),
    "data from a run without --replSet does not prevent replSetInitiate if it is on the initiating pod or an arbiter, is only users, or is annotated discard-data":
      () =>
        [
          given(NEW).unreplicated(0, "some"),
          given(NEW).unreplicated(1, "some").option(1, { arbiter: "true" }),
          given(NEW).with({ unreplicatedBy: new Map([[1, { kind: "some", onlyUsers: true }]]) }),
          given(NEW).unreplicated(1, "some").option(1, { "discard-data": "true" }),
        ].forEach((set) => checkInitiation(set).passes()),
    "initiating a set is refused with MONGO_SIDECAR_BOOTSTRAP=never": () =>
      checkInitiation(given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "never" })).breaks("allowed"),
    "initiating a set is refused while another pod is a member of a set": () =>
      checkInitiation(given("0:fresh 1:secondary")).breaks("holds a configuration", "has started"),
    "initiating a set is refused while another pod's mongod was not queried, does not answer or refuses the login":
      () =>
        [
          checkInitiation(given(NEW), withoutProbeOf("mongo-1", given(NEW))),
          ...[SILENT, UNAUTHORIZED].map((peer) => checkInitiation(given(NEW).mongod(1, peer))),
        ].forEach(({ breaks }) => breaks("has started")),
    "a pod that has run and stopped may hold an old set, and so prevents replSetInitiate, except with MONGO_SIDECAR_BOOTSTRAP=eager":
      () =>
        ["auto", "eager"].forEach((mode) => {
          const set = given(NEW, { MONGO_SIDECAR_BOOTSTRAP: mode }).pod(1, "pending");
          const { snapshot } = set;
          snapshot.cluster.pods[1].started = true;
          checkInitiation(set, { snapshot })[mode === "auto" ? "breaks" : "passes"]("has started");
        }),
    "initiating a set is allowed when each volume claim is new, is unbound or has a mongod that was never in a set, or when the Role may not read claims":
      () =>
        [
          given(NEW).claims({ 0: {}, 1: {} }),
          given(NEW)
            .pod(1, "pending")
            .claims({ 1: { createdAt: 0, provisioned: true }, 5: { bound: false } }),
          given(NEW).claims({ kind: "forbidden" }),
          given(NEW)
            .claims({ 1: { name: "shared" } })
            .pod(1, { claim: "shared" }),
        ].forEach((set) => checkInitiation(set).passes()),
    "initiating a set is refused if a volume claim may hold an old set: no pod mounts it, it was restored, or it was not provisioned with its Pending pod":
      () =>
        [
          { 0: {}, 5: {} },
          { 0: { name: "data-west-mongo-0" } },
          { 5: { bound: false, restored: true } },
          { 1: { provisioned: true } },
          { 1: { createdAt: 0 } },
          { 5: { createdAt: 0, provisioned: true } },
        ].forEach((claims) => checkInitiation(given(NEW).pod(1, "pending").claims(claims)).breaks("volume claim")),
    "initiating a set is refused if a pod has started and its mongod does not answer, even though the pod's volume claim is new":
      () =>
        checkInitiation(
          given(NEW)
            .mongod(1, SILENT)
            .claims({ 1: { createdAt: 0, provisioned: true } }),
        ).breaks("has started", "volume claim"),
    "initiating a set is refused if the pods' volume claims were not read, or reading them failed": () =>
      [given(NEW).claims({ kind: "unknown" }), given(NEW).claims({ kind: "not-read" })].forEach((set) =>
        checkInitiation(set).breaks("volume claim"),
      ),
  }));

describe("matching members to pods", () =>
  table({
    "a healthy member of a StatefulSet with a number in its name, such as db-7a, is not mistaken for a scaled-away member, and may not be removed":
      () =>
        checkRemoval(
          given(`${THREE} x:secondary`)
            .edit(99, { host: "db-7a-1.mongo:27017" })
            .with({ sets: [statefulSetManifest("mongo", 3), statefulSetManifest("db-7a", 2)] }),
          99,
        ).breaks("healthy, wanted"),
    "the safety checker does not take a pod for scaled away just because its StatefulSet cannot be read, but allows removing the member of a terminating pod that has no StatefulSet":
      () => {
        checkRemoval(given(THREE).listOnly(), 2).breaks("healthy, wanted");
        checkRemoval(given(`${DEAD},tag`).pod(2, { owner: "ReplicaSet", terminating: true }), 2).passes();
      },
    "when the pods have no headless Service, a down member whose DNS name begins with a pod's hostname is treated as that pod's member, and may be removed":
      () =>
        checkRemoval(
          [0, 1].reduce((set, ordinal) => set.pod(ordinal, { owner: "ReplicaSet" }), given(DEAD).pod(2, "absent")),
          2,
        ).passes(),
    "a forced reconfiguration that swaps one voter for another is refused": () => {
      const set = given(`${WITHOUT_PRIMARY} 3:secondary,spare`);
      checkForce(set, {
        members: set.members.map((member) => ({ ...member, ...(member.id === 2 ? SPARE : VOTER) })),
      }).breaks("keeps the voters");
    },
    "the member mongo-10 counts as scaled away in a StatefulSet of two replicas, and may be removed": () =>
      checkRemoval(given("0:primary 1:secondary 10:secondary").replicas(2).pod(10, "absent"), 10).passes(),
    "a reconfiguration is allowed in a set with a member that runs outside the set's pods, if it leaves that member unchanged":
      () => checkUnchanged(given(`${THREE} x:down,novote`)).passes(),
    "a member that is missing from replSetGetStatus may not gain a vote": () => {
      const set = given(`${THREE},spare`);
      checkChange(set.mongod(0, { statuses: set.snapshot.local.statuses.slice(0, 2) }), 2, VOTER).breaks("caught-up");
    },
    "a reconfiguration may put a new member first in the list of members": () =>
      checkReconfiguration(joiner(), [{ ...plainMember(3, fullName(3)), ...SPARE }, ...joiner().members]).passes(),
  }));

const LAST_WRITE = { term: 1, seconds: 100, increment: 0 };
const CONNECTION_REFUSED = { kind: "silent", cause: "refused" };
const withOldPrimary = (mongod, env?) => given(THREE, env).from(1).with({ scope: "all" }).mongod(0, mongod);
const checkFailover = (set, options?) =>
  checkStep(set, { kind: "step-up", cause: { kind: "crash", former: "mongo-0", mustHold: LAST_WRITE } }, options);

describe("the safety rules for a failover", () =>
  table({
    "the sidecar may call an election for a crashed primary when that primary's port refuses connections, or its mongod reports shutting down":
      () =>
        [CONNECTION_REFUSED, { kind: "stopping" }].forEach((mongod) => checkFailover(withOldPrimary(mongod)).passes()),
    "the sidecar may not call an election on the ground that the primary has crashed when that primary merely times out, refuses the login or was not queried":
      () => {
        for (const mongod of [SILENT, UNAUTHORIZED]) checkFailover(withOldPrimary(mongod)).breaks("silence");
        const set = withOldPrimary(CONNECTION_REFUSED);
        checkFailover(set, withoutProbeOf("mongo-0", set)).breaks("silence");
      },
    "the sidecar may not call an election for a crashed primary while any mongod is primary": () => {
      checkFailover(withOldPrimary(undefined)).breaks("is primary");
      const set = withOldPrimary(CONNECTION_REFUSED).state(0, "down").state(1, "primary");
      checkFailover(set, { target: "mongo-2", ...withoutProbeOf("mongo-1", set) }).breaks("is primary");
    },
    "the sidecar may not call an election for a crashed primary when MONGO_SIDECAR_FAST_FAILOVER is off, or the sidecars are paused":
      () => {
        checkFailover(withOldPrimary(CONNECTION_REFUSED, { MONGO_SIDECAR_FAST_FAILOVER: " No " })).breaks("is on");
        checkFailover(withOldPrimary(CONNECTION_REFUSED).replicas(3, PAUSED)).breaks("paused");
      },
    "a failover does not ask a terminating or scaled-away pod to stand for election": () => {
      checkFailover(withOldPrimary(CONNECTION_REFUSED).pod(1, "terminating")).breaks("leaving");
      checkFailover(withOldPrimary(CONNECTION_REFUSED).replicas(2), { target: "mongo-2" }).breaks("leaving");
    },
    "a failover does not ask a member in initial sync to stand for election": () =>
      checkFailover(withOldPrimary(CONNECTION_REFUSED).state(1, "syncing")).breaks("only on a secondary"),
  }));

describe("a reconfiguration from another pod", () => {
  const checkStandIn = (idleSidecars) => {
    const set = given(THREE).from(1).with({ scope: "all", extras: { idleSidecars } });
    return checkReconfiguration(set, set.members, { target: "mongo-0" });
  };
  table({
    "a secondary's sidecar may reconfigure the set while the primary's sidecar is not working": () =>
      checkStandIn(["mongo-0"]).passes(),
    "a secondary's sidecar may not reconfigure the set while the primary's sidecar is working, or before checking whether it is":
      () => [[], ["mongo-2"], undefined].forEach((idle) => checkStandIn(idle).breaks("not at work")),
  });
});

describe("a set with an arbiter", () =>
  table({
    "an arbiter counts towards the healthy majority that a reconfiguration needs only if its heartbeats reach the primary":
      () => {
        const allowed = { MONGO_SIDECAR_ONE_COPY_WRITES: "true" };
        checkChange(given("0:primary 1:down 2:arbiter", allowed), 1, SPARE).passes();
        checkChange(given("0:primary 1:down 2:arbiter,deaf", allowed), 1, SPARE).breaks("healthy majority");
      },
    "a set with an arbiter is left with one data-bearing voter only by a person's choice, such as the annotation votes=0 on the other data-bearing pod":
      () => {
        checkChange(given("0:primary 1:down 2:arbiter"), 1, SPARE).breaks("on one member only");
        checkChange(given("0:primary 1:down 2:arbiter").option(1, { votes: "0" }), 1, SPARE).passes();
      },
  }));

describe("a heartbeat that tells a member to fetch the primary's configuration", () => {
  const moved = () => given(THREE).state(2, "outside");
  const checkAnnouncement = (set, change = {}, target = "mongo-2") =>
    checkStep(set, { kind: "announce", term: 1, primaryHost: fullName(0), ...change }, { target });
  table({
    "the primary's sidecar may send a heartbeat that makes a member at a new address fetch the configuration which has that address":
      () => checkAnnouncement(moved()).passes(),
    "the primary's sidecar may tell a member to fetch the new configuration even while a third member has no pod": () =>
      checkAnnouncement(moved().pod(1, "absent")).passes(),
    "only the primary's sidecar may send the heartbeat that tells a member to fetch the new configuration": () => {
      checkAnnouncement(moved().from(1)).breaks("only the primary's");
      checkAnnouncement(moved().mongod(0, FRESH)).breaks("only the primary's");
    },
    "a heartbeat that tells a member to fetch the new configuration is refused if it names a host or term that is not the primary's":
      () =>
        [{ term: 2 }, { primaryHost: fullName(1) }].forEach((change) =>
          checkAnnouncement(moved(), change).breaks("names the primary"),
        ),
    "a pod that is not a member may not be told to fetch the primary's configuration": () =>
      checkAnnouncement(joiner("outside"), {}, "mongo-3").breaks("member's address"),
    "a mongod may not be told to fetch the primary's configuration if it has never been in a set, was not queried, or holds another set":
      () => {
        for (const mongod of [FRESH, { config: { setId: "other", members: [] } }])
          checkAnnouncement(moved().mongod(2, mongod)).breaks("holds this set");
        checkAnnouncement(given(THREE)).breaks("holds this set");
      },
  });
});

describe("the safety rules for replSetStepUp", () => {
  const checkStepUp = (set) => checkStep(set, AFTER_HANDOVER);
  const at = (changes) => ({ position: { ...LAST_WRITE, ...changes } });
  table({
    "replSetStepUp needs a majority of voters that answer, hold data and are not ahead of the candidate": () => {
      checkStepUp(withOldPrimary(CONNECTION_REFUSED)).passes();
      const unfit = [SILENT, FRESH, { initialSync: true }, { position: undefined }, { ...UNAUTHORIZED, ...at({}) }];
      for (const mongod of [...unfit, at({ term: 2, seconds: 1 }), at({ seconds: 101 }), at({ increment: 1 })])
        checkStepUp(withOldPrimary(CONNECTION_REFUSED).mongod(2, mongod)).breaks("majority of voters that answer");
      checkStepUp(
        withOldPrimary(CONNECTION_REFUSED).mongod(2, {
          ...UNAUTHORIZED,
          serving: true,
          ...at({ seconds: 99, increment: 5 }),
        }),
      ).passes();
    },
    "half of the voters are no majority for replSetStepUp, and a newlyAdded member is not counted as a voter": () => {
      const four = (last) => given(`0:down 1:secondary 2:secondary ${last}`).from(1).with({ scope: "all" });
      checkStepUp(four("3:down")).breaks("majority of voters that answer");
      checkStepUp(four("3:down,uncounted")).passes();
    },
    "a failover is refused if the candidate lacks the old primary's last known write": () =>
      checkFailover(
        withOldPrimary(CONNECTION_REFUSED)
          .mongod(1, at({ seconds: 99 }))
          .mongod(2, at({ seconds: 99 })),
      ).breaks("last known write"),
    "replSetAbortPrimaryCatchUp is refused while a member that answers has newer writes than the new primary": () => {
      const winner = (mongod) =>
        checkStep(given(THREE).with({ scope: "all" }).mongod(2, mongod), { kind: "end-catch-up" });
      winner(at({ increment: 1 })).breaks("is ahead");
      [SILENT, at({})].forEach((mongod) => winner(mongod).passes());
    },
  });
});

describe("an unknown type of command", () =>
  table({
    "the safety checker refuses a type of change for which it has no safety rules": () =>
      ["drop-everything", "toString"].forEach((kind) =>
        checkStep(given(THREE), { kind }).breaks("a kind that has invariants"),
      ),
  }));

describe("which pod initiates", () => {
  const all = (notation = NEW) => given(notation).with({ scope: "all" });
  table({
    "only the pod with the lowest ordinal, in the StatefulSet whose name sorts first, may initiate a set": () => {
      checkInitiation(all().from(1)).breaks("only the first pod");
      checkInitiation(all().from(1).listOnly().pod(0, "absent")).breaks("only the first pod");
      checkInitiation(all().with({ sets: [statefulSetManifest("mongo", 2), statefulSetManifest("alpha", 1)] })).breaks(
        "only the first",
      );
      checkInitiation(
        all().with({ sets: [statefulSetManifest("mongo", 2), statefulSetManifest("alpha", 0)] }),
      ).passes();
      checkInitiation(
        all("1:fresh")
          .from(1)
          .with({ sets: [statefulSetManifest("mongo", 1, {}, { ordinals: { start: 1 } })] }),
      ).passes();
    },
    "without StatefulSets, only the oldest pod that can be primary may initiate a set": () => {
      const aged = (...createdAt) =>
        createdAt.reduce((each, at, ordinal) => each.pod(ordinal, { owner: null, createdAt: at }), all().listOnly());
      checkInitiation(aged(1000, 2000)).passes();
      checkInitiation(aged(1000, 1000)).passes();
      checkInitiation(aged(2000, 1000)).breaks("only the first pod");
      const unable = [
        { arbiter: "true" },
        { hidden: "true" },
        { "delay-seconds": "60" },
        { votes: "0" },
        { priority: "0" },
      ];
      for (const options of unable) checkInitiation(aged(2000, 1000).option(1, options)).passes();
    },
    "a pod that holds data from a run without --replSet may initiate a set although it does not have the lowest ordinal":
      () => checkInitiation(all().from(1).unreplicated(1, "some")).passes(),
    "while the Role may not read volume claims, a lone pod with a claim may not initiate a set, except with MONGO_SIDECAR_BOOTSTRAP=eager":
      () => {
        const forbidden = (notation, env?) => given(notation, env).listOnly().claims({ kind: "forbidden" });
        checkInitiation(forbidden("0:fresh")).breaks("lone pod");
        checkInitiation(forbidden(NEW).option(1, { arbiter: "true" })).breaks("lone pod");
        checkInitiation(forbidden(NEW).pod(1, { claim: undefined })).breaks("lone pod");
        checkInitiation(forbidden(NEW)).passes();
        checkInitiation(forbidden("0:fresh").pod(0, { claim: undefined })).passes();
        checkInitiation(forbidden("0:fresh", { MONGO_SIDECAR_BOOTSTRAP: "eager" })).passes();
      },
  });
});
