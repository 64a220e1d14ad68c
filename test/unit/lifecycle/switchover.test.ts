// Which member the `switchover` command hands the primary role to, and when the command is refused.
import { describe, expect } from "vitest";
import { planSwitchover } from "../../../src/lifecycle/switchover.js";
import { given, table, THREE } from "../../support/given.js";

const switching = (set, to?) => planSwitchover(set.with({ scope: "all" }).snapshot.view, to);
const refusing = (set, to, refusal) =>
  expect(switching(set, to)).toEqual({ kind: "refusal", refusal: expect.stringContaining(refusal) });

describe("a switchover", () =>
  table({
    "a switchover hands the primary role to the named pod, and keeps the other secondaries out of the election with replSetFreeze":
      () =>
        expect(switching(given(THREE).from(1), "mongo-2").step).toMatchObject({
          target: "mongo-0",
          change: { successor: "mongo-2", freeze: ["mongo-1"], unopposed: true },
        }),
    "a switchover that names no pod hands the primary role to a secondary that can be elected, and passes over one that lags":
      () => expect(switching(given("0:primary 1:secondary,lag 2:secondary")).step.change.successor).toBe("mongo-2"),
    "a switchover that cannot succeed is refused with the reason": () => {
      refusing(given(`${THREE},lag`), "mongo-2", "mongo-2 is not caught up (10 s behind).");
      refusing(given(`${THREE},hidden`), "mongo-2", "mongo-2 is hidden.");
      refusing(given(`${THREE},spare`), "mongo-2", "mongo-2 has no vote.");
      refusing(given(`${THREE},priority=0`), "mongo-2", "mongo-2 has priority 0.");
      refusing(given(THREE).pod(2, "terminating"), "mongo-2", "mongo-2 is leaving.");
      refusing(given(THREE).pod(2, "not-ready"), "mongo-2", "mongo-2 is not Ready.");
      refusing(given(THREE).pod(2, "absent"), "mongo-2", "mongo-2 has no pod.");
      refusing(given(THREE).mongod(2, { kind: "unauthorized" }), "mongo-2", "mongo-2 does not answer");
      refusing(given("0:primary 1:down 2:arbiter"), undefined, "mongo-1 is not healthy; mongo-2 is an arbiter.");
      refusing(
        given("0:primary,priority=2 1:secondary"),
        "mongo-1",
        "mongo-0 would take the role with its priority of 2",
      );
      refusing(given(THREE), "mongo-7", "The members are mongo-0, mongo-1, mongo-2.");
      refusing(given("0:primary"), undefined, "the only member");
      refusing(given(`${THREE} 3:down 4:down`).pod(2, "terminating"), "mongo-1", "Too few voters");
      refusing(given("0:secondary 1:secondary"), undefined, "No primary");
      refusing(given(THREE).replicas(3, { "mongo-k8s-sidecar/paused": "true" }), undefined, "paused");
    },
  }));
