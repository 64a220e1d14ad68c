// Which members the sidecar adds, renames and removes, and how long it waits first.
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

describe("adding members", () =>
  table({
    "a healthy set whose members match its pods is never reconfigured": () =>
      given(THREE).after("600s").expect("wait", "steady"),
    "Running and Ready pods are added to the set in one reconfiguration, as members without votes": () =>
      expect(given("0:primary 1:fresh 2:fresh").expect("add 1 2", "new-pod").member(2)).toMatchObject({
        host: fullName(2),
        votes: 0,
        priority: 0,
        tags: { sidecarPriority: "1" },
      }),
    "a member that is added by IP gets a member tag that names its pod": () =>
      expect(givenByIp("0:primary 1:fresh").expect("add 1").member(1)).toMatchObject({
        host: "10.0.0.1:27017",
        tags: { sidecarPod: "mongo-1" },
      }),
    "a member that is added by IPv6 address has that address in brackets": () =>
      expect(givenByIp("0:primary 1:fresh").pod(1, { ip: "fd00::1" }).expect("add 1").member(1).host).toBe(
        "[fd00::1]:27017",
      ),
    "a dual-stack pod that is a member under its second IP keeps that host, and is not added again": () =>
      givenByIp(THREE)
        .pod(1, { ip: "fd00::1", ips: ["fd00::1", "10.0.0.1"] })
        .expect("wait", "steady"),
    "a terminating pod is not added to the replica set": () =>
      given("0:primary 1:fresh").pod(1, "terminating").after("600s").expect("wait"),
    "a pod that is not Ready is not added to the replica set": () =>
      given("0:primary 1:fresh").pod(1, "not-ready").after("600s").expect("wait"),
    "a pod that is not Ready is added to the replica set if MONGO_SIDECAR_REQUIRE_READY is false": () =>
      given("0:primary 1:fresh", { MONGO_SIDECAR_REQUIRE_READY: "false" }).pod(1, "not-ready").expect("add 1"),
    "a pod that has been scaled away is not added to the replica set": () =>
      given("0:primary 1:fresh").replicas(1).expect("wait"),
    "a Ready pod whose mongod does not answer is not added to the replica set": () =>
      given("0:primary 1:fresh").mongod(1, SILENT).after("600s").expect("wait"),
    "a pod is not added to the replica set while its DNS name does not resolve": () =>
      given("0:primary 1:fresh").with({ resolves: false }).expect("wait"),
    "a pod whose mongod belongs to another replica set is not added": () =>
      given("0:primary 1:fresh").mongod(1, otherSet).expect("wait"),
    "a pod whose mongod refuses the sidecar's login is not added to the set, since joining could erase data that the sidecar cannot see":
      () => given("0:primary 1:fresh").mongod(1, REFUSES_LOGIN).after("600s").expect("wait"),
    "a pod whose mongod refuses the sidecar's login is added to the set if the pod's discard-data annotation allows erasing its data":
      () => given("0:primary 1:fresh").mongod(1, REFUSES_LOGIN).option(1, { "discard-data": "yes" }).expect("add 1"),
    "a pod whose mongod refuses the sidecar's login is added to the set if its volume was provisioned together with the pod, and so holds no older data":
      () =>
        given("0:primary 1:fresh")
          .mongod(1, REFUSES_LOGIN)
          .claims({ 1: { createdAt: -1000, provisioned: true } })
          .expect("add 1"),
    "a pod whose mongod refuses the sidecar's login is not added to the set if its volume may hold data: it is older than the pod, restored or made by hand":
      () =>
        [{ provisioned: true }, { createdAt: 0, provisioned: true, restored: true }, { createdAt: 0 }].forEach(
          (claim) => given("0:primary 1:fresh").mongod(1, REFUSES_LOGIN).claims({ 1: claim }).expect("wait"),
        ),
    "an arbiter is added although its mongod refuses the login, since joining erases nothing": () =>
      given("0:primary 1:secondary 2:fresh").mongod(2, REFUSES_LOGIN).option(2, { arbiter: "true" }).expect("add 2"),
    "a former member with writes that the set lacks is not added back, even if its pod's discard-data annotation allows erasing its data":
      () =>
        given("0:primary 1:outside")
          .unreplicated(1, "some")
          .option(1, { "discard-data": "yes" })
          .after("600s")
          .expect("wait"),
    "a pod that `recover` dropped from the set is added back only once its oplog is shown to have no writes that the set lacks":
      () =>
        given("0:primary 1:outside")
          .edit(0, { tags: { sidecarGivenUp: "mongo-1" } })
          .unreplicated(1, "unknown")
          .after("600s")
          .expect("wait")
          .unreplicated(1, "none")
          .after("10s")
          .expect("add 1"),
    "a pod that `recover` dropped from the set, and whose mongod refuses the login, is not added back even if its volume was provisioned together with the pod":
      () =>
        given("0:primary 1:fresh")
          .edit(0, { tags: { sidecarGivenUp: "mongo-1" } })
          .mongod(1, REFUSES_LOGIN)
          .claims({ 1: { createdAt: 0, provisioned: true } })
          .expect("wait"),
    "a down voter that returns at a new IP, where its mongod denies the sidecar's reads, is removed after 300 s, and is added back if its pod's discard-data annotation allows erasing its data":
      () =>
        givenByIp(DEAD)
          .pod(2, { ip: "10.0.1.2" })
          .mongod(2, { ...REFUSES_LOGIN, cause: "role" })
          .option(2, { "discard-data": "yes" })
          .after("300s")
          .expect("remove 2", "dead")
          .after("10s")
          .expect("add 2"),
    "the member tag that lists the pods that `recover` dropped is copied to a member that rejoins, and that member's name is taken off the list":
      () =>
        expect(
          given("0:primary 1:fresh")
            .edit(0, { tags: { sidecarGivenUp: "mongo-1,mongo-2" } })
            .expect("add 1")
            .members.map(({ tags }) => tags.sidecarGivenUp),
        ).toEqual(["mongo-2", "mongo-2"]),
    "a voter's host is not changed to its pod's new IP while the mongod there refuses the sidecar's login": () =>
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
    "a set whose members have DNS names gets new members by DNS name, even if the sidecar is configured with only a label selector and no service name":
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
    "a single new pod is proposed for adding only once, and not a second time as a batch of one pod": () =>
      expect(dueSteps(given("0:primary 1:fresh"))).toEqual(["add 1"]),
    "the replica set horizons in a new pod's annotation are written only into a set whose members already have horizons":
      () =>
        expect(
          [given("0:primary 1:fresh"), given("0:primary 1:fresh").edit(0, { horizons: { outside: "a:1" } })].map(
            (set) => set.option(1, HORIZON).expect("add 1").member(1).horizons,
          ),
        ).toEqual([{}, { outside: "mongo-1.example.com:27017" }]),
    "a new member whose pod is annotated with votes 0 does not get the sidecarPriority tag, which marks a member that is to get a vote later":
      () => expect(given("0:primary 1:fresh").option(1, { votes: "0" }).expect("add 1").member(1).tags).toEqual({}),
    "no pod is added to the set while the primary's bare hostname is about to be changed to its full DNS name": () =>
      expect(dueSteps(given("0:primary 1:fresh").edit(0, { host: "mongo-0:27017" }))).toEqual(["rename 0"]),
    "a pod is added although the primary has a bare hostname, if the primary's pod is not Ready and so that hostname cannot be changed yet":
      () => given("0:primary 1:fresh").edit(0, { host: "mongo-0:27017" }).pod(0, "not-ready").expect("add 1"),
    "a second arbiter is not added to the replica set": () =>
      arbiter(given("0:primary 1:secondary 2:arbiter 3:fresh"), 3).expect("wait"),
    "an arbiter is not added until the set has two voters, the other new pods have been added, and no non-voting member is in initial sync":
      () =>
        expect(
          [
            "0:primary 9:fresh",
            "0:primary 1:secondary 2:fresh 9:fresh",
            "0:primary 1:secondary 2:syncing,spare 9:fresh",
          ].map((set) => dueSteps(arbiter(given(set), 9))),
        ).toEqual([[], ["add 2"], []]),
    "adding an arbiter does not wait for a down non-voter whose pod is Pending or absent, nor for a member in initial sync that already has a vote":
      () =>
        [
          given("0:primary 1:secondary 2:down,spare 9:fresh").pod(2, "pending"),
          given("0:primary 1:secondary 2:down,spare 9:fresh").pod(2, "absent"),
          given(`${THREE} 3:syncing 9:fresh`),
        ].forEach((set) => arbiter(set, 9).expect("add 9")),
  }));

