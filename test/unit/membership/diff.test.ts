import { describe, expect } from "vitest";
import { FIVE, FRESH, fullName, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";

const otherSet = { kind: "outside", config: { name: "rs0", setId: "theirs", version: 1, members: [] } };
const LOCKED = { kind: "unauthorized", cause: "login", serving: false };
const DEAD = "0:primary 1:secondary 2:down";

describe("joining", () =>
  table({
    "a healthy set is left alone": () => given(THREE).after("600s").expect("wait", "steady"),
    "eligible pods join together, without votes": () =>
      expect(given("0:primary 1:fresh 2:fresh").expect("add 1 2", "new-pod").member(2)).toMatchObject({
        host: fullName(2),
        votes: 0,
        priority: 0,
        tags: { sidecarPriority: "1" },
      }),
    "an IP name carries its pod's tag": () =>
      expect(givenByIp("0:primary 1:fresh").expect("add 1").member(1)).toMatchObject({
        host: "10.0.0.1:27017",
        tags: { sidecarPod: "mongo-1" },
      }),
    "an IPv6 address is bracketed": () =>
      expect(givenByIp("0:primary 1:fresh").pod(1, { ip: "fd00::1" }).expect("add 1").member(1).host).toBe(
        "[fd00::1]:27017",
      ),
    "a dual-stack pod is one member under either address": () =>
      givenByIp(THREE)
        .pod(1, { ip: "fd00::1", ips: ["fd00::1", "10.0.0.1"] })
        .expect("wait", "steady"),
    "a terminating pod is not added": () =>
      given("0:primary 1:fresh").pod(1, "terminating").after("600s").expect("wait"),
    "a pod that is not Ready is not added": () =>
      given("0:primary 1:fresh").pod(1, "not-ready").after("600s").expect("wait"),
    "unless readiness is not required": () =>
      given("0:primary 1:fresh", { MONGO_SIDECAR_REQUIRE_READY: "false" }).pod(1, "not-ready").expect("add 1"),
    "a retired pod is not added": () => given("0:primary 1:fresh").replicas(1).expect("wait"),
    "a Ready pod whose mongod is silent is not added": () =>
      given("0:primary 1:fresh").mongod(1, SILENT).after("600s").expect("wait"),
    "a name that does not resolve is not written": () =>
      given("0:primary 1:fresh").with({ resolves: false }).expect("wait"),
    "another set's pod is not added": () => given("0:primary 1:fresh").mongod(1, otherSet).expect("wait"),
    "a pod that refuses the login is not added": () =>
      given("0:primary 1:fresh").mongod(1, LOCKED).after("600s").expect("wait"),
    "unless a person says that its data may go": () =>
      given("0:primary 1:fresh").mongod(1, LOCKED).option(1, { "discard-data": "yes" }).expect("add 1"),
    "or its volume was provisioned for this pod": () =>
      given("0:primary 1:fresh")
        .mongod(1, LOCKED)
        .claims({ 1: { createdAt: -1000, provisioned: true } })
        .expect("add 1"),
    "which an older, a restored or a hand-made volume was not": () =>
      [{ provisioned: true }, { createdAt: 0, provisioned: true, restored: true }, { createdAt: 0 }].forEach((claim) =>
        given("0:primary 1:fresh").mongod(1, LOCKED).claims({ 1: claim }).expect("wait"),
      ),
    "an arbiter copies no data, so it need not be read": () =>
      given("0:primary 1:secondary 2:fresh").mongod(2, LOCKED).option(2, { arbiter: "true" }).expect("add 2"),
    "a former member with writes that the set lacks is not added, on anybody's word": () =>
      given("0:primary 1:outside")
        .unreplicated(1, "some")
        .option(1, { "discard-data": "yes" })
        .after("600s")
        .expect("wait"),
    "a pod that was given up is added only once its oplog has been compared": () =>
      given("0:primary 1:outside")
        .edit(0, { tags: { sidecarGivenUp: "mongo-1" } })
        .unreplicated(1, "unknown")
        .after("600s")
        .expect("wait")
        .unreplicated(1, "none")
        .after("10s")
        .expect("add 1"),
    "and not on the strength of a claim that was new long ago": () =>
      given("0:primary 1:fresh")
        .edit(0, { tags: { sidecarGivenUp: "mongo-1" } })
        .mongod(1, LOCKED)
        .claims({ 1: { createdAt: 0, provisioned: true } })
        .expect("wait"),
    "a voter whose new disk cannot be read is removed in the end": () =>
      givenByIp(DEAD)
        .pod(2, { ip: "10.0.1.2" })
        .mongod(2, { ...LOCKED, cause: "role" })
        .option(2, { "discard-data": "yes" })
        .after("300s")
        .expect("remove 2", "dead")
        .after("10s")
        .expect("add 2"),
    "the list of given-up pods goes on to new members": () =>
      expect(
        given("0:primary 1:fresh")
          .edit(0, { tags: { sidecarGivenUp: "mongo-1,mongo-2" } })
          .expect("add 1")
          .members.map(({ tags }) => tags.sidecarGivenUp),
      ).toEqual(["mongo-2", "mongo-2"]),
    "a vote does not move to a new address whose disk is unknown": () =>
      givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).mongod(2, LOCKED).after("60s").expect("wait"),
    "ordinals past 9": () => given("0:primary 10:fresh 2:fresh").expect("add 2 10"),
    "no more than 50 members": () =>
      expect(
        given(["0:primary", ...Array.from({ length: 55 }, (_, n) => `${n + 1}:fresh`)].join(" ")).plan.proposal.step
          .change.members,
      ).toHaveLength(50),
    "a refused batch is tried pod by pod": () =>
      given("0:primary 1:fresh 2:fresh")
        .expect("add 1 2", "new-pod", { result: "refused" })
        .expect("add 1", "new-pod", { result: "refused" })
        .expect("add 2"),
    "the forks' DNS naming is kept when only a selector is set": () =>
      expect(
        givenByIp("0:primary 1:fresh")
          .edit(0, { host: fullName(0), tags: {} })
          .expect("add 1")
          .member(1).host,
      ).toBe(fullName(1)),
    "a pod that is a member under an outside name is not added twice": () =>
      given(THREE).edit(1, { host: "mongo-1.db.example.com:27017" }).after("60s").expect("wait"),
  }));

