// Tests on real mongods of forced reconfigurations: the automatic one for new addresses, and the `recover` command.
import { expect, test } from "vitest";
import { fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { until } from "../support/wait.js";

test("when every pod restarts with a new IP, one forced reconfiguration changes only the addresses, without waiting for any timer", async () => {
  const { bed, pods } = await runningSet(3);
  const ids = ({ members }) => members.map(({ _id, votes, tags }) => [_id, votes, tags.sidecarPod]);
  await bed.stopElectionTimer();
  for (const pod of pods) await bed.stampOf(pod);
  bed.env.MONGO_SIDECAR_UNHEALTHY_SECONDS = "600";
  const before = await bed.config();
  await Promise.all(pods.map((pod) => pod.destroy()));
  for (const pod of pods) pod.moveToNewIp();
  await Promise.all(pods.map((pod) => pod.start()));
  await bed.settled(pods);
  expect(ids(await bed.config())).toEqual(ids(before));
  const forces = bed.lines.map((line) => JSON.parse(line)).filter(({ step }) => step === "force");
  expect(forces).toMatchObject([{ outcome: "applied" }]);
  expect((await pods[2].sidecar.exec("history")).stdout).toMatch(/ force +- +Force the same voters/);
  await bed.assertSafe({ forced: true });
});

fullRunTest(
  "when two of three nodes are lost for good, no configuration is forced until a person runs the `recover --yes` command",
  async () => {
    const { bed, pods, version } = await runningSet(3);
    const [survivor, ...lost] = pods;
    await bed.makePrimary(survivor);
    expect(await survivor.sidecar.exec("recover", "--yes")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^Refused: A primary is reachable/),
    });

    await Promise.all(lost.map((pod) => pod.killNode()));
    await Promise.all(lost.map((pod) => pod.publish({ ready: false })));
    await until(async () => (await survivor.sidecar.status()).next.reason === "needs-recover");
    const preview = await survivor.sidecar.exec("recover");
    expect(preview.stdout).toMatch(/mongo-0 +version \d+ +20.*term \d/);
    expect(preview.stdout).toMatch(/Would drop.*mongo-[12].*mongo-[12][^]*May be lost[^]*must not come back[^]*--yes/);
    expect((await survivor.run({ replSetGetConfig: 1 })).config.version).toBe(version);

    expect(await survivor.sidecar.exec("recover", "--yes")).toMatchObject({ code: 0 });
    await bed.settled([survivor]);
    await bed.assertSafe({ forced: true, among: [survivor] });
  },
);

/** Forms a set of three and cuts off pod 0. The other two members then take writes that pod 0 lacks. */
async function partitioned() {
  const { bed, pods, version } = await runningSet(3, { relayed: true });
  const [cutOff, ...majority] = pods;
  await bed.replicated(3);
  bed.isolated = [cutOff];
  await until(async () => (await cutOff.sidecar.status()).next.reason === "needs-recover");
  await bed.primary(majority);
  await bed.writable();
  return { bed, pods, version, cutOff, majority };
}

fullRunTest(
  "on the minority side of a partition, neither the `recover` command nor RECOVERY=available forces a configuration, and no write is lost",
  async () => {
    const { bed, pods, cutOff, version } = await partitioned();
    cutOff.env = { MONGO_SIDECAR_RECOVERY: "available", MONGO_SIDECAR_DEAD_SECONDS: "1" };
    await cutOff.restartSidecar();
    const [unnamed, halfNamed, misnamed] = await Promise.all(
      [[], ["--give-up", "mongo-1"], ["--give-up", "mongo-0"]].map((flags) =>
        cutOff.sidecar.exec("recover", "--yes", ...flags),
      ),
    );
    expect(unnamed).toMatchObject({ code: 1, stdout: expect.stringMatching(/Refused.*--give-up mongo-1,mongo-2/) });
    expect(halfNamed).toMatchObject({ code: 1, stdout: expect.stringContaining("Refused: mongo-2 cannot be reached") });
    expect(misnamed).toMatchObject({ code: 1, stdout: expect.stringContaining("mongo-0, which would not be dropped") });
    await bed.letSidecarsRun(3, [cutOff]);
    expect((await cutOff.run({ replSetGetConfig: 1 })).config.version).toBe(version);
    bed.isolated = [];
    await bed.settled(pods);
    await bed.assertSafe();
  },
);

fullRunTest(
  "pods that the `recover` command dropped from the set, and that have writes the set lacks, are not added back until their volumes are emptied",
  async () => {
    const { bed, cutOff, majority } = await partitioned();
    await bed.writer.stop();
    expect(await cutOff.sidecar.exec("recover", "--yes", "--give-up", " Mongo-1, mongo-2")).toMatchObject({ code: 0 });
    await bed.settled([cutOff]);
    bed.isolated = [];
    const reported = (pod) => until(async () => (await cutOff.sidecar.finding(pod.name)).reason === "diverged");
    await Promise.all(majority.map(reported));
    expect((await cutOff.sidecar.finding("mongo-1")).message).toMatch(
      /writes that the set lacks.*mongodump.*delete its claim/,
    );

    const [emptied, kept] = majority;
    await emptied.destroy();
    emptied.wipe();
    await emptied.start();
    await bed.settled([cutOff, emptied]);
    // The pod with writes that the set lacks must not be added back even when the configuration is no longer a forced one, and no
    // running sidecar remembers the recovery.
    await cutOff.restartSidecar();
    await reported(kept);
    await bed.letSidecarsRun(3);
    expect((await bed.config([cutOff])).members.map(({ host }) => host)).toEqual([cutOff.host, emptied.host]);
  },
);

test("a pod that the `recover` command dropped from the set is added back if it has no writes that the set lacks", async () => {
  const { bed, pods } = await runningSet(2);
  await bed.makePrimary(pods[0]);
  await pods[1].destroy();
  await until(async () => (await pods[0].sidecar.status()).next.reason === "needs-recover");
  expect(await pods[0].sidecar.exec("recover", "--yes")).toMatchObject({ code: 0 });
  await pods[1].start();
  await bed.settled(pods);
  expect((await bed.config()).members.map(({ tags }) => Object.keys(tags))).toEqual([["sidecarPod"], ["sidecarPod"]]);
  await bed.assertSafe({ forced: true });
});

test("a one-member set that was initiated by hand under an IP is repaired when its pod returns at a new IP with this sidecar", async () => {
  const bed = await testbed();
  const [pod] = await bed.declare(1);
  await pod.startMongod();
  await pod.run({ replSetInitiate: { _id: "rs0", members: [{ _id: 0, host: pod.host, priority: 3 }] } });
  await bed.startWriter();
  await pod.stopMongod("SIGTERM");
  pod.moveToNewIp();
  await pod.start();
  await bed.settled([pod]);
  expect((await bed.config()).members).toMatchObject([{ _id: 0, priority: 3, tags: { sidecarPod: "mongo-0" } }]);
  await bed.assertSafe({ forced: true });
});
