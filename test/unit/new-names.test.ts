// Every mongod is outside its configuration, which names the pods under an old service.
import { describe, expect, test } from "vitest";
import { check } from "../../src/executor/check.js";
import { runThatWrote } from "../../src/mongo/documents.js";
import { isStranded } from "../../src/runtime/readiness.js";
import { FRESH, fullName, given, SILENT, table } from "../support/given.js";
import { verdictOn } from "../support/verdict.js";

const position = { term: 1, seconds: 100, increment: 0 };
const oldName = (ordinal) => `mongo-${ordinal}.old.db.svc.cluster.local:27017`;
const RESTORE = { MONGO_SIDECAR_RECOVERY: "restore" };

function renamed({ state = "gone", runs = ["a", "b", "c"], env = {}, hostOf = oldName } = {}) {
  const set = given("0:down 1:down 2:down", env);
  for (const id of [0, 1, 2]) set.edit(id, { host: hostOf(id) });
  for (const [id, lastRun] of runs.entries())
    set.mongod(id, { kind: "outside", config: set.config, position, lastRun });
  return set.with({ extras: { oldAddresses: new Map([0, 1, 2].map((id) => [hostOf(id), state])) } });
}
const waits = (set, words) => set.after("400s").says("needs-recover", words);
const forces = (set) => set.after("15s").expect("force 0", "forced-addresses");
/** Under another StatefulSet's name, so that members and pods are matched by what is left over. */
const leftOver = () => renamed({ hostOf: (id) => `before-${id}.old.db.svc.cluster.local:27017` });

describe("by itself", () =>
  table({
    "the same volumes get their new names": () => {
      const { members } = renamed().after("15s").expect("force 0", "forced-addresses");
      expect(members.map(({ id, host }) => `${id} ${host}`)).toEqual(
        [0, 1, 2].map((id) => `${id} mongo-${id}.mongo.db.svc.cluster.local:27017`),
      );
    },
    "not beside the first set": () =>
      waits(renamed({ state: "member" }), /still answers as a member.*recover.*mongo-0/),
    "not while an old name is silent": () => waits(renamed({ state: "unknown" }), /may still be running/),
    "not from copies of one volume": () => waits(renamed({ runs: ["a", "a", "c"] }), /copies of one volume/),
    "not with a volume unseen": () => waits(renamed().pod(2, "absent"), /no running pod shows the volume of mongo-2/),
    "not from a restored claim": () =>
      waits(renamed().claims({ 1: { restored: true, createdAt: 200_000 } }), /data-mongo-1 was restored/),
    "from a restored claim that has been written to since, or one that is not restored or not theirs": () =>
      [
        { 1: { restored: true, createdAt: 99_000 } },
        { 1: { createdAt: 200_000 } },
        { 7: { restored: true, createdAt: 200_000 } },
      ].forEach((found) => forces(renamed().claims(found))),
    "not while the claims cannot be read": () =>
      renamed()
        .claims({ kind: "unknown" })
        .after("400s")
        .says("no-primary", /claims cannot be read/),
    "not while a new name does not resolve": () =>
      waits(renamed().with({ resolves: false }), /new name of mongo-0 does not resolve/),
    "not with a mongod that has not been restarted": () =>
      waits(renamed({ runs: ["a", undefined, "c"] }), /mongo-1 is not shown to have been restarted/),
    "not with a terminating pod, or a volume that cannot be read": () => {
      const unread = renamed();
      unread.mongod(2, { kind: "outside", config: unread.config });
      for (const set of [renamed().pod(2, "terminating"), unread])
        waits(set, /no running pod shows the volume of mongo-2/);
    },
    "members that are left over, if they are alike": () => {
      forces(leftOver());
      forces(renamed({ hostOf: (id) => `10.9.9.${id}:27017`, state: "unknown" }));
      forces(renamed().edit(2, { priority: 2 }));
      for (const changes of [{ priority: 2 }, { tags: { rack: "r1" } }])
        waits(leftOver().edit(2, changes), /the members differ/);
    },
    "and every other pod is shown to be empty": () => {
      forces(leftOver().replicas(4).pod(3, "ready").mongod(3, FRESH));
      for (const set of [leftOver().replicas(4), leftOver().pod(3, "ready").mongod(3, SILENT)])
        waits(set, /mongo-3 may also hold a volume of rs0/);
    },
    "not by taking a former member's volume for that of a member with another ordinal": () => {
      const onlyMember = (host) => {
        const set = given("0:down").edit(0, { host });
        set.mongod(0, { kind: "outside", config: set.config, position, lastRun: "a" });
        return set.with({ extras: { oldAddresses: new Map([[host, "gone"]]) } });
      };
      const { step } = onlyMember("before-0.old.db.svc.cluster.local:27017").after("15s").plan.proposal;
      expect(step.change.kind).toBe("force");
      for (const host of [oldName(1), "before-1.old.db.svc.cluster.local:27017"]) {
        const set = waits(onlyMember(host), /no running pod shows the volume of \w+-1\./);
        expect(check(step, set.snapshot, set.settings.rules)).toEqual([expect.stringContaining("keeps the voters")]);
      }
    },
    "the checker refuses copies too": () => {
      const { step } = renamed().after("15s").plan.proposal;
      const copies = renamed({ state: "member" });
      expect(check(step, copies.snapshot, copies.settings.rules)).toContain("only a person starts a set from copies");
    },
  }));

