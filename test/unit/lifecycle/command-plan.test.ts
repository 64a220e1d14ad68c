// What happens before the planner of a person's command is called.
import { describe, expect } from "vitest";
import { onView } from "../../../src/lifecycle/command-plan.js";
import { given, SILENT, table, THREE } from "../../support/given.js";

const countMembers = onView(({ members }) => members.length);
const refusal = (words) => ({ kind: "refusal", refusal: words });

describe("a command", () =>
  table({
    "reads every pod first": () =>
      expect(countMembers(given(THREE).snapshot)).toMatchObject({
        kind: "ask",
        probes: [{ name: "mongo-0" }, { name: "mongo-1" }, { name: "mongo-2" }],
      }),
    "and is then planned on the view": () => expect(countMembers(given(THREE).with({ scope: "all" }).snapshot)).toBe(3),
    "is refused with the API's trouble while the pods are unknown": () => {
      const cluster = { kind: "unknown", reason: "api-forbidden", message: "Pods may not be listed." };
      expect(countMembers(given(THREE).with({ extras: { cluster } }).snapshot)).toEqual(
        refusal("Pods may not be listed."),
      );
    },
    "is refused on an empty mongod": () =>
      expect(countMembers(given("0:fresh").snapshot)).toEqual(refusal("mongo-0 holds no set.")),
    "is refused on a mongod that does not answer": () =>
      expect(countMembers(given(THREE).mongod(0, SILENT).snapshot)).toEqual(
        refusal(expect.stringMatching(/^mongo-0's mongod does not answer/)),
      ),
  }));
