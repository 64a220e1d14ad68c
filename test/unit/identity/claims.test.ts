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
    "when searching for volumes of an earlier set, the sidecar looks up the claims of fifty ordinals for each volumeClaimTemplate":
      () =>
        expect(ofSet(["data", "logs"], 0)).toEqual(
          [...named("data-mongo", 0, 49), ...named("logs-mongo", 0, 49)].sort(),
        ),
    "when searching for volumes of an earlier set, the sidecar looks up claims from the StatefulSet's ordinals.start, and also from ordinal zero":
      () =>
        expect(ofSet(["data"], 100)).toEqual([...named("data-mongo", 0, 49), ...named("data-mongo", 100, 149)].sort()),
    "when a StatefulSet cannot be read, the claims that may hold an earlier set are guessed from the name of a pod's own claim":
      () => expect(ofPod("rs-1-12", ["data-rs-1-12"], "rs-1")).toEqual(named("data-rs-1", 0, 49).sort()),
    "when searching for volumes of an earlier set, the sidecar does not guess claim names for other ordinals from a claim that came from no volumeClaimTemplate":
      () => {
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
    "joining the set may erase a pod's volume if its claim is at most two seconds older than the pod, and so was created for that pod":
      () =>
        expect([8000, 7999].map((createdAt) => erasable(["data"], claim("data", createdAt)))).toEqual([true, false]),
    "the age of other pods' claims has no effect on whether joining the set may erase a pod's volume": () => {
      expect(erasable(["data"], claim("data"), claim("other", 0))).toBe(true);
      expect(erasable(["data"], claim("data", 0), claim("other"))).toBe(false);
    },
    "joining the set may erase a pod's data only if every one of the pod's volume claims was created with the pod":
      () => {
        expect(erasable(["data", "logs"], claim("data"), claim("logs"))).toBe(true);
        expect(erasable(["data", "logs"], claim("data", 0), claim("logs"))).toBe(false);
      },
  });
});

test("the advice to let the Role read volume claims, for a new pod whose data may come from an init script, is given only when the Role lacks that rule", () => {
  const hint = (kind) => initScriptHint({ claims: { kind } });
  expect(hint("forbidden")).toMatch(/init script.*resources: \[persistentvolumeclaims\].*to the Role's rules/);
  expect(["known", "unknown", "not-read"].map(hint)).toEqual(["", "", ""]);
});