describe("addresses", () =>
  table({
    "a bare name is renamed under its id before others join": () =>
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
    "so is localhost": () => given("0:primary").edit(0, { host: "localhost:27017" }).expect("rename 0"),
    "pod.service is left as it is": () =>
      given(THREE).edit(1, { host: "MONGO-1.mongo:27017" }).expect("wait", "steady"),
    "an IP member is tagged on first sight": () =>
      givenByIp(THREE).edit(1, { tags: {} }).expect("update 1").expect("wait", "steady"),
    "a new IP keeps the id and options": () =>
      expect(
        givenByIp("0:primary 1:secondary 2:outside")
          .with({ members: givenByIp(`${THREE},priority=3`).members })
          .pod(2, { ip: "10.0.1.2" })
          .expect("rename 2")
          .member(2),
      ).toMatchObject({ host: "10.0.1.2:27017", priority: 3, votes: 1 }),
    "also while it is loading": () => {
      const set = givenByIp(DEAD).pod(2, { ip: "10.0.1.2" });
      set.mongod(2, { kind: "loading", config: set.config }).expect("rename 2");
    },
    "an empty disk loses its vote first": () =>
      givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).mongod(2, FRESH).expect("demote 2", "empty-disk").expect("rename 2"),
    "one of two voters is renamed while it is down": () => {
      const set = givenByIp("0:primary 1:down").pod(1, { ip: "10.0.1.1" });
      set.mongod(1, { kind: "outside", config: set.config }).expect("rename 1");
    },
    "new options wait for the new address": () => {
      const set = givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).option(2, { priority: "2" });
      set.expect("wait").mongod(2, { kind: "outside", config: set.config }).expect("rename 2").expect("update 2");
    },
    "an arbiter, which has no tag, follows its pod to a new IP": () => {
      const set = givenByIp("0:primary 1:secondary 2:arbiter")
        .edit(2, { tags: {} })
        .state(2, "down")
        .option(2, { arbiter: "true" })
        .pod(2, { ip: "10.0.1.2" });
      set.mongod(2, { kind: "outside", config: set.config }).expect("rename 2");
    },
    "pods that swap IPs swap tags": () =>
      expect(
        givenByIp(THREE)
          .pod(1, { ip: "10.0.0.2" })
          .pod(2, { ip: "10.0.0.1" })
          .expect("update 2 1")
          .expect("wait", "steady")
          .member(1).tags,
      ).toEqual({ sidecarPod: "mongo-2" }),
  }));

