// Stuck pods as Kubernetes reports them, each with the reason code and the words that the sidecar's diagnosis must give.
import { podManifest } from "./manifests.js";

function pod(status, spec = {}) {
  const manifest = podManifest({ name: "mongo-1", ready: false });
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data-mongo-1" } }];
  return { ...manifest, spec: { ...manifest.spec, volumes, ...spec }, status: { ...manifest.status, ...status } };
}

const container = (name, state) => ({ name, state, ready: false, restartCount: 0, image: "mongo:8.0", imageID: "" });
const creating = { containerStatuses: [container("mongod", { waiting: { reason: "ContainerCreating" } })] };
const unschedulable = (message, spec = {}) =>
  pod(
    { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }] },
    { nodeName: undefined, ...spec },
  );
const TIMED_OUT = [
  "FailedMount",
  "Unable to attach or mount volumes: unmounted volumes=[data]: timed out waiting for the condition",
];

export const STUCK_PODS = [
  {
    pod: pod({
      phase: "Running",
      podIP: "127.0.0.9",
      containerStatuses: [container("mongod", { terminated: { reason: "Completed", exitCode: 0 } })],
    }),
    events: [TIMED_OUT],
    reason: "containers-exited",
    words: /mongod \(Completed, exit code 0\).*volumes=\[data\]/,
  },
  {
    pod: unschedulable(
      "0/3 nodes are available: 3 node(s) didn't find available persistent volumes to bind. preemption: 0/3 nodes are available",
    ),
    reason: "claim-pending",
    words: /claim data-mongo-1 of storage class fast is Pending/,
  },
  {
    pod: pod(creating),
    events: [
      [
        "FailedAttachVolume",
        'AttachVolume.Attach failed for volume "pv-1": disk not found: diskName="pv-1" zone="zone-b"',
      ],
      TIMED_OUT,
    ],
    reason: "volume-zone",
    words: /another zone.*zone-b.*WaitForFirstConsumer/,
  },
  {
    pod: unschedulable("0/5 nodes are available: 3 Insufficient cpu, 2 node(s) had volume node affinity conflict.", {
      containers: [{ name: "mongod", image: "mongo:8.0", resources: { requests: { cpu: "2" } } }],
    }),
    reason: "unschedulable",
    words: /3 Insufficient cpu.*requests mongod: cpu 2/,
  },
  {
    pod: pod(creating),
    events: [
      [
        "FailedMount",
        'MountVolume.MountDevice failed for volume "pv-1": rpc error: code = NotFound desc = no volume with handle vol-42',
      ],
      TIMED_OUT,
    ],
    reason: "volume-failed",
    words: /volume "pv-1".*no volume with handle vol-42/,
  },
  {
    pod: unschedulable(
      "0/3 nodes are available: 1 node(s) were unschedulable, 2 node(s) didn't match PersistentVolume's node affinity.",
    ),
    reason: "unschedulable",
    words: /cordoned node.*cannot reach its volume.*kubectl uncordon/,
  },
  {
    pod: pod(creating),
    events: [["FailedCreatePodSandBox", "no \u001B[2Jaddresses\u202E left\n"]],
    reason: "pod-stuck",
    words: /FailedCreatePodSandBox: no {1,2}\[2Jaddresses {1,2}left\./,
  },
];
