// When the primary role moves although its pod is not leaving, and when writes stall beside an arbiter.
import { describe, expect } from "vitest";
import { planSwitchover } from "../../../src/lifecycle/switchover.js";
import { awaitsDns } from "../../../src/runtime/readiness.js";
import { FIVE, given, givenByIp, SILENT, table, THREE } from "../../support/given.js";

describe("a primary that is not Ready", () =>
  table({
    "hands over after 15 s": () =>
      given(THREE).pod(0, "not-ready").after("15s").expect("handover 1", "primary-not-ready"),
    "not with a higher priority, if that would leave one member that may stand": () =>
      given("0:primary,priority=2 1:secondary 2:arbiter").pod(0, "not-ready").after("900s").expect("wait"),
    "not while Ready flaps": () => {
      const set = given(THREE);
      for (let round = 0; round < 5; round++) set.pod(0, "not-ready").after("14s").pod(0, "ready").after("1s");
      set.expect("wait", "steady");
    },
    "not when most pods are not Ready": () =>
      given(THREE).pod(0, "not-ready").pod(1, "not-ready").after("900s").expect("wait"),
    "with a higher priority, it abstains until it has lost its vote": () => {
      const abstainMs = (set) => set.pod(0, "not-ready").after("15s").plan.proposal.step.change.abstainMs;
      expect([given(THREE), given("0:primary,priority=2 1:secondary 2:secondary")].map(abstainMs)).toEqual([
        10_000, 330_000,
      ]);
      given("0:secondary,priority=2 1:primary 2:secondary")
        .pod(0, "not-ready")
        .after("300s")
        .expect("demote 0", "dead");
    },
  }));

const revised = (set, ...revisions) => {
  for (const [ordinal, revision] of revisions.entries())
    set.pod(ordinal, { labels: { "controller-revision-hash": revision } });
  return set;
};
const SECOND = "0:secondary 1:primary 2:secondary";

