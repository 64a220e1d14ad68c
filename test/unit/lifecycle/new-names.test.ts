// Volumes that start under names which are not in their configuration: moved sets, restored copies, and former standalones.
import { describe, expect } from "vitest";
import { check } from "../../../src/executor/checker.js";
import { planRecover } from "../../../src/lifecycle/drop-voters.js";
import { mayNeverFindSyncSource } from "../../../src/runtime/readiness.js";
import { FRESH, fullName, given, SILENT, table } from "../../support/given.js";
import { brokenInvariants } from "../../support/broken-invariants.js";

const position = { term: 1, seconds: 100, increment: 0 };
const oldName = (ordinal) => `mongo-${ordinal}.old.db.svc.cluster.local:27017`;
const RESTORE = { MONGO_SIDECAR_RECOVERY: "restore" };

function renamed({ state = "gone", volumes = ["a", "b", "c"], env = {}, hostOf = oldName } = {}) {
  const set = given("0:down 1:down 2:down", env);
  for (const id of [0, 1, 2]) set.edit(id, { host: hostOf(id) });
  for (const [id, volumeId] of volumes.entries()) {
    const stamp = volumeId && {
      volumeId,
      setId: "ours",
      memberId: id,
      host: hostOf(id),
      claims: [{ volume: `pv-${id}` }],
      generation: 0,
    };
    set.mongod(id, { kind: "outside", config: set.config, position, stamp });
  }
  return set.with({ extras: { oldAddresses: new Map([0, 1, 2].map((id) => [hostOf(id), state])) } });
}
const waits = (set, words) => set.after("400s").expectMessage("needs-recover", words);
const forces = (set) => set.after("15s").expect("force 0", "forced-addresses");
/**
 * The members are named after another StatefulSet, so that only the identity stamps in the volumes (each volume's record of its set
 * and member) show which pod is which member.
 */
const otherFamily = () => renamed({ hostOf: (id) => `before-${id}.old.db.svc.cluster.local:27017` });

describe("forcing new names without a person", () =>
  table({
    "a set whose own volumes have moved to pods with new hostnames gets those hostnames by a forced reconfiguration":
      () => {
        const { members } = renamed().after("15s").expect("force 0", "forced-addresses");
        expect(members.map(({ id, host }) => `${id} ${host}`)).toEqual(
          [0, 1, 2].map((id) => `${id} mongo-${id}.mongo.db.svc.cluster.local:27017`),
        );
      },
    "new hostnames are not forced into the configuration while an old hostname still answers as a member": () =>
      waits(renamed({ state: "member" }), /still answers as a member.*recover.*mongo-0/),
    "new hostnames are not forced into the configuration while an old hostname times out, since a member may still run there":
      () => waits(renamed({ state: "unknown" }), /may still be running/),
    "new hostnames are not forced into the configuration when two pods hold copies of one volume": () =>
      waits(renamed({ volumes: ["a", "a", "c"] }), /copies of one volume/),
    "new hostnames are not forced into the configuration while a member's volume is on no running pod": () =>
      waits(renamed().pod(2, "absent"), /no running pod shows the volume of mongo-2/),
    "new hostnames are not forced into the configuration when a member's data is on another PersistentVolume than the identity stamp in that data names":
      () => waits(renamed().claims({ 1: { volume: "pv-9" } }), /written on another volume, pv-1/),
    "new hostnames are not forced into the configuration when a volume claim was restored from a snapshot": () =>
      waits(
        renamed().claims({ 1: { restored: true, createdAt: 200_000, volume: "pv-1" } }),
        /data-mongo-1 was restored/,
      ),
    "a volume is not taken for a copy, and so does not prevent a forced reconfiguration to new hostnames, if it was never restored from a snapshot, was written to since its restore, or belongs to no pod":
      () =>
        [
          { 1: { restored: true, createdAt: 99_000, volume: "pv-1" } },
          { 1: { createdAt: 200_000, volume: "pv-1" } },
          { 7: { restored: true, createdAt: 200_000 } },
        ].forEach((found) => forces(renamed().claims(found))),
    "new hostnames are not forced into the configuration while the volume claims cannot be read": () =>
      renamed()
        .claims({ kind: "unknown" })
        .after("400s")
        .expectMessage("no-primary", /claims cannot be read/),
    "new hostnames are not forced into the configuration while one of them does not resolve": () =>
      waits(renamed().with({ resolves: false }), /new name of mongo-0 does not resolve/),
    "new hostnames are not forced into the configuration when a member's volume has no identity stamp that names its member":
      () => waits(renamed({ volumes: ["a", undefined, "c"] }), /volume of mongo-1 has no identity stamp.*recover/),
    "new hostnames are not forced into the configuration while a pod is terminating, or its oplog cannot be read":
      () => {
        const unread = renamed();
        unread.mongod(2, { kind: "outside", config: unread.config });
        for (const set of [renamed().pod(2, "terminating"), unread])
          waits(set, /no running pod shows the volume of mongo-2/);
      },
    "after a change of hostnames, members are matched to pods by the identity stamps in their volumes, whatever their names, order and options":
      () => {
        forces(otherFamily().edit(2, { priority: 2 }));
        forces(renamed({ hostOf: (id) => `10.9.9.${id}:27017`, state: "unknown" }));
        const swapped = otherFamily();
        const [first, second] = [1, 2].map((ordinal) => swapped.mongods.get(ordinal));
        expect(forces(swapped.mongod(1, second).mongod(2, first)).members.map(({ host }) => host)).toEqual(
          [0, 2, 1].map(fullName),
        );
      },
    "after a change of hostnames, volumes without identity stamps are matched to no member, and the `recover` command starts a set from the newest volume":
      () => {
        const set = renamed({
          volumes: [undefined, undefined, undefined],
          hostOf: (id) => `before-${id}.old.db:27017`,
        });
        waits(set, /no volume has an identity stamp.*recover/);
        expect(planRecover(set.snapshot.view)).toMatchObject({
          separate: true,
          unconfirmed: [],
          change: { members: [{ host: fullName(0) }] },
        });
      },
    "after a change of hostnames, a former member's volume is not mistaken for that of the member that now has the same _id":
      () => {
        const set = otherFamily();
        Object.assign(set.mongods.get(2).stamp, { host: "before-7.old.db.svc.cluster.local:27017" });
        waits(set, /no running pod shows the volume of before-2/);
      },
    "the safety checker refuses a forced reconfiguration to new hostnames on volumes that are copies": () => {
      const { step } = renamed().after("15s").plan.proposal;
      const copies = renamed({ state: "member" });
      expect(check(step, copies.snapshot, copies.settings.policy)).toContain(
        "only a person starts a set from copies of its volumes",
      );
    },
  }));

