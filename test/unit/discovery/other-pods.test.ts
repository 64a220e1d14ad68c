// Tests of which pods count as possible mongods, among all the pods that the label selector matches.
import { expect, test } from "vitest";
import { mongodPods } from "../../../src/discovery/scope.js";
import { podManifest } from "../../support/manifests.js";

const CLAIM = { volumes: [{ persistentVolumeClaim: { claimName: "data" } }] };
const SIDECAR = { name: "sidecar", image: "mongo-k8s-sidecar:dev" };

test.each([
  [
    "does not look",
    "an exporter",
    "ReplicaSet",
    [{ image: "percona/mongodb_exporter:0.43", ports: [{ containerPort: 9216 }] }],
  ],
  ["does not look", "a web console", "StatefulSet", [{ image: "mongo-express" }]],
  [
    "does not look",
    "a mongos router",
    "ReplicaSet",
    [{ image: "mongo:8.0", args: ["mongos"], ports: [{ containerPort: 27017 }] }],
  ],
  ["does not look", "a Job that uses MongoDB's image", "Job", [{ image: "mongo:8.0", command: ["/backup.sh"] }]],
  ["does not look", "a Job that runs a scratch mongod", "Job", [{ image: "mongo:8.0", command: ["mongod"] }]],
  [
    "does not look",
    "a MongoDB image that only sleeps, and has no owner",
    null,
    [{ image: "mongo:8.0", command: ["sleep", "infinity"] }],
  ],
  ["does not look", "the sidecar's image running alone", null, [SIDECAR]],
  ["looks", "MongoDB's image with its default entrypoint", "ReplicaSet", [{ image: "docker.io/library/mongo:8.0" }]],
  ["looks", "Percona's MongoDB server", null, [{ image: "percona/percona-server-mongodb:8.0" }]],
  [
    "looks",
    "an unknown image that runs mongod",
    "ReplicaSet",
    [{ image: "db", command: ["sh", "-c", "exec mongod -f /c"] }],
  ],
  ["looks", "an unknown image on mongod's port", "ReplicaSet", [{ image: "db", ports: [{ containerPort: 27017 }] }]],
  ["looks", "an unknown image beside a sidecar", "ReplicaSet", [{ image: "db" }, SIDECAR]],
  ["looks", "an unknown image on a StatefulSet's claim", "StatefulSet", [{ image: "db" }], CLAIM],
])("the sidecar %s for a mongod in the pod of %s", (verdict, _name, owner, containers, spec = {}) => {
  const other = {
    ...podManifest({ name: "other-0", owner }),
    spec: { ...spec, containers: containers.map((each) => ({ name: "main", ...each })) },
  };
  expect(mongodPods([podManifest({ name: "mongo-0" }), other], "mongo-0").includes(other)).toBe(verdict === "looks");
});

test("a pod with the same owner as the sidecar's own pod is searched for a mongod, whatever its containers look like", () => {
  const pods = ["mongo-0", "mongo-1"].map((name) => ({
    ...podManifest({ name }),
    spec: { containers: [{ name: "db", image: "db" }] },
  }));
  expect(mongodPods(pods, "mongo-0")).toEqual(pods);
});
