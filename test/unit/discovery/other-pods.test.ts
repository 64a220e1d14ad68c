// Tests of which pods count as possible mongods, among all the pods that the label selector matches.
import { expect, test } from "vitest";
import { mongodPods } from "../../../src/discovery/scope.js";
import { podManifest } from "../../support/manifests.js";

const CLAIM = { volumes: [{ persistentVolumeClaim: { claimName: "data" } }] };
const SIDECAR = { name: "sidecar", image: "mongo-k8s-sidecar:dev" };

test.each([
  [false, "an exporter", "ReplicaSet", [{ image: "percona/mongodb_exporter:0.43", ports: [{ containerPort: 9216 }] }]],
  [false, "a web console", "StatefulSet", [{ image: "mongo-express" }]],
  [false, "a router", "ReplicaSet", [{ image: "mongo:8.0", args: ["mongos"], ports: [{ containerPort: 27017 }] }]],
  [false, "a Job on the server's image", "Job", [{ image: "mongo:8.0", command: ["/backup.sh"] }]],
  [false, "a Job that runs a scratch mongod", "Job", [{ image: "mongo:8.0", command: ["mongod"] }]],
  [false, "a shell without an owner", null, [{ image: "mongo:8.0", command: ["sleep", "infinity"] }]],
  [false, "our own command in a pod of its own", null, [SIDECAR]],
  [true, "the server's image with its own entrypoint", "ReplicaSet", [{ image: "docker.io/library/mongo:8.0" }]],
  [true, "another maker's server", null, [{ image: "percona/percona-server-mongodb:8.0" }]],
  [
    true,
    "an unknown image that runs mongod",
    "ReplicaSet",
    [{ image: "db", command: ["sh", "-c", "exec mongod -f /c"] }],
  ],
  [true, "an unknown image on mongod's port", "ReplicaSet", [{ image: "db", ports: [{ containerPort: 27017 }] }]],
  [true, "an unknown image beside a sidecar", "ReplicaSet", [{ image: "db" }, SIDECAR]],
  [true, "an unknown image on a StatefulSet's claim", "StatefulSet", [{ image: "db" }], CLAIM],
])("%s: %s", (counts, _name, owner, containers, spec = {}) => {
  const other = {
    ...podManifest({ name: "other-0", owner }),
    spec: { ...spec, containers: containers.map((each) => ({ name: "main", ...each })) },
  };
  expect(mongodPods([podManifest({ name: "mongo-0" }), other], "mongo-0").includes(other)).toBe(counts);
});

test("a pod of our own workload counts, whatever its spec", () => {
  const pods = ["mongo-0", "mongo-1"].map((name) => ({
    ...podManifest({ name }),
    spec: { containers: [{ name: "db", image: "db" }] },
  }));
  expect(mongodPods(pods, "mongo-0")).toEqual(pods);
});
