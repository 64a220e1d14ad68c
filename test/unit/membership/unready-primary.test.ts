// When a primary whose pod is not Ready steps down, although its pod is neither terminating nor scaled away.
import { describe, expect } from "vitest";
import { given, table, THREE } from "../../support/given.js";

describe("a primary that is not Ready", () =>
  table({
    "a primary whose pod is not Ready steps down after 15 s": () =>
      given(THREE).pod(0, "not-ready").after("15s").expect("handover 1", "primary-not-ready"),
    "a primary that is not Ready, but has the highest priority, does not step down if only one other member could be elected while it must stay out of elections":
      () => given("0:primary,priority=2 1:secondary 2:arbiter").pod(0, "not-ready").after("900s").expect("wait"),
    "a primary whose pod is never unready for 15 s at a time stays primary": () => {
      const set = given(THREE);
      for (let round = 0; round < 5; round++) set.pod(0, "not-ready").after("14s").pod(0, "ready").after("1s");
      set.expect("wait", "steady");
    },
    "an unready primary stays primary when most pods are not Ready": () =>
      given(THREE).pod(0, "not-ready").pod(1, "not-ready").after("900s").expect("wait"),
    "a primary with the highest priority that steps down for not being Ready does not stand for election again until its vote is taken away, after 300 s":
      () => {
        const abstainMs = (set) => set.pod(0, "not-ready").after("15s").plan.proposal.step.change.abstainMs;
        expect([given(THREE), given("0:primary,priority=2 1:secondary 2:secondary")].map(abstainMs)).toEqual([
          10_000, 330_000,
        ]);
        given("0:secondary,priority=2 1:primary 2:secondary")
          .pod(0, "not-ready")
          .after("300s")
          .expect("demote 0", "dead");
      },
  }));

describe("the step-down of a primary that is not Ready, in a set with other troubles", () =>
  table({
    "the message for the step-down of a primary that is not Ready says for how long it has not been Ready": () =>
      given(THREE)
        .pod(0, "not-ready")
        .after("15s")
        .expectMessage("primary-not-ready", /mongo-0 has not been Ready for 15 s/),
    "a primary that is not Ready steps down although one of three voters is down, since its own vote completes the successor's majority":
      () =>
        given("0:primary 1:secondary 2:down")
          .pod(0, "not-ready")
          .after("15s")
          .expect("handover 1", "primary-not-ready"),
    "a primary that is not Ready and has the highest priority stays primary if one of its two possible successors lags":
      () => given("0:primary,priority=2 1:secondary 2:secondary,lag").pod(0, "not-ready").after("60s").expect("wait"),
    "a primary that is not Ready stays out of elections for only 10 s after it steps down, if another member has the same priority":
      () => {
        const set = given("0:primary,priority=2 1:secondary,priority=2 2:secondary").pod(0, "not-ready");
        expect(set.after("15s").plan.proposal.step.change.abstainMs).toBe(10_000);
      },
  }));
