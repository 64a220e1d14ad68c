// Tests of fencing, by which a sidecar keeps its mongod from being primary. A mongod that must not take writes is stepped down and
// frozen, and its pod is not Ready and has no role label. None of the mongod's data is erased.
import { expect, test } from "vitest";
import { fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { KubeApi, listOnlyApi } from "../support/kube-api.js";
import { statefulSetManifest } from "../support/manifests.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { runCommand } from "../support/sidecar-process.js";
import { until } from "../support/wait.js";

const MARK = "mongo-k8s-sidecar/given-up";
const rule = (resource, ...verbs) => ({
  apiGroups: [resource === "statefulsets" ? "apps" : ""],
  resources: [resource],
  verbs,
});
const roleWith = (...claimVerbs) =>
  new KubeApi([
    rule("pods", "list", "watch", "patch"),
    rule("statefulsets", "list", "watch"),
    rule("persistentvolumeclaims", ...claimVerbs),
  ]);
const markOf = async (bed, { name }) =>
  (await bed.api.call("GET", `persistentvolumeclaims/data-${name}`)).metadata.annotations?.[MARK];
const isWritable = async (pod) => (await pod.run({ hello: 1 })).isWritablePrimary;

async function expectFenced(bed, pod) {
  await until(async () => !(await isWritable(pod)) && (await pod.sidecar.get("/readyz")).status === 503, 20);
  await until(async () => !(await bed.api.call("GET", `pods/${pod.name}`)).metadata.labels["mongo-k8s-sidecar/role"]);
  await expect(pod.run({ replSetStepUp: 1 })).rejects.toThrow();
}

fullRunTest(
  "when the pods hold two replica sets, the younger set is kept from having a primary, even after a mongod restarts while the sidecars are paused, and the status describes both sets",
  async () => {
    const { bed, pods } = await runningSet(3, { api: new KubeApi(), dns: true });
    const [first, ...older] = pods;
    const olderId = String((await bed.config()).settings.replicaSetId);
    await bed.flushWrites(3);
    await Promise.all(pods.map((pod) => pod.destroy()));
    first.wipe();
    first.env = { MONGO_SIDECAR_BOOTSTRAP: "eager" };
    await first.start();
    await until(() =>
      first.run({ insert: "notes", documents: [{ _id: "younger" }], writeConcern: { j: true } }, "app"),
    );
    const youngerId = String((await bed.config([first])).settings.replicaSetId);

    await older[0].start();
    await bed.letSidecarsRun(1);
    expect(await isWritable(first)).toBe(true);
    await older[1].start();
    await expectFenced(bed, first);
    bed.aimWriter();
    await bed.assertSafe({ among: older });
    // Poll for the message, because a mongod that is slow to answer is reported with another reason in the meantime.
    for (const read of [
      () => bed.next(first, "two-sets"),
      () => older[0].sidecar.finding(first.name),
      () => first.sidecar.finding("mongo-1"),
    ]) {
      const message = await until(async () => (await read()).message.match(/.*save both.*/s)?.[0]);
      for (const id of [olderId, youngerId]) expect(message).toContain(id);
      expect(message).not.toMatch(/empty its volume/i);
    }

    // Restarting mongod ends its replSetFreeze, so the sidecar must freeze mongod again, even though the StatefulSet has the annotation
    // that pauses the sidecars.
    await bed.api.put("statefulsets", statefulSetManifest("mongo", 3, { "mongo-k8s-sidecar/paused": "true" }));
    await bed.next(older[0], "paused");
    await first.stopMongod();
    await first.startMongod();
    await bed.letSidecarsRun(2);
    await expectFenced(bed, first);
    expect(await first.client.db("app").collection("notes").countDocuments({}, { readPreference: "nearest" })).toBe(1);

    // A person chooses to keep the younger of the two replica sets, by deleting the older set's pods and scaling to one.
    await bed.writer.stop();
    await Promise.all(older.map((pod) => pod.destroy()));
    await bed.declare(1);
    await until(async () => (await isWritable(first)) && (await first.sidecar.get("/readyz")).ok, 20);
  },
);

test("an old volume that holds a one-member replica set of its own is kept from being primary, and the set that is in use keeps its primary", async () => {
  const bed = await testbed({ api: new KubeApi() });
  const old = (await bed.declare(3)).at(-1);
  await old.startMongod();
  await old.run({ replSetInitiate: { _id: "rs0", members: [{ _id: 0, host: old.host }] } });
  const second = Math.floor(Date.now() / 1000);
  await until(() => Date.now() / 1000 >= second + 1);
  const live = await bed.scale(2);
  await bed.settled(live);
  await bed.declare(3);
  await old.publish({ ready: true });
  old.startSidecar();
  await expectFenced(bed, old);
  await bed.letSidecarsRun(1);
  await bed.startWriter();
  await bed.assertSafe({ among: live });
  for (const pod of live) expect((await pod.sidecar.get("/readyz")).status).toBe(200);
});

fullRunTest(
  "when a scale-up binds two volumes that an earlier install left behind, their pods are not added to the set that is in use, and that set keeps its primary",
  async () => {
    const bed = await testbed({ api: new KubeApi() });
    const leftOver = (await bed.declare(5)).slice(3);
    await Promise.all(leftOver.map((pod) => pod.startMongod()));
    const members = leftOver.map(({ name, host }, _id) => ({ _id, host, tags: { sidecarPod: name } }));
    await leftOver[0].run({ replSetInitiate: { _id: "rs0", members, settings: { electionTimeoutMillis: 1000 } } });
    await bed.replicated(2);
    await Promise.all(leftOver.map((pod) => pod.stopMongod("SIGTERM")));
    for (const pod of leftOver) pod.moveToNewIp();
    const live = await bed.form(3);
    await bed.startWriter();
    const term = await bed.term();

    await bed.scale(5);
    // Wait for longer than a sidecar would before it forced a reconfiguration to new addresses, to show that the old volumes are not
    // revived as a second set.
    await bed.letSidecarsRun(5);
    for (const { name } of leftOver)
      expect(await (await bed.primary(live, 5)).sidecar.finding(name)).toMatchObject({ reason: "other-set" });
    await bed.assertSafe({ among: live });
    expect([await bed.term(live), ...(await Promise.all(leftOver.map(isWritable)))]).toEqual([term, false, false]);
  },
);

/** Forms a set of three and destroys pods 1 and 2, so that pod 0 has no majority and waits for a person to run the `recover` command. */
async function withoutMajority(api, dns = true) {
  const { bed, pods } = await runningSet(3, {
    api,
    claims: true,
    dns,
    mongodArgs: ["--setParameter=enableTestCommands=1"],
  });
  const [survivor, ...dropped] = pods;
  await bed.makePrimary(survivor);
  await bed.flushWrites(3);
  await Promise.all(dropped.map((pod) => pod.destroy()));
  await bed.next(survivor, "needs-recover");
  return { bed, pods, survivor, dropped };
}

/**
 * After the `recover` command, the surviving pod takes more writes and then goes away. The pods that `recover` dropped from the set then
 * return, and must not become writable.
 */
async function returnWhileSurvivorIsAway({ bed, pods, survivor, dropped }) {
  bed.aimWriter();
  await bed.writable();
  await survivor.destroy();
  for (const pod of pods) pod.moveToNewIp();
  // Start each sidecar before its mongod. With a test's short election timeout, a mongod that starts first can be elected before its
  // sidecar has frozen it.
  bed.options.sidecarFirst = true;
  for (const pod of dropped) await pod.launch();
  for (const pod of dropped) await pod.publish({ ready: true });
  // Wait for longer than the election timeout, and longer than a sidecar would before it forced a reconfiguration to new addresses, to
  // show that neither gives the dropped pods a primary.
  await bed.letSidecarsRun(8);
  expect(await Promise.all(dropped.map(isWritable))).toEqual([false, false]);
  for (const pod of dropped) expect((await bed.next(pod, "given-up")).message).toContain("Bring back the pods");
}

async function rejoin({ bed, pods, survivor, dropped }) {
  await survivor.start();
  await bed.settled(pods);
  await bed.assertSafe({ forced: true });
  for (const pod of dropped) await until(async () => (await pod.sidecar.get("/readyz")).ok);
}

test("the pods that the `recover` command dropped from the set elect no primary while the surviving pod is away, and rejoin the set when the surviving pod is back", async () => {
  const stage = await withoutMajority(roleWith("get", "patch"));
  const { bed, survivor, dropped } = stage;
  const dryRun = { ...survivor.sidecar.env, MONGO_SIDECAR_DRY_RUN: "true" };
  expect(await runCommand(["recover", "--yes"], dryRun)).toMatchObject({ code: 1 });
  expect([await markOf(bed, dropped[0]), (await survivor.run({ replSetGetConfig: 1 })).config.members.length]).toEqual([
    undefined,
    3,
  ]);

  expect(await survivor.sidecar.exec("recover", "--yes")).toMatchObject({ code: 0 });
  await returnWhileSurvivorIsAway(stage);
  for (const pod of dropped) await expectFenced(bed, pod);
  await rejoin(stage);
  for (const pod of dropped) await until(async () => (await markOf(bed, pod)) === undefined);
});

fullRunTest(
  "when two `recover` commands overlap, the command that fails does not remove the annotations that mark the volume claims as dropped from the set",
  async () => {
    const { bed, survivor, dropped } = await withoutMajority(roleWith("get", "patch"));
    const reconfiguring = async () =>
      (await survivor.run({ currentOp: 1, "command.replSetReconfig": { $exists: true } })).inprog.length > 0;
    // mongod refuses a replSetReconfig while another is in progress. The first command's replSetReconfig is held, and then refused,
    // after the second `recover` command has also annotated the dropped pods' volume claims.
    const data = { failCommands: ["replSetReconfig"], blockConnection: true, blockTimeMS: 6000, errorCode: 109 };
    await survivor.run({ configureFailPoint: "failCommand", mode: { times: 1 }, data });
    const loser = survivor.sidecar.exec("recover", "--yes");
    await until(reconfiguring);
    const winner = await survivor.sidecar.exec("recover", "--yes");
    expect([winner.code, (await loser).code]).toEqual([0, 1]);
    for (const pod of dropped) expect(await markOf(bed, pod)).toMatch(/^v1\//);
  },
);

fullRunTest(
  "when the Role may not patch volume claims, the `recover` command prints the kubectl command that annotates the dropped pods' claims as given up, and those pods take no writes even after they return at new IPs",
  async () => {
    const stage = await withoutMajority(roleWith("get"), false);
    const { code, stdout } = await stage.survivor.sidecar.exec("recover", "--yes");
    expect(code).toBe(0);
    const kubeconfig = stage.bed.file("admin", stage.bed.api.adminKubeconfig);
    const flags = ["--kubeconfig", kubeconfig, "--cache-dir", stage.bed.directory];
    const words = /kubectl (-n .*)/.exec(stdout)[1].split(" ");
    expect(await runToEnd(findTool("kubectl"), [...flags, ...words])).toMatchObject({ code: 0 });
    await returnWhileSurvivorIsAway(stage);
    await rejoin(stage);
  },
);

fullRunTest(
  "if the pod that the `recover` command kept is lost too, `recover` can run again on the volumes that it had dropped, and then drops the lost pod's volume",
  async () => {
    const stage = await withoutMajority(roleWith("get", "patch"));
    const { bed, survivor, dropped } = stage;
    await survivor.sidecar.exec("recover", "--yes");
    await returnWhileSurvivorIsAway(stage);
    const { recoverIn } = await bed.next(dropped[0], "given-up");
    expect(await dropped.find(({ name }) => name === recoverIn).sidecar.exec("recover", "--yes")).toMatchObject({
      code: 0,
    });
    await bed.settled(dropped);
    await survivor.launch();
    await expectFenced(bed, survivor);
    await until(async () => /has writes that the set lacks/.test((await bed.next(survivor, "given-up")).message));
  },
);

fullRunTest(
  "under a Role that only lists pods, the `recover` command cannot annotate the dropped pods' volume claims as given up, and so says which claims must be deleted before those pods return",
  async () => {
    const { survivor } = await withoutMajority(listOnlyApi());
    expect((await survivor.sidecar.exec("recover")).stdout).toMatch(
      /Save what you need from data-mongo-1, data-mongo-2, and delete those claims before their pods return/,
    );
  },
);
