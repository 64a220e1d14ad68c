// Tests that the `resync` command deletes a volume only if the sidecars' history of failovers and rollbacks shows that the volume holds no
// write that the other members lack.
import { expect, test } from "vitest";
import { GIVEN_UP_ANNOTATION } from "../../../src/core/names.js";
import { resync } from "../../../src/tools/cli/resync.js";

const MINUTE = 60_000;
const CLAIM_AGE_MINUTES = 1000;
const AWAY = { state: "down", absentSeconds: 100 * 60 };

/**
 * Makes `count` records for the history of failovers and rollbacks, all about mongo-1, which is not the pod to resync. The oldest
 * record is `minutesAgo` minutes old.
 */
const entries = (kind: string, count: number, minutesAgo: number) =>
  Array.from({ length: count }, (_, index) => ({
    id: `ours ${kind} mongo-1 ${index}`,
    kind,
    at: Date.now() - minutesAgo * MINUTE + index,
    message: "",
  }));

/**
 * Runs the `resync` command, and returns its exit code and output if it refuses, or else "deleted". `copies` are the histories that
 * sidecars give.
 */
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
  // These tests also run under test/mutation-runner.mjs, which lacks vitest's `vi` mocks, so the output is captured by hand.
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
  [
    "no sidecar gives its history of failovers and rollbacks",
    [],
    {},
    /history of failovers and rollbacks could not be read/,
  ],
  [
    "later rollbacks may have pushed the member's own rollback out of the sidecars' limited history",
    [entries("rollback", 20, 10)],
    {},
    /last 20 rollbacks/,
  ],
  [
    "the sidecars' limited history of failovers does not reach back to when the member went down",
    [entries("failover", 20, 10)],
    AWAY,
    /last 20 failovers/,
  ],
])(
  "the `resync` command refuses to erase a member's volume without --discard when %s",
  async (_name, copies, member, words) => {
    const refusal = await outcome(copies, member);
    expect(refusal).toMatch(words);
    expect(refusal).toMatch(/^1: .*--discard/);
    expect(await outcome(copies, member, true)).toBe("deleted");
  },
);

test.each([
  ["valid", "v1/ours/3"],
  ["unreadable", "unreadable"],
])(
  "the `resync` command refuses to erase, without --discard, a volume that the `recover` command dropped from the set, when the annotation that says so is %s",
  async (_name, text) =>
    expect(await outcome([[]], {}, false, { [GIVEN_UP_ANNOTATION]: text })).toMatch(
      /^1: .*given up by the recover command/,
    ),
);

test.each([
  ["the sidecars' history of failovers and rollbacks is empty", [[]], {}],
  [
    "the sidecars' history has no rollback of that member, and is not full enough to have dropped one",
    [entries("rollback", 19, 10)],
    {},
  ],
  [
    "the sidecars' history has no rollback of that member, and reaches back to before the volume claim was made",
    [entries("rollback", 20, CLAIM_AGE_MINUTES + 1)],
    {},
  ],
  [
    "the sidecars' history reaches back to before the member went down, and shows no failover at that time",
    [entries("failover", 20, 200)],
    AWAY,
  ],
  ["the member has replicated since every failover in the sidecars' history", [entries("failover", 20, 10)], {}],
  ["the member is an arbiter, which holds no writes", [], { state: "arbiter" }],
])("the `resync` command erases a member's volume when %s", async (_name, copies, member) =>
  expect(await outcome(copies, member)).toBe("deleted"),
);
