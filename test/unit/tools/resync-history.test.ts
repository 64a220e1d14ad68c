// Tests that `resync` deletes a volume only if the history shows that the volume holds no write that the other members lack.
import { expect, test } from "vitest";
import { GIVEN_UP_ANNOTATION } from "../../../src/core/names.js";
import { resync } from "../../../src/tools/cli/resync.js";

const MINUTE = 60_000;
const CLAIM_AGE_MINUTES = 1000;
const AWAY = { state: "down", absentSeconds: 100 * 60 };

/** Makes `count` history notes about mongo-1, which is not the pod to resync. The oldest note is `minutesAgo` minutes old. */
const entries = (kind: string, count: number, minutesAgo: number) =>
  Array.from({ length: count }, (_, index) => ({
    id: `ours ${kind} mongo-1 ${index}`,
    kind,
    at: Date.now() - minutesAgo * MINUTE + index,
    message: "",
  }));

/** Runs `resync`, and returns its exit code and output if it refuses, or else "deleted". `copies` are the histories that sidecars give. */
async function outcome(copies, member = {}, discard = false, annotations = {}) {
  const printed: string[] = [];
  const row = (name: string, facts) => ({
    name,
    pod: "eligible",
    vote: true,
    state: "secondary",
    lagSeconds: 0,
    ...facts,
  });
  const members = [row("mongo-0", { state: "primary" }), row("mongo-1", {}), row("mongo-2", member)];
  const object = {
    metadata: { creationTimestamp: new Date(Date.now() - CLAIM_AGE_MINUTES * MINUTE), annotations },
    spec: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data-mongo-2" } }] },
  };
  const set = {
    status: async () => ({ observer: "mongo-0", set: { primary: "mongo-0", voters: 3 }, findings: [], members }),
    notes: async () => copies,
    cluster: { call: async () => object, run: () => Promise.reject(new Error("deleted")) },
  };
  // The mutation runner has no `vi`, so the output is captured by hand.
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = (text) => printed.push(String(text)) > 0;
  return resync(set, "mongo-2", discard)
    .finally(() => (process.stdout.write = write))
    .then(
      (code) => `${code}: ${printed.join("")}`,
      (error) => error.message,
    );
}

test.each([
  ["no sidecar gives its history", [], {}, /history could not be read/],
  [
    "later rollbacks may have pushed the member's own rollback out of the history",
    [entries("rollback", 20, 10)],
    {},
    /last 20 rollbacks/,
  ],
  [
    "later failovers may have pushed the failover in which the member left out of the history",
    [entries("failover", 20, 10)],
    AWAY,
    /last 20 failovers/,
  ],
])("resync refuses without --discard when %s", async (_name, copies, member, words) => {
  const refusal = await outcome(copies, member);
  expect(refusal).toMatch(words);
  expect(refusal).toMatch(/^1: .*--discard/);
  expect(await outcome(copies, member, true)).toBe("deleted");
});

test.each(["v1/ours/3", "unreadable"])(
  "resync refuses without --discard a claim whose given-up annotation is %s",
  async (text) =>
    expect(await outcome([[]], {}, false, { [GIVEN_UP_ANNOTATION]: text })).toMatch(/^1: .*given up by recover/),
);

test.each([
  ["the history is empty", [[]], {}],
  ["the history has room for another rollback", [entries("rollback", 19, 10)], {}],
  [
    "the history's rollbacks reach back to before the claim was made",
    [entries("rollback", 20, CLAIM_AGE_MINUTES + 1)],
    {},
  ],
  ["the history's failovers reach back to before the member left", [entries("failover", 20, 200)], AWAY],
  ["the member has replicated since every failover in the history", [entries("failover", 20, 10)], {}],
  ["the member is an arbiter, which holds no writes", [], { state: "arbiter" }],
])("resync goes ahead when %s", async (_name, copies, member) => expect(await outcome(copies, member)).toBe("deleted"));
