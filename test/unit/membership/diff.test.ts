// Which members the membership diff adds, renames and removes, and how long it waits first.
import { describe, expect } from "vitest";
import { FIVE, FRESH, fullName, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const otherSet = { kind: "outside", config: { name: "rs0", setId: "theirs", version: 1, members: [] } };
const REFUSES_LOGIN = { kind: "unauthorized", cause: "login", serving: false };
const DEAD = "0:primary 1:secondary 2:down";
const arbiter = (set, ordinal) => set.option(ordinal, { arbiter: "yes" });
const ids = ({ members }) => members.map(({ id }) => id);
const withAbsentReportsPod = (set) =>
  set
    .edit(2, { tags: { sidecarPod: "reports-0" } })
    .pod(2, "absent")
    .mongod(2, SILENT);
const HORIZON = { horizons: "outside={pod}.example.com:27017" };
const dueSteps = (set) =>
  set.plan.due.map(({ step, subjects }) => `${step.change.kind} ${subjects.join(" ")}`.replaceAll("mongo-", ""));

describe("joining", () =>
  table({
    "a healthy set whose members match its pods is never reconfigured": () =>
      given(THREE).after("600s").expect("wait", "steady"),
    "eligible pods are added in one step, without votes": () =>
      expect(given("0:primary 1:fresh 2:fresh").expect("add 1 2", "new-pod").member(2)).toMatchObject({
        host: fullName(2),
        votes: 0,
        priority: 0,
        tags: { sidecarPriority: "1" },
      }),
    "a member that is added by IP is tagged with its pod's name": () =>
      expect(givenByIp("0:primary 1:fresh").expect("add 1").member(1)).toMatchObject({
        host: "10.0.0.1:27017",
        tags: { sidecarPod: "mongo-1" },
      }),
    "a member that is added by IPv6 address has that address in brackets": () =>
      expect(givenByIp("0:primary 1:fresh").pod(1, { ip: "fd00::1" }).expect("add 1").member(1).host).toBe(
        "[fd00::1]:27017",
      ),
    "a dual-stack pod whose member has its second IP is not renamed or added again": () =>
      givenByIp(THREE)
        .pod(1, { ip: "fd00::1", ips: ["fd00::1", "10.0.0.1"] })
        .expect("wait", "steady"),
    "a terminating pod is not added": () =>
      given("0:primary 1:fresh").pod(1, "terminating").after("600s").expect("wait"),
    "a pod that is not Ready is not added": () =>
      given("0:primary 1:fresh").pod(1, "not-ready").after("600s").expect("wait"),
    "a pod that is not Ready is added if MONGO_SIDECAR_REQUIRE_READY is false": () =>
      given("0:primary 1:fresh", { MONGO_SIDECAR_REQUIRE_READY: "false" }).pod(1, "not-ready").expect("add 1"),
    "a pod that has been scaled away is not added": () => given("0:primary 1:fresh").replicas(1).expect("wait"),
    "a Ready pod whose mongod does not answer is not added": () =>
      given("0:primary 1:fresh").mongod(1, SILENT).after("600s").expect("wait"),
    "a pod is not added while its DNS name does not resolve": () =>
      given("0:primary 1:fresh").with({ resolves: false }).expect("wait"),
    "a pod whose mongod belongs to another replica set is not added": () =>
      given("0:primary 1:fresh").mongod(1, otherSet).expect("wait"),
    "a pod whose mongod refuses the login is not added": () =>
      given("0:primary 1:fresh").mongod(1, REFUSES_LOGIN).after("600s").expect("wait"),
    "a pod whose mongod refuses the login is added if it has the discard-data annotation": () =>
      given("0:primary 1:fresh").mongod(1, REFUSES_LOGIN).option(1, { "discard-data": "yes" }).expect("add 1"),
    "a pod whose mongod refuses the login is added if its volume was provisioned together with the pod": () =>
      given("0:primary 1:fresh")
        .mongod(1, REFUSES_LOGIN)
        .claims({ 1: { createdAt: -1000, provisioned: true } })
        .expect("add 1"),
    "a pod whose mongod refuses the login is not added if its volume is older than the pod, restored or made by hand":
      () =>
        [{ provisioned: true }, { createdAt: 0, provisioned: true, restored: true }, { createdAt: 0 }].forEach(
          (claim) => given("0:primary 1:fresh").mongod(1, REFUSES_LOGIN).claims({ 1: claim }).expect("wait"),
        ),
    "an arbiter is added although its mongod refuses the login, since joining erases nothing": () =>
      given("0:primary 1:secondary 2:fresh").mongod(2, REFUSES_LOGIN).option(2, { arbiter: "true" }).expect("add 2"),
    "a former member with writes that the set lacks is not added, even with the discard-data annotation": () =>
      given("0:primary 1:outside")
        .unreplicated(1, "some")
        .option(1, { "discard-data": "yes" })
        .after("600s")
        .expect("wait"),
    "a pod that recover gave up is added only once its oplog has been compared with the set's": () =>
      given("0:primary 1:outside")
        .edit(0, { tags: { sidecarGivenUp: "mongo-1" } })
        .unreplicated(1, "unknown")
        .after("600s")
        .expect("wait")
        .unreplicated(1, "none")
        .after("10s")
        .expect("add 1"),
    "a pod that recover gave up is not added just because its volume was provisioned together with the pod": () =>
      given("0:primary 1:fresh")
        .edit(0, { tags: { sidecarGivenUp: "mongo-1" } })
        .mongod(1, REFUSES_LOGIN)
        .claims({ 1: { createdAt: 0, provisioned: true } })
        .expect("wait"),
    "a down voter whose new pod cannot be read but has discard-data is removed after 300 s, and then added again": () =>
      givenByIp(DEAD)
        .pod(2, { ip: "10.0.1.2" })
        .mongod(2, { ...REFUSES_LOGIN, cause: "role" })
        .option(2, { "discard-data": "yes" })
        .after("300s")
        .expect("remove 2", "dead")
        .after("10s")
        .expect("add 2"),
    "the sidecarGivenUp tag is copied to a new member, without that member's own name": () =>
      expect(
        given("0:primary 1:fresh")
          .edit(0, { tags: { sidecarGivenUp: "mongo-1,mongo-2" } })
          .expect("add 1")
          .members.map(({ tags }) => tags.sidecarGivenUp),
      ).toEqual(["mongo-2", "mongo-2"]),
    "a voter is not moved to a new IP while the mongod there refuses the login": () =>
      givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).mongod(2, REFUSES_LOGIN).after("60s").expect("wait"),
    "pods are added in numeric order, so mongo-2 comes before mongo-10": () =>
      given("0:primary 10:fresh 2:fresh").expect("add 2 10"),
    "pods are added only up to MongoDB's limit of 50 members": () =>
      expect(
        given(["0:primary", ...Array.from({ length: 55 }, (_, n) => `${n + 1}:fresh`)].join(" ")).plan.proposal.step
          .change.members,
      ).toHaveLength(50),
    "when MongoDB refuses to add several pods at once, each pod is tried alone": () =>
      given("0:primary 1:fresh 2:fresh")
        .expect("add 1 2", "new-pod", { result: "refused" })
        .expect("add 1", "new-pod", { result: "refused" })
        .expect("add 2"),
    "a set whose members have DNS names gets new members by DNS name, even if only a label selector is configured":
      () =>
        expect(
          givenByIp("0:primary 1:fresh")
            .edit(0, { host: fullName(0), tags: {} })
            .expect("add 1")
            .member(1).host,
        ).toBe(fullName(1)),
    "a pod that is already a member under an external DNS name is not added twice": () =>
      given(THREE).edit(1, { host: "mongo-1.db.example.com:27017" }).after("60s").expect("wait"),
    "a new member's _id is the next after the highest, wraps after 255, and skips ids in use": () =>
      expect(
        [7, 254, 255].map((id) => ids(given("0:primary 1:secondary 2:fresh").edit(1, { id }).expect("add 2"))[2]),
      ).toEqual([8, 255, 1]),
    "a single new pod gets one proposal, not also a batch of one": () =>
      expect(dueSteps(given("0:primary 1:fresh"))).toEqual(["add 1"]),
    "a new pod's declared horizons are written only into a set that already has horizons": () =>
      expect(
        [given("0:primary 1:fresh"), given("0:primary 1:fresh").edit(0, { horizons: { outside: "a:1" } })].map(
          (set) => set.option(1, HORIZON).expect("add 1").member(1).horizons,
        ),
      ).toEqual([{}, { outside: "mongo-1.example.com:27017" }]),
    "a new member whose pod declares votes 0 gets no sidecarPriority tag": () =>
      expect(given("0:primary 1:fresh").option(1, { votes: "0" }).expect("add 1").member(1).tags).toEqual({}),
    "no pod is added while the primary is about to be renamed": () =>
      expect(dueSteps(given("0:primary 1:fresh").edit(0, { host: "mongo-0:27017" }))).toEqual(["rename 0"]),
    "a pod is added although the primary has a bare hostname, if the primary is not Ready and so cannot be renamed":
      () => given("0:primary 1:fresh").edit(0, { host: "mongo-0:27017" }).pod(0, "not-ready").expect("add 1"),
    "a second arbiter is not added": () => arbiter(given("0:primary 1:secondary 2:arbiter 3:fresh"), 3).expect("wait"),
    "an arbiter is not added before a second voter, before other new pods, or while a non-voting member syncs": () =>
      expect(
        [
          "0:primary 9:fresh",
          "0:primary 1:secondary 2:fresh 9:fresh",
          "0:primary 1:secondary 2:syncing,spare 9:fresh",
        ].map((set) => dueSteps(arbiter(given(set), 9))),
      ).toEqual([[], ["add 2"], []]),
    "an arbiter is added without waiting for a member that is Pending, absent or already a voter": () =>
      [
        given("0:primary 1:secondary 2:down,spare 9:fresh").pod(2, "pending"),
        given("0:primary 1:secondary 2:down,spare 9:fresh").pod(2, "absent"),
        given(`${THREE} 3:syncing 9:fresh`),
      ].forEach((set) => arbiter(set, 9).expect("add 9")),
  }));

