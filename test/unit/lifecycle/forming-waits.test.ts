// What an empty pod reads before a set is formed, and what it says that it waits for.
import { describe, expect } from "vitest";
import { firstPod } from "../../../src/lifecycle/forming.js";
import { fullName, given, SILENT, table, THREE } from "../../support/given.js";

const NEW = "0:fresh 1:fresh 2:fresh";
const ALL = ["mongo-0", "mongo-1", "mongo-2"];

describe("an empty pod", () => {
  const reads = (set) => {
    const { probes, claimsAsked } = set.claims({}).snapshot;
    return { pods: [...probes.keys()].sort((a, b) => a.localeCompare(b)), claims: claimsAsked.length };
  };
  table({
    "that is the first reads every pod, and the claims of all 50 ordinals": () =>
      expect(reads(given(NEW))).toEqual({ pods: ALL, claims: 50 }),
    "so does one that holds a standalone's data": () =>
      expect(reads(given(NEW).from(1).unreplicated(1, "some"))).toEqual({ pods: ALL, claims: 50 }),
    "any other reads only itself": () => expect(reads(given(NEW).from(1))).toEqual({ pods: ["mongo-1"], claims: 0 }),
    "reads no claim once a pod holds a set": () =>
      expect(reads(given("0:fresh 1:primary 2:fresh").from(0))).toEqual({ pods: ALL, claims: 0 }),
    "notices that it was admitted between two readings": () => {
      const probes = new Map([["mongo-0", { mongod: given(THREE).snapshot.local }]]);
      given(NEW)
        .with({ extras: { probes } })
        .says("awaiting-admission", "This pod's mongod has just been given a configuration.");
    },
  });
});

describe("beside a set", () => {
  const joining = (notation) => given(`${notation} 2:fresh`).from(2).with({ scope: "all" });
  table({
    "whose primary has no sidecar, it gives the command that adds it": () =>
      joining("0:secondary 1:secondary x:primary").says(
        "foreign-primary",
        "mongo-2 is not added: the primary, dr.backup.example.com:27017, is none of these pods, and has no sidecar. " +
          `Run \`rs.add("${fullName(2)}")\` there, or make a pod the primary with \`rs.stepDown()\`.`,
      ),
    "but not if adding it would erase data": () =>
      joining("0:secondary 1:secondary x:primary").unreplicated(2, "some").expect("wait", "awaiting-admission"),
    "whose primary is a pod, it waits": () =>
      joining("0:primary 1:secondary").says("awaiting-admission", /^mongo-0 holds a configuration/),
  });
});

describe("a former standalone", () => {
  const second = () => given(NEW).unreplicated(1, "some");
  table({
    "is waited for by the first pod": () => second().says("awaiting-admission", /^mongo-1 holds a standalone's data/),
    "initiates after 3 s, and says why": () =>
      second()
        .from(1)
        .after("3s")
        .says("bootstrap", /, and only this one holds a standalone's data\.$/),
    "waits for every other pod, whether it exists or not": () =>
      second()
        .from(1)
        .pod(0, "absent")
        .mongod(2, SILENT)
        .after("600s")
        .says("awaiting-pods", /^Waiting for mongo-0, mongo-2 to show a fresh mongod/),
  });
});

describe("when claims may not be read", () => {
  const blind = (notation = NEW, env = {}) => given(notation, env).claims({ kind: "forbidden" });
  table({
    "every pod must be eligible": () =>
      blind()
        .pod(1, "not-ready")
        .pod(2, "not-ready")
        .says("awaiting-pods", "Waiting for mongo-1, mongo-2 to be eligible before initiating a set."),
    "a pod on a claim that has never started is no second witness": () =>
      blind()
        .pod(1, { claim: undefined })
        .pod(2, "pending")
        .after("600s")
        .says("claims-unreadable", /^No set is initiated: mongo-0 is the only fresh pod on a volume claim/),
    "a first pod without a claim needs no witness": () =>
      blind("0:fresh").pod(0, { claim: undefined }).expect("initiate 0"),
  });
});

describe("the pod that initiates", () => {
  const pod = (name, more = {}) => ({ name, createdAt: 0, options: {}, ...more });
  const set = (name, firstOrdinal = 0) => ({ name, firstOrdinal, replicas: 3, electable: true });
  table({
    "is at the ordinal at which its StatefulSet starts": () =>
      expect(firstPod({ pods: [pod("mongo-5", { statefulSet: "mongo" })], statefulSets: [set("mongo", 5)] })).toBe(
        "mongo-5",
      ),
    "may belong to a StatefulSet that was not read": () =>
      expect(firstPod({ pods: [pod("alpha-1", { statefulSet: "alpha" })], statefulSets: [set("mongo")] })).toBe(
        "alpha-0",
      ),
    "is not of a StatefulSet at zero whose pods linger": () =>
      expect(
        firstPod({
          pods: [pod("alpha-0", { statefulSet: "alpha" })],
          statefulSets: [{ ...set("alpha"), replicas: 0 }, set("mongo")],
        }),
      ).toBe("mongo-0"),
    "is never a retired one": () =>
      expect(firstPod({ pods: [pod("a", { exclusion: "retired" }), pod("b")], statefulSets: [] })).toBe("b"),
    "waits for the list to be still if any pod's StatefulSet is unknown": () =>
      given(NEW).pod(2, { name: "zeta-2" }).replicas(2).after("3s").expect("initiate 0"),
  });
});
