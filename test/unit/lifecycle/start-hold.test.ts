// When the sidecar's startup probe lets a mongod on an empty volume start, and when it makes that mongod wait because its vote could
// elect a member that lacks writes.
import { describe, expect } from "vitest";
import { holdMongodStart } from "../../../src/lifecycle/start-hold.js";
import {
  FIVE,
  FRESH,
  given,
  givenByIp,
  PAUSED,
  CONNECTION_REFUSED,
  SILENT,
  table,
  THREE,
  wrote,
} from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const HELD = { ...CONNECTION_REFUSED, emptyVolume: true };
const inParallel = (set, replicas = set.pods.size) =>
  set.with({ sets: [statefulSetManifest("mongo", replicas, {}, { podManagementPolicy: "Parallel" })] });
/** A scenario for the sidecar of mongo-2, whose volume is empty. */
const emptied = (notation, make = given, env = {}) =>
  inParallel(make(notation, env)).from(2).mongod(2, HELD).pod(2, "not-ready");
const starts = (set) => expect(set.plan.state.mayStart).toBe(true);
function isHeld(set, words: RegExp) {
  expect(set.expectMessage("start-held", words).plan.state.mayStart).toBeUndefined();
}
const WITH_PRIMARY = "0:primary 1:secondary 2:down";
const NO_PRIMARY = "0:down 1:secondary 2:down";
const NO_SET = "0:fresh 1:fresh 2:fresh";

describe("beside a primary, a mongod on an emptied volume", () =>
  table({
    "a mongod on an emptied volume does not start while its member has a vote": () =>
      isHeld(emptied(WITH_PRIMARY), /The primary takes that vote first/),
    "a mongod that its sidecar keeps from starting on an empty volume is named in the other pods' status": () =>
      expect(emptied(WITH_PRIMARY).from(0).status().findings).toMatchObject([{ pod: "mongo-2", reason: "start-held" }]),
    "the primary's sidecar takes away a member's vote at once when that member's sidecar reports an empty volume": () =>
      emptied(WITH_PRIMARY).from(0).expect("demote 2", "empty-disk"),
    "a mongod on an emptied volume starts once a majority has committed the configuration that takes its vote away":
      () => {
        isHeld(emptied(`${WITH_PRIMARY},spare`).with({ committed: false }), /primary takes/);
        starts(emptied(`${WITH_PRIMARY},spare`));
      },
    "a mongod on an empty volume starts at once if it is not a member": () =>
      starts(emptied("0:primary 1:secondary 2:fresh")),
    "a mongod on an emptied volume starts at once if a majority write needs every data-bearing voter, so that no other voter can lack one":
      () => ["1:primary 2:down", "0:arbiter 1:primary 2:down"].forEach((notation) => starts(emptied(notation))),
    "a mongod on an emptied volume starts at once at a new IP, where no candidate asks for its vote": () =>
      starts(emptied(WITH_PRIMARY, givenByIp).pod(2, { ip: "10.0.1.2" })),
    "a mongod on an emptied volume starts at once if the primary is outside Kubernetes": () =>
      starts(emptied("0:secondary 1:secondary 2:down 3:secondary x:primary")),
    "a mongod on an emptied volume starts at once if it is an arbiter, or the set is paused": () => {
      starts(emptied(WITH_PRIMARY).option(2, { arbiter: "true" }));
      starts(emptied(WITH_PRIMARY).replicas(3, PAUSED));
    },
    "a mongod on an empty volume does not start while the pods cannot be listed": () =>
      expect(emptied(`${WITH_PRIMARY},spare`).with({ apiDown: true }).plan.state.mayStart).toBeUndefined(),
    "a mongod on an empty volume that has been allowed to start stays allowed, even if its member then gets a vote":
      () => {
        const set = emptied(`${WITH_PRIMARY},spare`);
        starts(set);
        starts(set.edit(2, { votes: 1 }));
      },
  }));

