// Builds the Pod, PersistentVolumeClaim and StatefulSet objects that the tests use.
export const LABELS = { app: "mongo" };

export function podManifest({
  name,
  uid = name,
  ip,
  port = 27017,
  ready = true,
  terminating = false,
  graceSeconds = 30,
  labels = {},
  annotations = {},
  owner = "StatefulSet",
  ips = [ip],
  claim,
  hostPath,
  hook = false,
  service = "mongo",
  node = `node-${name}`,
  createdAt,
  pending = !ip,
}) {
  const family = name.replace(/-\w+$/, "");
  return {
    metadata: {
      name,
      uid,
      labels: { ...LABELS, ...(owner === "StatefulSet" && { "statefulset.kubernetes.io/pod-name": name }), ...labels },
      annotations,
      ...(createdAt && { creationTimestamp: new Date(createdAt).toISOString() }),
      ownerReferences: owner
        ? [
            {
              apiVersion: owner === "ReplicationController" ? "v1" : "apps/v1",
              kind: owner,
              name: family,
              uid: `${family}-uid`,
              controller: true,
            },
          ]
        : [],
      ...(terminating && {
        deletionTimestamp: new Date(Date.now() + graceSeconds * 1000).toISOString(),
        deletionGracePeriodSeconds: graceSeconds,
      }),
    },
    spec: {
      nodeName: node,
      terminationGracePeriodSeconds: graceSeconds,
      ...(hostPath && { volumes: [{ name: "data", hostPath: { path: hostPath } }] }),
      ...(claim && { volumes: [{ name: "data", persistentVolumeClaim: { claimName: claim } }] }),
      ...(owner === "StatefulSet" && { hostname: name, subdomain: service }),
      containers: [
        {
          name: "mongod",
          image: "mongo:8.0",
          ports: [{ name: "mongodb", containerPort: port }],
          ...(hook && { lifecycle: { preStop: { httpGet: { path: "/prestop", port: 9927 } } } }),
        },
      ],
    },
    status: {
      phase: pending ? "Pending" : "Running",
      ...(ip && { podIP: ip, podIPs: ips.map((each) => ({ ip: each })) }),
      conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
    },
  };
}

export const claimManifest = (name: string, spec = {}) => ({
  metadata: { name },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, ...spec },
});

export function statefulSetManifest(name: string, replicas: number, annotations = {}, spec = {}) {
  const template = { metadata: { labels: LABELS }, spec: { containers: [{ name: "mongod", image: "mongo:8.0" }] } };
  return {
    metadata: { name, annotations },
    spec: { replicas, serviceName: "mongo", selector: { matchLabels: LABELS }, template, ...spec },
  };
}