describe("in a rollout", () =>
  table({
    "a leaving primary chooses a pod that is already updated": () =>
      expect(revised(given(SECOND), "a", "a", "b").pod(1, "terminating").plan.proposal.step.change).toMatchObject({
        successor: "mongo-2",
        freeze: ["mongo-0"],
      }),
    "unless another has a higher priority": () =>
      revised(given("0:secondary,priority=2 1:primary 2:secondary"), "a", "a", "b")
        .pod(1, "terminating")
        .expect("handover 0"),
    "without the hook, the primary that goes next moves to an updated pod beforehand": () =>
      revised(givenByIp(THREE), "a", "a", "b")
        .pod(1, "terminating")
        .expect("redirect 1")
        .expect("handover 2", "handover"),
    "also once the pod before it has gone": () =>
      revised(givenByIp(THREE), "a", "a", "b").pod(1, "absent").state(1, "down").expect("handover 2"),
    "not to a pod whose new mongod is not back, although heartbeats still show its old one": () => {
      const refusing = { ...SILENT, cause: "refused" };
      for (const start of [given, givenByIp]) {
        const rolling = () => revised(start(THREE), "a", "a", "b").pod(1, "absent").state(1, "down");
        const { config } = rolling();
        for (const mongod of [refusing, { kind: "loading", config }, { kind: "outside", config }])
          rolling().mongod(2, mongod).expect("wait");
      }
      const moved = revised(givenByIp(THREE), "a", "a", "b").pod(2, { ip: "10.0.1.2" }).mongod(2, SILENT);
      moved.pod(1, "absent").state(1, "down").expect("wait");
    },
    "the set is not at rest while heartbeats show the last pod at its old address": () => {
      const set = givenByIp(THREE)
        .pod(2, { ip: "10.0.1.2" })
        .mongod(2, { ...SILENT, cause: "refused" });
      expect(set.says("settling", /Watching mongo-2/).status().health).toBe("degraded");
    },
    "a leaving primary does not choose a pod whose new mongod is not back": () =>
      revised(given("0:secondary 1:secondary 2:secondary 3:primary 4:secondary"), "a", "a", "a", "a", "b")
        .mongod(4, { ...SILENT, cause: "refused" })
        .pod(3, "terminating")
        .expect("handover 0"),
    "not when a pod below a canary fails its probe": () =>
      revised(givenByIp(THREE), "a", "a", "b").pod(1, "not-ready").expect("wait"),
    "not with the hook": () =>
      revised(givenByIp(THREE), "a", "a", "b").pod(0, { hook: true }).pod(1, "absent").state(1, "down").expect("wait"),
    "not while a higher pod is still to be replaced": () =>
      revised(givenByIp(FIVE), "a", "a", "a", "a", "b").pod(3, "absent").state(3, "down").expect("wait"),
    "not when the rollout has stopped at a partition": () =>
      revised(givenByIp(THREE), "a", "b", "b").expect("wait", "steady"),
    "with no updated pod yet, and IP names, it moves down": () => {
      const rolling = (set, updateRevision) => {
        set.sets[0].status = { updateRevision };
        return revised(set, "a", "a", "a").pod(2, "terminating").expect("redirect 2");
      };
      rolling(givenByIp(SECOND), "b").expect("handover 0");
      rolling(givenByIp(SECOND), "a").expect("wait");
      rolling(given(SECOND), "b").expect("wait");
    },
    "a member at a new IP is told to fetch the configuration, four times a second for ten seconds": () => {
      const set = givenByIp(THREE).state(2, "outside").pod(1, "terminating");
      set.expect("announce 2", "address-changed", { result: "refused" }).with({ now: 249 }).expect("wait", "settling");
      set.with({ now: 250 }).expect("announce 2").with({ now: 10_000 }).expect("wait");
    },
    "but not unless a pod is terminating, or with DNS names": () => {
      givenByIp(THREE).state(2, "outside").expect("wait");
      given(THREE).state(2, "outside").pod(1, "terminating").expect("wait");
    },
    "a restarted voter is not Ready until the primary has reached its name, or 40 s have passed": () => {
      const waits = (set, uptimeSeconds, heardMsAgo?) => {
        const { local } = set.from(1).snapshot;
        return awaitsDns({
          ...local,
          statuses: local.statuses.map((each) => ({ ...each, uptimeSeconds, heardMsAgo })),
        });
      };
      expect([waits(given(THREE), 39), waits(given(THREE), 40), waits(given(THREE), 1, 0)]).toEqual([
        true,
        false,
        false,
      ]);
      expect([waits(givenByIp(THREE), 1), waits(given("0:primary 1:secondary,spare"), 1)]).toEqual([false, false]);
    },
  }));

const ONE_COPY = { MONGO_SIDECAR_ONE_COPY_WRITES: "true" };
const PSA = "0:primary 1:down 2:arbiter";

describe("where a person allows writes on one copy beside an arbiter, the secondary that stalls majority writes", () =>
  table({
    "loses its vote after 15 s": () =>
      given(PSA, ONE_COPY)
        .mongod(1, { kind: "silent", cause: "refused" })
        .after("15s")
        .expect("demote 1", "writes-stalled"),
    "is removed if it is silent": () => given(PSA, ONE_COPY).after("15s").expect("remove 1", "writes-stalled"),
    "unless that would lose its options": () =>
      given("0:primary 1:down,tag 2:arbiter", ONE_COPY).after("15s").expect("demote 1"),
    "must come back if the primary has never made a majority write": () =>
      given(PSA, ONE_COPY)
        .with({ committed: false })
        .after("15s")
        .says("no-safe-step", /wait for mongo-1.*bring that member back/),
    "keeps its vote while the arbiter could not learn of the change": () =>
      given(`${PSA},deaf`, ONE_COPY).after("900s").expect("wait", "no-safe-step"),
    "the time counts from its last heartbeat": () => {
      const set = given(PSA, ONE_COPY);
      const statuses = set.snapshot.local.statuses.map((each) => ({
        ...each,
        ...(each.id === 1 && { heardMsAgo: 11_000 }),
      }));
      expect(set.mongod(0, { statuses }).plan.dueInMs).toBe(4000);
    },
    "gets its vote back first, and its priority once that is committed": () => {
      const set = given("0:primary 1:secondary,spare 2:arbiter").expect("promote 1");
      expect(set.member(1)).toMatchObject({ votes: 1, priority: 0 });
      set.with({ committed: false }).expect("wait", "uncommitted").with({ committed: true }).expect("update 1");
      expect(set.member(1)).toMatchObject({ votes: 1, priority: 1 });
    },
  }));

