import { describe, expect } from "vitest";
import { planRecover } from "../../../src/lifecycle/drop-voters.js";
import { FRESH, given, givenByIp, movedTo, REFUSES, SILENT, table, THREE } from "../../support/given.js";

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
    "new addresses are forced, by the first pod": () =>
      expect(hosts(moved().after("1s").expect("force 0", "forced-addresses"))).toEqual([
        "10.0.1.0",
        "10.0.1.1",
        "10.0.1.2",
      ]),
    "and by no other": () => moved().from(1).after("600s").expect("wait"),
    "an empty disk keeps its old address": () =>
      expect(hosts(moved().mongod(2, FRESH).after("1s").expect("force 0"))[2]).toBe("10.0.0.2"),
    "not without a majority": () =>
      moved().mongod(1, SILENT).mongod(2, FRESH).after("600s").expect("wait", "needs-recover"),
    "also when most have missed a change of address": () => {
      const set = moved();
      set
        .mongod(2, { config: { ...set.config, version: 2 } })
        .after("1s")
        .expect("force 0");
    },
    "not when only a minority has the newest voters": () => {
      const set = moved();
      const members = [...set.members, { ...set.member(0), id: 7, host: "10.0.0.7:27017", tags: {} }];
      set
        .mongod(2, { config: { ...set.config, version: 2, members } })
        .after("600s")
        .expect("wait", "needs-recover");
    },
    "not while a primary is in sight": () =>
      given(THREE).from(1).pod(1, "terminating").after("600s").expect("wait", "following"),
    "or in a peer's sight": () =>
      moved()
        .mongod(2, { ...given(THREE).snapshot.local, config: moved().config, statuses: [{ id: 0, state: "primary" }] })
        .after("600s")
        .expect("wait", "awaiting-admission"),
    "not by counting empty disks, or oplogs that cannot be read": () =>
      ["empty", undefined].forEach((position) =>
        moved().mongod(1, { position }).mongod(2, { position }).after("600s").expect("wait", "needs-recover"),
      ),
    "or pods of another set": () => {
      const set = moved();
      [1, 2].forEach((ordinal) => set.mongod(ordinal, { config: { ...set.config, setId: "theirs" } }));
      set.after("600s").expect("wait", "needs-recover");
    },
    "or terminating pods, loading mongods, or names that do not resolve": () =>
      [
        moved().pod(1, "terminating"),
        moved().mongod(1, { kind: "loading", config: moved().config, position: { term: 1, seconds: 1, increment: 0 } }),
        moved().with({ resolves: false }),
      ].forEach((set) => set.mongod(2, SILENT).after("600s").expect("wait", "needs-recover")),
    "or members without a vote": () =>
      moved().edit(1, { votes: 0, priority: 0 }).mongod(2, SILENT).after("600s").expect("wait", "needs-recover"),
    "beside a silent voter, the first voter forces, and outranks any force of that one's": () =>
      expect(
        [moved(), moved().mongod(2, FRESH), moved().mongod(2, SILENT)].map(
          (set) => set.after("1s").plan.proposal.step.change.outranks,
        ),
      ).toEqual([false, false, true]),
    "and if the first voter is silent, nobody does": () =>
      moved().mongod(0, SILENT).from(1).after("600s").expect("wait", "needs-recover"),
    "a member without a vote is never the first voter": () =>
      moved().edit(0, { votes: 0, priority: 0 }).mongod(0, SILENT).from(1).after("1s").expect("force 1"),
    "an arbiter counts without data": () =>
      moved()
        .edit(1, { arbiter: true, priority: 0 })
        .mongod(1, { position: "empty" })
        .mongod(2, SILENT)
        .after("1s")
        .expect("force 0"),
    "not when a new address is still another member's": () =>
      moved().pod(1, { ip: "10.0.0.2" }).mongod(2, SILENT).after("600s").expect("wait"),
    "pods that have each other's old IPs keep their own members": () =>
      expect(hosts(moved().pod(1, { ip: "10.0.0.2" }).after("1s").expect("force 0"))).toEqual([
        "10.0.1.0",
        "10.0.0.2",
        "10.0.1.2",
      ]),
    "the report names the survivor with the newest data": () =>
      expect(given("0:secondary 1:secondary 2:down 3:down 4:down").mongod(1, NEWER).after("15s").plan.message).toMatch(
        /2 of 5 voters.*sidecar of mongo-1 to see what forcing would lose\.$/,
      ),
    "available does not give up Ready pods": () =>
      given(ALONE, AVAILABLE).after("900s").expect("wait", "needs-recover"),
    "and forces only on the newest survivor": () =>
      given("0:secondary 1:secondary 2:down 3:down", AVAILABLE)
        .pod(2, "absent")
        .pod(3, "absent")
        .from(1)
        .after("900s")
        .expect("wait", "needs-recover"),
    "not in manual recovery": () =>
      moved({ MONGO_SIDECAR_RECOVERY: "manual" }).after("600s").expect("wait", "needs-recover"),
    "not when the voters can elect": () => given("0:secondary 1:secondary 2:down").after("600s").expect("wait"),
    "the advice fits how many voters answer": () =>
      expect(
        [ALONE, "0:secondary 1:secondary 2:down"].map((notation) => given(notation).after("15s").plan.message),
      ).toEqual([expect.stringContaining("Bring the others back"), expect.stringContaining("reach each other")]),
    "members that all started without DNS are forced as they are": () =>
      given(THREE).state(0, "outside").state(1, "outside").state(2, "outside").after("15s").expect("force 0"),
    "a minority only reports": () =>
      given(ALONE).expect("wait", "no-primary").after("3600s").expect("wait", "needs-recover"),
    "also when the others were scaled away": () =>
      given(ALONE).replicas(1).pod(1, "absent").pod(2, "absent").after("3600s").expect("wait", "needs-recover"),
    "available recovers by itself": () =>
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
  /** Pod 0 has kept its IP, pod 1 has a new one, and pod 2 says nothing at its old one. */
  const oneMoved = (uptime = 0, writeAgeMs = 0) =>
    movedTo(givenByIp(`0:secondary,up=${uptime} 1:secondary 2:down`), 1).mongod(0, { writeAgeMs });
  table({
    "is a second when no voter is at its old one": () => expect(dueIn(moved())).toBe(1000),
    "but not beside a volume without a stamp, which may be a copy": () =>
      expect(dueIn(moved().mongod(1, { stamp: undefined }))).toBe(15_000),
    "a mongod's time and the sidecar's are not added up": () => {
      const set = oneMoved(0, 600_000).after("8s");
      set.states.get(0).marks = ["up=8"];
      expect(dueIn(set)).toBe(7000);
    },
    "or less, if UNHEALTHY_SECONDS is": () =>
      expect(dueIn(moved({ MONGO_SIDECAR_UNHEALTHY_SECONDS: "0.5" }))).toBe(500),
    "is UNHEALTHY_SECONDS while those at their old ones might elect": () => expect(dueIn(oneMoved())).toBe(15_000),
    "which one that refuses or is shutting down cannot": () =>
      expect([REFUSES, { kind: "stopping" }].map((mongod) => dueIn(oneMoved().mongod(2, mongod)))).toEqual([
        1000, 1000,
      ]),
    "the time for which a mongod has been up without a write counts, less an idle primary's 20 s": () =>
      expect([oneMoved(5, 600_000), oneMoved(600, 24_000), oneMoved(600, 600_000)].map(dueIn)).toEqual([
        10_000, 11_000, 1000,
      ]),
  });
});

