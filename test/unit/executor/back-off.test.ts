// Tests of the back-off, which decides when a step that has been tried may be tried again.
import { describe, expect, test } from "vitest";
import { afterAttempt, choose, delayOf, keepRecent } from "../../../src/executor/back-off.js";
import { table } from "../../support/given.js";

const REFUSED = { result: "refused", reason: "step-refused", detail: "No." };
const STALE = { result: "stale", detail: "" };
const APPLIED = { result: "applied" };

const proposal = (kind, precondition = { kind: "primary", term: 1 }, more = {}) => ({
  step: { target: "mongo-0", precondition, change: { kind } },
  reason: "handover",
  message: "Do it.",
  subjects: ["mongo-1"],
  dueInMs: 0,
  ...more,
});
/** The record of attempts at a step with these outcomes. Every attempt is made at the time 100 s. */
const tried = (step, ...outcomes) =>
  outcomes.reduce((attempts, outcome) => afterAttempt(attempts, step, outcome, 100_000), new Map());

test.each(["primary", "state"])(
  "an election resets the back-off of a step whose precondition is of the kind %s",
  (kind) => {
    const inTerm = (term) => proposal("handover", { kind, term });
    const attempts = tried(inTerm(1), REFUSED);
    expect([1, 2].map((term) => delayOf(inTerm(term), attempts, 100_000))).toEqual([250, 0]);
  },
);

describe("a stale step", () =>
  table({
    "a step with the outcome stale is retried at once, and then after delays that grow up to the fixed delay of its kind":
      () => {
        const step = proposal("fence");
        const pauseAfter = (count) => delayOf(step, tried(step, ...Array(count).fill(STALE)), 100_000);
        expect([1, 2, 3, 4, 9].map(pauseAfter)).toEqual([0, 500, 1000, 1000, 1000]);
      },
  }));

describe("a step that was planned from an earlier reading", () => {
  const readAt = (time) => proposal("create-user", undefined, { readAt: time });
  table({
    "a step that was planned from an earlier reading is not repeated until a new reading has begun after the attempt":
      () =>
        expect([99_999, 100_000, 100_001].map((at) => delayOf(readAt(at), tried(readAt(0), APPLIED), 200_000))).toEqual(
          [Infinity, Infinity, 0],
        ),
    "a step that waits for a new reading is not reported as the next step": () => {
      const offer = { proposals: [readAt(1)], wait: { reason: "steady", message: "All is well." } };
      expect(choose(offer, tried(readAt(1), APPLIED), 200_000)).toEqual({ ...offer.wait, due: [] });
    },
  });
});

describe("an attempt", () => {
  const keptAt = (step, times, proposed = []) =>
    times.map((now) => keepRecent(tried(step, REFUSED), proposed, now).size);
  table({
    "a failed attempt at a step is forgotten 30 s after its back-off has ended": () =>
      expect(keptAt(proposal("handover"), [130_249, 130_250])).toEqual([1, 0]),
    "an attempt at a step with a fixed retry delay is forgotten 30 s after it was made": () =>
      expect(keptAt(proposal("redirect"), [129_999, 130_000])).toEqual([1, 0]),
    "an attempt is not forgotten while its step is still proposed": () =>
      expect(keptAt(proposal("redirect"), [900_000], [proposal("redirect")])).toEqual([1]),
  });
});
