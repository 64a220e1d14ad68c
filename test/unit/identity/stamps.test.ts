// Tests of when the sidecar writes a volume's identity stamp (the record of its set and member), and of how that stamp and the
// volume's claim decide what the volume is taken to hold.
import { describe, expect, test } from "vitest";
import { isWorthComparing } from "../../../src/identity/needed-reads.js";
import { volumeOf } from "../../../src/identity/volume.js";
import { FRESH, fullName, given, SILENT, table, THREE } from "../../support/given.js";
import { brokenInvariants } from "../../support/broken-invariants.js";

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
/**
 * A scenario for the sidecar of pod 1, whose volume has the given identity stamp. `null` means no stamp, and `undefined` a stamp that
 * cannot be read.
 */
const withStamp = (stamp, notation = THREE) =>
  given(notation)
    .from(1)
    .with({ extras: { stamp } })
    .claims({ 0: { volume: "other" }, 1: { uid: "u", volume: "pv" } });
const written = (set) => set.plan.proposal?.step.change.stamp;

describe("writing the identity stamp in a volume", () =>
  table({
    "a volume gets its identity stamp (which member of which set it is) once, when its mongod is first seen as a member":
      () => {
        const set = withStamp(null);
        expect(written(set)).toEqual({ ...STAMP, volumeId: undefined });
        set.expect("stamp 1", "stamp").expect("wait", "following");
      },
    "the identity stamp in a volume is not written again while it is correct": () =>
      withStamp(STAMP).expect("wait", "following"),
    "the identity stamp in a volume is written again after a forced reconfiguration or a change of address, and keeps its random volume id":
      () => {
        expect(written(withStamp(STAMP).expect("wait").with({ version: 30_001 }))).toEqual({ ...STAMP, generation: 3 });
        expect(written(withStamp({ ...STAMP, host: "old:1" }))).toEqual(STAMP);
      },
    "a volume that is found in another pod, namespace or claim may be a copy, so its identity stamp gets a new random volume id":
      () =>
        [{ pod: "mongo-0" }, { namespace: "prod" }, { claims: [] }].forEach((changes) =>
          expect(written(withStamp({ ...STAMP, ...changes }))).toEqual({ ...STAMP, volumeId: undefined }),
        ),
    "the identity stamp in a volume lists no volume claims if the Role may not read claims": () =>
      expect(written(withStamp(null).claims({ kind: "forbidden" })).claims).toEqual([]),
    "no identity stamp is written in a volume during initial sync, a pause of the sidecars or pod termination, or while the old stamp or the claims cannot be read":
      () =>
        [
          withStamp(null).state(1, "syncing"),
          withStamp(null).replicas(3, { "mongo-k8s-sidecar/paused": "true" }),
          withStamp(null).pod(1, "terminating"),
          withStamp(null).claims({ kind: "unknown" }),
          withStamp(undefined),
        ].forEach((set) => set.expect("wait")),
    "the primary's sidecar adds a waiting member before it writes the identity stamp in its own volume": () =>
      withStamp(null, `${THREE} 3:fresh`).from(0).expect("add 3"),
    "writing the identity stamp in a volume is retried if the reply was lost, but not after mongod refused the write":
      () => {
        const set = withStamp(null).expect("stamp 1", "stamp", { result: "uncertain" });
        set.expect("stamp 1", "stamp", { result: "refused", detail: "not authorized to execute { update }" });
        expect(set.after("60s").expect("wait").plan.state.stamp.refusal).toBe("not authorized");
      },
    "the safety checker refuses to write a volume's identity stamp that names the wrong set, member, host or pod, or on a mongod that is in no set or in initial sync":
      () => {
        const broken = (changes, set = withStamp(null)) =>
          brokenInvariants(set, { kind: "stamp", stamp: { ...STAMP, ...changes } }).length;
        expect(
          [{}, { setId: "x" }, { memberId: 2, host: fullName(2) }, { host: fullName(2) }, { pod: "mongo-0" }].map(
            (each) => broken(each),
          ),
        ).toEqual([0, 1, 1, 1, 1]);
        expect([{ initialSync: true }, FRESH].map((mongod) => broken({}, withStamp(null).mongod(1, mongod)))).toEqual([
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
  ["empty if its mongod has never been in a set and has no data", "empty", FRESH, "none"],
  ["holding a standalone's data if its mongod has never been in a set but has data", "standalone-data", FRESH, "some"],
  [
    "having unknown contents if its mongod has never been in a set, and the search for data failed",
    "unknown",
    FRESH,
    "unknown",
  ],
  [
    "empty if it has a standalone's data, but the pod has the discard-data annotation",
    "empty",
    FRESH,
    "some",
    discards,
  ],
  ["empty if it has a standalone's data, but the pod is an arbiter", "empty", FRESH, "some", arbiter],
  [
    "empty if its claim is new and its mongod has never been in a set, even though `recover` dropped the pod",
    "empty",
    FRESH,
    "unknown",
    newClaim,
    givenUp,
  ],
  ["having unknown contents if its mongod does not answer", "unknown", SILENT, "none"],
  ["having unknown contents if its mongod runs without --replSet", "unknown", { kind: "standalone" }, "none"],
  ["having unknown contents if its mongod refuses the login", "unknown", unauthorized(), "unknown"],
  [
    "holding the set's data if its mongod refuses the login, but is PRIMARY or SECONDARY",
    "member",
    unauthorized({ serving: true }),
    "unknown",
  ],
  [
    "empty if its mongod refuses the login, but shows that it holds no write",
    "empty",
    unauthorized({ empty: true }),
    "none",
  ],
  ["empty if its mongod refuses the login, but the pod is an arbiter", "empty", unauthorized(), "unknown", arbiter],
  [
    "empty if its mongod refuses the login, but its claim was created with the pod",
    "empty",
    unauthorized(),
    "unknown",
    newClaim,
  ],
  [
    "having unknown contents if its mongod refuses the login and `recover` dropped the pod, even though its claim is new",
    "unknown",
    unauthorized(),
    "unknown",
    newClaim,
    givenUp,
  ],
  [
    "holding another set if its mongod's configuration has another replicaSetId",
    "other-set",
    outside({ config: { ...config, setId: "theirs" } }),
    "none",
  ],
  ["empty if its mongod has the set's configuration but no write", "empty", outside({ position: "empty" }), "none"],
  [
    "belonging to a member if the pod is an arbiter with the set's configuration, whatever other data it has",
    "member",
    outside({ position: "empty" }),
    "some",
    arbiter,
  ],
  [
    "holding the set's data if its mongod is a former member whose oplog could not be compared with the set's",
    "member",
    outside(),
    "unknown",
  ],
  ["diverged if its mongod is a former member with writes that the set lacks", "given-up", outside(), "some"],
  [
    "diverged if its mongod is a former member with writes that the set lacks, even with the discard-data annotation",
    "given-up",
    outside(),
    "some",
    discards,
  ],
  [
    "having unknown contents if `recover` dropped the pod, and its oplog could not be compared with the set's",
    "unknown",
    outside(),
    "unknown",
    givenUp,
  ],
  [
    "holding the set's data if `recover` dropped the pod, but it has no write that the set lacks",
    "member",
    outside(),
    "none",
    givenUp,
  ],
  [
    "holding the set's data if `recover` dropped the pod and its oplog could not be compared, but it has the discard-data annotation",
    "member",
    outside(),
    "unknown",
    givenUp,
    discards,
  ],
  [
    "a member's volume that has moved to a new pod, if its identity stamp (the record of its set and member) names a member at another address",
    "moved",
    outside({ stamp: STAMP }),
    "none",
  ],
  [
    "holding the set's data, and not as a volume that has moved from another pod, if its identity stamp (the record of its set and member) is left over from an earlier set",
    "member",
    outside({ stamp: { ...STAMP, setId: "earlier" } }),
    "none",
  ],
  [
    "a copy if its identity stamp (the record of its set, member and volume) names another PersistentVolume than the pod mounts",
    "copy",
    outside({ stamp: STAMP }),
    "none",
    (set) => set.claims({ 3: { volume: "new" } }),
  ],
  [
    "moved to a new pod, and not as a copy, if a new claim binds the same PersistentVolume that the data was written on",
    "moved",
    outside({ stamp: STAMP }),
    "none",
    (set) => set.claims({ 3: { uid: "new", volume: "pv" } }),
  ],
])("a pod's volume is treated as %s", (_name, expected, mongod, unreplicated, ...edits) => {
  const set = edits.reduce(
    (each, edit) => edit(each),
    given(`${THREE} 3:outside`).mongod(3, mongod).unreplicated(3, unreplicated),
  );
  const { snapshot } = set;
  expect(volumeOf(snapshot.cluster.pods[3], snapshot, set.config)).toBe(expected);
});

test.each([
  ["is not compared with the set's if there has never been a forced reconfiguration", 1, 0, false],
  [
    "is not compared with the set's if the identity stamp in its volume was written after the last forced reconfiguration",
    30_001,
    3,
    false,
  ],
  [
    "is compared with the set's if the identity stamp in its volume was written before the last forced reconfiguration",
    30_001,
    2,
    true,
  ],
  [
    "is compared with the set's if its volume has no identity stamp, and its configuration predates a forced reconfiguration",
    30_001,
    undefined,
    true,
  ],
])(
  "when a former member returns, its oplog, which may hold writes that the set lacks, %s",
  (_name, version, generation, expected) => {
    const { snapshot } = given(`${THREE} 3:outside`).with({ version });
    const mongod = outside({ stamp: generation === undefined ? undefined : { ...STAMP, generation } });
    expect(isWorthComparing(snapshot.cluster.pods[3], mongod, snapshot)).toBe(expected);
  },
);
