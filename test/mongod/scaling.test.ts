import { expect, test } from "vitest";
import { runningSet } from "../support/fixture.js";

test.each([
  { sizes: [3, 1], policy: "ordered" },
  { sizes: [3, 1], policy: "parallel" },
  { sizes: [1], policy: "ordered" },
  { sizes: [1], policy: "parallel" },
])("B3: from 5 to $sizes, $policy, with the primary among the leavers", async ({ sizes, policy }) => {
  const { bed, pods } = await runningSet(5);
  const formed = (await bed.allSteps()).length;
  for (const size of sizes) {
    await bed.makePrimary(pods[size]);
    await bed.scale(size, policy);
    await bed.settled(pods.slice(0, size));
    await bed.assertSafe();
  }
  const changes = (await bed.allSteps()).slice(formed).filter((step) => !step.startsWith("handover"));
  expect(changes.toSorted()).toEqual(["remove mongo-1", "remove mongo-2", "remove mongo-3", "remove mongo-4"]);
});
