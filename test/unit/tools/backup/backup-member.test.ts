// The sidecars expect the backup member's fsyncLock, and still notice when that member's disk hangs.
import { expect, test } from "vitest";
import { given, later, THREE, wrote } from "../../../support/given.js";

const BACKUP_MEMBER = "hidden,novote";
/** The problems and the stalled members that a sidecar sees once mongo-3 has stored none of its waiting writes for 30 s. */
function seenFrom(pod: number, marks: string, fsyncLocked: boolean) {
  const set = given(`${THREE} 3:secondary,${marks},stuck`).from(pod);
  if (pod === 3) set.mongod(3, { ...wrote(-1), durable: wrote(-2).position, writeAgeMs: 11_000 }).with({ fsyncLocked });
  for (let pass = 0; pass < 6; pass++) later(set.expect("wait"), 5000);
  return {
    problems: set.plan.problems.map(({ reason }) => reason),
    stalled: set.snapshot.view.members.filter(({ stalled }) => stalled).map(({ entry }) => entry.id),
  };
}

test.each([
  ["its own sidecar", 3],
  ["the primary's sidecar", 0],
])("a hidden member without a vote under fsyncLock is not reported as a problem by %s", (_name, pod) =>
  expect(seenFrom(pod, BACKUP_MEMBER, true)).toEqual({ problems: [], stalled: [] }),
);

test("a non-voting member that is not hidden is reported as a problem under fsyncLock, and the primary's sidecar counts it as stalled", () => {
  expect(seenFrom(3, "novote", true).problems).toContain("fsync-locked");
  expect(seenFrom(0, "novote", true).stalled).toEqual([3]);
});

test("a hidden member without a vote whose disk hangs is reported by its own sidecar", () =>
  expect(seenFrom(3, BACKUP_MEMBER, false)).toEqual({ problems: ["disk-stalled"], stalled: [3] }));