describe("addresses", () =>
  table({
    "a primary with a bare hostname gets its full name, and keeps its _id, before other pods are added": () =>
      expect(
        given("0:primary 1:fresh")
          .edit(0, { host: "mongo-0:27017" })
          .expect("rename 0", "address-changed")
          .expect("add 1")
          .members.map(({ id, host }) => [id, host]),
      ).toEqual([
        [0, fullName(0)],
        [1, fullName(1)],
      ]),
    "a member whose host is localhost is renamed": () =>
      given("0:primary").edit(0, { host: "localhost:27017" }).expect("rename 0"),
    "a member whose host has the short form pod.service is not renamed": () =>
      given(THREE).edit(1, { host: "MONGO-1.mongo:27017" }).expect("wait", "steady"),
    "a member that is known by IP and lacks the sidecarPod tag is given the tag": () =>
      givenByIp(THREE).edit(1, { tags: {} }).expect("update 1").expect("wait", "steady"),
    "a member whose pod has a new IP is renamed, and keeps its _id and its options": () =>
      expect(
        givenByIp("0:primary 1:secondary 2:outside")
          .with({ members: givenByIp(`${THREE},priority=3`).members })
          .pod(2, { ip: "10.0.1.2" })
          .expect("rename 2")
          .member(2),
      ).toMatchObject({ host: "10.0.1.2:27017", priority: 3, votes: 1 }),
    "a member whose pod has a new IP is renamed while its mongod is still loading": () => {
      const set = givenByIp(DEAD).pod(2, { ip: "10.0.1.2" });
      set.mongod(2, { kind: "loading", config: set.config }).expect("rename 2");
    },
    "a voter that returns at a new IP with an empty volume loses its vote before it is renamed": () =>
      givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).mongod(2, FRESH).expect("demote 2", "empty-disk").expect("rename 2"),
    "one of two voters is renamed to its new IP although heartbeats show it down": () => {
      const set = givenByIp("0:primary 1:down").pod(1, { ip: "10.0.1.1" });
      set.mongod(1, { kind: "outside", config: set.config }).expect("rename 1");
    },
    "a member with a new IP and newly declared options is renamed first, and updated afterwards": () => {
      const set = givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).option(2, { priority: "2" });
      set.expect("wait").mongod(2, { kind: "outside", config: set.config }).expect("rename 2").expect("update 2");
    },
    "an arbiter is renamed to its pod's new IP, although arbiters have no sidecarPod tag": () => {
      const set = givenByIp("0:primary 1:secondary 2:arbiter")
        .edit(2, { tags: {} })
        .state(2, "down")
        .option(2, { arbiter: "true" })
        .pod(2, { ip: "10.0.1.2" });
      set.mongod(2, { kind: "outside", config: set.config }).expect("rename 2");
    },
    "when two pods swap IPs, their members swap sidecarPod tags": () =>
      expect(
        givenByIp(THREE)
          .pod(1, { ip: "10.0.0.2" })
          .pod(2, { ip: "10.0.0.1" })
          .expect("update 2 1")
          .expect("wait", "steady")
          .member(1).tags,
      ).toEqual({ sidecarPod: "mongo-2" }),
    "a member is not renamed to the new IP of a pod that is not Ready": () =>
      givenByIp(THREE).pod(2, { ip: "10.0.1.2", ready: false }).expect("wait"),
    "no rename is due for a voter with an empty volume while it still has its vote": () =>
      expect(dueSteps(givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).mongod(2, FRESH))).toEqual(["demote 2"]),
    "an arbiter with an empty volume is renamed to its new IP at once": () =>
      givenByIp(DEAD)
        .edit(2, { arbiter: true, priority: 0 })
        .pod(2, { ip: "10.0.1.2" })
        .mongod(2, FRESH)
        .expect("rename 2"),
    "a member is not renamed to an IP that another member still has": () => {
      const set = givenByIp(`${THREE} 3:down 4:down`).pod(3, { ip: "10.0.0.4" }).pod(4, "pending");
      set.mongod(3, { kind: "outside", config: set.config }).expect("wait");
    },
    "while a pod terminates, a member at a new IP is told to fetch the configuration, four times a second for ten seconds":
      () => {
        const set = givenByIp(THREE).state(2, "outside").pod(1, "terminating");
        set
          .expect("announce 2", "address-changed", { result: "refused" })
          .with({ now: 249 })
          .expect("wait", "settling");
        set.with({ now: 250 }).expect("announce 2").with({ now: 10_000 }).expect("wait");
      },
    "a member is not told to fetch the configuration when no pod is terminating, or when members have DNS names":
      () => {
        givenByIp(THREE).state(2, "outside").expect("wait");
        given(THREE).state(2, "outside").pod(1, "terminating").expect("wait");
      },
  }));

