// What the sidecar of a fresh mongod reads before a set is initiated, and what it says that it is waiting for.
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
    "before it initiates a set, the first pod reads every pod, and the claims of all 50 ordinals": () =>
      expect(reads(given(NEW))).toEqual({ pods: ALL, claims: 50 }),
    "a pod with a standalone's data reads every pod, and the claims of all 50 ordinals": () =>
      expect(reads(given(NEW).from(1).unreplicated(1, "some"))).toEqual({ pods: ALL, claims: 50 }),
    "a fresh pod that may not initiate the set reads only its own mongod": () =>
      expect(reads(given(NEW).from(1))).toEqual({ pods: ["mongo-1"], claims: 0 }),
    "a fresh first pod reads no claim once another pod holds a set": () =>
      expect(reads(given("0:fresh 1:primary 2:fresh").from(0))).toEqual({ pods: ALL, claims: 0 }),
    "a fresh pod notices that it was added to a set between two readings of its mongod": () => {
      const probes = new Map([["mongo-0", { mongod: given(THREE).snapshot.local }]]);
      given(NEW)
        .with({ extras: { probes } })
        .says("awaiting-admission", "This pod's mongod has just been given a configuration.");
    },
  });
});

describe("a fresh pod beside an existing set", () => {
  const joining = (notation) => given(`${notation} 2:fresh`).from(2).with({ scope: "all" });
  table({
    "when the primary has no sidecar, a fresh pod's message gives the rs.add command": () =>
      joining("0:secondary 1:secondary x:primary").says(
        "foreign-primary",
        "mongo-2 is not added: the primary, dr.backup.example.com:27017, is none of these pods, and has no sidecar. " +
          `Run \`rs.add("${fullName(2)}")\` there, or make a pod the primary with \`rs.stepDown()\`.`,
      ),
    "a fresh pod's message gives no rs.add command if joining would erase its data": () =>
      joining("0:secondary 1:secondary x:primary").unreplicated(2, "some").expect("wait", "awaiting-admission"),
    "when the primary is one of the pods, a fresh pod waits to be added": () =>
      joining("0:primary 1:secondary").says("awaiting-admission", /^mongo-0 holds a configuration/),
  });
});

describe("a former standalone", () => {
  const second = () => given(NEW).unreplicated(1, "some");
  table({
    "the first pod waits for a pod with a standalone's data to initiate the set": () =>
      second().says("awaiting-admission", /^mongo-1 holds a standalone's data/),
    "a pod with a standalone's data initiates the set after 3 s, and says why": () =>
      second()
        .from(1)
        .after("3s")
        .says("bootstrap", /, and only this one holds a standalone's data\.$/),
    "a pod with a standalone's data waits for every other wanted pod, whether that pod exists or not": () =>
      second()
        .from(1)
        .pod(0, "absent")
        .mongod(2, SILENT)
        .after("600s")
        .says("awaiting-pods", /^Waiting for mongo-0, mongo-2 to show a fresh mongod/),
  });
});

describe("when claims may not be read", () => {
  const claimsForbidden = (notation = NEW, env = {}) => given(notation, env).claims({ kind: "forbidden" });
  table({
    "if the Role may not read claims, a set is initiated only when every pod is eligible": () =>
      claimsForbidden()
        .pod(1, "not-ready")
        .pod(2, "not-ready")
        .says("awaiting-pods", "Waiting for mongo-1, mongo-2 to be eligible before initiating a set."),
    "if the Role may not read claims, a pod that has never started does not count as a second fresh pod": () =>
      claimsForbidden()
        .pod(1, { claim: undefined })
        .pod(2, "pending")
        .after("600s")
        .says("claims-unreadable", /^No set is initiated: mongo-0 is the only fresh pod on a volume claim/),
    "a lone first pod without a claim initiates the set even if the Role may not read claims": () =>
      claimsForbidden("0:fresh").pod(0, { claim: undefined }).expect("initiate 0"),
  });
});

describe("the pod that initiates", () => {
  const pod = (name, more = {}) => ({ name, createdAt: 0, options: {}, ...more });
  const set = (name, firstOrdinal = 0) => ({ name, firstOrdinal, replicas: 3, electable: true });
  table({
    "the pod that initiates is at the ordinal at which its StatefulSet starts": () =>
      expect(firstPod({ pods: [pod("mongo-5", { statefulSet: "mongo" })], statefulSets: [set("mongo", 5)] })).toBe(
        "mongo-5",
      ),
    "the pod that initiates may belong to a StatefulSet that could not be read": () =>
      expect(firstPod({ pods: [pod("alpha-1", { statefulSet: "alpha" })], statefulSets: [set("mongo")] })).toBe(
        "alpha-0",
      ),
    "the pod that initiates is not of a StatefulSet that is scaled to zero, even if its pods still exist": () =>
      expect(
        firstPod({
          pods: [pod("alpha-0", { statefulSet: "alpha" })],
          statefulSets: [{ ...set("alpha"), replicas: 0 }, set("mongo")],
        }),
      ).toBe("mongo-0"),
    "a retired pod is never the pod that initiates": () =>
      expect(firstPod({ pods: [pod("a", { exclusion: "retired" }), pod("b")], statefulSets: [] })).toBe("b"),
    "if any pod's StatefulSet is unknown, a set is initiated only after the list of pods is unchanged for 3 s": () =>
      given(NEW).pod(2, { name: "zeta-2" }).replicas(2).after("3s").expect("initiate 0"),
  });
});