describe("without a primary, a mongod on an emptied volume", () =>
  table({
    "without a primary, a mongod on an emptied volume does not start while a voter with data is down, and the `recover` command is advised":
      () => isHeld(emptied(NO_PRIMARY), /mongo-0 may have the only copy of some writes.*recover/),
    "without a primary, a mongod on an emptied volume does not start while one voter lags behind another": () =>
      isHeld(emptied(FIVE).state(0, "secondary").mongod(3, HELD).mongod(4, HELD).mongod(1, wrote(1)), /still copying/),
    "without a primary, a mongod on an emptied volume starts when every voter with data has the same newest write":
      () => starts(emptied(NO_PRIMARY).mongod(0, HELD)),
    "under OrderedReady, a mongod on an emptied volume starts if a later pod is waiting for its pod to be Ready":
      () => {
        const first = () => given("0:down 1:secondary 2:down").from(0).mongod(0, HELD).pod(2, "absent");
        starts(first());
        isHeld(inParallel(first(), 3), /mongo-2 may have/);
      },
    "other sidecars see a mongod that is kept from starting on an empty volume as having no data, so that mongod does not keep the `recover` command from running":
      () => expect(emptied(NO_PRIMARY).from(1).snapshot.view.members[2].data).toBe("empty"),
  }));

describe("where no pod shows a set, a mongod on an empty volume", () =>
  table({
    "where no running mongod holds a replica set, a mongod on an empty volume starts when every other volume is shown to be empty":
      () => starts(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {} }).mongod(0, HELD).mongod(1, FRESH)),
    "a mongod on an empty volume starts without waiting for a Pending pod whose volume claim is new": () =>
      starts(
        emptied(NO_SET)
          .pod(1, "pending")
          .claims({ 0: {}, 1: { createdAt: 0, provisioned: true }, 2: {} }),
      ),
    "where no running mongod holds a replica set, a mongod on an empty volume does not start while a volume claim's contents are unknown":
      () => {
        isHeld(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {} }).mongod(1, SILENT), /data-mongo-1 may hold a set/);
        isHeld(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {}, 4: {} }), /data-mongo-4 may hold a set/);
      },
    "a mongod on an empty volume does not start while a running pod does not answer, whether or not the Role may read claims":
      () => {
        isHeld(emptied(NO_SET).mongod(1, SILENT), /mongo-1 may hold a set/);
        isHeld(emptied(NO_SET).claims({ kind: "forbidden" }).mongod(1, SILENT), /data-mongo-1 may hold a set/);
      },
    "where no running mongod holds a replica set, a mongod on an empty volume does not start while the volume claims cannot be read":
      () => isHeld(emptied(NO_SET).claims({ kind: "unknown", detail: "500" }), /cannot be read \(500\)/),
    "a mongod on an empty volume does not start while a member of a set refuses the sidecar's login": () =>
      isHeld(
        emptied(NO_SET).mongod(1, {
          kind: "unauthorized",
          cause: "login",
          detail: "wrong key",
          setName: "rs0",
          serving: true,
        }),
        /refuses the login/,
      ),
    "with BOOTSTRAP=eager, a mongod on an empty volume starts although another pod does not answer": () =>
      starts(emptied(NO_SET, given, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).mongod(1, SILENT)),
  }));

describe("a mongod whose volume has data", () =>
  table({
    "a mongod whose volume has data is never held back from starting": () =>
      given(THREE).from(2).mongod(2, CONNECTION_REFUSED).expect("wait", "mongod-unreachable"),
  }));

