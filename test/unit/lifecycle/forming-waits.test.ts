// What the sidecar of a mongod that has never been in a set reads before a set is initiated, and what it says that it is waiting for.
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
    "before it initiates a set, the pod with the lowest ordinal queries every pod's mongod, and reads the volume claims of the first 50 ordinals":
      () => expect(reads(given(NEW))).toEqual({ pods: ALL, claims: 50 }),
    "before it initiates a set, a pod with a former standalone's data queries every pod's mongod, and reads the volume claims of the first 50 ordinals":
      () => expect(reads(given(NEW).from(1).unreplicated(1, "some"))).toEqual({ pods: ALL, claims: 50 }),
    "the sidecar of a mongod that has never been in a set queries only that mongod, if another pod is the one to initiate the set":
      () => expect(reads(given(NEW).from(1))).toEqual({ pods: ["mongo-1"], claims: 0 }),
    "a pod with the lowest ordinal that has never been in a set reads no volume claim once another pod holds a set":
      () => expect(reads(given("0:fresh 1:primary 2:fresh").from(0))).toEqual({ pods: ALL, claims: 0 }),
    "a sidecar notices that its new mongod was added to a set between two queries of that mongod": () => {
      const probes = new Map([["mongo-0", { mongod: given(THREE).snapshot.local }]]);
      given(NEW)
        .with({ extras: { probes } })
        .expectMessage("awaiting-admission", "This pod's mongod has just been given a configuration.");
    },
  });
});

describe("a new pod beside an existing set", () => {
  const joining = (notation) => given(`${notation} 2:fresh`).from(2).with({ scope: "all" });
  table({
    "when the primary has no sidecar, the status of a new pod gives the rs.add command that adds that pod": () =>
      joining("0:secondary 1:secondary x:primary").expectMessage(
        "foreign-primary",
        "mongo-2 is not added: the primary, dr.backup.example.com:27017, is none of these pods, and has no sidecar. " +
          `Run \`rs.add("${fullName(2)}")\` there, or make a pod the primary with \`rs.stepDown()\`.`,
      ),
    "when the primary has no sidecar, the status of a new pod gives no rs.add command if joining would erase that pod's data":
      () => joining("0:secondary 1:secondary x:primary").unreplicated(2, "some").expect("wait", "awaiting-admission"),
    "when the primary is one of the pods, a pod that has never been in a set waits for that primary to add it": () =>
      joining("0:primary 1:secondary").expectMessage("awaiting-admission", /^mongo-0 holds a configuration/),
  });
});

describe("a former standalone", () => {
  const second = () => given(NEW).unreplicated(1, "some");
  table({
    "the pod with the lowest ordinal waits for a pod with a former standalone's data to initiate the set": () =>
      second().expectMessage("awaiting-admission", /^mongo-1 holds a standalone's data/),
    "a pod with a former standalone's data initiates the set after 3 s, and says why": () =>
      second()
        .from(1)
        .after("3s")
        .expectMessage("bootstrap", /, and only this one holds a standalone's data\.$/),
    "before it initiates a set, a pod with a former standalone's data waits for every other pod of the StatefulSet, even one that does not exist yet":
      () =>
        second()
          .from(1)
          .pod(0, "absent")
          .mongod(2, SILENT)
          .after("600s")
          .expectMessage("awaiting-pods", /^Waiting for mongo-0, mongo-2 to show a fresh mongod/),
  });
});

describe("when claims may not be read", () => {
  const claimsForbidden = (notation = NEW, env = {}) => given(notation, env).claims({ kind: "forbidden" });
  table({
    "if the Role may not read volume claims, a set is initiated only when every pod is Running and Ready": () =>
      claimsForbidden()
        .pod(1, "not-ready")
        .pod(2, "not-ready")
        .expectMessage("awaiting-pods", "Waiting for mongo-1, mongo-2 to be eligible before initiating a set."),
    "if the Role may not read volume claims, a set is initiated only once a second pod shows an empty volume, and a pod that has never started does not count as that second pod":
      () =>
        claimsForbidden()
          .pod(1, { claim: undefined })
          .pod(2, "pending")
          .after("600s")
          .expectMessage("claims-unreadable", /^No set is initiated: mongo-0 is the only fresh pod on a volume claim/),
    "a single pod without a volume claim initiates the set even if the Role may not read volume claims": () =>
      claimsForbidden("0:fresh").pod(0, { claim: undefined }).expect("initiate 0"),
  });
});

describe("the pod that initiates", () => {
  const pod = (name, more = {}) => ({ name, createdAt: 0, options: {}, ...more });
  const set = (name, firstOrdinal = 0) => ({ name, firstOrdinal, replicas: 3, electable: true });
  table({
    "the pod that initiates a set is at the ordinal at which its StatefulSet starts": () =>
      expect(firstPod({ pods: [pod("mongo-5", { statefulSet: "mongo" })], statefulSets: [set("mongo", 5)] })).toBe(
        "mongo-5",
      ),
    "a pod can be chosen to initiate a new set even if the sidecar could not read that pod's StatefulSet": () =>
      expect(firstPod({ pods: [pod("alpha-1", { statefulSet: "alpha" })], statefulSets: [set("mongo")] })).toBe(
        "alpha-0",
      ),
    "the pod that initiates a set is not of a StatefulSet that is scaled to zero, even if its pods still exist": () =>
      expect(
        firstPod({
          pods: [pod("alpha-0", { statefulSet: "alpha" })],
          statefulSets: [{ ...set("alpha"), replicas: 0 }, set("mongo")],
        }),
      ).toBe("mongo-0"),
    "a scaled-away pod is never chosen to initiate a set": () =>
      expect(firstPod({ pods: [pod("a", { exclusion: "retired" }), pod("b")], statefulSets: [] })).toBe("b"),
    "if any pod's StatefulSet is unknown, a set is initiated only after the list of pods is unchanged for 3 s": () =>
      given(NEW).pod(2, { name: "zeta-2" }).replicas(2).after("3s").expect("initiate 0"),
  });
});
