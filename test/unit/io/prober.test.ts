// Tests how the sidecar treats another pod's mongod that answers only after the reconcile loop has stopped waiting for it, and when it
// looks up a pod's DNS name.
import { describe, expect, test } from "vitest";
import { Prober } from "../../../src/io/mongo/prober.js";
import { after, never, onClock, valueOrPending, systemError, withDns } from "../../support/fakes.js";
import { FRESH, given, givenByIp } from "../../support/given.js";

const ANSWER = { mongod: FRESH };
const REFUSAL = { mongod: { kind: "silent", cause: "refused", detail: "closed" } };
const NO_ANSWER = { mongod: { kind: "silent", cause: "unreachable", detail: "no answer yet" } };

/** Returns a function that begins a new pass of the sidecar's loop, and queries the mongod of mongo-0. */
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
    return valueOrPending(probing);
  }
  /**
   * Returns a function that queries a slow mongod again. The first query has already taken too long for the sidecar's loop to wait for
   * it, and the mongod has since given `answer`.
   */
  async function afterLateAnswer(advance, answer) {
    const probe = proberOf(givenByIp("0:primary"));
    const first = probe(slowly(answer));
    expect(await pass(advance, first, 699)).toBe("pending");
    expect(await pass(advance, first, 1)).toEqual(NO_ANSWER);
    await advance(300);
    return probe;
  }

  test(
    "once a mongod has answered after the usual 700 ms, later passes of the reconcile loop wait for its slow answers",
    onClock(async (advance) => {
      const probe = await afterLateAnswer(advance, ANSWER);
      for (let round = 0; round < 3; round++) expect(await pass(advance, probe(slowly(ANSWER)), 1000)).toEqual(ANSWER);
    }),
  );

  test(
    "a mongod that answered after the reconcile loop had stopped waiting is asked for its state again in the loop's next pass, because that answer may no longer be true",
    onClock(async (advance) => {
      const probe = await afterLateAnswer(advance, ANSWER);
      const second = probe(slowly(REFUSAL));
      expect(await valueOrPending(probe(async () => ANSWER))).toEqual(NO_ANSWER);
      expect(await pass(advance, second, 1000)).toEqual(REFUSAL);
    }),
  );

  test(
    "after a slow attempt to reach a mongod has failed, the reconcile loop waits only 20 ms for that mongod before it again treats the mongod as unreachable",
    onClock(async (advance) => {
      const probe = await afterLateAnswer(advance, REFUSAL);
      expect(await pass(advance, probe(never), 20)).toEqual(REFUSAL);
      expect(await valueOrPending(probe(async () => ANSWER))).toEqual(REFUSAL);
    }),
  );

  test(
    "once an unreachable mongod has answered in time again, the reconcile loop goes back to waiting 700 ms for its answers",
    onClock(async (advance) => {
      const probe = await afterLateAnswer(advance, REFUSAL);
      expect(await probe(async () => ANSWER)).toEqual(ANSWER);
      expect(await pass(advance, probe(never), 700)).toEqual(NO_ANSWER);
    }),
  );

  test(
    "a failure to reach a pod's mongod that comes after the reconcile loop has stopped waiting is not applied to a new pod of the same name",
    onClock(async (advance) => {
      const probe = await afterLateAnswer(advance, REFUSAL);
      expect(await pass(advance, probe(never, { uid: "new" }), 700)).toEqual(NO_ANSWER);
    }),
  );

  test(
    "a mongod that refused a connection earlier, and now gives no answer, counts as silent and no longer as refusing",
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

  // Each row's last column says whether the pod's DNS name is reported as resolving: at once, after 249 ms, and after 250 ms.
  test.each([
    [
      "a pod's DNS name that gives the pod's IP is reported as resolving, but is not looked up in the pod's first 250 ms of being Ready",
      { lookup: RIGHT },
      [undefined, undefined, true],
    ],
    [
      "a pod's DNS name that gives only an old IP is reported as not resolving to the pod",
      { lookup: leadsTo("10.0.0.7") },
      [undefined, undefined, false],
    ],
    [
      "a pod's DNS name that does not exist is reported as not resolving to the pod",
      { lookup: () => Promise.reject(systemError("ENOTFOUND")) },
      [undefined, undefined, false],
    ],
    ["the DNS name of the sidecar's own pod is looked up at once", { self: "mongo-0" }, [true, true, true]],
    [
      "a member address that is an IP needs no DNS lookup, and is reported as resolving at once",
      { set: givenByIp },
      [true, true, true],
    ],
    [
      "the DNS name of a pod whose mongod does not answer is not looked up",
      { answer: REFUSAL },
      [undefined, undefined, undefined],
    ],
    [
      "the DNS name of a pod that is not Ready is not looked up by default",
      { pod: EXCLUDED },
      [undefined, undefined, undefined],
    ],
    [
      "the DNS name of a pod that is not Ready is looked up when the reconcile loop asks for every pod's name",
      { pod: EXCLUDED, names: "all" },
      [undefined, undefined, true],
    ],
    [
      "no pod's DNS name is looked up when the reconcile loop asks for no lookups, as during an election",
      { names: "none" },
      [undefined, undefined, undefined],
    ],
  ])(
    "%s",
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