describe("leaving", () =>
  table({
    "a member whose pod is stuck Terminating is removed 15 s after the grace period, and is not added again": () =>
      given(DEAD)
        .pod(2, "terminating")
        .after("45s")
        .expect("remove 2", "stuck-terminating")
        .after("3600s")
        .expect("wait"),
    "a changed grace period restarts the wait before a terminating member is removed": () =>
      given(DEAD).pod(2, "terminating").after("40s").pod(2, { graceSeconds: 0 }).after("15s").expect("remove 2"),
    "a new pod of the same name restarts the wait before a terminating member is removed": () =>
      given(DEAD).pod(2, "terminating").after("40s").pod(2, { uid: "next" }).after("45s").expect("remove 2"),
    "a down member whose pod is not Ready is removed after 300 s, and is not added again": () =>
      given(DEAD).pod(2, "not-ready").after("300s").expect("remove 2", "dead").after("3600s").expect("wait"),
    "a down member whose pod is still Ready is removed after 300 s, and is not added again": () =>
      given(DEAD).after("300s").expect("remove 2", "dead").after("3600s").expect("wait"),
    "a down member whose pod is absent, but wanted by its StatefulSet, is removed after 300 s": () =>
      given(DEAD).pod(2, "absent").after("300s").expect("remove 2", "dead"),
    "a down member is kept if its mongod answers and would be added again at once": () => {
      const set = given(DEAD);
      set.mongod(2, { kind: "outside", config: set.config }).after("900s").expect("wait");
    },
    "a healthy member whose pod stays not Ready is removed after 300 s": () =>
      given(THREE).pod(2, "not-ready").after("300s").expect("remove 2", "dead"),
    "a healthy member whose unready pod has just been deleted is not removed before the next pod appears": () =>
      given(THREE).pod(2, "not-ready").after("299s").pod(2, "absent").after("2s").expect("wait"),
    "a member in initial sync is kept, however long its pod is not Ready": () =>
      given("0:primary 1:secondary 2:syncing,spare").pod(2, "not-ready").after("900s").expect("wait"),
    "a member's time in initial sync does not count towards its removal for being not Ready": () =>
      given("0:primary 1:secondary 2:syncing,spare")
        .pod(2, "not-ready")
        .after("900s")
        .state(2, "secondary")
        .after("5s")
        .expect("wait"),
    "the time in which most pods were not Ready does not count towards a member's removal": () =>
      given(THREE)
        .pod(0, "not-ready")
        .pod(1, "not-ready")
        .pod(2, "not-ready")
        .after("900s")
        .pod(0, "ready")
        .pod(1, "ready")
        .after("5s")
        .expect("wait"),
    "a RECOVERING member is kept, however long its pod is not Ready": () =>
      given("0:primary 1:secondary 2:recovering").pod(2, "not-ready").after("900s").expect("wait"),
    "no member is removed while every pod stays not Ready": () =>
      given(THREE).pod(0, "not-ready").pod(1, "not-ready").pod(2, "not-ready").after("900s").expect("wait"),
    "Ready flips on all pods again and again, and no member is removed": () => {
      const set = given(FIVE);
      for (let flip = 0; flip < 200; flip++)
        set
          .pod(flip % 5, flip % 10 < 5 ? "not-ready" : "ready")
          .after("3s")
          .expect("wait");
    },
    "a down member whose mongod now holds another set is removed after only 15 s": () =>
      given(DEAD).mongod(2, otherSet).after("15s").expect("remove 2"),
    "members that are scaled away are removed at once, the unhealthy member first": () =>
      given("0:primary 1:secondary 2:secondary 3:down 4:secondary")
        .replicas(3)
        .expect("redirect 4")
        .expect("remove 3", "retired")
        .expect("remove 4"),
    "a terminating pod that has no StatefulSet is removed from the set at once": () =>
      givenByIp("0:primary 1:secondary")
        .with({ sets: [] })
        .pod(0, { owner: "ReplicationController" })
        .pod(1, { owner: "ReplicationController", terminating: true })
        .expect("remove 1", "retired"),
    "when StatefulSets cannot be read, the highest ordinal is removed 5 s after its pod is gone and its member is down":
      () => given(DEAD).listOnly().pod(2, "absent").after("5s").expect("remove 2", "retired"),
    "when StatefulSets cannot be read, the highest ordinal is removed 5 s after its pod is gone, if its mongod was seen shutting down":
      () =>
        given(THREE)
          .listOnly()
          .pod(2, "terminating")
          .mongod(2, { kind: "stopping" })
          .expect("redirect 2")
          .pod(2, "absent")
          .after("5s")
          .expect("remove 2", "retired"),
    "when StatefulSets cannot be read, an absent member is removed at once if the majority depends on the next terminating pod":
      () =>
        given(DEAD)
          .listOnly()
          .pod(2, "absent")
          .pod(1, "terminating")
          .expect("remove 2", "retired")
          .expect("demote 1", "leaving-voter"),
    "when StatefulSets cannot be read, an absent member is removed only after 5 s if a majority of voters stays": () =>
      given("0:primary 1:secondary 2:secondary 3:secondary 4:down")
        .listOnly()
        .pod(4, "absent")
        .pod(3, "terminating")
        .expect("redirect 3")
        .after("5s")
        .expect("remove 4", "retired"),
    "when StatefulSets cannot be read, an absent member is removed only after 5 s if the terminating pod is not the next ordinal down":
      () =>
        given("0:secondary 1:primary 2:down")
          .listOnly()
          .pod(2, "absent")
          .pod(0, "terminating")
          .after("5s")
          .expect("remove 2", "retired"),
    "when StatefulSets cannot be read, an absent member is not taken for scaled away while a higher ordinal has a pod":
      () => given("0:primary 1:down 2:secondary").listOnly().pod(1, "absent").after("300s").expect("remove 1", "dead"),
    "a down member at an untagged IP that no pod has is removed after 15 s": () =>
      givenByIp(`${THREE} 3:down`)
        .replicas(3)
        .pod(3, "absent")
        .edit(3, { tags: {} })
        .after("15s")
        .expect("remove 10.0.0.3:27017", "abandoned"),
    "one of two voters is not removed, however long its pod is not Ready": () =>
      given("0:primary 1:secondary 2:fresh").mongod(2, SILENT).pod(1, "not-ready").after("900s").expect("wait"),
    "scaled-away members whose votes MongoDB does not count yet are removed although they are down": () =>
      given("0:primary 1:down,uncounted 2:down,uncounted").replicas(1).expect("remove 2").expect("remove 1"),
    "a StatefulSet that is scaled to zero causes no reconfiguration": () =>
      given(THREE).replicas(0).after("600s").expect("wait", "shutdown"),
    "a StatefulSet that is deleted together with its pods causes no reconfiguration": () =>
      given(THREE)
        .with({ sets: [] })
        .pod(0, "terminating")
        .pod(1, "terminating")
        .pod(2, "terminating")
        .expect("wait", "shutdown"),
    "a member whose StatefulSet was deleted is removed after 300 s down, even with options set by hand": () =>
      withAbsentReportsPod(givenByIp(`${DEAD},tag`))
        .edit(2, { priority: 2 })
        .after("300s")
        .expect("remove reports-0", "retired"),
    "a down member with options set by hand is kept while its own StatefulSet, one of two, still wants its pod": () =>
      withAbsentReportsPod(givenByIp(DEAD))
        .edit(2, { priority: 2 })
        .with({ sets: [statefulSetManifest("mongo", 2), statefulSetManifest("reports", 1)] })
        .after("900s")
        .expect("wait"),
    "a down member with options set by hand is kept while orphaned pods of its deleted StatefulSet remain": () =>
      given(`${DEAD},tag`).with({ sets: [] }).pod(2, "absent").after("900s").expect("wait"),
    "a Deployment's member is removed as soon as its pod is gone and heartbeats show it down": () => {
      const set = givenByIp(THREE)
        .edit(2, { tags: { sidecarPod: "mongo-abcde" } })
        .pod(2, "absent");
      set.expect("wait").state(2, "down").expect("remove abcde", "retired");
    },
    "when StatefulSets cannot be read, a down member whose pod exists is not taken for scaled away": () =>
      given(DEAD).listOnly().after("299s").expect("wait"),
    "scaled-away members are removed unhealthy first, and then from the highest _id down": () =>
      expect(dueSteps(given(`${FIVE} 5:down,spare 6:secondary,spare`).replicas(4)).slice(1)).toEqual([
        "remove 5",
        "remove 6",
        "remove 4",
      ]),
    "a primary is never removed, however long its pod is not Ready": () =>
      given("0:primary 1:secondary,priority=0 2:secondary,priority=0").pod(0, "not-ready").after("900s").expect("wait"),
  }));