describe("leaving", () =>
  table({
    "stuck terminating, removed once and never re-added": () =>
      given(DEAD)
        .pod(2, "terminating")
        .after("45s")
        .expect("remove 2", "stuck-terminating")
        .after("3600s")
        .expect("wait"),
    "a change of grace period restarts the count": () =>
      given(DEAD).pod(2, "terminating").after("40s").pod(2, { graceSeconds: 0 }).after("15s").expect("remove 2"),
    "so does a new pod of that name": () =>
      given(DEAD).pod(2, "terminating").after("40s").pod(2, { uid: "next" }).after("45s").expect("remove 2"),
    "Ready=False": () =>
      given(DEAD).pod(2, "not-ready").after("300s").expect("remove 2", "dead").after("3600s").expect("wait"),
    "still Ready=True": () => given(DEAD).after("300s").expect("remove 2", "dead").after("3600s").expect("wait"),
    "an absent but wanted pod gets the same time": () =>
      given(DEAD).pod(2, "absent").after("300s").expect("remove 2", "dead"),
    "a down member that would be added again is kept": () => {
      const set = given(DEAD);
      set.mongod(2, { kind: "outside", config: set.config }).after("900s").expect("wait");
    },
    "a healthy member whose pod stays excluded leaves": () =>
      given(THREE).pod(2, "not-ready").after("300s").expect("remove 2", "dead"),
    "but not in the moment between its pod and the next": () =>
      given(THREE).pod(2, "not-ready").after("299s").pod(2, "absent").after("2s").expect("wait"),
    "a syncing member is kept": () =>
      given("0:primary 1:secondary 2:syncing,spare").pod(2, "not-ready").after("900s").expect("wait"),
    "and its time in sync is not held against it": () =>
      given("0:primary 1:secondary 2:syncing,spare")
        .pod(2, "not-ready")
        .after("900s")
        .state(2, "secondary")
        .after("5s")
        .expect("wait"),
    "nor is a bad probe's, once it is mended": () =>
      given(THREE)
        .pod(0, "not-ready")
        .pod(1, "not-ready")
        .pod(2, "not-ready")
        .after("900s")
        .pod(0, "ready")
        .pod(1, "ready")
        .after("5s")
        .expect("wait"),
    "a member is kept that is too stale to catch up, which would only come back": () =>
      given("0:primary 1:secondary 2:recovering").pod(2, "not-ready").after("900s").expect("wait"),
    "Ready stays False on all": () =>
      given(THREE).pod(0, "not-ready").pod(1, "not-ready").pod(2, "not-ready").after("900s").expect("wait"),
    "Ready flips on all": () => {
      const set = given(FIVE);
      for (let flip = 0; flip < 200; flip++)
        set
          .pod(flip % 5, flip % 10 < 5 ? "not-ready" : "ready")
          .after("3s")
          .expect("wait");
    },
    "a member that now holds another set blocks everything, and goes early": () =>
      given(DEAD).mongod(2, otherSet).after("15s").expect("remove 2"),
    "retired: at once, the unhealthy first": () =>
      given("0:primary 1:secondary 2:secondary 3:down 4:secondary")
        .replicas(3)
        .expect("redirect 4")
        .expect("remove 3", "retired")
        .expect("remove 4"),
    "without a StatefulSet, terminating is retired": () =>
      givenByIp("0:primary 1:secondary")
        .with({ sets: [] })
        .pod(0, { owner: "ReplicationController" })
        .pod(1, { owner: "ReplicationController", terminating: true })
        .expect("remove 1", "retired"),
    "list-only: the highest ordinal, absent and down": () =>
      given(DEAD).listOnly().pod(2, "absent").after("5s").expect("remove 2", "retired"),
    "list-only: or seen shutting down": () =>
      given(THREE)
        .listOnly()
        .pod(2, "terminating")
        .mongod(2, { kind: "stopping" })
        .expect("redirect 2")
        .pod(2, "absent")
        .after("5s")
        .expect("remove 2", "retired"),
    "list-only: at once when the next pod to go holds the majority together": () =>
      given(DEAD)
        .listOnly()
        .pod(2, "absent")
        .pod(1, "terminating")
        .expect("remove 2", "retired")
        .expect("demote 1", "leaving-voter"),
    "list-only: after the usual wait when a majority stays": () =>
      given("0:primary 1:secondary 2:secondary 3:secondary 4:down")
        .listOnly()
        .pod(4, "absent")
        .pod(3, "terminating")
        .expect("redirect 3")
        .after("5s")
        .expect("remove 4", "retired"),
    "list-only: or when the pods do not go in a scale-down's order": () =>
      given("0:secondary 1:primary 2:down")
        .listOnly()
        .pod(2, "absent")
        .pod(0, "terminating")
        .after("5s")
        .expect("remove 2", "retired"),
    "list-only: not while a higher ordinal is present": () =>
      given("0:primary 1:down 2:secondary").listOnly().pod(1, "absent").after("300s").expect("remove 1", "dead"),
    "an untagged IP that no pod has": () =>
      givenByIp(`${THREE} 3:down`)
        .replicas(3)
        .pod(3, "absent")
        .edit(3, { tags: {} })
        .after("15s")
        .expect("remove 10.0.0.3:27017", "abandoned"),
    "ill health never takes a set below two voters": () =>
      given("0:primary 1:secondary 2:fresh").mongod(2, SILENT).pod(1, "not-ready").after("900s").expect("wait"),
    "voters that the server does not count yet do not hold up their own removal": () =>
      given("0:primary 1:down,uncounted 2:down,uncounted").replicas(1).expect("remove 2").expect("remove 1"),
    "scale to zero changes nothing": () => given(THREE).replicas(0).after("600s").expect("wait", "shutdown"),
    "nor does deleting the StatefulSet": () =>
      given(THREE)
        .with({ sets: [] })
        .pod(0, "terminating")
        .pod(1, "terminating")
        .pod(2, "terminating")
        .expect("wait", "shutdown"),
  }));

