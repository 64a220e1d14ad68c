// Tests of when a volume is stamped, and of how stamps and claims decide what a volume is taken to hold.
import { describe, expect, test } from "vitest";
import { isWorthComparing } from "../../../src/identity/survey.js";
import { volumeOf } from "../../../src/identity/volume.js";
import { FRESH, fullName, given, SILENT, table, THREE } from "../../support/given.js";
import { verdictOn } from "../../support/verdict.js";

const STAMP = {
  version: 1,
  volumeId: "v",
  setId: "ours",
  memberId: 1,
  host: fullName(1),
  pod: "mongo-1",
  namespace: "db",
  claims: [{ uid: "u", volume: "pv" }],
  generation: 0,
};
/** A set seen from pod 1, whose volume has this stamp. `null` means no stamp, and `undefined` a stamp that cannot be read. */
const withStamp = (stamp, notation = THREE) =>
  given(notation)
    .from(1)
    .with({ extras: { stamp } })
    .claims({ 0: { volume: "other" }, 1: { uid: "u", volume: "pv" } });
const written = (set) => set.plan.proposal?.step.change.stamp;

describe("stamping a volume", () =>
  table({
    "a volume is stamped once, when its mongod is first seen as a member": () => {
      const set = withStamp(null);
      expect(written(set)).toEqual({ ...STAMP, volumeId: undefined });
      set.expect("stamp 1", "stamp").expect("wait", "following");
    },
    "a volume whose stamp is correct is not stamped again": () => withStamp(STAMP).expect("wait", "following"),
    "a volume is stamped again after a forced reconfiguration or a change of address, and keeps its volume id": () => {
      expect(written(withStamp(STAMP).expect("wait").with({ version: 30_001 }))).toEqual({ ...STAMP, generation: 3 });
      expect(written(withStamp({ ...STAMP, host: "old:1" }))).toEqual(STAMP);
    },
    "a volume that is found in another pod, namespace or claim is stamped with a new volume id": () =>
      [{ pod: "mongo-0" }, { namespace: "prod" }, { claims: [] }].forEach((changes) =>
        expect(written(withStamp({ ...STAMP, ...changes }))).toEqual({ ...STAMP, volumeId: undefined }),
      ),
    "a volume's stamp lists no claims if the Role may not read claims": () =>
      expect(written(withStamp(null).claims({ kind: "forbidden" })).claims).toEqual([]),
    "a volume is not stamped during initial sync, a pause or the pod's termination, or while its stamp or claims cannot be read":
      () =>
        [
          withStamp(null).state(1, "syncing"),
          withStamp(null).replicas(3, { "mongo-k8s-sidecar/paused": "true" }),
          withStamp(null).pod(1, "terminating"),
          withStamp(null).claims({ kind: "unknown" }),
          withStamp(undefined),
        ].forEach((set) => set.expect("wait")),
    "adding a member comes before stamping the primary's volume": () =>
      withStamp(null, `${THREE} 3:fresh`).from(0).expect("add 3"),
    "writing a stamp is retried if the reply was lost, but not after mongod refused the write": () => {
      const set = withStamp(null).expect("stamp 1", "stamp", { result: "uncertain" });
      set.expect("stamp 1", "stamp", { result: "refused", detail: "not authorized to execute { update }" });
      expect(set.after("60s").expect("wait").plan.state.stamp.refusal).toBe("not authorized");
    },
    "the checker refuses a stamp that names another set, member, host or pod, or whose mongod is fresh or in initial sync":
      () => {
        const verdict = (changes, set = withStamp(null)) =>
          verdictOn(set, { kind: "stamp", stamp: { ...STAMP, ...changes } }).length;
        expect(
          [{}, { setId: "x" }, { memberId: 2, host: fullName(2) }, { host: fullName(2) }, { pod: "mongo-0" }].map(
            (each) => verdict(each),
          ),
        ).toEqual([0, 1, 1, 1, 1]);
        expect([{ initialSync: true }, FRESH].map((mongod) => verdict({}, withStamp(null).mongod(1, mongod)))).toEqual([
          1, 1,
        ]);
      },
  }));

const position = { term: 1, seconds: 100, increment: 0 };
const { config } = given(THREE);
const outside = (facts = {}) => ({ kind: "outside", config, position, ...facts });
const unauthorized = (facts = {}) => ({ kind: "unauthorized", cause: "login", serving: false, ...facts });
const discards = (set) => set.option(3, { "discard-data": "true" });
const givenUp = (set) => set.edit(0, { tags: { sidecarGivenUp: "mongo-3" } });
const arbiter = (set) => set.option(3, { arbiter: "true" });
const newClaim = (set) => set.claims({ 3: { createdAt: 0, provisioned: true } });

test.each([
  ["empty", FRESH, "none"],
  ["standalone-data", FRESH, "some"],
  ["unknown", FRESH, "unknown"],
  ["empty", FRESH, "some", discards],
  ["empty", FRESH, "some", arbiter],
  ["empty", FRESH, "unknown", newClaim, givenUp],
  ["unknown", SILENT, "none"],
  ["unknown", { kind: "standalone" }, "none"],
  ["unknown", unauthorized(), "unknown"],
  ["member", unauthorized({ serving: true }), "unknown"],
  ["empty", unauthorized({ empty: true }), "none"],
  ["empty", unauthorized(), "unknown", arbiter],
  ["empty", unauthorized(), "unknown", newClaim],
  ["unknown", unauthorized(), "unknown", newClaim, givenUp],
  ["other-set", outside({ config: { ...config, setId: "theirs" } }), "none"],
  ["empty", outside({ position: "empty" }), "none"],
  ["member", outside({ position: "empty" }), "some", arbiter],
  ["member", outside(), "unknown"],
  ["given-up", outside(), "some"],
  ["given-up", outside(), "some", discards],
  ["unknown", outside(), "unknown", givenUp],
  ["member", outside(), "none", givenUp],
  ["member", outside(), "unknown", givenUp, discards],
  ["moved", outside({ stamp: STAMP }), "none"],
  ["member", outside({ stamp: { ...STAMP, setId: "earlier" } }), "none"],
  ["copy", outside({ stamp: STAMP }), "none", (set) => set.claims({ 3: { volume: "new" } })],
  ["moved", outside({ stamp: STAMP }), "none", (set) => set.claims({ 3: { uid: "new", volume: "pv" } })],
])(
  "volumeOf classifies a pod's volume as %s from its mongod, claims and options (row %#)",
  (expected, mongod, unreplicated, ...edits) => {
    const set = edits.reduce(
      (each, edit) => edit(each),
      given(`${THREE} 3:outside`).mongod(3, mongod).unreplicated(3, unreplicated),
    );
    const { snapshot } = set;
    expect(volumeOf(snapshot.cluster.pods[3], snapshot, set.config)).toBe(expected);
  },
);

test.each([
  [1, 0, false],
  [30_001, 3, false],
  [30_001, 2, true],
  [30_001, undefined, true],
])(
  "at configuration version %i, a returning member with a stamp of generation %s has its oplog compared with the set's: %s",
  (version, generation, expected) => {
    const { snapshot } = given(`${THREE} 3:outside`).with({ version });
    const mongod = outside({ stamp: generation === undefined ? undefined : { ...STAMP, generation } });
    expect(isWorthComparing(snapshot.cluster.pods[3], mongod, snapshot)).toBe(expected);
  },
);