describe("foreign members, and members with options set by hand", () =>
  table({
    "a down member with a priority, tag, hidden flag or zero votes set by hand is never removed": () =>
      ["priority=2", "hidden", "tag", "novote"].forEach((mark) =>
        given(`${DEAD},${mark}`).pod(2, "terminating").after("900s").expect("wait"),
      ),
    "a down member that is none of the pods is never removed or demoted": () =>
      given("0:primary 1:secondary x:down").after("900s").expect("wait"),
    "an arbiter stays a member, however long it is down": () =>
      given("0:primary 1:secondary 2:arbiter").state(2, "down").after("900s").expect("wait"),
    "a down member with a pod's name but in another namespace is never removed": () =>
      given(`${THREE} 3:down`)
        .replicas(3)
        .pod(3, "absent")
        .edit(3, { host: "mongo-3.mongo.other.svc.cluster.local:27017" })
        .after("900s")
        .expect("wait"),
    "a dead member is removed although it has a sidecarZone tag, which does not count as set by hand": () =>
      given(DEAD).zones("abc").pod(2, "absent").after("300s").expect("remove 2"),
  }));

describe("hysteresis", () =>
  table({
    "a member that was removed as dead is added after 10 s of health, and gets its vote as soon as it has caught up":
      () =>
        given(DEAD)
          .after("300s")
          .expect("remove 2")
          .state(2, "outside")
          .after("10s")
          .expect("add 2")
          .state(2, "syncing")
          .after("60s")
          .state(2, "secondary")
          .expect("promote 2"),
    "a member that was removed as dead waits 10 s to be added, even if it returns with an empty volume": () =>
      given(DEAD).after("300s").expect("remove 2").state(2, "fresh").after("10s").expect("add 2"),
    "a removed member that goes down again during its 10 s wait starts that wait again": () =>
      given(DEAD)
        .after("300s")
        .expect("remove 2")
        .state(2, "outside")
        .after("8s")
        .state(2, "down")
        .after("1s")
        .state(2, "outside")
        .after("10s")
        .expect("add 2"),
    "a member's wait to be added doubles with each removal up to ten minutes, and is reset after a quiet hour": () => {
      const set = given(THREE, { MONGO_SIDECAR_DEAD_SECONDS: "20" });
      const relapse = (wait) =>
        set
          .state(2, "down")
          .after("20s")
          .expect("remove 2")
          .state(2, "outside")
          .after(`${wait}s`)
          .expect("add 2")
          .state(2, "secondary")
          .expect("promote 2");
      [10, 20, 40, 80, 160, 320, 600, 600].forEach(relapse);
      set.after("3600s");
      relapse(10);
    },
    "a new primary makes a former member wait 10 s to be added, since it cannot know why the member left": () =>
      given("0:primary 1:secondary 2:outside").after("10s").expect("add 2"),
    "an outage of the Kubernetes API restarts the 300 s wait before a down member is removed": () =>
      given(DEAD)
        .after("290s")
        .with({ apiDown: true })
        .after("600s")
        .expect("wait", "api-unavailable")
        .with({ apiDown: false })
        .after("300s")
        .expect("remove 2"),
    "an election restarts the 300 s wait before a down member is removed": () =>
      given(DEAD).after("290s").with({ term: 2 }).after("300s").expect("remove 2"),
    "a long stall of the sidecar's process restarts the 300 s wait before a down member is removed": () =>
      given(DEAD).after("10s").with({ now: 400_000 }).after("300s").expect("remove 2"),
    "no member is added until the current configuration is committed": () =>
      given("0:primary 1:fresh").with({ committed: false }).expect("wait", "uncommitted"),
    "a secondary's sidecar does not remove a dead member": () =>
      given(DEAD).from(1).after("900s").expect("wait", "following"),
    "no member is added while the StatefulSet has the paused annotation, even with a misspelt value": () =>
      ["true", " Yes ", "ture"].forEach((value) =>
        given("0:primary 1:fresh").replicas(2, { "mongo-k8s-sidecar/paused": value }).expect("wait", "paused"),
      ),
  }));