describe("changing a member's address", () =>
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
    "a member whose host is localhost has that host changed to its pod's address": () =>
      given("0:primary").edit(0, { host: "localhost:27017" }).expect("rename 0"),
    "a member whose host has the short form pod.service keeps that host": () =>
      given(THREE).edit(1, { host: "MONGO-1.mongo:27017" }).expect("wait", "steady"),
    "a member whose host is an IP is given the member tag that names its pod (sidecarPod), if it lacks that tag": () =>
      givenByIp(THREE).edit(1, { tags: {} }).expect("update 1").expect("wait", "steady"),
    "a member whose pod has a new IP has its host changed, and keeps its _id, priority and votes": () =>
      expect(
        givenByIp("0:primary 1:secondary 2:outside")
          .with({ members: givenByIp(`${THREE},priority=3`).members })
          .pod(2, { ip: "10.0.1.2" })
          .expect("rename 2")
          .member(2),
      ).toMatchObject({ host: "10.0.1.2:27017", priority: 3, votes: 1 }),
    "a member's host is changed to its pod's new IP even while its mongod is still loading the replica set configuration":
      () => {
        const set = givenByIp(DEAD).pod(2, { ip: "10.0.1.2" });
        set.mongod(2, { kind: "loading", config: set.config }).expect("rename 2");
      },
    "a voter that returns at a new IP with an empty volume loses its vote before its host is changed": () =>
      givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).mongod(2, FRESH).expect("demote 2", "empty-disk").expect("rename 2"),
    "in a set of two voters, the secondary's host is changed to its pod's new IP although heartbeats show it down":
      () => {
        const set = givenByIp("0:primary 1:down").pod(1, { ip: "10.0.1.1" });
        set.mongod(1, { kind: "outside", config: set.config }).expect("rename 1");
      },
    "a member whose pod has a new IP and a new priority annotation has its host changed first, and its priority afterwards":
      () => {
        const set = givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).option(2, { priority: "2" });
        set.expect("wait").mongod(2, { kind: "outside", config: set.config }).expect("rename 2").expect("update 2");
      },
    "an arbiter's host is changed to its pod's new IP, although an arbiter has no member tag that names its pod":
      () => {
        const set = givenByIp("0:primary 1:secondary 2:arbiter")
          .edit(2, { tags: {} })
          .state(2, "down")
          .option(2, { arbiter: "true" })
          .pod(2, { ip: "10.0.1.2" });
        set.mongod(2, { kind: "outside", config: set.config }).expect("rename 2");
      },
    "when two pods swap IPs, their members keep their hosts and swap the member tags that name their pods": () =>
      expect(
        givenByIp(THREE)
          .pod(1, { ip: "10.0.0.2" })
          .pod(2, { ip: "10.0.0.1" })
          .expect("update 2 1")
          .expect("wait", "steady")
          .member(1).tags,
      ).toEqual({ sidecarPod: "mongo-2" }),
    "a member's host is not changed to the new IP of a pod that is not Ready": () =>
      givenByIp(THREE).pod(2, { ip: "10.0.1.2", ready: false }).expect("wait"),
    "the host of a voter with an empty volume is not changed to its pod's new IP while it still has its vote": () =>
      expect(dueSteps(givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).mongod(2, FRESH))).toEqual(["demote 2"]),
    "an arbiter with an empty volume has its host changed to its pod's new IP at once": () =>
      givenByIp(DEAD)
        .edit(2, { arbiter: true, priority: 0 })
        .pod(2, { ip: "10.0.1.2" })
        .mongod(2, FRESH)
        .expect("rename 2"),
    "a member's host is not changed to an IP that another member still has as its host": () => {
      const set = givenByIp(`${THREE} 3:down 4:down`).pod(3, { ip: "10.0.0.4" }).pod(4, "pending");
      set.mongod(3, { kind: "outside", config: set.config }).expect("wait");
    },
    "while another pod terminates, a mongod at a new IP is told to fetch the replica set configuration from the primary, up to four times a second for ten seconds":
      () => {
        const set = givenByIp(THREE).state(2, "outside").pod(1, "terminating");
        set
          .expect("announce 2", "address-changed", { result: "refused" })
          .with({ now: 249 })
          .expect("wait", "settling");
        set.with({ now: 250 }).expect("announce 2").with({ now: 10_000 }).expect("wait");
      },
    "a mongod with an outdated replica set configuration is not told to fetch the primary's when no pod is terminating, or when members have DNS names":
      () => {
        givenByIp(THREE).state(2, "outside").expect("wait");
        given(THREE).state(2, "outside").pod(1, "terminating").expect("wait");
      },
  }));

