// A set without a primary: when new addresses are forced, how long the sidecar waits first, and what the `recover` command plans.
import { describe, expect } from "vitest";
import { planRecover } from "../../../src/lifecycle/drop-voters.js";
import { FRESH, given, givenByIp, movedTo, CONNECTION_REFUSED, SILENT, table, THREE } from "../../support/given.js";

function moved(env = {}) {
  const set = givenByIp(THREE, env);
  for (const ordinal of [0, 1, 2]) movedTo(set, ordinal);
  return set;
}
const hosts = ({ members }) => members.map(({ host }) => host.split(":")[0]);
const NEWER = { position: { term: 2, seconds: 1, increment: 0 } };
const AVAILABLE = { MONGO_SIDECAR_RECOVERY: "available" };
const ALONE = "0:secondary 1:down 2:down";
const recover = ({ snapshot }) => planRecover(snapshot.view);

describe("without a primary", () =>
  table({
    "when every pod has a new IP, the sidecar of the pod with the lowest ordinal forces a reconfiguration to the new IPs":
      () =>
        expect(hosts(moved().after("1s").expect("force 0", "forced-addresses"))).toEqual([
          "10.0.1.0",
          "10.0.1.1",
          "10.0.1.2",
        ]),
    "when every pod has a new IP, only the sidecar of the pod with the lowest ordinal forces a reconfiguration": () =>
      moved().from(1).after("600s").expect("wait"),
    "a member with an empty volume keeps its old address in a forced reconfiguration to the pods' new IPs": () =>
      expect(hosts(moved().mongod(2, FRESH).after("1s").expect("force 0"))[2]).toBe("10.0.0.2"),
    "there is no forced reconfiguration to the pods' new IPs unless a majority of the voters answer and have their data":
      () => moved().mongod(1, SILENT).mongod(2, FRESH).after("600s").expect("wait", "needs-recover"),
    "a reconfiguration to the pods' new IPs is forced even when most members hold an older configuration, provided that it has the same voters as the newest":
      () => {
        const set = moved();
        set
          .mongod(2, { config: { ...set.config, version: 2 } })
          .after("1s")
          .expect("force 0");
      },
    "there is no forced reconfiguration to the pods' new IPs when only a minority holds a configuration with the latest list of voters":
      () => {
        const set = moved();
        const members = [...set.members, { ...set.member(0), id: 7, host: "10.0.0.7:27017", tags: {} }];
        set
          .mongod(2, { config: { ...set.config, version: 2, members } })
          .after("600s")
          .expect("wait", "needs-recover");
      },
    "there is no forced reconfiguration while the local mongod sees a primary": () =>
      given(THREE).from(1).pod(1, "terminating").after("600s").expect("wait", "following"),
    "there is no forced reconfiguration to the pods' new IPs while another pod's mongod sees a primary": () =>
      moved()
        .mongod(2, { ...given(THREE).snapshot.local, config: moved().config, statuses: [{ id: 0, state: "primary" }] })
        .after("600s")
        .expect("wait", "awaiting-admission"),
    "empty volumes and unreadable oplogs do not count towards the majority needed for a forced reconfiguration to new IPs":
      () =>
        ["empty", undefined].forEach((position) =>
          moved().mongod(1, { position }).mongod(2, { position }).after("600s").expect("wait", "needs-recover"),
        ),
    "pods of another set do not count towards the majority needed for a forced reconfiguration to new IPs": () => {
      const set = moved();
      [1, 2].forEach((ordinal) => set.mongod(ordinal, { config: { ...set.config, setId: "theirs" } }));
      set.after("600s").expect("wait", "needs-recover");
    },
    "terminating pods, starting mongods and unresolvable hosts do not count towards the majority needed for a forced reconfiguration to new addresses":
      () =>
        [
          moved().pod(1, "terminating"),
          moved().mongod(1, {
            kind: "loading",
            config: moved().config,
            position: { term: 1, seconds: 1, increment: 0 },
          }),
          moved().with({ resolves: false }),
        ].forEach((set) => set.mongod(2, SILENT).after("600s").expect("wait", "needs-recover")),
    "members without a vote do not count towards the majority needed for a forced reconfiguration to new IPs": () =>
      moved().edit(1, { votes: 0, priority: 0 }).mongod(2, SILENT).after("600s").expect("wait", "needs-recover"),
    "while a voter does not answer, a forced reconfiguration to new IPs uses a version above that of any forced configuration which that voter may hold":
      () =>
        expect(
          [moved(), moved().mongod(2, FRESH), moved().mongod(2, SILENT)].map(
            (set) => set.after("1s").plan.proposal.step.change.outranks,
          ),
        ).toEqual([false, false, true]),
    "no sidecar forces a reconfiguration to new IPs while the first voter in the member list does not answer, since only that voter's sidecar may force one when a voter is missing":
      () => moved().mongod(0, SILENT).from(1).after("600s").expect("wait", "needs-recover"),
    "a non-voter that does not answer does not delay a forced reconfiguration to new IPs, even if it comes first in the configuration's member list":
      () => moved().edit(0, { votes: 0, priority: 0 }).mongod(0, SILENT).from(1).after("1s").expect("force 1"),
    "an arbiter counts towards the majority needed for a forced reconfiguration to new IPs, although it has no data":
      () =>
        moved()
          .edit(1, { arbiter: true, priority: 0 })
          .mongod(1, { position: "empty" })
          .mongod(2, SILENT)
          .after("1s")
          .expect("force 0"),
    "there is no forced reconfiguration to new IPs when one of those IPs is still the address of a member that does not answer":
      () => moved().pod(1, { ip: "10.0.0.2" }).mongod(2, SILENT).after("600s").expect("wait"),
    "in a forced reconfiguration to new IPs, a pod keeps its own member _id even if it now has the old IP of another member":
      () =>
        expect(hosts(moved().pod(1, { ip: "10.0.0.2" }).after("1s").expect("force 0"))).toEqual([
          "10.0.1.0",
          "10.0.0.2",
          "10.0.1.2",
        ]),
    "the status that advises the `recover` command names the surviving pod with the newest data": () =>
      expect(given("0:secondary 1:secondary 2:down 3:down 4:down").mongod(1, NEWER).after("15s").plan.message).toMatch(
        /2 of 5 voters.*sidecar of mongo-1 to see what forcing would lose\.$/,
      ),
    "RECOVERY=available does not drop members whose pods are Ready, even if their mongods do not answer": () =>
      given(ALONE, AVAILABLE).after("900s").expect("wait", "needs-recover"),
    "with RECOVERY=available, of the surviving pods that have the newest data, only the first by name forces a reconfiguration":
      () =>
        given("0:secondary 1:secondary 2:down 3:down", AVAILABLE)
          .pod(2, "absent")
          .pod(3, "absent")
          .from(1)
          .after("900s")
          .expect("wait", "needs-recover"),
    "with RECOVERY=manual, there is no forced reconfiguration to the pods' new IPs": () =>
      moved({ MONGO_SIDECAR_RECOVERY: "manual" }).after("600s").expect("wait", "needs-recover"),
    "there is no forced reconfiguration when the voters can elect a primary": () =>
      given("0:secondary 1:secondary 2:down").after("600s").expect("wait"),
    "the status that advises the `recover` command says to bring voters back if too few answer, and otherwise to check the network":
      () =>
        expect(
          [ALONE, "0:secondary 1:secondary 2:down"].map((notation) => given(notation).after("15s").plan.message),
        ).toEqual([expect.stringContaining("Bring the others back"), expect.stringContaining("reach each other")]),
    "members that all started before their DNS names resolved, and so did not find themselves in the configuration, get it again by a forced reconfiguration":
      () => given(THREE).state(0, "outside").state(1, "outside").state(2, "outside").after("15s").expect("force 0"),
    "when only a minority of the voters is up, the sidecar reports that, and by default never forces a reconfiguration":
      () => given(ALONE).expect("wait", "no-primary").after("3600s").expect("wait", "needs-recover"),
    "when only a minority of the voters is up, the sidecar forces no reconfiguration, even if the other pods were scaled away":
      () => given(ALONE).replicas(1).pod(1, "absent").pod(2, "absent").after("3600s").expect("wait", "needs-recover"),
    "with RECOVERY=available, a set without a majority drops the voters that are gone after five minutes, by a forced reconfiguration":
      () =>
        expect(
          given(ALONE, { MONGO_SIDECAR_RECOVERY: "available" })
            .pod(1, "not-ready")
            .pod(2, "absent")
            .after("300s")
            .expect("force 0", "forced-recovery").members,
        ).toHaveLength(1),
  }));