describe("the checker alone", () => {
  const moving = (set, ids = [0, 1, 2]) =>
    set.members.map((member) => (ids.includes(member.id) ? { ...member, host: fullName(member.id) } : member));
  const forcing = (set, members = moving(set)) =>
    verdictOn(set, { kind: "force", version: 1, members, outranks: true });
  const [UNPROVED, COPIES, TOLD] = ["keeps the voters", "from copies", "not told"].map((words) =>
    expect.stringContaining(words),
  );
  /** Beside a primary, mongo-2's pod has come back under a new service. */
  const renaming = (host, { state = "down", knows = ["other:27017", host], mongod } = {}) => {
    const set = given(`0:primary 1:secondary 2:${state}`).edit(2, { host }).with({ scope: "all" });
    const config = { ...set.config, members: knows.map((each) => ({ ...set.member(2), host: each })) };
    set.mongod(2, mongod ?? { kind: "outside", config, position });
    return verdictOn(set, { kind: "rename", members: moving(set, [2]) });
  };
  table({
    "passes a set that has moved": () => expect(forcing(renamed())).toEqual([]),
    "refuses copies of one volume": () => expect(forcing(renamed({ runs: ["a", "a", "c"] }))).toEqual([COPIES]),
    "refuses while an old name is silent, or was not asked": () =>
      [renamed({ state: "unknown" }), renamed().with({ extras: {} })].forEach((set) =>
        expect(forcing(set)).toEqual([UNPROVED]),
      ),
    "refuses a member that changes its ordinal, also by its tag": () => {
      const named = (id) => `before-${id === 2 ? 12 : id}.old.db.svc.cluster.local:27017`;
      const tagged = renamed({ hostOf: (id) => `10.9.9.${id}:27017` }).edit(2, { tags: { sidecarPod: "before-12" } });
      for (const set of [renamed({ hostOf: named }), tagged]) expect(forcing(set)).toEqual([UNPROVED]);
    },
    "passes members whose old names have no ordinal": () =>
      expect(forcing(renamed({ hostOf: (id) => `db-7${id}x.old.db.svc.cluster.local:27017` }))).toEqual([]),
    "in a restore, refuses to keep an address of the first set": () => {
      const set = renamed({ state: "member", env: RESTORE });
      expect([forcing(set), forcing(set, moving(set, [0, 1]))]).toEqual([[], [UNPROVED, COPIES, TOLD]]);
    },
    "is no restore while a mongod finds itself": () => {
      const set = renamed({ state: "member", env: RESTORE }).mongod(2, {}).state(2, "secondary");
      expect(forcing(set)).toEqual([UNPROVED, COPIES]);
    },
    "lets a primary rename a member that is down under its pod's own hostname": () =>
      [oldName(2), "MONGO-2.old:27017", "mongo-2.old.db:27017"].forEach((host) => expect(renaming(host)).toEqual([])),
    "and no other foreign member": () => {
      const refused = [
        renaming(oldName(7)),
        renaming("mongo-2.old.elsewhere.svc.cluster.local:27017"),
        renaming(oldName(2), { state: "secondary" }),
        renaming(oldName(2), { knows: ["other:27017"] }),
        renaming(oldName(2), { mongod: SILENT }),
      ];
      for (const verdict of refused) expect(verdict).toContain("a foreign member is not changed");
    },
  });
});

describe("with RECOVERY=restore", () =>
  table({
    "copies become a set": () =>
      renamed({ state: "member", env: RESTORE }).after("15s").expect("force 0", "forced-restore"),
    "beside empty volumes too": () =>
      expect(
        renamed({ env: RESTORE }).mongod(1, FRESH).mongod(2, FRESH).after("15s").expect("force 0", "forced-restore")
          .members,
      ).toHaveLength(1),
    "not before every pod has answered": () =>
      waits(renamed({ state: "member", env: RESTORE }).pod(2, "pending"), /recover/),
    "not while paused": () =>
      renamed({ state: "member", env: RESTORE })
        .replicas(3, { "mongo-k8s-sidecar/paused": "true" })
        .after("60s")
        .expect("wait", "paused"),
    "a lost majority is no restore": () =>
      waits(given("0:secondary 1:down 2:down", RESTORE).pod(1, "absent").pod(2, "absent"), /1 of 3 voters/),
  }));

