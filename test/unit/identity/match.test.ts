// Tests of matching each member to its pod, by DNS name, sidecarPod tag or IP.
import { describe, expect, test } from "vitest";
import { plainMember } from "../../../src/core/configuration.js";
import { matchMembers, movedArbiter } from "../../../src/identity/match.js";
import { fullName, table } from "../../support/given.js";

const naming = { namespace: "db", domain: "cluster.local", service: "mongo" };
const pod = (name, ip?, facts = {}) => ({ name, hostname: name, ips: ip ? [ip] : [], port: 27017, ...facts });
const at = (ip, sidecarPod?) => ({ host: `${ip}:27017`, tags: sidecarPod ? { sidecarPod } : {} });
const called = (ordinal) => ({ host: fullName(ordinal) });

/** The matched pod for each member id, which is the index in `entries`. `reached` has the ids of the members that the primary reaches. */
function matches(pods, entries, { reached = [], statefulSets = [] } = {}) {
  const members = entries.map((entry, id) => ({ ...plainMember(id, entry.host), ...entry }));
  const matched = matchMembers({ pods, statefulSets, naming }, members, (id) => reached.includes(id));
  return Object.fromEntries(matched);
}

describe("a member with a DNS name", () =>
  table({
    "is the pod with that hostname, whatever the pod is called": () =>
      expect(matches([pod("other"), pod("db-x7k", "10.0.0.1", { hostname: "mongo-0" })], [called(0)])).toEqual({
        0: "db-x7k",
      }),
    "is an absent pod if a StatefulSet or another pod has its family": () => {
      expect(matches([], [called(4)], { statefulSets: [{ name: "mongo" }] })).toEqual({ 0: "mongo-4" });
      expect(matches([pod("solo"), pod("mongo-0")], [called(4)])).toEqual({ 0: "mongo-4" });
    },
    "is otherwise no pod": () =>
      expect(matches([pod("web-0")], [called(4)], { statefulSets: [{ name: "web" }] })).toStrictEqual({}),
    "does not take a pod that another member already is": () =>
      expect(matches([pod("mongo-0")], [called(0), { host: "mongo-0:27017" }])).toStrictEqual({ 0: "mongo-0" }),
  }));

describe("a member with an IP", () => {
  const IP = "10.0.0.1";
  const leaving = (name) => pod(name, IP, { exclusion: "terminating" });
  const REACHED = { reached: [0] };
  table({
    "and no tag is the pod at that IP and port, reached or not": () => {
      const pods = [pod("a", IP, { port: 27018 }), pod("b", IP)];
      for (const options of [REACHED, {}]) expect(matches(pods, [at(IP)], options)).toEqual({ 0: "b" });
    },
    "is the eligible one of two pods that show the IP": () =>
      expect(matches([leaving("a"), pod("b", IP)], [at(IP, "a")], REACHED)).toEqual({ 0: "b" }),
    "is the tagged one if neither is eligible, or else the first": () => {
      expect(matches([leaving("a"), leaving("b")], [at(IP, "b")], REACHED)).toEqual({ 0: "b" });
      expect(matches([leaving("a"), leaving("b")], [at(IP, "c")], REACHED)).toEqual({ 0: "a" });
    },
    "stays the tagged pod until the primary reaches another at its IP": () =>
      expect(matches([pod("a", "10.0.0.9"), pod("b", IP)], [at(IP, "a")])).toEqual({ 0: "a" }),
  });
});

describe("a pod that has become another member by taking its IP", () => {
  const pods = [pod("mongo-0", "10.0.0.0"), pod("mongo-1", "10.0.0.9"), pod("mongo-2", "10.0.0.1")];
  const others = [at("10.9.9.9"), at("10.0.0.0", "mongo-0"), at("10.0.0.1", "mongo-1")];
  table({
    "leaves its own member to the pod that it displaced": () =>
      expect(matches(pods, [...others, at("10.0.0.2", "mongo-2")], { reached: [1, 2] })).toStrictEqual({
        1: "mongo-0",
        2: "mongo-2",
        3: "mongo-1",
      }),
    "but not a member with a DNS name, which leads to no other pod": () =>
      expect(matches(pods, [...others, called(2)], { reached: [1, 2] })).toStrictEqual({ 1: "mongo-0", 2: "mongo-2" }),
  });
});

test("an arbiter at a new IP is recognised only if it holds this set", () => {
  const found = (setId) =>
    movedArbiter(
      { pods: [pod("judge", "10.0.0.1", { options: { arbiter: true } })] },
      { setId: "ours" },
      new Map([["judge", { mongod: { kind: "outside", config: { setId } } }]]),
    );
  expect(["ours", "theirs"].map(found)).toEqual(["judge", undefined]);
});
