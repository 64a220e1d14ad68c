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
    "the sidecar looks for fifty claims for each volumeClaimTemplate of a StatefulSet": () =>
      expect(ofSet(["data", "logs"], 0)).toEqual([...named("data-mongo", 0, 49), ...named("logs-mongo", 0, 49)].sort()),
    "the sidecar looks for claims from a StatefulSet's first ordinal, and also from ordinal zero": () =>
      expect(ofSet(["data"], 100)).toEqual([...named("data-mongo", 0, 49), ...named("data-mongo", 100, 149)].sort()),
    "when a StatefulSet cannot be read, the claims to look for are derived from the name of a pod's claim": () =>
      expect(ofPod("rs-1-12", ["data-rs-1-12"], "rs-1")).toEqual(named("data-rs-1", 0, 49).sort()),
    "a pod's claim that came from no volumeClaimTemplate is looked for, but not at other ordinals": () => {
      expect(ofPod("mongo-0", ["backups-7"], "mongo")).toEqual(["backups-7"]);
      expect(ofPod("mongo-0", ["data-mongo-0"])).toEqual(["data-mongo-0"]);
    },
  });
});

describe("whether a pod's volumes may be erased", () => {
  const claim = (name, createdAt = 10_000) => ({ name, createdAt, provisioned: true, restored: false });
  const erasable = (claims, ...found) =>
    mayBeErased({ createdAt: 10_000, options: {}, claims }, { claims: { kind: "known", found } });
  table({
    "a pod's volume may be erased if its claim is at most two seconds older than the pod": () =>
      expect([8000, 7999].map((createdAt) => erasable(["data"], claim("data", createdAt)))).toEqual([true, false]),
    "the age of other pods' claims has no effect on whether a pod's volume may be erased": () => {
      expect(erasable(["data"], claim("data"), claim("other", 0))).toBe(true);
      expect(erasable(["data"], claim("data", 0), claim("other"))).toBe(false);
    },
    "a pod's volumes may be erased only if every one of its claims is new": () => {
      expect(erasable(["data", "logs"], claim("data"), claim("logs"))).toBe(true);
      expect(erasable(["data", "logs"], claim("data", 0), claim("logs"))).toBe(false);
    },
  });
});

test("the hint about init scripts names the Role's missing rule for claims, and is given only when the Role lacks that rule", () => {
  const hint = (kind) => initScriptHint({ claims: { kind } });
  expect(hint("forbidden")).toMatch(/init script.*resources: \[persistentvolumeclaims\].*to the Role's rules/);
  expect(["known", "unknown", "not-read"].map(hint)).toEqual(["", "", ""]);
});