describe("no dead ends", () => {
  const empty = () => given("0:syncing,spare 1:down").mongod(0, { initialSync: true, position: "empty" });
  table({
    "an arbiter is not told to recover": () =>
      waits(given("0:arbiter 1:down 2:down"), /Bring back mongo-1, mongo-2: scale up/),
    "nor is an empty member": () => waits(empty(), /Bring back mongo-1: scale up/),
    "which is Ready when OrderedReady would otherwise not start the pod with the data": () =>
      expect([empty(), empty().pod(1, "absent")].map(({ snapshot }) => isStranded(snapshot.view))).toEqual([
        false,
        true,
      ]),
  });
});

describe("a standalone's volume", () => {
  const NEW = "0:fresh 1:fresh 2:fresh";
  table({
    "initiates in place of the first pod": () => {
      given(NEW).unreplicated(1, "some").expect("wait");
      given(NEW).unreplicated(1, "some").from(1).with({ scope: "all" }).after("3s").expect("initiate 1");
    },
    "but not if it may not be primary": () =>
      given(NEW)
        .unreplicated(1, "some")
        .option(1, { priority: "0" })
        .says("standalone-volumes", /mongo-1 holds.*do not let it be primary/),
    "or may be erased, or is an arbiter's": () =>
      [{ "discard-data": "true" }, { arbiter: "true" }].forEach((option) =>
        given(NEW).unreplicated(1, "some").option(1, option).expect("initiate 0"),
      ),
    "users alone count when one volume has them": () => {
      const withUsers = (...ordinals) =>
        given(NEW).with({ unreplicatedBy: new Map(ordinals.map((each) => [each, { kind: "some", onlyUsers: true }])) });
      withUsers(1).expect("wait");
      withUsers(1, 2).expect("initiate 0");
    },
    "a volume that cannot be read yet holds up the set": () =>
      given(NEW)
        .with({ unreplicatedBy: new Map([[1, { kind: "unknown", passing: true }]]) })
        .says("awaiting-pods", /what mongo-1 holds/),
    "unless there are two": () =>
      given(NEW)
        .unreplicated(0, "some")
        .unreplicated(2, "some")
        .says("standalone-volumes", /mongo-0, mongo-2/),
  });
});

test.each([
  ["in an earlier run", [30, 10, 5], 20, "run at 10/1"],
  ["in the second in which an earlier run started", [30, 10, 5], 10, "run at 10/1"],
  ["in the second in which the present run started", [30, 10], 30, "run at 10/1"],
  ["in the present run", [30, 10], 31, undefined],
  ["before every start on record", [30, 10], 9, undefined],
])("the run that made a last write %s", (_when, seconds, writtenAt, run) => {
  const starts = seconds.map((second) => ({ _id: `run at ${second}`, pid: 1, startTime: new Date(second * 1000) }));
  expect(runThatWrote(starts, writtenAt)).toBe(run);
});

test("two mongods that start on one host in the same millisecond are two runs", () => {
  const runOf = (pid) =>
    runThatWrote(
      [30, 10].map((second) => ({ _id: `node-${second}000`, pid, startTime: new Date(second * 1000) })),
      20,
    );
  expect(runOf(100)).not.toBe(runOf(101));
});

describe("one member under an untagged IP", () => {
  function alone(claims?) {
    const set = given("0:down", { MONGO_SIDECAR_POD_LABELS: "app=mongo" }).edit(0, {
      host: "10.9.9.9:27017",
      tags: {},
    });
    set.mongod(0, { kind: "outside", config: set.config, position, lastRun: "a" });
    return claims ? set.claims(claims) : set;
  }
  const forcing = (set) =>
    verdictOn(set, { kind: "force", version: 1, members: [{ ...set.members[0], host: "10.0.0.0:27017" }] });
  table({
    "is renamed on the only claim, or on none": () =>
      [alone({ 0: {} }), alone({ 0: {}, 1: { bound: false } }), alone()].forEach(forces),
    "waits beside another claim, or while claims may not be read": () => {
      waits(alone({ 0: {}, 1: {} }), /data-mongo-1 may hold newer data.*recover/);
      waits(alone({ kind: "forbidden" }), /may not read claims.*verbs: \[get.*recover/);
    },
    "and the checker agrees": () =>
      expect(
        [alone({ 0: {} }), alone({ 0: {}, 1: {} }), alone({ kind: "forbidden" })].map((set) => forcing(set).length),
      ).toEqual([0, 1, 1]),
  });
});