describe("the safety checker's own rules for new hostnames", () => {
  const withNewNames = (set, ids = [0, 1, 2]) =>
    set.members.map((member) => (ids.includes(member.id) ? { ...member, host: fullName(member.id) } : member));
  const invariantsBrokenByForce = (set, members = withNewNames(set)) =>
    brokenInvariants(set, { kind: "force", version: 1, members, outranks: true });
  const [UNPROVED, COPIES, TOLD] = ["keeps the voters", "from copies", "not told"].map((words) =>
    expect.stringContaining(words),
  );
  /** A scenario in which the set has a primary, and mongo-2's pod has come back under a new headless Service. */
  const invariantsBrokenByRename = (host, { state = "down", knows = ["other:27017", host], mongod } = {}) => {
    const set = given(`0:primary 1:secondary 2:${state}`).edit(2, { host }).with({ scope: "all" });
    const config = { ...set.config, members: knows.map((each) => ({ ...set.member(2), host: each })) };
    set.mongod(2, mongod ?? { kind: "outside", config, position });
    return brokenInvariants(set, { kind: "rename", members: withNewNames(set, [2]) });
  };
  table({
    "the safety checker allows a forced reconfiguration to new hostnames when the set has moved there with its own volumes":
      () => expect(invariantsBrokenByForce(renamed())).toEqual([]),
    "the safety checker refuses a forced reconfiguration to new hostnames on two copies of one volume": () =>
      expect(invariantsBrokenByForce(renamed({ volumes: ["a", "a", "c"] }))).toEqual([COPIES]),
    "the safety checker refuses a forced reconfiguration to new hostnames while an old hostname times out, or was not checked":
      () =>
        [renamed({ state: "unknown" }), renamed().with({ extras: {} })].forEach((set) =>
          expect(invariantsBrokenByForce(set)).toEqual([UNPROVED]),
        ),
    "the safety checker refuses a forced reconfiguration to new hostnames when a volume lacks the identity stamp that names its member":
      () => {
        const sets = [renamed({ volumes: ["a", undefined, "c"] }), renamed(), renamed()];
        sets[1].mongods.get(2).stamp.memberId = 7;
        sets[2].mongods.get(2).stamp.host = "other:1";
        for (const set of sets) expect(invariantsBrokenByForce(set)).toEqual([UNPROVED]);
      },
    "the safety checker refuses to start a set from restored volumes if its configuration keeps an address of the original set":
      () => {
        const set = renamed({ state: "member", env: RESTORE });
        expect([invariantsBrokenByForce(set), invariantsBrokenByForce(set, withNewNames(set, [0, 1]))]).toEqual([
          [],
          [UNPROVED, COPIES, TOLD],
        ]);
      },
    "even with RECOVERY=restore, the safety checker refuses a forced reconfiguration of copied volumes while one of the mongods still finds its own address in the old configuration, and so is a member of the original set":
      () => {
        const set = renamed({ state: "member", env: RESTORE }).mongod(2, {}).state(2, "secondary");
        expect(invariantsBrokenByForce(set)).toEqual([UNPROVED, COPIES]);
      },
    "the safety checker lets the primary change the host of a member that is down, if the old host begins with the hostname of that member's pod":
      () =>
        [oldName(2), "MONGO-2.old:27017", "mongo-2.old.db:27017"].forEach((host) =>
          expect(invariantsBrokenByRename(host)).toEqual([]),
        ),
    "the safety checker refuses to change the host of a member that is not shown to be one of the pods": () => {
      const refused = [
        invariantsBrokenByRename(oldName(7)),
        invariantsBrokenByRename("mongo-2.old.elsewhere.svc.cluster.local:27017"),
        invariantsBrokenByRename(oldName(2), { state: "secondary" }),
        invariantsBrokenByRename(oldName(2), { knows: ["other:27017"] }),
        invariantsBrokenByRename(oldName(2), { mongod: SILENT }),
      ];
      for (const verdict of refused)
        expect(verdict).toContain("a foreign member (one that runs outside the set's pods) is not changed");
    },
  });
});

