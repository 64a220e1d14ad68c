// When a mongod on an empty volume may start.
import { describe, expect } from "vitest";
import { FIVE, FRESH, given, givenByIp, PAUSED, REFUSES, SILENT, table, THREE, wrote } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

const HELD = { ...REFUSES, emptyVolume: true };
const inParallel = (set, replicas = set.pods.size) =>
  set.with({ sets: [statefulSetManifest("mongo", replicas, {}, { podManagementPolicy: "Parallel" })] });
/** Seen from pod 2, whose volume is empty. */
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
    "is held while it has a vote": () => isHeld(emptied(WITH_PRIMARY), /The primary takes that vote first/),
    "is named in every pod's status": () =>
      expect(emptied(WITH_PRIMARY).from(0).status().findings).toMatchObject([{ pod: "mongo-2", reason: "start-held" }]),
    "has its vote taken at once, on its sidecar's word": () =>
      emptied(WITH_PRIMARY).from(0).expect("demote 2", "empty-disk"),
    "starts once the configuration without its vote is committed": () => {
      isHeld(emptied(`${WITH_PRIMARY},spare`).with({ committed: false }), /primary takes/);
      starts(emptied(`${WITH_PRIMARY},spare`));
    },
    "starts at once if it is no member": () => starts(emptied("0:primary 1:secondary 2:fresh")),
    "starts at once if every majority write is on every voter with data": () =>
      ["1:primary 2:down", "0:arbiter 1:primary 2:down"].forEach((notation) => starts(emptied(notation))),
    "starts at once at a new IP, where nobody asks for its vote": () =>
      starts(emptied(WITH_PRIMARY, givenByIp).pod(2, { ip: "10.0.1.2" })),
    "starts at once if the primary is outside the cluster": () =>
      starts(emptied("0:secondary 1:secondary 2:down 3:secondary x:primary")),
    "starts at once as an arbiter, or while the set is paused": () => {
      starts(emptied(WITH_PRIMARY).option(2, { arbiter: "true" }));
      starts(emptied(WITH_PRIMARY).replicas(3, PAUSED));
    },
    "is held while the pods are unknown": () =>
      expect(emptied(`${WITH_PRIMARY},spare`).with({ apiDown: true }).plan.state.mayStart).toBeUndefined(),
    "is not held again once it may start": () => {
      const set = emptied(`${WITH_PRIMARY},spare`);
      starts(set);
      starts(set.edit(2, { votes: 1 }));
    },
  }));

describe("without a primary, a mongod on an emptied volume", () =>
  table({
    "is held while a voter with data is away, and the message names recover": () =>
      isHeld(emptied(NO_PRIMARY), /mongo-0 may have the only copy of some writes.*recover/),
    "is held while one voter lags another": () =>
      isHeld(emptied(FIVE).state(0, "secondary").mongod(3, HELD).mongod(4, HELD).mongod(1, wrote(1)), /still copying/),
    "starts when every voter that has data has the same writes": () => starts(emptied(NO_PRIMARY).mongod(0, HELD)),
    "starts under OrderedReady if a later pod is waiting for it to be Ready": () => {
      const first = () => given("0:down 1:secondary 2:down").from(0).mongod(0, HELD).pod(2, "absent");
      starts(first());
      isHeld(inParallel(first(), 3), /mongo-2 may have/);
    },
    "is no obstacle to recover": () => expect(emptied(NO_PRIMARY).from(1).snapshot.view.members[2].data).toBe("empty"),
  }));

describe("where no pod shows a set, a mongod on an empty volume", () =>
  table({
    "starts when every other volume is shown to be empty": () =>
      starts(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {} }).mongod(0, HELD).mongod(1, FRESH)),
    "starts beside a pod that has not started on its new claim": () =>
      starts(
        emptied(NO_SET)
          .pod(1, "pending")
          .claims({ 0: {}, 1: { createdAt: 0, provisioned: true }, 2: {} }),
      ),
    "is held beside a claim that no mongod has shown": () => {
      isHeld(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {} }).mongod(1, SILENT), /data-mongo-1 may hold a set/);
      isHeld(emptied(NO_SET).claims({ 0: {}, 1: {}, 2: {}, 4: {} }), /data-mongo-4 may hold a set/);
    },
    "is held beside a running pod that does not answer, whatever the Role may read": () => {
      isHeld(emptied(NO_SET).mongod(1, SILENT), /mongo-1 may hold a set/);
      isHeld(emptied(NO_SET).claims({ kind: "forbidden" }).mongod(1, SILENT), /data-mongo-1 may hold a set/);
    },
    "is held while the claims cannot be read": () =>
      isHeld(emptied(NO_SET).claims({ kind: "unknown", detail: "500" }), /cannot be read \(500\)/),
    "is held beside a member that refuses the login": () =>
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
    "starts if a person has set BOOTSTRAP=eager": () =>
      starts(emptied(NO_SET, given, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).mongod(1, SILENT)),
  }));

describe("a mongod whose volume has data", () =>
  table({
    "is never held": () => given(THREE).from(2).mongod(2, REFUSES).expect("wait", "mongod-unreachable"),
  }));
