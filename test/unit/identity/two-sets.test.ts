// Tests of finding other replica sets among the pods, and of the message that says which pods hold which set.
import { describe, expect, test } from "vitest";
import { describeBoth, otherSets } from "../../../src/identity/two-sets.js";
import { given, table, THREE } from "../../support/given.js";

const holding = (setId, version = 1) => ({ kind: "outside", config: { name: "rs0", setId, version, members: [] } });
const viewOf = (set) => set.with({ scope: "all" }).snapshot.view;

test("each other set is listed once, with its newest configuration and its own pods", () => {
  const set = given(`${THREE} 3:down 4:down 5:down 6:fresh`);
  set.mongod(3, holding("a", 9)).mongod(4, holding("b", 5)).mongod(5, holding("a", 2));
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
    describeBoth({ config: { setId }, holders: [{ name: "mongo-2" }] }, viewOf(set));
  // The first eight digits of this replicaSetId, 0x65000000, are the Unix time 1,694,498,816.
  const ID = "65000000abcdef0123456789";
  table({
    "lists for ours only the pods that exist and do not hold the other": () =>
      expect(described(given(`${THREE} 3:down`).pod(3, "absent"))).toContain(
        "The other has replicaSetId theirs, on mongo-2. This one has replicaSetId ours, on mongo-0, mongo-1. ",
      ),
    "names the local pod if no member of ours has another": () =>
      expect(described(given("0:outside 2:down"))).toContain("This one has replicaSetId ours, on mongo-0. "),
    "says when a set was started, which its id records": () =>
      expect(described(given(THREE), ID)).toContain(`replicaSetId ${ID}, started 2023-09-12 06:06:56 UTC, on mongo-2.`),
    "reads no time out of an id of another length": () =>
      [`${ID}0`, ID.slice(1)].forEach((id) => expect(described(given(THREE), id)).not.toContain("started")),
    "advises saving both before deleting one": () =>
      expect(described(given(THREE))).toMatch(/save both with mongodump\. Then delete the claims and pods/),
  });
});