describe("with RECOVERY=restore", () =>
  table({
    "with RECOVERY=restore, copies of a running set's volumes are started as a separate replica set": () =>
      renamed({ state: "member", env: RESTORE }).after("15s").expect("force 0", "forced-restore"),
    "with RECOVERY=restore, one restored volume becomes a set although the other volumes are empty": () =>
      expect(
        renamed({ env: RESTORE }).mongod(1, FRESH).mongod(2, FRESH).after("15s").expect("force 0", "forced-restore")
          .members,
      ).toHaveLength(1),
    "with RECOVERY=restore, no set is started before every pod has answered": () =>
      waits(renamed({ state: "member", env: RESTORE }).pod(2, "pending"), /recover/),
    "with RECOVERY=restore, no set is started while the StatefulSet is paused": () =>
      renamed({ state: "member", env: RESTORE })
        .replicas(3, { "mongo-k8s-sidecar/paused": "true" })
        .after("60s")
        .expect("wait", "paused"),
    "RECOVERY=restore causes no forced reconfiguration in a set that has only lost its majority": () =>
      waits(given("0:secondary 1:down 2:down", RESTORE).pod(1, "absent").pod(2, "absent"), /1 of 3 voters/),
  }));

describe("a pod without the set's data", () => {
  const empty = () => given("0:syncing,spare 1:down").mongod(0, { initialSync: true, position: "empty" });
  table({
    "when only an arbiter is left, the status says to bring back the members with data, and does not advise the `recover` command":
      () => waits(given("0:arbiter 1:down 2:down"), /Bring back mongo-1, mongo-2: scale up/),
    "when only a member without data is left, the status says to bring back the member with data, and does not advise the `recover` command":
      () => waits(empty(), /Bring back mongo-1: scale up/),
    "the pod of a member without data is Ready when OrderedReady would otherwise not start the pod with the data": () =>
      expect([empty(), empty().pod(1, "absent")].map(({ snapshot }) => mayNeverFindSyncSource(snapshot.view))).toEqual([
        false,
        true,
      ]),
    "the pod of a member without data is Ready when no member has data, so that the StatefulSet goes on to start the later pods, where a removed member's volume may hold the data":
      () => {
        const set = empty();
        expect(mayNeverFindSyncSource(set.mongod(1, set.snapshot.local).snapshot.view)).toBe(true);
      },
  });
});

describe("a standalone's volume", () => {
  const NEW = "0:fresh 1:fresh 2:fresh";
  table({
    "a pod with a former standalone's data initiates the set in place of the pod with the lowest ordinal": () => {
      given(NEW).unreplicated(1, "some").expect("wait");
      given(NEW).unreplicated(1, "some").from(1).with({ scope: "all" }).after("3s").expect("initiate 1");
    },
    "no set is initiated when the pod with a former standalone's data may not be primary": () =>
      given(NEW)
        .unreplicated(1, "some")
        .option(1, { priority: "0" })
        .expectMessage("standalone-volumes", /mongo-1 holds.*do not let it be primary/),
    "a former standalone's data does not decide which pod initiates the set when its pod has the discard-data annotation, or is an arbiter":
      () =>
        [{ "discard-data": "true" }, { arbiter: "true" }].forEach((option) =>
          given(NEW).unreplicated(1, "some").option(1, option).expect("initiate 0"),
        ),
    "a pod whose volume has users but no other data initiates the set, as a former standalone would, only if no other volume has users":
      () => {
        const withUsers = (...ordinals) =>
          given(NEW).with({
            unreplicatedBy: new Map(ordinals.map((each) => [each, { kind: "some", onlyUsers: true }])),
          });
        withUsers(1).expect("wait");
        withUsers(1, 2).expect("initiate 0");
      },
    "no set is initiated while the sidecar cannot yet read whether a mongod that has never been in a set holds data":
      () =>
        given(NEW)
          .with({ unreplicatedBy: new Map([[1, { kind: "unknown", temporary: true }]]) })
          .expectMessage("awaiting-pods", /what mongo-1 holds/),
    "no set is initiated when two pods each hold a former standalone's data": () =>
      given(NEW)
        .unreplicated(0, "some")
        .unreplicated(2, "some")
        .expectMessage("standalone-volumes", /mongo-0, mongo-2/),
  });
});