describe("whether an emptied member's vote can do harm", () => {
  const SEES_PRIMARY = { kind: "unauthorized", setName: "rs0", serving: true, seesPrimary: true };
  const TAKES_VOTE = /The primary takes that vote first\.$/;
  table({
    "the status of a mongod that is kept from starting on an empty volume names the pod, the risk of its vote, and what must happen first":
      () =>
        emptied(WITH_PRIMARY).expectMessage(
          "start-held",
          "The volume of mongo-2 is empty, so its mongod does not start while its vote could elect a member that lacks writes. " +
            "The primary takes that vote first.",
        ),
    "a mongod on an emptied volume that is one of two voters starts at once, however many members have no vote": () =>
      starts(emptied("1:primary 2:down 3:secondary,novote")),
    "a mongod on an emptied volume starts at once among three voters with data and an arbiter, since a majority write needs all three":
      () => starts(emptied(`${WITH_PRIMARY} 3:arbiter`)),
    "a mongod on an empty volume that is not a member does not start until the configuration without it is committed":
      () => isHeld(emptied("0:primary 1:secondary 2:fresh").with({ committed: false }), TAKES_VOTE),
    "a mongod on an emptied volume does not start while the primary cannot be asked whether the removal of its vote is committed":
      () => isHeld(emptied(`${WITH_PRIMARY},spare`).mongod(0, SILENT), TAKES_VOTE),
    "a mongod on an emptied volume does not start while a primary exists, even if only a mongod that refuses the sidecar's login sees that primary":
      () => isHeld(emptied(NO_PRIMARY).mongod(0, SEES_PRIMARY), TAKES_VOTE),
    "a mongod on an emptied volume is still kept from starting when another pod, and not its own, is an arbiter": () =>
      isHeld(emptied(`${WITH_PRIMARY} 3:secondary 4:arbiter`).option(4, { arbiter: "true" }), TAKES_VOTE),
    "a mongod on an emptied volume is kept from starting even if StatefulSets cannot be read": () =>
      isHeld(emptied(WITH_PRIMARY).listOnly(), TAKES_VOTE),
    "a mongod on an emptied volume does not start while its vote can harm either of two sets among the pods": () => {
      const { local } = given("3:primary").snapshot;
      const otherSet = { ...local, config: { ...local.config, setId: "theirs" } };
      isHeld(emptied(`${WITH_PRIMARY} 3:outside`).mongod(3, otherSet), TAKES_VOTE);
    },
    "without a primary, the status of a mongod that is kept from starting on an empty volume names every data-bearing voter that does not answer":
      () =>
        isHeld(
          emptied(`${NO_PRIMARY} 3:down 4:secondary`),
          /There is no primary, and mongo-0, mongo-3 may have the only copy/,
        ),
    "without a primary, a mongod on an emptied volume does not start while a pod's last write is known only from heartbeats":
      () => isHeld(emptied("0:secondary 1:secondary 2:down").mongod(1, SILENT), /and mongo-1 may have the only copy/),
    "without a primary, a mongod on an emptied volume starts only if heartbeats show a voter outside Kubernetes as up, with the same last write as the other voters":
      () => {
        starts(emptied("1:secondary 2:down x:secondary"));
        isHeld(emptied("1:secondary 2:down x:secondary,lag"), /still copying/);
        isHeld(emptied("1:secondary 2:down x:down"), /and dr\.backup\.example\.com:27017 may have the only copy/);
      },
    "without a primary, a mongod on an emptied volume starts without waiting for an arbiter or a non-voter that is down":
      () =>
        starts(emptied("0:secondary 1:secondary 2:down 3:secondary 4:down 5:down,novote").edit(4, { arbiter: true })),
    "if StatefulSets cannot be read, a mongod on an emptied volume is allowed to start while a member with a higher ordinal has no pod, since OrderedReady may be holding that pod back":
      () => starts(given("0:down 1:secondary 2:down").from(0).mongod(0, HELD).pod(2, "absent").listOnly()),
  });
});

describe("whether a set may exist that no pod shows", () => {
  const ALL_CLAIMS = { 0: {}, 1: {}, 2: {} };
  table({
    "under OrderedReady, the mongod on pod 0's empty volume starts although the contents of a later pod's volume claim are unknown":
      () => starts(given("0:fresh").replicas(3).mongod(0, HELD).claims({ 0: {}, 1: {} })),
    "a mongod on an empty volume starts beside a standalone, or a mongod that refuses the login and is in no set":
      () => {
        for (const mongod of [{ kind: "standalone" }, { kind: "unauthorized", cause: "login", serving: false }]) {
          starts(emptied(NO_SET).mongod(1, mongod));
          starts(emptied(NO_SET).claims(ALL_CLAIMS).mongod(1, mongod));
        }
      },
    "a mongod on an empty volume starts when the other mongods run with --replSet but have never been in a set": () =>
      starts(emptied(NO_SET)),
    "a mongod on an empty volume starts without waiting for a pod that has never started, if that pod has no volume claim or claims may not be read":
      () => {
        starts(emptied(NO_SET).pod(1, "pending"));
        starts(emptied(NO_SET).pod(1, "pending").claims({ kind: "forbidden" }));
      },
    "the status of a mongod that is kept from starting on an empty volume names each volume claim that may hold a set, rather than that claim's pod, and says what to do":
      () =>
        isHeld(
          emptied(NO_SET).claims(ALL_CLAIMS).mongod(0, SILENT).mongod(1, SILENT),
          /writes\. data-mongo-0, data-mongo-1 may hold a set, and no running mongod shows that yet\. Scale up or repair those pods/,
        ),
    "the status of a mongod that is kept from starting on an empty volume names the pod whose mongod refuses the sidecar's login":
      () =>
        isHeld(
          emptied(NO_SET).mongod(1, { kind: "unauthorized", cause: "login", detail: "wrong key", setName: "rs0" }),
          /writes\. mongo-1's mongod refuses the login \(wrong key\)\.$/,
        ),
  });
});