describe("the wait before new IPs are forced", () => {
  const dueIn = (set) => set.expect("wait", "forced-addresses").plan.dueInMs;
  /** A scenario in which mongo-0 has kept its IP, mongo-1 has a new IP, and mongo-2 does not answer at its old IP. */
  const oneMoved = (uptime = 0, writeAgeMs = 0) =>
    movedTo(givenByIp(`0:secondary,up=${uptime} 1:secondary 2:down`), 1).mongod(0, { writeAgeMs });
  table({
    "a reconfiguration to new IPs is forced after a second when no voter is at its old IP": () =>
      expect(dueIn(moved())).toBe(1000),
    "a reconfiguration to new IPs is forced only after 15 s when a volume has no identity stamp, since that volume may be a copy":
      () => expect(dueIn(moved().mongod(1, { stamp: undefined }))).toBe(15_000),
    "the wait before a forced reconfiguration to new IPs counts either the mongod's uptime or the time that the sidecar has seen no primary, and never their sum":
      () => {
        const set = oneMoved(0, 600_000).after("8s");
        set.states.get(0).marks = ["up=8"];
        expect(dueIn(set)).toBe(7000);
      },
    "a reconfiguration to new IPs is forced in less than a second if UNHEALTHY_SECONDS is shorter than that": () =>
      expect(dueIn(moved({ MONGO_SIDECAR_UNHEALTHY_SECONDS: "0.5" }))).toBe(500),
    "a reconfiguration to new IPs is forced only after UNHEALTHY_SECONDS while the voters at their old IPs might elect a primary":
      () => expect(dueIn(oneMoved())).toBe(15_000),
    "a voter that refuses connections or is shutting down does not delay a forced reconfiguration to new IPs": () =>
      expect([CONNECTION_REFUSED, { kind: "stopping" }].map((mongod) => dueIn(oneMoved().mongod(2, mongod)))).toEqual([
        1000, 1000,
      ]),
    "the time for which a mongod has been up without a write counts towards the wait before a forced reconfiguration to new IPs, apart from 20 s in which an idle primary need not write":
      () =>
        expect([oneMoved(5, 600_000), oneMoved(600, 24_000), oneMoved(600, 600_000)].map(dueIn)).toEqual([
          10_000, 11_000, 1000,
        ]),
  });
});

