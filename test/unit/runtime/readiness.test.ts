// When a pod is kept from being Ready although its mongod serves.
import { describe, expect } from "vitest";
import { awaitsDns } from "../../../src/runtime/readiness.js";
import { given, givenByIp, table, THREE } from "../../support/given.js";

describe("readiness after a restart", () =>
  table({
    "a restarted voter is not Ready until the primary has reached its DNS name, or 40 s have passed": () => {
      const waits = (set, uptimeSeconds, heardMsAgo?) => {
        const { local } = set.from(1).snapshot;
        return awaitsDns({
          ...local,
          statuses: local.statuses.map((each) => ({ ...each, uptimeSeconds, heardMsAgo })),
        });
      };
      expect([waits(given(THREE), 39), waits(given(THREE), 40), waits(given(THREE), 1, 0)]).toEqual([
        true,
        false,
        false,
      ]);
      expect([waits(givenByIp(THREE), 1), waits(given("0:primary 1:secondary,spare"), 1)]).toEqual([false, false]);
    },
  }));
