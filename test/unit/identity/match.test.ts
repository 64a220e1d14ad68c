// Tests of matching each member to its pod, by DNS name, sidecarPod tag or IP.
import { describe, expect, test } from "vitest";
import { plainMember } from "../../../src/core/configuration.js";
import { matchMembers, movedArbiter } from "../../../src/identity/match.js";
import { fullName, table } from "../../support/given.js";

const naming = { namespace: "db", domain: "cluster.local", service: "mongo" };
const pod = (name, ip?, facts = {}) => ({ name, hostname: name, ips: ip ? [ip] : [], port: 27017, ...facts });
const at = (ip, sidecarPod?) => ({ host: `${ip}:27017`, tags: sidecarPod ? { sidecarPod } : {} });
const called = (ordinal) => ({ host: fullName(ordinal) });

/**
 * Returns the pod that is matched to each member. A member's id is its index in `entries`. `reached` has the ids of the members that
 * the primary reaches.
 */
function matches(pods, entries, { reached = [], statefulSets = [] } = {}) {
  const members = entries.map((entry, id) => ({ ...plainMember(id, entry.host), ...entry }));
  const matched = matchMembers({ pods, statefulSets, naming }, members, (id) => reached.includes(id));
  return Object.fromEntries(matched);
}

describe("a member with a DNS name", () =>
  table({
    "a member with a DNS name is matched to the pod with that hostname, whatever the pod's name is": () =>
      expect(matches([pod("other"), pod("db-x7k", "10.0.0.1", { hostname: "mongo-0" })], [called(0)])).toEqual({
        0: "db-x7k",
      }),
    "a member named mongo-4 is recognised as belonging to the set's pod mongo-4 even while that pod is absent, if there is a StatefulSet named mongo or another pod named mongo-N":
      () => {
        expect(matches([], [called(4)], { statefulSets: [{ name: "mongo" }] })).toEqual({ 0: "mongo-4" });
        expect(matches([pod("solo"), pod("mongo-0")], [called(4)])).toEqual({ 0: "mongo-4" });
      },
    "a member whose DNS name fits no pod and no StatefulSet is matched to no pod": () =>
      expect(matches([pod("web-0")], [called(4)], { statefulSets: [{ name: "web" }] })).toStrictEqual({}),
    "two members with different DNS names for one pod are not both matched to that pod": () =>
      expect(matches([pod("mongo-0")], [called(0), { host: "mongo-0:27017" }])).toStrictEqual({ 0: "mongo-0" }),
  }));

describe("a member with an IP", () => {
  const IP = "10.0.0.1";
  const leaving = (name) => pod(name, IP, { exclusion: "terminating" });
  const REACHED = { reached: [0] };
  table({
    "a member addressed by IP, without a member tag that names its pod, is matched to the pod at that IP and port, whether or not the primary reaches it":
      () => {
        const pods = [pod("a", IP, { port: 27018 }), pod("b", IP)];
        for (const options of [REACHED, {}]) expect(matches(pods, [at(IP)], options)).toEqual({ 0: "b" });
      },
    "when a terminating pod and a Running and Ready pod both show a member's IP, the member is matched to the Running and Ready pod":
      () => expect(matches([leaving("a"), pod("b", IP)], [at(IP, "a")], REACHED)).toEqual({ 0: "b" }),
    "when two terminating pods show a member's IP, the member is matched to the pod that its sidecarPod tag names, or else to the first pod listed":
      () => {
        expect(matches([leaving("a"), leaving("b")], [at(IP, "b")], REACHED)).toEqual({ 0: "b" });
        expect(matches([leaving("a"), leaving("b")], [at(IP, "c")], REACHED)).toEqual({ 0: "a" });
      },
    "a member addressed by IP is taken to belong to the pod named in its sidecarPod member tag, until the primary's heartbeats reach a different pod at that IP":
      () => expect(matches([pod("a", "10.0.0.9"), pod("b", IP)], [at(IP, "a")])).toEqual({ 0: "a" }),
  });
});

describe("a pod that has become another member by taking its IP", () => {
  const pods = [pod("mongo-0", "10.0.0.0"), pod("mongo-1", "10.0.0.9"), pod("mongo-2", "10.0.0.1")];
  const others = [at("10.9.9.9"), at("10.0.0.0", "mongo-0"), at("10.0.0.1", "mongo-1")];
  table({
    "when pod A gets the IP of pod B's member and so becomes that member, pod B is matched to the member that pod A used to be":
      () =>
        expect(matches(pods, [...others, at("10.0.0.2", "mongo-2")], { reached: [1, 2] })).toStrictEqual({
          1: "mongo-0",
          2: "mongo-2",
          3: "mongo-1",
        }),
    "when pod A gets the IP of pod B's member and so becomes that member, pod B is not matched to pod A's former member if that has a DNS name":
      () =>
        expect(matches(pods, [...others, called(2)], { reached: [1, 2] })).toStrictEqual({
          1: "mongo-0",
          2: "mongo-2",
        }),
  });
});

test("an arbiter pod with a new IP is recognised as the set's arbiter only if its mongod holds this set's configuration", () => {
  const found = (setId) =>
    movedArbiter(
      { pods: [pod("judge", "10.0.0.1", { options: { arbiter: true } })] },
      { setId: "ours" },
      new Map([["judge", { mongod: { kind: "outside", config: { setId } } }]]),
    );
  expect(["ours", "theirs"].map(found)).toEqual(["judge", undefined]);
});
