// What a late answer, or a failed lookup, is taken to say about a pod.
import { describe, expect, test } from "vitest";
import { Prober } from "../../../src/io/mongo/prober.js";
import { after, never, onClock, soFar, systemError, withDns } from "../../support/fakes.js";
import { FRESH, given, givenByIp } from "../../support/given.js";

const ANSWER = { mongod: FRESH };
const REFUSAL = { mongod: { kind: "silent", cause: "refused", detail: "closed" } };
const NO_ANSWER = { mongod: { kind: "silent", cause: "unreachable", detail: "no answer yet" } };

/** Gives a function that probes mongo-0, as one pass does. */
function proberOf({ snapshot }, names = "none", self = "mongo-1") {
  const prober = new Prober(self);
  const { pods, naming } = snapshot.cluster;
  return async (read, changes = {}) =>
    (prober.beginPass(), await prober.probe({ pods: [{ ...pods[0], ...changes }], naming, names }, read)).get(
      "mongo-0",
    );
}

describe("a slow mongod", () => {
  const slowly = (answer) => () => after(1000, answer);
  async function pass(advance, probing, ms: number) {
    await advance(ms);
    return soFar(probing);
  }
  /** The first pass gave up on it, and it has answered since. */
  async function afterLate(advance, answer) {
    const probe = proberOf(givenByIp("0:primary"));
    const first = probe(slowly(answer));
    expect(await pass(advance, first, 699)).toBe("pending");
    expect(await pass(advance, first, 1)).toEqual(NO_ANSWER);
    await advance(300);
    return probe;
  }

  test(
    "is waited for in every pass after the first",
    onClock(async (advance) => {
      const probe = await afterLate(advance, ANSWER);
      for (let round = 0; round < 3; round++) expect(await pass(advance, probe(slowly(ANSWER)), 1000)).toEqual(ANSWER);
    }),
  );

  test(
    "is asked again, since its late answer may no longer hold",
    onClock(async (advance) => {
      const probe = await afterLate(advance, ANSWER);
      const second = probe(slowly(REFUSAL));
      expect(await soFar(probe(async () => ANSWER))).toEqual(NO_ANSWER);
      expect(await pass(advance, second, 1000)).toEqual(REFUSAL);
    }),
  );

  test(
    "that was silent is taken to be so still, after a short wait",
    onClock(async (advance) => {
      const probe = await afterLate(advance, REFUSAL);
      expect(await pass(advance, probe(never), 20)).toEqual(REFUSAL);
      expect(await soFar(probe(async () => ANSWER))).toEqual(REFUSAL);
    }),
  );

  test(
    "that has answered in time since is treated like any other",
    onClock(async (advance) => {
      const probe = await afterLate(advance, REFUSAL);
      expect(await probe(async () => ANSWER)).toEqual(ANSWER);
      expect(await pass(advance, probe(never), 700)).toEqual(NO_ANSWER);
    }),
  );

  test(
    "says nothing about the pod that replaces it",
    onClock(async (advance) => {
      const probe = await afterLate(advance, REFUSAL);
      expect(await pass(advance, probe(never, { uid: "new" }), 700)).toEqual(NO_ANSWER);
    }),
  );

  test(
    "is not taken to refuse because it once did so promptly",
    onClock(async (advance) => {
      const probe = proberOf(givenByIp("0:primary"));
      expect(await probe(async () => REFUSAL)).toEqual(REFUSAL);
      expect(await pass(advance, probe(never), 700)).toEqual(NO_ANSWER);
    }),
  );
});

describe("a pod's name", () => {
  const leadsTo =
    (...ips) =>
    async (name, { all }) =>
      all && name === "mongo-0.mongo.db.svc.cluster.local" ? ips.map((address) => ({ address })) : [];
  const RIGHT = leadsTo("10.0.0.7", "10.0.0.0");
  const EXCLUDED = { exclusion: "not-ready" };

  test.each([
    ["that leads to it", { lookup: RIGHT }, [undefined, undefined, true]],
    ["that leads to its old IP", { lookup: leadsTo("10.0.0.7") }, [undefined, undefined, false]],
    ["that does not exist", { lookup: () => Promise.reject(systemError("ENOTFOUND")) }, [undefined, undefined, false]],
    ["that is our own", { self: "mongo-0" }, [true, true, true]],
    ["that is an IP", { set: givenByIp }, [true, true, true]],
    ["of a silent mongod", { answer: REFUSAL }, [undefined, undefined, undefined]],
    ["of an excluded pod", { pod: EXCLUDED }, [undefined, undefined, undefined]],
    ["of an excluded pod, when all are wanted", { pod: EXCLUDED, names: "all" }, [undefined, undefined, true]],
    ["during an election", { names: "none" }, [undefined, undefined, undefined]],
  ])(
    "%s, at once, after 249 ms and after 250",
    onClock(async (advance, _name, options, expected) => {
      const { set = given, names = "eligible", self, lookup = RIGHT, answer = ANSWER, pod } = options;
      const probe = proberOf(set("0:primary"), names, self);
      const found = [];
      for (const ms of [0, 249, 1]) {
        await advance(ms);
        found.push(await withDns(lookup, () => probe(async () => answer, pod)));
      }
      expect(found).toEqual(expected.map((resolves) => ({ ...answer, resolves })));
    }),
  );
});
