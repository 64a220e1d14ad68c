// Tests of a pod that is the only one running, under the original cvallance sidecar's Role, which only lists pods. That Role cannot
// read volume claims, so the pod's sidecar cannot tell whether other volumes hold a replica set.
import { expect, test } from "vitest";
import { inFullRun, runningSet, testbed } from "../support/fixture.js";
import { KubeApi, listOnlyApi } from "../support/kube-api.js";
import { QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

const original = (options = {}) => ({ api: listOnlyApi(), claims: true, hook: false, ...options });
const THE_RULE = /resources: \[persistentvolumeclaims\], verbs: \[get/;

test.each([false, ...inFullRun(true)])(
  "when pod 0 returns alone with an empty volume, under a Role that only lists pods, it starts no new set and says why, and it syncs once the other pods are back (DNS names: %s)",
  async (dns) => {
    const { bed, pods } = await runningSet(3, original({ dns }));
    const [first, ...others] = pods;
    await bed.flushWrites(3);
    await Promise.all(pods.map((pod) => pod.destroy()));
    first.wipe();
    for (const pod of pods) pod.moveToNewIp();
    await first.start();
    await bed.letSidecarsRun(5);
    await expect(first.run({ replSetGetStatus: 1 })).rejects.toMatchObject({ code: 94 });
    const { message } = await bed.next(first, "claims-unreadable");
    expect(message).toMatch(THE_RULE);
    expect(message).toContain("MONGO_SIDECAR_BOOTSTRAP=eager");
    expect(first.sidecar.log.map(({ msg }) => msg)).toContain(message);
    expect((await first.sidecar.exec("status")).stdout).toContain("claims-unreadable");

    await Promise.all(others.map((pod) => pod.start()));
    await bed.settled(pods);
    bed.aimWriter();
    await bed.assertSafe({ forced: !dns });
  },
);

test.each([
  ["three pods that start in order", 3, {}],
  ["one pod with no claim", 1, { claims: false }],
  ["one pod with MONGO_SIDECAR_BOOTSTRAP=eager", 1, { env: { ...QUICK, MONGO_SIDECAR_BOOTSTRAP: "eager" } }],
])(
  "under a Role that only lists pods, a first install of %s forms a set by itself",
  async (_name, replicas, options) => {
    const bed = await testbed(original(options));
    await bed.settled(await bed.scale(replicas, "ordered"));
    expect((await bed.config()).members).toHaveLength(replicas);
  },
);

/**
 * Sets up a replica set from which the original cvallance sidecar removed pod 0, after which pod 1 took more writes. Then only pod 0
 * returns, with outdated data, and runs the current sidecar.
 */
async function removedMemberAlone(options) {
  const bed = await testbed(options);
  const [removed, last] = await bed.declare(2);
  for (const pod of [removed, last]) await Promise.all([pod.publish(), pod.startMongod()]);
  await last.run({ replSetInitiate: { _id: "rs0", members: [{ _id: 1, host: last.host }] } });
  await bed.reconfigure(({ members }) => members.push({ _id: 0, host: removed.host, votes: 0, priority: 0 }));
  await until(async () => (await removed.run({ hello: 1 })).secondary);
  await bed.reconfigure(({ members }) => members.pop());
  await until(async () => (await removed.run({ hello: 1 })).setName === undefined);
  await removed.stopMongod("SIGTERM");
  await bed.startWriter();
  await Promise.all([removed.destroy(), last.destroy()]);
  removed.moveToNewIp();
  await bed.scale(1);
  return { bed, removed };
}

test.each([
  ["cannot be read", original, THE_RULE],
  ["show another pod's volume", () => original({ api: new KubeApi() }), /data-mongo-1 may hold newer data/],
])(
  "when a removed member returns alone with outdated data, in a set whose members are IPs without pod tags, no configuration is forced to make it primary while the volume claims %s",
  async (_name, options, words) => {
    const { bed, removed } = await removedMemberAlone(options());
    await bed.letSidecarsRun(4);
    expect((await removed.run({ replSetGetConfig: 1 })).config.version).toBeLessThan(10_000);
    expect(await bed.next(removed, "needs-recover")).toMatchObject({
      message: expect.stringMatching(words),
      recoverIn: "mongo-0",
    });
    if (words === THE_RULE) expect(await removed.sidecar.exec("recover", "--yes")).toMatchObject({ code: 0 });
    else await bed.api.removeClaim("data-mongo-1");
    await bed.settled([removed]);
  },
);

test("when an init script has put data on every new volume, the status asks for permission to read volume claims, and the set forms once the Role has that permission", async () => {
  const bed = await testbed(original());
  const pods = await bed.declare(2);
  await Promise.all(
    pods.map((pod) => pod.fillAsStandalone((client) => client.db("app").collection("seed").insertOne({}))),
  );
  await Promise.all(pods.map((pod) => pod.start()));
  expect((await bed.next(pods[0], "standalone-volumes")).message).toMatch(THE_RULE);

  const rules = [{ apiGroups: [""], resources: ["pods", "persistentvolumeclaims"], verbs: ["list", "get"] }];
  await bed.api.call("PATCH", "roles/mongo", { rules });
  const metadata = { annotations: { "volume.kubernetes.io/storage-provisioner": "csi.example.com" } };
  for (const { name } of pods) await bed.api.call("PATCH", `persistentvolumeclaims/data-${name}`, { metadata });
  await Promise.all(pods.map((pod) => pod.restartSidecar()));
  await bed.settled(pods);
  expect(await pods[0].client.db("app").collection("seed").countDocuments()).toBe(1);
});
