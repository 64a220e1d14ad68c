// Tests of which volume claims the sidecar looks for, and of which volumes the claims show to be new.
import { describe, expect, test } from "vitest";
import { initScriptHint, mayBeErased, possibleClaims } from "../../../src/identity/claims.js";
import { table } from "../../support/given.js";

describe("the claims to look for", () => {
  const named = (prefix, first, last) =>
    Array.from({ length: last - first + 1 }, (_, index) => `${prefix}-${first + index}`);
  const ofPod = (name, claims, statefulSet?) =>
    possibleClaims({ pods: [{ name, claims, statefulSet }], statefulSets: [] }).sort();
  const ofSet = (claimTemplates, firstOrdinal) =>
    possibleClaims({ pods: [], statefulSets: [{ name: "mongo", claimTemplates, firstOrdinal }] }).sort();
  table({
    "are fifty for each template of a StatefulSet": () =>
      expect(ofSet(["data", "logs"], 0)).toEqual([...named("data-mongo", 0, 49), ...named("logs-mongo", 0, 49)].sort()),
    "count from its first ordinal, and also from zero": () =>
      expect(ofSet(["data"], 100)).toEqual([...named("data-mongo", 0, 49), ...named("data-mongo", 100, 149)].sort()),
    "follow from a pod's claim when its StatefulSet cannot be read": () =>
      expect(ofPod("rs-1-12", ["data-rs-1-12"], "rs-1")).toEqual(named("data-rs-1", 0, 49).sort()),
    "include a claim that no template made, but no siblings of it": () => {
      expect(ofPod("mongo-0", ["backups-7"], "mongo")).toEqual(["backups-7"]);
      expect(ofPod("mongo-0", ["data-mongo-0"])).toEqual(["data-mongo-0"]);
    },
  });
});

describe("a pod's volumes may be erased", () => {
  const claim = (name, createdAt = 10_000) => ({ name, createdAt, provisioned: true, restored: false });
  const erasable = (claims, ...found) =>
    mayBeErased({ createdAt: 10_000, options: {}, claims }, { claims: { kind: "known", found } });
  table({
    "if its claim is at most two seconds older than the pod": () =>
      expect([8000, 7999].map((createdAt) => erasable(["data"], claim("data", createdAt)))).toEqual([true, false]),
    "whatever the age of other pods' claims": () => {
      expect(erasable(["data"], claim("data"), claim("other", 0))).toBe(true);
      expect(erasable(["data"], claim("data", 0), claim("other"))).toBe(false);
    },
    "only if every one of them is new": () => {
      expect(erasable(["data", "logs"], claim("data"), claim("logs"))).toBe(true);
      expect(erasable(["data", "logs"], claim("data", 0), claim("logs"))).toBe(false);
    },
  });
});

test("the hint about init scripts names the missing rule, and is given only when the Role lacks it", () => {
  const hint = (kind) => initScriptHint({ claims: { kind } });
  expect(hint("forbidden")).toMatch(/init script.*resources: \[persistentvolumeclaims\].*to the Role's rules/);
  expect(["known", "unknown", "not-read"].map(hint)).toEqual(["", "", ""]);
});
