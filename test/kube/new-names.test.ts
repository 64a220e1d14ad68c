// Tests of a set whose volumes come back under new host names: another Service, domain or port, or a restore in another
// namespace.
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fullRunTest, inFullRun, runningSet, testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { freePort } from "../../src/tools/kit/ports.js";
import { until } from "../support/wait.js";

const optionsOf = ({ members }) => members.map(({ _id, votes, priority, tags }) => ({ _id, votes, priority, tags }));
const setOptionsByHand = (bed) =>
  bed.reconfigure(({ members }) => Object.assign(members[2], { priority: 0.5, tags: { rack: "r3" } }));

const CHANGES = {
  service: async (pod) => (pod.service = "renamed"),
  "domain and port": async (pod) => {
    pod.env.KUBERNETES_CLUSTER_DOMAIN = pod.domain = "corp.internal";
    pod.port = await freePort();
  },
};

test.each(["service", ...inFullRun("domain and port")])(
  "when the pods come back on the same volumes with another %s, the sidecars rename the members and keep their options",
  async (change) => {
    const { bed, pods } = await runningSet(3, { api: new KubeApi(), dns: true, claims: true });
    await setOptionsByHand(bed);
    await bed.settled(pods);
    await Promise.all(pods.map((pod) => bed.stampOf(pod)));
    const before = await bed.config();
    await Promise.all(pods.map((pod) => pod.destroy()));
    for (const pod of pods) pod.moveToNewIp();
    await Promise.all(pods.map(CHANGES[change]));
    bed.aimWriter();
    await Promise.all(pods.map((pod) => pod.start()));
    await bed.settled(pods);
    expect(optionsOf(await bed.config())).toEqual(optionsOf(before));
    await bed.assertSafe({ forced: true });
  },
);

fullRunTest(
  "a rollout to another headless Service changes each member's host without removing the member, although the sidecars that have not restarted yet are still configured with the old Service",
  async () => {
    const { bed, pods } = await runningSet(3, { api: new KubeApi(), dns: true });
    for (const pod of pods) {
      pod.env.KUBERNETES_MONGO_SERVICE_NAME = "mongo";
      await pod.restartSidecar();
    }
    for (const pod of pods.toReversed()) {
      await pod.delete();
      pod.moveToNewIp();
      pod.env.KUBERNETES_MONGO_SERVICE_NAME = pod.service = "renamed";
      await pod.start();
    }
    await bed.settled(pods);
    expect((await bed.config()).members.map(({ _id }) => _id)).toEqual([0, 1, 2]);
    await bed.assertSafe();
  },
);

// Each row says which pod's snapshot each new pod gets, and whether the new StatefulSet sets MONGO_SIDECAR_RECOVERY=restore.
const RESTORES = [
  { sources: [0, 1, 2], declared: false },
  { sources: [1, 1, 1], declared: true },
  { sources: [undefined, 1, undefined], declared: false },
  ...inFullRun({ sources: [0, 1, 2], declared: true }, { sources: [undefined, undefined, 1], declared: true }),
];

fullRunTest(
  "volume snapshots that are restored in another namespace form a working set, and the original set is untouched",
  async () => {
    const { bed: first, pods } = await runningSet(3, { api: new KubeApi(), dns: true, quickElections: false });
    await setOptionsByHand(first);
    await first.settled(pods);
    const before = await first.config();
    const mark = { insert: "marks", documents: [{ _id: "before" }], writeConcern: { w: 3, j: true } };
    await (await first.primary()).run(mark, "app");
    const snapshots = [];
    for (const pod of pods) snapshots.push(await pod.snapshot(join(first.directory, `snapshot-${pod.name}`)));

    for (const { sources, declared } of RESTORES) {
      const bed = await testbed({ api: new KubeApi(), dns: true });
      if (declared) bed.env.MONGO_SIDECAR_RECOVERY = "restore";
      const copies = await bed.declare(3);
      for (const [ordinal, source] of sources.entries())
        if (source !== undefined) await cp(snapshots[source], copies[ordinal].volume, { recursive: true });
      await Promise.all(copies.map((pod) => pod.start()));
      if (!declared) {
        const asksFor = async () =>
          (await copies[1].sidecar.status()).next.message.match(/still answers.*sidecar of (mongo-\d)/)[1];
        const named = await bed.pod(await until(asksFor));
        expect(await bed.allSteps()).toEqual([]);
        expect(await named.sidecar.exec("recover", "--yes")).toMatchObject({
          code: 0,
          stdout: expect.stringContaining("goes on apart"),
        });
      }
      await bed.settled(copies);
      const marks = (await bed.primary()).client.db("app").collection("marks");
      await marks.insertOne({ _id: "copy" }, { writeConcern: { w: "majority" } });
      expect(await marks.distinct("_id")).toEqual(["before", "copy"]);
      if (!sources.includes(undefined)) expect(optionsOf(await bed.config())).toEqual(optionsOf(before));
      await first.writable();
      await Promise.all(copies.map((pod) => pod.destroy()));
    }
    // The configuration includes the term, so an unchanged configuration also shows that the original set had no election.
    expect(await first.config()).toEqual(before);
    expect(await (await first.primary()).client.db("app").collection("marks").distinct("_id")).toEqual(["before"]);
    await first.assertSafe();
  },
);
