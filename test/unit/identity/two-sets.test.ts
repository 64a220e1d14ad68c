// Tests of finding other replica sets among the pods, and of the message that says which pods hold which set.
import { describe, expect, test } from "vitest";
import { describeBothSets, otherSets } from "../../../src/identity/two-sets.js";
import { given, table, THREE } from "../../support/given.js";

const mongodOfSet = (setId, version = 1) => ({ kind: "outside", config: { name: "rs0", setId, version, members: [] } });
const viewOf = (set) => set.with({ scope: "all" }).snapshot.view;

test("when pods hold replica sets other than the sidecar's own, each such set is listed once, with its newest configuration and the pods that hold it", () => {
  const set = given(`${THREE} 3:down 4:down 5:down 6:fresh`);
  set.mongod(3, mongodOfSet("a", 9)).mongod(4, mongodOfSet("b", 5)).mongod(5, mongodOfSet("a", 2));
  const listed = otherSets(viewOf(set)).map(({ config, holders }) => [
    config.setId,
    config.version,
    holders.map(({ name }) => name),
  ]);
  expect(listed).toEqual([
    ["a", 9, ["mongo-3", "mongo-5"]],
    ["b", 5, ["mongo-4"]],
  ]);
});

describe("the description of two sets", () => {
  const described = (set, setId = "theirs") =>
    describeBothSets({ config: { setId }, holders: [{ name: "mongo-2" }] }, viewOf(set));
  // The first eight digits of this replicaSetId, 0x65000000, are the Unix time 1,694,498,816.
  const ID = "65000000abcdef0123456789";
  table({
    "the message about two replica sets among the pods lists, for the sidecar's own set, only pods that exist and do not hold the second set":
      () =>
        expect(described(given(`${THREE} 3:down`).pod(3, "absent"))).toContain(
          "The other set has replicaSetId theirs, on mongo-2. This set has replicaSetId ours, on mongo-0, mongo-1. ",
        ),
    "the message about two replica sets among the pods lists the sidecar's own pod for its own set, if no member of that set has a pod to list":
      () => expect(described(given("0:outside 2:down"))).toContain("This set has replicaSetId ours, on mongo-0. "),
    "the message about two replica sets among the pods says when a set was started, which its replicaSetId records":
      () =>
        expect(described(given(THREE), ID)).toContain(
          `replicaSetId ${ID}, started 2023-09-12 06:06:56 UTC, on mongo-2.`,
        ),
    "the message about two replica sets among the pods gives no start time for a replicaSetId that does not have 24 digits":
      () => [`${ID}0`, ID.slice(1)].forEach((id) => expect(described(given(THREE), id)).not.toContain("started")),
    "the message about two replica sets among the pods advises saving both sets with mongodump before deleting one":
      () => expect(described(given(THREE))).toMatch(/save both with mongodump\. Then delete the claims and pods/),
  });
});