const switching = (set, to?) => planSwitchover(set.with({ scope: "all" }).snapshot.view, to);
const refusing = (set, to, refusal) =>
  expect(switching(set, to)).toEqual({ kind: "refusal", refusal: expect.stringContaining(refusal) });

describe("a switchover", () =>
  table({
    "goes to the named pod, and freezes the others": () =>
      expect(switching(given(THREE).from(1), "mongo-2").step).toMatchObject({
        target: "mongo-0",
        change: { successor: "mongo-2", freeze: ["mongo-1"], unopposed: true },
      }),
    "or to the first that can take the role": () =>
      expect(switching(given("0:primary 1:secondary,lag 2:secondary")).step.change.successor).toBe("mongo-2"),
    "is refused with the reason": () => {
      refusing(given(`${THREE},lag`), "mongo-2", "mongo-2 is not caught up (10 s behind).");
      refusing(given(`${THREE},hidden`), "mongo-2", "mongo-2 is hidden.");
      refusing(given(`${THREE},spare`), "mongo-2", "mongo-2 has no vote.");
      refusing(given(`${THREE},priority=0`), "mongo-2", "mongo-2 has priority 0.");
      refusing(given(THREE).pod(2, "terminating"), "mongo-2", "mongo-2 is leaving.");
      refusing(given(THREE).pod(2, "not-ready"), "mongo-2", "mongo-2 is not Ready.");
      refusing(given(THREE).pod(2, "absent"), "mongo-2", "mongo-2 has no pod.");
      refusing(given(THREE).mongod(2, { kind: "unauthorized" }), "mongo-2", "mongo-2 does not answer");
      refusing(given("0:primary 1:down 2:arbiter"), undefined, "mongo-1 is not healthy; mongo-2 is an arbiter.");
      refusing(
        given("0:primary,priority=2 1:secondary"),
        "mongo-1",
        "mongo-0 would take the role with its priority of 2",
      );
      refusing(given(THREE), "mongo-7", "The members are mongo-0, mongo-1, mongo-2.");
      refusing(given("0:primary"), undefined, "the only member");
      refusing(given(`${THREE} 3:down 4:down`).pod(2, "terminating"), "mongo-1", "Too few voters");
      refusing(given("0:secondary 1:secondary"), undefined, "No primary");
      refusing(given(THREE).replicas(3, { "mongo-k8s-sidecar/paused": "true" }), undefined, "paused");
    },
  }));

describe("beside an arbiter, a majority write needs both members with data unless a person says otherwise", () =>
  table({
    "a secondary that is down keeps its vote for good, and the status names the setting": () =>
      given(PSA)
        .after("900s")
        .says("no-safe-step", /Majority writes wait for mongo-1.*MONGO_SIDECAR_ONE_COPY_WRITES=true/),
    "a secondary whose pod is stuck Terminating keeps its vote": () =>
      given(PSA).pod(1, "terminating").after("900s").expect("wait", "no-safe-step"),
    "a secondary whose volume was emptied keeps its vote": () =>
      given("0:primary 1:syncing 2:arbiter")
        .mongod(1, { initialSync: true })
        .after("900s")
        .expect("wait", "no-safe-step"),
    "a secondary that is scaled away is removed": () =>
      given("0:primary 1:arbiter 2:down").pod(2, "absent").replicas(2).expect("remove 2", "retired"),
    "a secondary whose pod declares no vote loses it": () =>
      given("0:primary 1:secondary 2:arbiter").option(1, { votes: "0" }).expect("demote 1", "options-changed"),
    "one of three members with data loses its vote, since two copies remain": () =>
      given("0:primary 1:secondary 2:down 3:arbiter").after("15s").expect("remove 2", "writes-stalled"),
  }));
