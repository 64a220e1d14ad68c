// Tests on real mongods of a set that has more members than MongoDB's limit of seven voters.
import { expect, test } from "vitest";
import { runningSet } from "../support/fixture.js";
import { until } from "../support/wait.js";

test("a set of nine members has seven voters, and a non-voting member gets the vote of a voter that dies", async () => {
  const { bed } = await runningSet(3, { quickElections: false });
  const pods = await bed.scale(9);
  await bed.settled(pods, 7);
  const voters = async () => (await bed.config()).members.filter(({ votes }) => votes).map(({ host }) => host);
  const [before, primary] = [await voters(), await bed.primary()];
  const victim = pods.find((pod) => pod !== primary && before.includes(pod.host));
  await victim.destroy();
  await until(async () => (await voters()).filter((host) => host !== victim.host).length === 7);
  expect((await bed.config()).members.find(({ host }) => host === victim.host)).toMatchObject({
    votes: 0,
    tags: { sidecarPriority: "1" },
  });
  await bed.assertSafe();
});