describe("a one-member set whose host is an IP without a tag that names its pod", () => {
  function alone(claims?) {
    const set = given("0:down", { MONGO_SIDECAR_POD_LABELS: "app=mongo" }).edit(0, {
      host: "10.9.9.9:27017",
      tags: {},
    });
    set.mongod(0, { kind: "outside", config: set.config, position });
    return claims ? set.claims(claims) : set;
  }
  const invariantsBrokenByForce = (set) =>
    brokenInvariants(set, { kind: "force", version: 1, members: [{ ...set.members[0], host: "10.0.0.0:27017" }] });
  table({
    "a one-member set whose volume has no identity stamp gets its new IP by a forced reconfiguration when no other volume claim can hold data":
      () => [alone({ 0: {} }), alone({ 0: {}, 1: { bound: false } }), alone()].forEach(forces),
    "a one-member set whose volume has no identity stamp is not reconfigured to its new IP if another volume claim exists, or claims may not be read":
      () => {
        waits(alone({ 0: {}, 1: {} }), /data-mongo-1 may hold newer data.*recover/);
        waits(alone({ kind: "forbidden" }), /may not read claims.*verbs: \[get.*recover/);
      },
    "a one-member set whose volume has no identity stamp is not reconfigured to its new IP on a hostPath volume, or while another pod is still to be created":
      () => {
        waits(alone().pod(0, { hostPath: "/data" }), /no claim shows whether there are others/);
        waits(alone({ 0: {} }).replicas(2), /mongo-1 may hold newer data/);
        expect(invariantsBrokenByForce(alone().pod(0, { hostPath: "/data" }))).toHaveLength(1);
      },
    "the safety checker lets a one-member set whose volume has no identity stamp get a new IP only when its volume claim is shown to be the only one":
      () =>
        expect(
          [alone({ 0: {} }), alone({ 0: {}, 1: {} }), alone({ kind: "forbidden" })].map(
            (set) => invariantsBrokenByForce(set).length,
          ),
        ).toEqual([0, 1, 1]),
  });
});

describe("an old set's volumes beside a second set", () => {
  /** A scenario in which the renamed set has no primary, and the new pod mongo-3 holds a replica set of its own. */
  function besideSecondSet(state: string, name = "rs0") {
    const { local } = given(`3:${state}`).from(3).snapshot;
    const config = { ...local.config, name, setId: "theirs" };
    return renamed()
      .pod(3, {})
      .replicas(4)
      .mongod(3, { ...local, config });
  }
  table({
    "new hostnames are not forced into an old set's configuration while another pod holds a set of the same name that has a primary":
      () =>
        besideSecondSet("primary")
          .after("400s")
          .expectMessage(
            "two-sets",
            /holds a set without a primary, and another set among the pods has one, so nothing is forced/,
          ),
    "new hostnames are forced into a set's configuration although another pod is the primary of a set with another name":
      () => forces(besideSecondSet("primary", "rs1")),
  });
});

describe("a volume without an identity stamp, under a new hostname", () => {
  const unstamped = (notation) => {
    const set = given(notation).edit(0, { host: oldName(0) });
    set.mongod(0, { kind: "outside", config: set.config, position });
    return set.with({ extras: { oldAddresses: new Map([[oldName(0), "gone"]]) } });
  };
  table({
    "a one-member set whose volume has no identity stamp gets its new hostname by a forced reconfiguration when its pod is the only pod":
      () => forces(unstamped("0:down")),
    "a one-member set whose volume has no identity stamp does not get its new hostname while there is a second pod, even an empty one":
      () =>
        waits(
          unstamped("0:down 1:fresh"),
          /volume of mongo-0 has no identity stamp that shows it to be that of mongo-0\.old/,
        ),
  });
});

table({
  "new hostnames are not forced into the configuration while a member's mongod is still loading that configuration":
    () => {
      const set = renamed();
      set.mongod(2, { ...set.mongods.get(2), kind: "loading" });
      waits(set, /no running pod shows the volume of mongo-2/);
    },
});
