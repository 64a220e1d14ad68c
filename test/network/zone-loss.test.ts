// Tests a set of five in which two members are cut off, and then two others. MongoDB alone keeps five votes, and survives both outages.
import { expect, test } from "vitest";
import { runningSet } from "../support/fixture.js";
import { CHART_DEFAULTS, QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

test("two members that lost their votes get them back as soon as they have caught up, so the set of five survives the loss of two others", async () => {
  // A removed member must be healthy for 600 s here before it is added back. So the test would time out if a returning member also had
  // to wait that long for its vote.
  const env = { ...QUICK, ...CHART_DEFAULTS.env, MONGO_SIDECAR_STABLE_SECONDS: "600" };
  const { bed, pods } = await runningSet(5, { ...CHART_DEFAULTS, env, network: true, quickElections: false });
  const cutOff = (some) => some.map(({ ip }) => bed.network.cut(ip));
  const votes = async () =>
    (await (await bed.primary(pods.slice(0, 3))).run({ replSetGetStatus: 1 })).votingMembersCount;
  await bed.replicated(5);
  const mends = cutOff(pods.slice(3));
  await until(async () => (await votes()) === 3);
  for (const mend of mends) mend();
  await until(async () => (await votes()) === 5, 40);

  await bed.settled(pods);
  await bed.replicated(5);
  cutOff(pods.slice(1, 3));
  const rest = [pods[0], ...pods.slice(3)];
  await bed.assertSafe({ among: rest });
  expect(await bed.primary(rest)).toBe(pods[0]);
});
