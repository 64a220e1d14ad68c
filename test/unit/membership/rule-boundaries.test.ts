// The rules at their edges.
import { describe, expect } from "vitest";
import { planRecover } from "../../../src/lifecycle/drop-voters.js";
import { FIVE, FRESH, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const DEAD = "0:primary 1:secondary 2:down";
const SEVEN = `${FIVE} 5:secondary 6:secondary`;
const arbiter = (set, ordinal) => set.option(ordinal, { arbiter: "yes" });
const dueSteps = (set) =>
  set.plan.due.map(({ step, subjects }) => `${step.change.kind} ${subjects.join(" ")}`.replaceAll("mongo-", ""));
const ids = ({ members }) => members.map(({ id }) => id);
const recover = (set) => planRecover(set.snapshot.view);
const withReports = (set) =>
  set
    .edit(2, { tags: { sidecarPod: "reports-0" } })
    .pod(2, "absent")
    .mongod(2, SILENT);
const HORIZON = { horizons: "outside={pod}.example.com:27017" };

describe("joining", () =>
  table({
    "ids count up, wrap at 255, and skip those in use": () =>
      expect(
        [7, 254, 255].map((id) => ids(given("0:primary 1:secondary 2:fresh").edit(1, { id }).expect("add 2"))[2]),
      ).toEqual([8, 255, 1]),
    "one pod is proposed once": () => expect(dueSteps(given("0:primary 1:fresh"))).toEqual(["add 1"]),
    "a pod's horizons are written only into a set that has them": () =>
      expect(
        [given("0:primary 1:fresh"), given("0:primary 1:fresh").edit(0, { horizons: { outside: "a:1" } })].map(
          (set) => set.option(1, HORIZON).expect("add 1").member(1).horizons,
        ),
      ).toEqual([{}, { outside: "mongo-1.example.com:27017" }]),
    "a pod that declares no vote gets no saved priority": () =>
      expect(given("0:primary 1:fresh").option(1, { votes: "0" }).expect("add 1").member(1).tags).toEqual({}),
    "nobody joins a primary that is about to be renamed": () =>
      expect(dueSteps(given("0:primary 1:fresh").edit(0, { host: "mongo-0:27017" }))).toEqual(["rename 0"]),
    "unless it cannot be": () =>
      given("0:primary 1:fresh").edit(0, { host: "mongo-0:27017" }).pod(0, "not-ready").expect("add 1"),
    "a second arbiter is not added": () => arbiter(given("0:primary 1:secondary 2:arbiter 3:fresh"), 3).expect("wait"),
    "an arbiter waits for a second voter, for other pods, and for members that sync": () =>
      expect(
        [
          "0:primary 9:fresh",
          "0:primary 1:secondary 2:fresh 9:fresh",
          "0:primary 1:secondary 2:syncing,spare 9:fresh",
        ].map((set) => dueSteps(arbiter(given(set), 9))),
      ).toEqual([[], ["add 2"], []]),
    "but not for one that is Pending, absent or a voter": () =>
      [
        given("0:primary 1:secondary 2:down,spare 9:fresh").pod(2, "pending"),
        given("0:primary 1:secondary 2:down,spare 9:fresh").pod(2, "absent"),
        given(`${THREE} 3:syncing 9:fresh`),
      ].forEach((set) => arbiter(set, 9).expect("add 9")),
  }));

describe("a new address", () =>
  table({
    "is not written for an excluded pod": () =>
      givenByIp(THREE).pod(2, { ip: "10.0.1.2", ready: false }).expect("wait"),
    "or for an empty voter": () =>
      expect(dueSteps(givenByIp(DEAD).pod(2, { ip: "10.0.1.2" }).mongod(2, FRESH))).toEqual(["demote 2"]),
    "but for an empty arbiter": () =>
      givenByIp(DEAD)
        .edit(2, { arbiter: true, priority: 0 })
        .pod(2, { ip: "10.0.1.2" })
        .mongod(2, FRESH)
        .expect("rename 2"),
    "waits while another member still has it": () => {
      const set = givenByIp(`${THREE} 3:down 4:down`).pod(3, { ip: "10.0.0.4" }).pod(4, "pending");
      set.mongod(3, { kind: "outside", config: set.config }).expect("wait");
    },
  }));

describe("leaving", () =>
  table({
    "a member whose StatefulSet is gone is retired once it has been down as long as a dead one": () =>
      withReports(givenByIp(`${DEAD},tag`))
        .edit(2, { priority: 2 })
        .after("300s")
        .expect("remove reports-0", "retired"),
    "not while that StatefulSet wants it": () =>
      withReports(givenByIp(DEAD))
        .edit(2, { priority: 2 })
        .with({ sets: [statefulSetManifest("mongo", 2), statefulSetManifest("reports", 1)] })
        .after("900s")
        .expect("wait"),
    "nor while its orphaned pods remain": () =>
      given(`${DEAD},tag`).with({ sets: [] }).pod(2, "absent").after("900s").expect("wait"),
    "a Deployment's pod is retired when it is gone and down": () => {
      const set = givenByIp(THREE)
        .edit(2, { tags: { sidecarPod: "mongo-abcde" } })
        .pod(2, "absent");
      set.expect("wait").state(2, "down").expect("remove abcde", "retired");
    },
    "list-only: a down member whose pod exists is not retired": () =>
      given(DEAD).listOnly().after("299s").expect("wait"),
    "the unhealthy are retired first, whatever their ids": () =>
      expect(dueSteps(given(`${FIVE} 5:down,spare 6:secondary,spare`).replicas(4)).slice(1)).toEqual([
        "remove 5",
        "remove 6",
        "remove 4",
      ]),
    "the primary is never evicted": () =>
      given("0:primary 1:secondary,priority=0 2:secondary,priority=0").pod(0, "not-ready").after("900s").expect("wait"),
    "and keeps its priority until it has handed over": () =>
      given("0:primary").option(0, { priority: "0" }).expect("wait", "no-successor"),
    "an update and a demotion are separate steps": () =>
      expect(dueSteps(given(THREE).option(1, { priority: "2" }).option(2, { votes: "0" }))).toEqual([
        "update 1",
        "demote 2",
      ]),
  }));

describe("votes", () =>
  table({
    "go to the higher priority first": () =>
      given("0:primary 1:secondary,spare 2:secondary,priority=2,spare").expect("promote 2"),
    "are not kept for a member in an equally full zone": () =>
      given("0:primary 1:fresh 2:fresh").zones("abb").expect("add 1 2").state(1, "secondary").expect("promote 1"),
    "a zone counts its healthy voters alone": () =>
      given("0:primary 1:secondary 2:down 3:secondary,spare 4:secondary,spare").zones("abcac").expect("promote 4"),
    "one of four is not taken while a spare is about to make five": () =>
      given(`${THREE} 3:secondary 4:secondary,spare`, { MONGO_SIDECAR_STABLE_SECONDS: "0" })
        .expect("promote 4")
        .expect("wait", "steady"),
    "nor is the primary's": () =>
      given("0:secondary 1:secondary 2:secondary 3:primary").after("10s").expect("demote 2"),
    "nor one of five": () => given(FIVE).after("60s").expect("wait", "steady"),
    "an absent one of two voters keeps its vote": () => given("0:primary 1:secondary").pod(1, "absent").expect("wait"),
  }));

describe("a handover", () =>
  table({
    "of two voters needs no majority without the primary": () =>
      given("0:primary 1:secondary").pod(0, "terminating").expect("handover 1"),
    "nor does that of a retired primary": () => given("0:secondary 1:down 2:primary").replicas(2).expect("handover 0"),
    "goes to a restarting pod only from a retired primary, and only if no other will do": () => {
      given("0:primary 1:secondary").pod(0, "terminating").pod(1, "not-ready").expect("wait", "no-successor");
      given("0:secondary,priority=2 1:secondary 2:primary").replicas(2).pod(0, "not-ready").expect("handover 1");
    },
    "never to a retired one": () => given("0:down 1:secondary 2:primary").replicas(1).pod(0, "absent").expect("wait"),
    "freezes nobody who could not win": () =>
      expect(given(`${THREE},hidden`).pod(0, "terminating").plan.proposal.step.change.freeze).toEqual([]),
    "gives no vote where a voter can take over": () =>
      given(`${THREE} 3:secondary,spare`).pod(0, "terminating").expect("handover 1"),
    "with seven voters, first takes a leaving member's vote to make room": () => {
      const set = given(
        `0:secondary,spare 1:secondary,hidden 2:arbiter 3:secondary,novote 4:primary 5:secondary,hidden 6:secondary,hidden 7:secondary,hidden 8:secondary,hidden`,
      );
      [2, 3, 4, 8].forEach((ordinal) => set.pod(ordinal, "terminating"));
      set.expect("redirect 3 8").expect("demote 8", "handover").expect("promote 0", "handover");
    },
    "and waits if none is leaving": () =>
      given(`0:secondary,spare 1:primary ${[2, 3, 4, 5, 6, 7].map((n) => `${n}:secondary,hidden`).join(" ")}`)
        .pod(1, "terminating")
        .expect("wait", "no-successor"),
    "is not early for the highest ordinal": () =>
      given("0:secondary 1:secondary 2:primary").listOnly().pod(0, "terminating").expect("redirect 0").expect("wait"),
  }));

describe("the preStop hook", () =>
  table({
    "holds while the pods are unknown": () =>
      expect(given(THREE).with({ apiDown: true }).staysBecause).toContain("cannot be listed"),
    "does not hold a pod for another's deletion": () =>
      expect(given(THREE).pod(1, "terminating").staysBecause).toBeUndefined(),
    "nor one whose mongod has exited, or is too old": () =>
      ["refused", "too-old"].forEach((cause) =>
        expect(given(THREE).pod(0, "terminating").mongod(0, { kind: "silent", cause }).staysBecause).toBeUndefined(),
      ),
    "holds a lone primary for a pod that could join and succeed it, and for no other": () =>
      expect(
        [
          given("0:primary 1:fresh"),
          given("0:primary 1:fresh").pod(1, "not-ready"),
          given("0:primary 1:fresh").option(1, { hidden: "yes" }),
        ].map((set) => set.pod(0, "terminating").staysBecause),
      ).toEqual(["it is still the primary", undefined, undefined]),
    "holds a voter for a primary that stays, although that is not Ready": () =>
      expect(given("0:primary 1:secondary").from(1).pod(0, "not-ready").pod(1, "terminating").staysBecause).toContain(
        "two voters",
      ),
    "holds a voter while there is no primary, but no other member": () =>
      expect(
        [1, 3].map(
          (ordinal) =>
            given("0:secondary 1:secondary 2:down 3:secondary,spare").from(ordinal).pod(ordinal, "terminating")
              .staysBecause,
        ),
      ).toEqual([expect.stringContaining("needed to elect"), undefined]),
    "does not hold an arbiter that is one of two voters": () =>
      expect(given("0:primary 1:arbiter").from(1).pod(1, "terminating").staysBecause).toBeUndefined(),
    "counts on a foreign voter, but not on a pod that no longer runs": () =>
      expect(
        [given("0:primary 1:secondary x:secondary"), given(THREE).pod(2, "pending")].map(
          (set) => set.from(1).pod(1, "terminating").staysBecause,
        ),
      ).toEqual([undefined, expect.stringContaining("majority")]),
  }));

describe("initiating", () =>
  table({
    "an eager pod does not wait for one that is Pending": () =>
      given("0:fresh 1:fresh", { MONGO_SIDECAR_BOOTSTRAP: "eager" }).pod(1, "pending").expect("initiate 0"),
    "waits for a retired pod that has started": () =>
      given("0:fresh 1:fresh").replicas(1).mongod(1, SILENT).after("600s").expect("wait", "awaiting-pods"),
    "a replaced pod restarts the list-only wait": () =>
      given("0:fresh 1:fresh").listOnly().after("2s").pod(1, { uid: "next" }).after("3s").expect("initiate 0"),
    "a fresh majority needs no caveat": () =>
      expect(given("0:fresh 1:fresh 2:fresh").pod(2, "pending").claims({}).after("60s").plan.message).toMatch(
        /holds a configuration\.$/,
      ),
    "the first ordinal is the StatefulSet's": () =>
      given("3:fresh")
        .from(3)
        .with({ sets: [statefulSetManifest("mongo", 1, {}, { ordinals: { start: 3 } })] })
        .expect("initiate 3"),
  }));

describe("recover", () =>
  table({
    "counts voters alone towards an election": () =>
      expect(recover(given("0:secondary 1:down 2:down 3:secondary,spare 4:secondary,spare")).dropped).toHaveLength(2),
    "leaves an election to a majority in which one member may stand": () =>
      expect(recover(given("0:secondary 1:secondary,hidden 2:down")).refusal).toContain("without force"),
    "does not make an eighth voter": () =>
      expect(
        recover(
          given(
            `${SEVEN.replace("primary", "secondary").replaceAll("secondary", "secondary,hidden")} 7:secondary,spare`,
          ).from(7),
        ).change.members[7],
      ).toMatchObject({ votes: 0 }),
    "a standalone mongod needs no naming": () =>
      expect(
        recover(given("0:secondary 1:down 2:down").mongod(1, { kind: "standalone" }).pod(2, "pending")).unconfirmed,
      ).toEqual([]),
    "keeps an arbiter that only its mongod can reach": () =>
      expect(
        recover(
          given("0:secondary 1:arbiter 2:down 3:down")
            .mongod(1, SILENT)
            .mongod(0, { position: { term: 1, seconds: 5, increment: 0 } }),
        ).change.members,
      ).toHaveLength(2),
  }));
