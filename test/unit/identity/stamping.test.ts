// Tests of what the sidecar reads before it writes a volume's identity stamp (the record of its set and member), and of what it
// remembers afterwards.
import { describe, expect, test } from "vitest";
import { known, NOT_READ } from "../../../src/core/fact.js";
import { effectsOf } from "../../../src/executor/table.js";
import { planStamp, stampAfter } from "../../../src/identity/stamping.js";
import { fullName, given, table, THREE } from "../../support/given.js";

const CLAIMS = { kind: "known", found: [{ name: "data-mongo-1", volume: "pv" }] };
const STAMP = {
  version: 1,
  setId: "ours",
  memberId: 1,
  host: fullName(1),
  generation: 0,
  pod: "mongo-1",
  namespace: "db",
  claims: [{ uid: "", volume: "pv" }],
};
const READ = { stamp: known(undefined), claims: CLAIMS, claimsAsked: ["data-mongo-1"] };
const UNREAD = { stamp: NOT_READ, claims: NOT_READ, claimsAsked: [] };
const observed = (facts = {}) => ({ ...given(THREE).from(1).claims({}).snapshot, ...READ, ...facts });
const planned = (facts, state = {}) => planStamp(observed(facts), state);

describe("before writing the identity stamp in a volume", () =>
  table({
    "before writing the identity stamp in its volume, the sidecar reads the existing stamp, and then the pod's volume claims":
      () => {
        expect(planned(UNREAD)).toEqual({ kind: "read-request", stamp: true });
        expect(planned({ ...UNREAD, stamp: known(undefined) })).toMatchObject({
          kind: "read-request",
          claims: ["data-mongo-1"],
        });
      },
    "the identity stamp in a volume is not read again once it has been found to be correct": () => {
      const { state } = planned({ stamp: known(STAMP) });
      expect(planned(UNREAD, state).kind).toBe("stamping");
      expect(state.pending).toBeUndefined();
    },
    "the identity stamp in the volume is not read while the sidecar cannot find its own pod in the Kubernetes API":
      () =>
        [{ cluster: { kind: "unknown" } }, { self: "mongo-7" }].forEach((facts) =>
          expect(planned({ ...UNREAD, ...facts })).toEqual({ kind: "stamping", state: {} }),
        ),
    "the identity stamp in the volume is not read while the local mongod is missing from the replica set configuration that it reported":
      () => {
        const { local, ...rest } = observed(UNREAD);
        const config = { ...local.config, members: [local.config.members[0]] };
        expect(planStamp({ ...rest, local: { ...local, config } }, {})).toEqual({ kind: "stamping", state: {} });
      },
  }));

test("the message about writing a volume's identity stamp names the pod and the member, and the stamp records a volume claim even if the claim has no uid", () =>
  expect(planned({}).state.pending).toMatchObject({
    message: "Stamp the volume of mongo-1 as the member mongo-1.mongo.db.svc.cluster.local:27017.",
    step: { change: { stamp: STAMP } },
  }));

test.each([
  ["is tried again if it was skipped because the mongod had changed", "stale", true],
  ["is tried again if the reply was lost", "uncertain", true],
  ["is not repeated once it has succeeded", "applied", false],
])("writing the identity stamp in a volume %s", (_name, result, expected) =>
  expect("pending" in stampAfter(planned({}).state, effectsOf({ kind: "stamp" }, { result, detail: "" }))).toBe(
    expected,
  ),
);
