import { expect, test } from "vitest";
import { runningSet } from "../support/fixture.js";
import { until } from "../support/wait.js";

test("B8: every pod restarts with a new IP, and one force changes only the addresses", async () => {
  const { bed, pods } = await runningSet(3);
  const ids = ({ members }) => members.map(({ _id, votes, tags }) => [_id, votes, tags.sidecarPod]);
  const before = await bed.config();
  await Promise.all(pods.map((pod) => pod.destroy()));
  for (const pod of pods) pod.moveToNewIp();
  await Promise.all(pods.map((pod) => pod.start()));
  await bed.settled(pods);
  expect(ids(await bed.config())).toEqual(ids(before));
  const forces = bed.lines.map((line) => JSON.parse(line)).filter(({ step }) => step === "force");
  expect(forces).toMatchObject([{ outcome: "applied" }]);
  await bed.assertSafe({ forced: true });
});

test("B9: two of three are lost for good; nothing is forced until a person runs recover --yes", async () => {
  const { bed, pods, version } = await runningSet(3);
  const [survivor, ...lost] = pods;
  await bed.makePrimary(survivor);
  expect(await survivor.sidecar.exec("recover", "--yes")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^Refused: A primary is reachable/),
  });

  await Promise.all(lost.map((pod) => pod.killNode()));
  await until(async () => (await survivor.sidecar.status()).next.reason === "needs-recover");
  const preview = await survivor.sidecar.exec("recover");
  expect(preview.stdout).toMatch(/mongo-0 +version \d+ +20.*term \d/);
  expect(preview.stdout).toMatch(/Would drop.*mongo-[12].*mongo-[12][^]*May be lost[^]*must not come back[^]*--yes/);
  expect((await survivor.run({ replSetGetConfig: 1 })).config.version).toBe(version);

  expect(await survivor.sidecar.exec("recover", "--yes")).toMatchObject({ code: 0 });
  await bed.settled([survivor]);
  await bed.assertSafe({ forced: true, among: [survivor] });
});