describe("recover", () =>
  table({
    "drops the members that do not answer": () =>
      expect(recover(given(ALONE)).dropped.map(({ entry }) => entry.id)).toEqual([1, 2]),
    "wants by name the pods that are Ready, members or not, and foreign members": () =>
      expect(recover(given(`${ALONE} x:down`).pod(1, "not-ready").pod(3, "ready")).unconfirmed).toEqual([
        "mongo-2",
        "mongo-3",
        "dr.backup.example.com:27017",
      ]),
    "but not a Ready pod whose disk is shown to be empty": () =>
      expect(recover(given(ALONE).mongod(1, FRESH).pod(2, "absent")).unconfirmed).toEqual([]),
    "refuses while a peer that refuses the login sees a primary": () =>
      expect(
        recover(given(ALONE).mongod(1, { kind: "unauthorized", setName: "rs0", seesPrimary: true })).refusal,
      ).toContain("reachable from mongo-1"),
    "refuses while a primary is reachable": () =>
      expect(recover(given(THREE).from(1)).refusal).toContain("primary is reachable"),
    "refuses while a newer survivor exists": () =>
      expect(
        recover(
          given("0:secondary 1:secondary 2:down 3:down 4:down").mongod(1, {
            position: { term: 2, seconds: 1, increment: 0 },
          }),
        ).refusal,
      ).toContain("mongo-1 has newer data"),
    "an empty disk is no survivor": () =>
      expect(
        recover(
          given(ALONE).mongod(1, { kind: "outside", config: given(ALONE).config, position: "empty" }),
        ).dropped.map(({ name }) => name),
      ).toEqual(["mongo-1", "mongo-2"]),
    "nor is another set's": () =>
      expect(
        recover(
          given(ALONE).mongod(1, { kind: "outside", config: { ...given(ALONE).config, setId: "theirs" }, ...NEWER }),
        ).dropped,
      ).toHaveLength(2),
    "refuses on an empty disk or an arbiter": () =>
      expect(
        [given(ALONE).mongod(0, { position: "empty" }), given("0:arbiter 1:down 2:down")].map(
          (set) => recover(set).refusal,
        ),
      ).toEqual([expect.stringContaining("holds none"), expect.stringContaining("an arbiter")]),
    "a former member that has the last data left gets a new entry": () =>
      expect(recover(given("0:outside 1:down 2:down")).change.members).toMatchObject([
        { votes: 1, priority: 1, host: expect.stringMatching(/^mongo-0\./) },
      ]),
    "refuses while a survivor is starting, or cannot be read": () =>
      expect(
        [{ kind: "loading" }, { kind: "outside" }].map(
          (peer) => recover(given(ALONE).mongod(1, { ...peer, config: given(ALONE).config })).refusal,
        ),
      ).toEqual([
        expect.stringContaining("mongo-1 is still starting"),
        expect.stringContaining("mongo-1 cannot be read"),
      ]),
    "keeps a member that only its mongod can reach": () =>
      ["secondary", "recovering"].forEach((state) =>
        expect(
          recover(given(`0:secondary 1:${state} 2:down 3:down`).mongod(1, SILENT).pod(2, "absent").pod(3, "absent")),
        ).toMatchObject({ change: { members: [{ id: 0 }, { id: 1 }] }, unconfirmed: [] }),
      ),
    "and refuses if that one is ahead": () =>
      expect(
        recover(
          given("0:secondary 1:secondary 2:down 3:down")
            .mongod(1, SILENT)
            .mongod(0, { position: { term: 1, seconds: 5, increment: 0 } }),
        ).refusal,
      ).toContain("mongo-1 has newer data"),
    "keeps an arbiter, which has no position": () =>
      expect(
        recover(given("0:secondary 1:arbiter 2:down 3:down").mongod(1, { position: "empty" })).change.members,
      ).toMatchObject([{ id: 0 }, { id: 1, priority: 0 }]),
    "forces when the majority that is up has nobody who may stand": () =>
      expect(
        recover(given("0:secondary,hidden 1:secondary,hidden 2:down")).change.members.map(({ priority }) => priority),
      ).toEqual([1, 0]),
    "gives a spare its vote, and its priority": () =>
      expect(recover(given("0:secondary,priority=3,spare 1:down 2:down")).change.members).toMatchObject([
        { votes: 1, priority: 3 },
      ]),
    "records the pods that it gives up, on members of ours alone": () =>
      expect(
        recover(
          given(`${ALONE} x:secondary,novote`)
            .edit(0, { tags: { sidecarGivenUp: "mongo-5" } })
            .pod(2, "absent")
            .pod(3, "ready"),
        ).change.members.map(({ tags }) => tags),
      ).toEqual([{ sidecarGivenUp: "mongo-5,mongo-1,mongo-2,mongo-3" }, {}]),
    "a survivor at a lost member's old IP is counted once": () => {
      const set = givenByIp("0:down 1:secondary 2:down")
        .from(1)
        .pod(0, "absent")
        .pod(2, "absent")
        .pod(1, { ip: "10.0.0.0" });
      const statuses = [{ id: 0, state: "secondary", self: true }];
      expect(hosts(recover(set.mongod(1, { statuses })).change)).toEqual(["10.0.0.0"]);
    },
    "forces when only a pod that has moved holds the newest configuration": () => {
      const set = givenByIp("0:outside 1:secondary 2:secondary")
        .with({ members: givenByIp(THREE).members })
        .pod(0, { ip: "10.0.1.0" });
      expect(hosts(recover(set.mongod(0, { config: { ...set.config, version: 2 } })).change)).toEqual([
        "10.0.1.0",
        "10.0.0.1",
        "10.0.0.2",
      ]);
    },
    "an IP that no pod has needs no naming": () =>
      expect(recover(given("0:secondary x:down").edit(99, { host: "10.9.9.9:27017" })).unconfirmed).toEqual([]),
    "refuses while the voters can elect": () =>
      expect(recover(given("0:secondary 1:secondary 2:down")).refusal).toContain("without force"),
    "makes a hidden survivor electable": () =>
      expect(recover(given("0:secondary,hidden 1:down 2:down")).change.members).toMatchObject([
        { votes: 1, priority: 1, hidden: false },
      ]),
  }));
