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