describe("the `recover` command", () =>
  table({
    "the `recover` command drops the members that do not answer": () =>
      expect(recover(given(ALONE)).dropped.map(({ entry }) => entry.id)).toEqual([1, 2]),
    "the `recover` command needs a person to confirm by name the Ready pods and the members outside Kubernetes that it would drop":
      () =>
        expect(recover(given(`${ALONE} x:down`).pod(1, "not-ready").pod(3, "ready")).unconfirmed).toEqual([
          "mongo-2",
          "mongo-3",
          "dr.backup.example.com:27017",
        ]),
    "the `recover` command needs no confirmation to drop a Ready pod whose volume is shown to be empty": () =>
      expect(recover(given(ALONE).mongod(1, FRESH).pod(2, "absent")).unconfirmed).toEqual([]),
    "the `recover` command is refused while a mongod that refuses the sidecar's login sees a primary": () =>
      expect(
        recover(given(ALONE).mongod(1, { kind: "unauthorized", setName: "rs0", seesPrimary: true })).refusal,
      ).toContain("reachable from mongo-1"),
    "the `recover` command is refused while a primary is reachable": () =>
      expect(recover(given(THREE).from(1)).refusal).toContain("primary is reachable"),
    "the `recover` command is refused while another surviving pod has newer data": () =>
      expect(
        recover(
          given("0:secondary 1:secondary 2:down 3:down 4:down").mongod(1, {
            position: { term: 2, seconds: 1, increment: 0 },
          }),
        ).refusal,
      ).toContain("mongo-1 has newer data"),
    "the `recover` command drops a member whose volume is empty": () =>
      expect(
        recover(
          given(ALONE).mongod(1, { kind: "outside", config: given(ALONE).config, position: "empty" }),
        ).dropped.map(({ name }) => name),
      ).toEqual(["mongo-1", "mongo-2"]),
    "the `recover` command drops a member whose volume holds another set": () =>
      expect(
        recover(
          given(ALONE).mongod(1, { kind: "outside", config: { ...given(ALONE).config, setId: "theirs" }, ...NEWER }),
        ).dropped,
      ).toHaveLength(2),
    "the `recover` command is refused in a pod with an empty volume, and in an arbiter's pod": () =>
      expect(
        [given(ALONE).mongod(0, { position: "empty" }), given("0:arbiter 1:down 2:down")].map(
          (set) => recover(set).refusal,
        ),
      ).toEqual([expect.stringContaining("holds none"), expect.stringContaining("an arbiter")]),
    "the `recover` command adds back a former member that has the only data left": () =>
      expect(recover(given("0:outside 1:down 2:down")).change.members).toMatchObject([
        { votes: 1, priority: 1, host: expect.stringMatching(/^mongo-0\./) },
      ]),
    "the `recover` command is refused while a surviving member is starting, or its oplog cannot be read": () =>
      expect(
        [{ kind: "loading" }, { kind: "outside" }].map(
          (peer) => recover(given(ALONE).mongod(1, { ...peer, config: given(ALONE).config })).refusal,
        ),
      ).toEqual([
        expect.stringContaining("mongo-1 is still starting"),
        expect.stringContaining("mongo-1 cannot be read"),
      ]),
    "the `recover` command keeps a member that the local mongod can reach although the sidecar cannot": () =>
      ["secondary", "recovering"].forEach((state) =>
        expect(
          recover(given(`0:secondary 1:${state} 2:down 3:down`).mongod(1, SILENT).pod(2, "absent").pod(3, "absent")),
        ).toMatchObject({ change: { members: [{ id: 0 }, { id: 1 }] }, unconfirmed: [] }),
      ),
    "the `recover` command is refused if a member that only the local mongod can reach has newer data": () =>
      expect(
        recover(
          given("0:secondary 1:secondary 2:down 3:down")
            .mongod(1, SILENT)
            .mongod(0, { position: { term: 1, seconds: 5, increment: 0 } }),
        ).refusal,
      ).toContain("mongo-1 has newer data"),
    "the `recover` command keeps an arbiter, although an arbiter has no oplog position": () =>
      expect(
        recover(given("0:secondary 1:arbiter 2:down 3:down").mongod(1, { position: "empty" })).change.members,
      ).toMatchObject([{ id: 0 }, { id: 1, priority: 0 }]),
    "the `recover` command goes ahead when a majority is up but has no electable member": () =>
      expect(
        recover(given("0:secondary,hidden 1:secondary,hidden 2:down")).change.members.map(({ priority }) => priority),
      ).toEqual([1, 0]),
    "the `recover` command gives the member in whose pod it runs the vote and the priority that the sidecar had taken away":
      () =>
        expect(recover(given("0:secondary,priority=3,spare 1:down 2:down")).change.members).toMatchObject([
          { votes: 1, priority: 3 },
        ]),
    "the `recover` command lists the pods that it drops in the remaining members' tags, but not in the tags of a member outside Kubernetes":
      () =>
        expect(
          recover(
            given(`${ALONE} x:secondary,novote`)
              .edit(0, { tags: { sidecarGivenUp: "mongo-5" } })
              .pod(2, "absent")
              .pod(3, "ready"),
          ).change.members.map(({ tags }) => tags),
        ).toEqual([{ sidecarGivenUp: "mongo-5,mongo-1,mongo-2,mongo-3" }, {}]),
    "the `recover` command lists a surviving pod only once in the new configuration, even if that pod has a lost member's old IP":
      () => {
        const set = givenByIp("0:down 1:secondary 2:down")
          .from(1)
          .pod(0, "absent")
          .pod(2, "absent")
          .pod(1, { ip: "10.0.0.0" });
        const statuses = [{ id: 0, state: "secondary", self: true }];
        expect(hosts(recover(set.mongod(1, { statuses })).change)).toEqual(["10.0.0.0"]);
      },
    "the `recover` command forces a reconfiguration when the newest configuration is held only by a pod with a new IP, since it can never reach the other members":
      () => {
        const set = givenByIp("0:outside 1:secondary 2:secondary")
          .with({ members: givenByIp(THREE).members })
          .pod(0, { ip: "10.0.1.0" });
        expect(hosts(recover(set.mongod(0, { config: { ...set.config, version: 2 } })).change)).toEqual([
          "10.0.1.0",
          "10.0.0.1",
          "10.0.0.2",
        ]);
      },
    "the `recover` command needs no confirmation to drop a member at an IP that no pod has": () =>
      expect(recover(given("0:secondary x:down").edit(99, { host: "10.9.9.9:27017" })).unconfirmed).toEqual([]),
    "the `recover` command is refused while the voters can elect a primary without a forced reconfiguration": () =>
      expect(recover(given("0:secondary 1:secondary 2:down")).refusal).toContain("without force"),
    "the `recover` command makes a hidden member electable when it runs in that member's pod": () =>
      expect(recover(given("0:secondary,hidden 1:down 2:down")).change.members).toMatchObject([
        { votes: 1, priority: 1, hidden: false },
      ]),
  }));