describe("removing members", () =>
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
    "a down member whose pod is absent, but not scaled away, is removed after 300 s": () =>
      given(DEAD).pod(2, "absent").after("300s").expect("remove 2", "dead"),
    "a member that heartbeats show as down is not removed if its mongod answers the sidecar, since it would be added again at once":
      () => {
        const set = given(DEAD);
        set.mongod(2, { kind: "outside", config: set.config }).after("900s").expect("wait");
      },
    "a healthy member whose pod stays not Ready is removed after 300 s": () =>
      given(THREE).pod(2, "not-ready").after("300s").expect("remove 2", "dead"),
    "a healthy member whose unready pod has just been deleted is not removed before the next pod appears": () =>
      given(THREE).pod(2, "not-ready").after("299s").pod(2, "absent").after("2s").expect("wait"),
    "a member in initial sync is kept, however long its pod is not Ready": () =>
      given("0:primary 1:secondary 2:syncing,spare").pod(2, "not-ready").after("900s").expect("wait"),
    "a member's time in initial sync does not count towards the 300 s after which a member whose pod is not Ready is removed":
      () =>
        given("0:primary 1:secondary 2:syncing,spare")
          .pod(2, "not-ready")
          .after("900s")
          .state(2, "secondary")
          .after("5s")
          .expect("wait"),
    "the time in which most pods were not Ready does not count towards the 300 s after which a member whose pod is not Ready is removed":
      () =>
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
    "Ready flips on all pods between true and false again and again, and no member is removed from the set": () => {
      const set = given(FIVE);
      for (let flip = 0; flip < 200; flip++)
        set
          .pod(flip % 5, flip % 10 < 5 ? "not-ready" : "ready")
          .after("3s")
          .expect("wait");
    },
    "a down member whose mongod now belongs to another replica set is removed after only 15 s": () =>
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
    "when StatefulSets cannot be read, a down member with the highest ordinal is assumed to be scaled away, and removed, once its pod has been gone for 5 s":
      () => given(DEAD).listOnly().pod(2, "absent").after("5s").expect("remove 2", "retired"),
    "when StatefulSets cannot be read, the member with the highest ordinal is removed 5 s after its pod is gone, if its mongod was seen shutting down":
      () =>
        given(THREE)
          .listOnly()
          .pod(2, "terminating")
          .mongod(2, { kind: "stopping" })
          .expect("redirect 2")
          .pod(2, "absent")
          .after("5s")
          .expect("remove 2", "retired"),
    "when StatefulSets cannot be read, the member with the highest ordinal is removed as soon as its pod is gone, if the pod with the next lower ordinal is terminating too and the majority needs its vote":
      () =>
        given(DEAD)
          .listOnly()
          .pod(2, "absent")
          .pod(1, "terminating")
          .expect("remove 2", "retired")
          .expect("demote 1", "leaving-voter"),
    "when StatefulSets cannot be read, the member with the highest ordinal is removed only 5 s after its pod is gone, if the set keeps a majority even when the terminating pod with the next lower ordinal stops":
      () =>
        given("0:primary 1:secondary 2:secondary 3:secondary 4:down")
          .listOnly()
          .pod(4, "absent")
          .pod(3, "terminating")
          .expect("redirect 3")
          .after("5s")
          .expect("remove 4", "retired"),
    "when StatefulSets cannot be read, the member with the highest ordinal is removed only 5 s after its pod is gone, if the only other terminating pod is not the one that a scale-down would delete next":
      () =>
        given("0:secondary 1:primary 2:down")
          .listOnly()
          .pod(2, "absent")
          .pod(0, "terminating")
          .after("5s")
          .expect("remove 2", "retired"),
    "when StatefulSets cannot be read, a member whose pod is gone is not taken for scaled away while a higher ordinal has a pod":
      () => given("0:primary 1:down 2:secondary").listOnly().pod(1, "absent").after("300s").expect("remove 1", "dead"),
    "a down member is removed after 15 s if no pod has its IP and no member tag names its pod": () =>
      givenByIp(`${THREE} 3:down`)
        .replicas(3)
        .pod(3, "absent")
        .edit(3, { tags: {} })
        .after("15s")
        .expect("remove 10.0.0.3:27017", "abandoned"),
    "in a set of two voters, the secondary is not removed, however long its pod is not Ready": () =>
      given("0:primary 1:secondary 2:fresh").mongod(2, SILENT).pod(1, "not-ready").after("900s").expect("wait"),
    "scaled-away members whose votes MongoDB does not count yet (newlyAdded) are removed although they are down": () =>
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
    "a member whose StatefulSet was deleted is removed after 300 s down, even if a person has set its priority by hand":
      () =>
        withAbsentReportsPod(givenByIp(`${DEAD},tag`))
          .edit(2, { priority: 2 })
          .after("300s")
          .expect("remove reports-0", "retired"),
    "a down member whose priority was set by hand is kept while its pod is absent but not scaled away, in a set that spans two StatefulSets":
      () =>
        withAbsentReportsPod(givenByIp(DEAD))
          .edit(2, { priority: 2 })
          .with({ sets: [statefulSetManifest("mongo", 2), statefulSetManifest("reports", 1)] })
          .after("900s")
          .expect("wait"),
    "a down member with a member tag set by hand is kept while orphaned pods of its deleted StatefulSet remain": () =>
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

describe("members outside the set's pods, and members with options set by hand", () =>
  table({
    "a down member with a priority, tag, hidden flag or zero votes set by hand is never removed": () =>
      ["priority=2", "hidden", "tag", "novote"].forEach((mark) =>
        given(`${DEAD},${mark}`).pod(2, "terminating").after("900s").expect("wait"),
      ),
    "a down member that is not one of the pods, such as a server outside Kubernetes, is never removed and keeps its vote":
      () => given("0:primary 1:secondary x:down").after("900s").expect("wait"),
    "an arbiter stays a member, however long it is down": () =>
      given("0:primary 1:secondary 2:arbiter").state(2, "down").after("900s").expect("wait"),
    "a down member with a pod's name but in another namespace is never removed": () =>
      given(`${THREE} 3:down`)
        .replicas(3)
        .pod(3, "absent")
        .edit(3, { host: "mongo-3.mongo.other.svc.cluster.local:27017" })
        .after("900s")
        .expect("wait"),
    "a member that is down for 300 s is removed although it has the sidecar's own zone tag: only tags set by hand prevent removal":
      () => given(DEAD).zones("abc").pod(2, "absent").after("300s").expect("remove 2"),
  }));

describe("waiting before a removal, and before a removed member returns", () =>
  table({
    "a member that was removed for being down is added back after 10 s of health, and gets its vote as soon as it has caught up":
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
    "a member that was removed for being down must be healthy for 10 s before it is added back, even if it returns with an empty volume":
      () => given(DEAD).after("300s").expect("remove 2").state(2, "fresh").after("10s").expect("add 2"),
    "a removed member must be healthy for 10 s before it is added back, and the 10 s start again if it goes down meanwhile":
      () =>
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
    "the time for which a removed member must be healthy to be added back doubles with each removal, up to ten minutes, and is reset after an hour without one":
      () => {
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
    "a new primary's sidecar adds a former member back only after 10 s of health, since it cannot know why the member was removed":
      () => given("0:primary 1:secondary 2:outside").after("10s").expect("add 2"),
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
    "no member is added until a majority has committed the current replica set configuration": () =>
      given("0:primary 1:fresh").with({ committed: false }).expect("wait", "uncommitted"),
    "a secondary's sidecar leaves the removal of a long-down member to the primary's sidecar": () =>
      given(DEAD).from(1).after("900s").expect("wait", "following"),
    "no member is added while the StatefulSet has the paused annotation, even with a misspelt value": () =>
      ["true", " Yes ", "ture"].forEach((value) =>
        given("0:primary 1:fresh").replicas(2, { "mongo-k8s-sidecar/paused": value }).expect("wait", "paused"),
      ),
  }));

table({
  "a set that spans two StatefulSets still gets new members when only one of those StatefulSets is scaled to zero":
    () =>
      given(`${THREE} 3:fresh`)
        .with({ sets: [statefulSetManifest("mongo", 4), statefulSetManifest("other", 0)] })
        .expect("add 3"),
});
