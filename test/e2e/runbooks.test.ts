// Runs the commands of docs/runbooks.md, and those for snapshots in docs/backups.md, as they are written.
// Needs the images mongo:8.0 and mongo:8.3.
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../support/wait.js";
import { basicExample, Namespace } from "./namespace.js";

function commandsOf(title: string, page = "docs/runbooks.md") {
  const section = readFileSync(page, "utf8").split(`\n## ${title}\n`)[1].split("\n## ")[0];
  return [...section.matchAll(/```sh\n([^]*?)```/g)].map(([, commands]) => commands);
}

/** The VolumeSnapshot CRD, for a cluster with no CSI driver. In the driver's place, the test copies the files and sets readyToUse. */
const SNAPSHOT_KIND = JSON.stringify({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: {
    name: "volumesnapshots.snapshot.storage.k8s.io",
    annotations: { "api-approved.kubernetes.io": "unapproved" },
  },
  spec: {
    group: "snapshot.storage.k8s.io",
    scope: "Namespaced",
    names: { kind: "VolumeSnapshot", plural: "volumesnapshots" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
});
const podOn = (claim: string) =>
  JSON.stringify({
    spec: {
      securityContext: { runAsUser: 999, fsGroup: 999 },
      terminationGracePeriodSeconds: 0,
      containers: [
        {
          name: "copy",
          image: "mongo:8.0",
          command: ["sleep", "600"],
          volumeMounts: [{ name: "data", mountPath: "/data/db" }],
        },
      ],
      volumes: [{ name: "data", persistentVolumeClaim: { claimName: claim } }],
    },
  });

test("the section 'Snapshots' brings back the data from before a volume snapshot, and none from after it", async () => {
  const [backUp, makeClaims, start] = commandsOf("Snapshots", "docs/backups.md");
  const namespace = await basicExample("baseline");
  await namespace.shell(
    `echo '${SNAPSHOT_KIND}' | kubectl create -f - && kubectl wait --for=condition=Established crd/volumesnapshots.snapshot.storage.k8s.io`,
  );
  onTestFinished(() => namespace.kubectl("delete", "crd", "volumesnapshots.snapshot.storage.k8s.io"));
  const mark = (_id) =>
    namespace.command({ insert: "marks", documents: [{ _id }], writeConcern: { w: 3, j: true } }, "app");
  await mark("before");
  const backingUp = namespace.shell(backUp);
  const secondary = "mongodb://mongo-1.mongo/?directConnection=true";
  await namespace.command({ fsync: 1, lock: true }, "admin", secondary);
  await namespace.shell(
    "kubectl exec mongo-1 -c mongod -- sh -c 'cd /data/db && tar cz $(ls | grep -v diagnostic.data)' >snapshot.tgz",
    true,
  );
  await namespace.command({ fsyncUnlock: 1 }, "admin", secondary);
  await namespace.kubectl("patch", "volumesnapshot/backup", "--type=merge", "-p", '{"status":{"readyToUse":true}}');
  await backingUp;
  await mark("after");

  await namespace.shell(makeClaims);
  for (const claim of ["data-mongo-0", "data-mongo-1", "data-mongo-2"]) {
    await namespace.kubectl("run", "copy", "--image=mongo:8.0", `--overrides=${podOn(claim)}`);
    await namespace.kubectl("wait", "--for=condition=Ready", "pod/copy", "--timeout=120s");
    await namespace.shell("kubectl exec -i copy -- tar xz -C /data/db <snapshot.tgz; kubectl delete pod copy", true);
  }
  await namespace.shell(start);
  await namespace.settled(3);
  expect((await namespace.command({ distinct: "marks", key: "_id" }, "app")).values).toEqual(["before"]);
});

test("the runbooks for replacing a volume, growing the volumes and upgrading MongoDB work while an application writes, and lose no write", async () => {
  const namespace = await basicExample();
  const writer = await namespace.startWriter();
  const read = (object, path) => namespace.kubectl("get", object, `-o=jsonpath={${path}}`);
  const follow = async (title: string) => {
    for (const commands of commandsOf(title)) await namespace.shell(commands);
    await namespace.settled(3);
    console.log(`${title}: longest pause ${await writer.check()} ms`);
  };
  const volume = await read("pvc/data-mongo-2", ".spec.volumeName");
  await follow("Replace a volume");
  expect(await read("pvc/data-mongo-2", ".spec.volumeName")).not.toBe(volume);

  const storageClass = `storageclass/${await read("pvc/data-mongo-0", ".spec.storageClassName")}`;
  const allowExpansion = (allowed) =>
    namespace.kubectl("patch", storageClass, "-p", `{"allowVolumeExpansion":${allowed}}`);
  const allowed = (await read(storageClass, ".allowVolumeExpansion")) || null;
  await allowExpansion(true);
  await follow("Grow the volumes").finally(() => allowExpansion(allowed));
  expect(await read("statefulset/mongo", "..storage")).toBe("20Gi");

  await follow("Upgrade MongoDB");
  const held = () => namespace.command({ getParameter: 1, featureCompatibilityVersion: 1 });
  await until(async () => (await held()).featureCompatibilityVersion.version === "8.3");
});

test("the runbook 'Move to another namespace' brings the set up in the new namespace with its data", async () => {
  const old = await basicExample();
  await old.command({ insert: "marks", documents: [{ _id: "kept" }], writeConcern: { w: "majority" } }, "app");
  const moved = new Namespace();
  await old.shell(`NEW=${moved.name}\n${commandsOf("Move to another namespace")[0]}`);
  await moved.prepare();
  await moved.settled(3);
  expect((await moved.command({ distinct: "marks", key: "_id" }, "app")).values).toEqual(["kept"]);
});

test("the runbook 'Lose a majority' brings the set back to three members, with its data, after two of the three pods are lost", async () => {
  const namespace = await basicExample();
  await namespace.command({ insert: "marks", documents: [{ _id: "kept" }], writeConcern: { w: 3 } }, "app");
  // A nodeSelector keeps the two deleted pods' replacements from being scheduled, as if the nodes with their volumes had gone.
  const place = (nodeSelector) =>
    namespace.kubectl(
      "patch",
      "statefulset/mongo",
      "-p",
      JSON.stringify({
        spec: { updateStrategy: { type: "OnDelete", rollingUpdate: null }, template: { spec: { nodeSelector } } },
      }),
    );
  await place({ lost: "true" });
  await namespace.kubectl("delete", "pod", "mongo-1", "mongo-2", "--grace-period=1");
  await until(
    async () => (await namespace.kubectl("logs", "mongo-0", "-c", "sidecar")).includes("needs-recover"),
    120,
    1000,
  );
  await place(null);
  const [preview, act] = commandsOf("Lose a majority");
  await namespace.shell(preview);
  await namespace.shell(act);
  await namespace.settled(3);
  expect((await namespace.command({ distinct: "marks", key: "_id" }, "app")).values).toEqual(["kept"]);
});
