// Tests of finding the pod of a member whose address leads to no pod, by hostname or by the identity stamp (the record of set and
// member) in the pod's volume.
import { describe, expect } from "vitest";
import { plainMember } from "../../../src/core/configuration.js";
import { matchMoved } from "../../../src/identity/renamed.js";
import { FRESH, fullName, SILENT, table } from "../../support/given.js";

const naming = { namespace: "db", domain: "cluster.local", fromSubdomain: true };
const position = { term: 1, seconds: 100, increment: 0 };
const oldService = (ordinal) => `mongo-${ordinal}.old.db.svc.cluster.local:27017`;
const oldNamespace = (ordinal) => `mongo-${ordinal}.mongo.prod.svc.cluster.local:27017`;
const oldFamily = (ordinal) => `before-${ordinal}.old.db.svc.cluster.local:27017`;
const IP = "10.9.9.9:27017";

const configOf = (hosts, setId = "ours") => ({ setId, members: hosts.map((host, id) => plainMember(id, host)) });
const lost = (hosts, facts = {}) => ({ kind: "outside", config: configOf(hosts), position, ...facts });
const stamped = (hosts, memberId) => lost(hosts, { stamp: { setId: "ours", memberId, host: hosts[memberId] } });

/**
 * Looks for the pods of members whose addresses lead to no pod, with every member down. `mongods` is by pod name. `matched` has the
 * pods found by address alone, by member id.
 */
function found(hosts, mongods, { matched = {}, hasPrimary = false, config = configOf(hosts), hostname } = {}) {
  const pods = Object.keys(mongods).map((name) => ({ name, hostname: hostname ?? name, subdomain: "mongo" }));
  const moved = matchMoved({
    cluster: { pods, naming },
    config,
    probes: new Map(Object.entries(mongods).flatMap(([name, mongod]) => (mongod ? [[name, { mongod }]] : []))),
    matched: new Map(Object.entries(matched).map(([id, name]) => [Number(id), name])),
    down: config.members,
    hasPrimary,
  });
  return [...moved].map(([id, each]) => `${id} is ${each.name} by ${each.moved}`).sort();
}

describe("a member under an old Service, in a set with a primary", () => {
  const hosts = [fullName(0), oldService(1)];
  const beside = (mongod, matched = {}) => found(hosts, { "mongo-1": mongod }, { hasPrimary: true, matched });
  table({
    "a member whose DNS name is under a former Service is matched to the pod with the same hostname, if that pod's replica set configuration has the old name":
      () => expect(beside(lost(hosts), { 0: "mongo-0" })).toEqual(["1 is mongo-1 by hostname"]),
    "a member whose DNS name is under a former Service is marked as needing a new address, even if its pod can still be found from the old name":
      () => expect(beside(lost(hosts), { 1: "mongo-1" })).toEqual(["1 is mongo-1 by hostname"]),
    "a member whose DNS name is under a former Service is not matched to a pod whose replica set configuration lacks that name":
      () => expect(beside(lost([fullName(0)]))).toEqual([]),
    "a member whose DNS name is under a former Service is not matched to a pod that holds another set": () =>
      expect(beside(lost(hosts, { config: configOf(hosts, "theirs") }))).toEqual([]),
    "a member whose DNS name is under a former Service is not matched to a pod that is already another member": () =>
      expect(beside(lost(hosts), { 0: "mongo-1" })).toEqual([]),
    "of two members with the same hostname under two former Services, only the first in the configuration is matched to the pod with that hostname":
      () => {
        const both = [oldService(1), "mongo-1.older.db.svc.cluster.local:27017"];
        expect(found(both, { "mongo-1": lost(both) }, { hasPrimary: true })).toEqual(["0 is mongo-1 by hostname"]);
      },
  });
});

describe("when every name is from another namespace", () => {
  const hosts = [0, 1, 2].map(oldNamespace);
  table({
    "members whose DNS names are in another namespace are matched to the pods with the same hostnames, if those pods hold the set's data or are empty":
      () =>
        [SILENT, undefined].forEach((third) =>
          expect(found(hosts, { "mongo-0": lost(hosts), "mongo-1": FRESH, "mongo-2": third })).toEqual([
            "0 is mongo-0 by hostname",
            "1 is mongo-1 by hostname",
          ]),
        ),
    "members whose DNS names are in another namespace are not matched to this namespace's pods when none of those pods holds data":
      () => expect(found(hosts, { "mongo-0": FRESH, "mongo-1": FRESH })).toEqual([]),
    "members whose DNS names are in another namespace are not matched to this namespace's pods while the set has a primary":
      () => expect(found(hosts, { "mongo-0": stamped(hosts, 0) }, { hasPrimary: true })).toEqual([]),
  });
});

describe("the identity stamp in a volume", () => {
  const besideNamed = (host) => {
    const hosts = [fullName(0), host];
    const mongods = { "arbiter-0": SILENT, "mongo-0": SILENT, "mongo-1": stamped(hosts, 1) };
    return found(hosts, mongods, { matched: { 0: "mongo-0" } });
  };
  table({
    "a member with an outdated DNS name is matched to a pod by the identity stamp in the pod's volume, even if the pod's name has no ordinal":
      () => {
        const hosts = [0, 1].map(oldFamily);
        expect(found(hosts, { solo: stamped(hosts, 1) })).toEqual(["1 is solo by stamp"]);
      },
    "a member with an outdated IP is matched to a pod by the identity stamp in the pod's volume, even while other members' DNS names still lead to pods":
      () => expect(besideNamed(IP)).toEqual(["1 is mongo-1 by stamp"]),
    "a member with an unknown DNS name is not matched to a pod by the identity stamp in the pod's volume while other members' names still lead to pods":
      () => expect(besideNamed(oldFamily(1))).toEqual([]),
    "a member named after an absent pod of the StatefulSet is not matched to a different pod, even if the identity stamp in that pod's volume names the member":
      () => {
        const hosts = [fullName(5)];
        expect(found(hosts, { "mongo-0": stamped(hosts, 0) }, { matched: { 0: "mongo-5" } })).toEqual([]);
      },
  });
});

describe("a member at an IP", () =>
  table({
    "a member at an outdated IP is matched to the pod whose hostname is in the member's sidecarPod tag": () => {
      const config = configOf([IP, "10.9.9.8:27017"]);
      config.members[0].tags.sidecarPod = "store";
      expect(found([], { "db-x7k": lost([IP]) }, { config, hostname: "store" })).toEqual(["0 is db-x7k by hostname"]);
    },
    "the only member of a set, at an outdated IP, is matched to the only pod": () =>
      expect(found([IP], { "mongo-0": lost([IP]) })).toEqual(["0 is mongo-0 by sole"]),
    "a member at an outdated IP, which neither a member tag nor a volume's identity stamp ties to a pod, is matched to no pod if there is a second member or pod":
      () => {
        const two = [IP, "10.9.9.8:27017"];
        expect(found(two, { "mongo-0": lost(two) })).toEqual([]);
        expect(found([IP], { "mongo-0": lost([IP]), "mongo-1": SILENT })).toEqual([]);
      },
    "the only member of a set is not matched to the only pod if that pod's volume is empty, or has the identity stamp of another member":
      () => {
        expect(found([IP], { "mongo-0": lost([IP], { position: "empty" }) })).toEqual([]);
        expect(found([IP], { "mongo-0": stamped([IP, "10.9.9.8:27017"], 1) })).toEqual([]);
      },
  }));
