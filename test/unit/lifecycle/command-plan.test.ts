// What the `recover` and `switchover` commands read, and when they are refused, before either command plans its change to the
// set.
import { describe, expect } from "vitest";
import { commandPlanner } from "../../../src/lifecycle/command-plan.js";
import { given, SILENT, table, THREE } from "../../support/given.js";

const countMembers = commandPlanner(({ members }) => members.length);
const refusal = (words) => ({ kind: "refusal", refusal: words });

describe("a `recover` or `switchover` command", () =>
  table({
    "a `recover` or `switchover` command reads every pod's mongod before it is planned": () =>
      expect(countMembers(given(THREE).snapshot)).toMatchObject({
        kind: "read-request",
        probes: [{ name: "mongo-0" }, { name: "mongo-1" }, { name: "mongo-2" }],
      }),
    "a `recover` or `switchover` command is planned from the replica set's state once every pod's mongod has been read":
      () => expect(countMembers(given(THREE).with({ scope: "all" }).snapshot)).toBe(3),
    "a `recover` or `switchover` command is refused with the Kubernetes API's error while the pods cannot be listed":
      () => {
        const cluster = { kind: "unknown", reason: "api-forbidden", message: "Pods may not be listed." };
        expect(countMembers(given(THREE).with({ extras: { cluster } }).snapshot)).toEqual(
          refusal("Pods may not be listed."),
        );
      },
    "a `recover` or `switchover` command is refused in a pod whose mongod has never been in a set": () =>
      expect(countMembers(given("0:fresh").snapshot)).toEqual(refusal("mongo-0 holds no set.")),
    "a `recover` or `switchover` command is refused in a pod whose mongod does not answer": () =>
      expect(countMembers(given(THREE).mongod(0, SILENT).snapshot)).toEqual(
        refusal(expect.stringMatching(/^mongo-0's mongod does not answer/)),
      ),
  }));