describe("what the sidecar reads and does while it keeps a mongod from starting", () => {
  const turnOf = (set) => holdMongodStart(set.snapshot, set.memory, { policy: set.settings.policy });
  table({
    "to decide whether a mongod on an empty volume may start, the sidecar queries the other mongods, and reads no volume claim if one of those holds a set":
      () => {
        const { probes, claimsAsked } = emptied(WITH_PRIMARY).claims({}).snapshot;
        expect([[...probes.keys()], claimsAsked]).toEqual([["mongo-0", "mongo-1"], []]);
      },
    "to decide whether a mongod on an empty volume may start, the sidecar reads the volume claims of the first 50 ordinals when no pod holds a set":
      () => expect(emptied(NO_SET).claims({}).snapshot.claimsAsked).toHaveLength(50),
    "a sidecar that keeps its mongod from starting on an empty volume changes no user, setting or certificate meanwhile":
      () => expect(turnOf(emptied(WITH_PRIMARY)).skipsDeclarationsAndStamp).toBe(true),
    "the sidecar reconciles again at once after it lets a mongod on an empty volume start": () =>
      expect(emptied(`${WITH_PRIMARY},spare`).plan.nextPassInMs).toBe(0),
  });
});

describe("a removed member that still has its old configuration", () => {
  /** A scenario in which version 2 of the configuration has dropped mongo-3, whose mongod still acts as a member by version 1. */
  function withRemovedMember(increment: number, config = {}, notation = "0:secondary 1:secondary 2:down") {
    const { local } = given("0:down 1:down 2:down 3:secondary").from(3).snapshot;
    const set = emptied(`${notation} 3:outside`).with({ version: 2 }).mongod(0, wrote(5)).mongod(1, wrote(5));
    return set.mongod(3, { ...local, ...wrote(increment), config: { ...local.config, ...config } });
  }
  table({
    "without a primary, a mongod on an emptied volume does not start while its vote could elect a removed member that lacks writes":
      () =>
        isHeld(
          withRemovedMember(4),
          /There is no primary, and mongo-3 could still be elected under an older configuration/,
        ),
    "a mongod on an emptied volume starts beside a removed member with an old configuration, if that member has every write":
      () => [5, 6].forEach((increment) => starts(withRemovedMember(increment))),
    "a mongod on an emptied volume starts beside a removed member that lacks writes, if the set has a primary and the emptied member has no vote":
      () => starts(withRemovedMember(4, {}, `${WITH_PRIMARY},spare`)),
    "a mongod on an emptied volume is not kept from starting by a lagging member of another replica set, whose configuration has a lower version":
      () => starts(withRemovedMember(4, { setId: "theirs", members: given("3:primary").members })),
  });
});

describe("an emptied member that is the set's only voter", () => {
  const onlyVoter = () => emptied("0:secondary,novote 1:secondary,novote 2:down");
  table({
    "the only voter starts on an emptied volume when all the members without a vote have the same newest write": () =>
      starts(onlyVoter()),
    "the only voter does not start on an emptied volume while it might copy its data from a non-voting member that lags":
      () => isHeld(onlyVoter().mongod(0, wrote(1)), /still copying/),
    "the only voter with data starts on an emptied volume without waiting for an arbiter, which has no writes to copy":
      () => starts(emptied("0:secondary,novote 1:down 2:down").edit(1, { arbiter: true })),
  });
});

describe("with BOOTSTRAP=eager, where no pod shows a set", () => {
  const besideSilentPod = (claims) =>
    emptied(NO_SET, given, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).claims(claims).mongod(1, SILENT);
  table({
    "with BOOTSTRAP=eager and a Role that may not read volume claims, a mongod on an empty volume starts although a pod with a claim does not answer":
      () => starts(besideSilentPod({ kind: "forbidden" })),
    "even with BOOTSTRAP=eager, a mongod on an empty volume does not start while a volume claim that the sidecar can read may hold a set":
      () => isHeld(besideSilentPod({ 0: {}, 1: {}, 2: {} }), /data-mongo-1 may hold a set/),
  });
});
