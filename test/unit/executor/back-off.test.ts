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

test.each(["primary", "state"])("an election ends the pause of a step whose precondition is %s", (kind) => {
  const inTerm = (term) => proposal("handover", { kind, term });
  const attempts = tried(inTerm(1), REFUSED);
  expect([1, 2].map((term) => delayOf(inTerm(term), attempts, 100_000))).toEqual([250, 0]);
});

describe("a step that came too late", () =>
  table({
    "is tried again at once, and then after pauses that grow up to its kind's own": () => {
      const step = proposal("fence");
      const pauseAfter = (count) => delayOf(step, tried(step, ...Array(count).fill(STALE)), 100_000);
      expect([1, 2, 3, 4, 9].map(pauseAfter)).toEqual([0, 500, 1000, 1000, 1000]);
    },
  }));

describe("a step that rests on an earlier reading", () => {
  const readAt = (time) => proposal("create-user", undefined, { readAt: time });
  table({
    "is not repeated until a reading has begun after the attempt": () =>
      expect([99_999, 100_000, 100_001].map((at) => delayOf(readAt(at), tried(readAt(0), APPLIED), 200_000))).toEqual([
        Infinity,
        Infinity,
        0,
      ]),
    "and is not announced meanwhile": () => {
      const offer = { proposals: [readAt(1)], wait: { reason: "steady", message: "All is well." } };
      expect(choose(offer, tried(readAt(1), APPLIED), 200_000)).toEqual({ ...offer.wait, due: [] });
    },
  });
});

describe("an attempt", () => {
  const keptAt = (step, times, proposed = []) =>
    times.map((now) => keepRecent(tried(step, REFUSED), proposed, now).size);
  table({
    "is forgotten 30 s after its back-off has ended": () =>
      expect(keptAt(proposal("handover"), [130_249, 130_250])).toEqual([1, 0]),
    "or 30 s after it was made, if its kind has a fixed pause": () =>
      expect(keptAt(proposal("redirect"), [129_999, 130_000])).toEqual([1, 0]),
    "but never while its step is still proposed": () =>
      expect(keptAt(proposal("redirect"), [900_000], [proposal("redirect")])).toEqual([1]),
  });
});
