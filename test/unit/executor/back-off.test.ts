// Tests of the back-off, which decides when a step, such as a reconfiguration, that has failed may be tried again.
import { describe, expect, test } from "vitest";
import { afterAttempt, chooseStep, delayOf, keepRecent } from "../../../src/executor/back-off.js";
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
/**
 * Builds the sidecar's record of its attempts at one step, such as a reconfiguration, with the given outcomes. Every attempt is made
 * at the time 100 s.
 */
const tried = (step, ...outcomes) =>
  outcomes.reduce((attempts, outcome) => afterAttempt(attempts, step, outcome, 100_000), new Map());

test.each([
  ["the writable primary", "primary"],
  ["a member in a given state, such as SECONDARY", "state"],
])("an election ends the retry delay of a refused command that must be sent to %s", (_target, kind) => {
  const inTerm = (term) => proposal("handover", { kind, term });
  const attempts = tried(inTerm(1), REFUSED);
  expect([1, 2].map((term) => delayOf(inTerm(term), attempts, 100_000))).toEqual([250, 0]);
});

describe("a command that was not applied because the set had changed", () =>
  table({
    "a step that was not applied because the set had changed is retried at once, and then after delays that grow up to that step's usual retry interval":
      () => {
        const step = proposal("fence");
        const pauseAfter = (count) => delayOf(step, tried(step, ...Array(count).fill(STALE)), 100_000);
        expect([1, 2, 3, 4, 9].map(pauseAfter)).toEqual([0, 500, 1000, 1000, 1000]);
      },
  }));

describe("a command that was planned from an earlier reading of the users", () => {
  const readAt = (time) => proposal("create-user", undefined, { readAt: time });
  table({
    "after creating a user, the sidecar does not repeat the command until it has read the set's users again": () =>
      expect([99_999, 100_000, 100_001].map((at) => delayOf(readAt(at), tried(readAt(0), APPLIED), 200_000))).toEqual([
        Infinity,
        Infinity,
        0,
      ]),
    "a user that has just been created is not reported as still to be created while the sidecar waits to read the users again":
      () => {
        const offer = { proposals: [readAt(1)], wait: { reason: "steady", message: "All is well." } };
        expect(chooseStep(offer, tried(readAt(1), APPLIED), 200_000)).toEqual({ ...offer.wait, due: [] });
      },
  });
});

describe("forgetting past attempts at a command", () => {
  const keptAt = (step, times, proposed = []) =>
    times.map((now) => keepRecent(tried(step, REFUSED), proposed, now).size);
  table({
    "a refused step that is no longer needed has its count of failures forgotten 30 s after its retry delay has ended":
      () => expect(keptAt(proposal("handover"), [130_249, 130_250])).toEqual([1, 0]),
    "a step with a fixed retry interval that is no longer needed has its last attempt forgotten after 30 s": () =>
      expect(keptAt(proposal("redirect"), [129_999, 130_000])).toEqual([1, 0]),
    "the sidecar remembers a failed attempt at a step for as long as it still wants to take that step": () =>
      expect(keptAt(proposal("redirect"), [900_000], [proposal("redirect")])).toEqual([1]),
  });
});