describe("what is not ours", () =>
  table({
    "a hand-set member is never removed": () =>
      ["priority=2", "hidden", "tag", "novote"].forEach((mark) =>
        given(`${DEAD},${mark}`).pod(2, "terminating").after("900s").expect("wait"),
      ),
    "a foreign member counts and is never changed": () =>
      given("0:primary 1:secondary x:down").after("900s").expect("wait"),
    "an arbiter stays, however long it is down": () =>
      given("0:primary 1:secondary 2:arbiter").state(2, "down").after("900s").expect("wait"),
    "the same name in another namespace is foreign": () =>
      given(`${THREE} 3:down`)
        .replicas(3)
        .pod(3, "absent")
        .edit(3, { host: "mongo-3.mongo.other.svc.cluster.local:27017" })
        .after("900s")
        .expect("wait"),
    "the zone tag does not make a member hand-set": () =>
      given(DEAD).zones("abc").pod(2, "absent").after("300s").expect("remove 2"),
  }));

describe("hysteresis", () =>
  table({
    "a return waits once, then votes when caught up": () =>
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
    "also with an empty disk": () =>
      given(DEAD).after("300s").expect("remove 2").state(2, "fresh").after("10s").expect("add 2"),
    "the health must be unbroken": () =>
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
    "the wait doubles up to ten minutes, and is forgiven after a quiet hour": () => {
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
    "a new primary makes a former member wait, not knowing why it left": () =>
      given("0:primary 1:secondary 2:outside").after("10s").expect("add 2"),
    "an API outage restarts the timers": () =>
      given(DEAD)
        .after("290s")
        .with({ apiDown: true })
        .after("600s")
        .expect("wait", "api-unavailable")
        .with({ apiDown: false })
        .after("300s")
        .expect("remove 2"),
    "so does an election": () => given(DEAD).after("290s").with({ term: 2 }).after("300s").expect("remove 2"),
    "so does a stalled process": () => given(DEAD).after("10s").with({ now: 400_000 }).after("300s").expect("remove 2"),
    "nothing is reconfigured until the last configuration is committed": () =>
      given("0:primary 1:fresh").with({ committed: false }).expect("wait", "uncommitted"),
    "a secondary's sidecar only watches": () => given(DEAD).from(1).after("900s").expect("wait", "following"),
    "the pause annotation holds everything": () =>
      ["true", " Yes ", "ture"].forEach((value) =>
        given("0:primary 1:fresh").replicas(2, { "mongo-k8s-sidecar/paused": value }).expect("wait", "paused"),
      ),
  }));
