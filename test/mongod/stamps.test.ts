// Tests on real mongods of identity stamps: the document in each volume's `local` database that records which set and member the volume
// belongs to.
import { readFileSync, renameSync } from "node:fs";
import { expect, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { setWithLeastRole } from "../support/login.js";
import { until } from "../support/wait.js";

/**
 * Initiates a set with `members` by hand, and only then starts the sidecars. Returns the configuration from before the sidecars
 * started.
 */
async function adopt(bed, pods, members) {
  await Promise.all(pods.map((pod) => pod.startMongod()));
  const settings = { electionTimeoutMillis: 2000, heartbeatIntervalMillis: 500 };
  await pods[0].run({ replSetInitiate: { _id: "rs0", members, settings } });
  await bed.settled(pods);
  await bed.stopElectionTimer();
  const before = await bed.config();
  for (const pod of pods) await pod.publish({ ready: true });
  for (const pod of pods) pod.startSidecar();
  return before;
}

const countStamps = (pod) =>
  pod.client.db("local").collection("mongo_k8s_sidecar").countDocuments({}, { readPreference: "nearest" });

test.each([1, 2])(
  "in a set whose member tags an earlier release of the sidecar wrote (test/fixtures/format-%i.json), each volume gets its identity stamp (the record of its set and member) without a reconfiguration",
  async (format) => {
    const bed = await testbed();
    const { members } = JSON.parse(readFileSync(`test/fixtures/format-${format}.json`, "utf8"));
    const pods = await bed.declare(members.length);
    for (const [index, pod] of pods.entries()) pod.labels = { "topology.kubernetes.io/zone": `zone-${index}` };
    const last = pods.at(-1);
    last.env = { MONGO_SIDECAR_DRY_RUN: "true" };
    const before = await adopt(
      bed,
      pods,
      members.map((member, index) => ({ ...member, host: pods[index].host })),
    );
    expect(await bed.stampOf(pods[0])).toEqual({
      _id: "stamp",
      version: 1,
      volumeId: expect.stringMatching(/^[\da-f-]{36}$/),
      setId: String(before.settings.replicaSetId),
      memberId: 0,
      host: pods[0].host,
      pod: "mongo-0",
      namespace: "db",
      claims: [],
      generation: 0,
    });
    await until(() => last.sidecar.log.some(({ msg }) => msg.startsWith("Dry run, not done: Stamp")));
    expect(await countStamps(last)).toBe(0);

    last.env = {};
    await last.restartSidecar();
    const stamps = await Promise.all(pods.map((pod) => bed.stampOf(pod)));
    expect(new Set(stamps.map(({ volumeId }) => volumeId)).size).toBe(pods.length);
    await bed.letSidecarsRun(2);
    expect(await bed.config()).toEqual(before);
    expect((await pods[0].sidecar.status()).health).toBe("healthy");
  },
);

test("volumes that come back in the pods of another StatefulSet are matched to their members by the identity stamp in each volume, which records its set and member", async () => {
  const bed = await testbed();
  const pods = await bed.form(2);
  await bed.startWriter();
  await Promise.all(pods.map((pod) => bed.stampOf(pod)));
  await Promise.all(pods.map((pod) => pod.destroy()));
  await bed.api.remove("statefulsets", "mongo");
  const renamed = await bed.declare(2, "db");
  for (const [index, pod] of pods.toReversed().entries()) renameSync(pod.volume, renamed[index].volume);
  await Promise.all(renamed.map((pod) => pod.start()));
  await bed.settled(renamed);
  expect((await bed.config()).members.map(({ _id, host }) => [_id, host])).toEqual([
    [0, renamed[1].host],
    [1, renamed[0].host],
  ]);
  expect(await bed.stampOf(renamed[1])).toMatchObject({ pod: "db-1", memberId: 0 });
  await bed.assertSafe({ forced: true });
});

fullRunTest(
  "when pods return at new IPs and nothing in their volumes records which member each is, no reconfiguration is forced until a person runs the `recover` command, which keeps the data",
  async () => {
    const bed = await testbed();
    const pods = await bed.declare(2);
    for (const pod of pods) pod.env = { MONGO_SIDECAR_DRY_RUN: "true" };
    await adopt(
      bed,
      pods,
      pods.map(({ host }, _id) => ({ _id, host })),
    );
    await bed.startWriter();
    await bed.flushWrites(2);
    await Promise.all(pods.map((pod) => pod.destroy()));
    for (const pod of pods) Object.assign(pod, { env: {} }).moveToNewIp();
    await Promise.all(pods.map((pod) => pod.start()));
    const { message, recoverIn } = await bed.next(pods[0], "needs-recover");
    expect(message).toContain("no volume has an identity stamp");
    expect(await (await bed.pod(recoverIn)).sidecar.exec("recover", "--yes")).toMatchObject({ code: 0 });
    await bed.settled(pods);
    bed.aimWriter();
    await bed.assertSafe({ forced: true });
  },
);

test("a sidecar whose login may not write to the local database still manages the set, and its status warns that the volume has no identity stamp (the record of its set and member)", async () => {
  const { pods } = await setWithLeastRole(1);
  const { health, warnings } = await until(async () => {
    const status = await pods[0].sidecar.status();
    return status.warnings.length > 0 && status;
  });
  expect([health, warnings]).toMatchObject(["healthy", [{ reason: "unstamped" }]]);
});
