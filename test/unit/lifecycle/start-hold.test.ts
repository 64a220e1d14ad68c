// The start-up hold: when a mongod on an empty volume may start.
import { describe, expect } from "vitest";
import { FIVE, FRESH, given, givenByIp, PAUSED, REFUSES, SILENT, table, THREE, wrote } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const HELD = { ...REFUSES, emptyVolume: true };
const inParallel = (set, replicas = set.pods.size) =>
  set.with({ sets: [statefulSetManifest("mongo", replicas, {}, { podManagementPolicy: "Parallel" })] });
/** Seen from the sidecar of mongo-2, whose volume is empty. */
const emptied = (notation, make = given, env = {}) =>
  inParallel(make(notation, env)).from(2).mongod(2, HELD).pod(2, "not-ready");
const starts = (set) => expect(set.plan.state.mayStart).toBe(true);
function isHeld(set, words: RegExp) {
  expect(set.says("start-held", words).plan.state.mayStart).toBeUndefined();
}
const WITH_PRIMARY = "0:primary 1:secondary 2:down";
const NO_PRIMARY = "0:down 1:secondary 2:down";
const NO_SET = "0:fresh 1:fresh 2:fresh";

describe("beside a primary, a mongod on an emptied volume", () =>
  table({
    "a mongod on an emptied volume does not start while its member has a vote": () =>
      isHeld(emptied(WITH_PRIMARY), /The primary takes that vote first/),
    "a mongod that is held back from starting is named in the other pods' status": () =>
      expect(emptied(WITH_PRIMARY).from(0).status().findings).toMatchObject([{ pod: "mongo-2", reason: "start-held" }]),
    "the primary takes a member's vote at once when that member's sidecar reports an empty volume": () =>
      emptied(WITH_PRIMARY).from(0).expect("demote 2", "empty-disk"),
    "a mongod on an emptied volume starts once the configuration without its vote is committed": () => {
      isHeld(emptied(`${WITH_PRIMARY},spare`).with({ committed: false }), /primary takes/);
      starts(emptied(`${WITH_PRIMARY},spare`));
    },
    "a mongod on an empty volume starts at once if it is no member": () =>
      starts(emptied("0:primary 1:secondary 2:fresh")),
    "a mongod on an emptied volume starts at once if every majority write is on every voter with data": () =>
      ["1:primary 2:down", "0:arbiter 1:primary 2:down"].forEach((notation) => starts(emptied(notation))),
    "a mongod on an emptied volume starts at once at a new IP, where no candidate asks for its vote": () =>
      starts(emptied(WITH_PRIMARY, givenByIp).pod(2, { ip: "10.0.1.2" })),
    "a mongod on an emptied volume starts at once if the primary is outside the cluster": () =>
      starts(emptied("0:secondary 1:secondary 2:down 3:secondary x:primary")),
    "a mongod on an emptied volume starts at once if it is an arbiter, or the set is paused": () => {
      starts(emptied(WITH_PRIMARY).option(2, { arbiter: "true" }));
      starts(emptied(WITH_PRIMARY).replicas(3, PAUSED));
    },
    "a mongod on an empty volume does not start while the pods are unknown": () =>
      expect(emptied(`${WITH_PRIMARY},spare`).with({ apiDown: true }).plan.state.mayStart).toBeUndefined(),
    "a mongod that has been allowed to start is not held back again": () => {
      const set = emptied(`${WITH_PRIMARY},spare`);
      starts(set);
      starts(set.edit(2, { votes: 1 }));
    },
  }));

describe("without a primary, a mongod on an emptied volume", () =>
  table({
    "without a primary, an emptied mongod does not start while a voter with data is away, and recover is advised": () =>
      isHeld(emptied(NO_PRIMARY), /mongo-0 may have the only copy of some writes.*recover/),
    "without a primary, an emptied mongod does not start while one voter lags behind another": () =>
      isHeld(emptied(FIVE).state(0, "secondary").mongod(3, HELD).mongod(4, HELD).mongod(1, wrote(1)), /still copying/),
    "without a primary, an emptied mongod starts when every voter with data has the same newest write": () =>
      starts(emptied(NO_PRIMARY).mongod(0, HELD)),
    "under OrderedReady, an emptied mongod starts if a later pod is waiting for its pod to be Ready": () => {
      const first = () => given("0:down 1:secondary 2:down").from(0).mongod(0, HELD).pod(2, "absent");
      starts(first());
      isHeld(inParallel(first(), 3), /mongo-2 may have/);
    },
    "other sidecars see a mongod that is held back as empty, so it is no obstacle to recover": () =>
      expect(emptied(NO_PRIMARY).from(1).snapshot.view.members[2].data).toBe("empty"),
  }));

describe("where no pod shows a set, a mongod on an empty volume", () =>
  table({
    "where no pod shows a set, a mongod on an empty volume starts when every other volume is shown to be empty": () =>
      starts(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {} }).mongod(0, HELD).mongod(1, FRESH)),
    "a mongod on an empty volume does not wait for a pod that has not started on its new claim": () =>
      starts(
        emptied(NO_SET)
          .pod(1, "pending")
          .claims({ 0: {}, 1: { createdAt: 0, provisioned: true }, 2: {} }),
      ),
    "where no pod shows a set, an empty mongod does not start while a claim's contents have not been seen": () => {
      isHeld(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {} }).mongod(1, SILENT), /data-mongo-1 may hold a set/);
      isHeld(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {}, 4: {} }), /data-mongo-4 may hold a set/);
    },
    "an empty mongod does not start while a running pod does not answer, whether or not the Role may read claims":
      () => {
        isHeld(emptied(NO_SET).mongod(1, SILENT), /mongo-1 may hold a set/);
        isHeld(emptied(NO_SET).claims({ kind: "forbidden" }).mongod(1, SILENT), /data-mongo-1 may hold a set/);
      },
    "where no pod shows a set, an empty mongod does not start while the claims cannot be read": () =>
      isHeld(emptied(NO_SET).claims({ kind: "unknown", detail: "500" }), /cannot be read \(500\)/),
    "an empty mongod does not start while a member of a set refuses the sidecar's login": () =>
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
    "with BOOTSTRAP=eager, an empty mongod starts although another pod does not answer": () =>
      starts(emptied(NO_SET, given, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).mongod(1, SILENT)),
  }));

describe("a mongod whose volume has data", () =>
  table({
    "a mongod whose volume has data is never held back from starting": () =>
      given(THREE).from(2).mongod(2, REFUSES).expect("wait", "mongod-unreachable"),
  }));
