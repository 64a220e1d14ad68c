// Explains why a pod is not Running and Ready, or is being removed, from what Kubernetes reports, and gives the remedy.
import type { ContainerState, Pod } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import type { ClaimEvidence, Evidence, EventSummary } from "../io/kube/evidence.js";
import { quoted } from "./text.js";

/** How long past its grace period a Terminating pod is still normal, since containers take a moment to be reaped. */
const OVERDUE_MS = 5000;
const WRONG_VERSION_EXIT_CODE = 62;
const ROUTINE_WAITING_REASONS = new Set(["ContainerCreating", "PodInitializing"]);

function volumeWarning({ warnings }: Evidence): EventSummary | undefined {
  const failures = warnings.filter(({ reason }) => /^Failed(Mount|AttachVolume|MapVolume)$/.test(reason));
  // The kubelet's summary Event says only that mounting timed out; the volume driver's own error says why.
  return failures.find(({ message }) => !message.startsWith("Unable to attach or mount")) ?? failures[0];
}

const resyncHint = ({ name, claims }: Pod): string =>
  claims.length > 0
    ? ` If its volume was lost with a node, run \`kubectl mongo-sidecar resync ${name}\`, which gives it an empty one.`
    : "";

/** Kubernetes never replaces a StatefulSet's pod on an unreachable node for as long as the Node object exists. */
function lostNodeRemedy(pod: Pod): string {
  const { node = "NODE" } = pod.details;
  return (
    `See \`kubectl describe node ${node}\`. Bring the node back; or, if it is gone for good, make sure that it is powered off, ` +
    `and run \`kubectl delete node ${node}\`. The pod is then replaced.${resyncHint(pod)}`
  );
}

function diagnoseTerminating(pod: Pod, now: number): Wait {
  const { name } = pod;
  const { deadline = Infinity, node, nodeLost, finalizers } = pod.details;
  if (now < deadline + OVERDUE_MS && !nodeLost)
    return { reason: "pod-terminating", message: `${name} is terminating.` };
  if (finalizers.length > 0 && !nodeLost) {
    const message = `${name} is Terminating past its deadline, held by the finalizers ${finalizers.join(", ")}. Ask their owner.`;
    return { reason: "terminating-overdue", message };
  }
  const message =
    `${name} is stuck Terminating: node ${node ?? "unknown"} does not confirm that it has stopped, so it is not replaced. ` +
    `${lostNodeRemedy(pod)} Force-deleting the pod while its mongod may still run ` +
    "risks two mongods with one name and one volume.";
  return { reason: "terminating-overdue", message };
}

function describeExit({ name, reason = "exited", exitCode }: ContainerState): string {
  return `${name} (${quoted(reason)}, exit code ${exitCode})`;
}

function diagnoseExitedContainers({ name, details }: Pod, evidence: Evidence): Wait | undefined {
  const containers = details.containers.filter(({ state }) => state === "exited");
  const finished = details.phase === "Succeeded" || details.phase === "Failed";
  if (!finished && (containers.length === 0 || containers.length < details.containers.length)) return undefined;
  const volume = volumeWarning(evidence);
  const cause = volume
    ? ` A volume does not mount: ${quoted(volume.message)}.`
    : details.note
      ? ` Kubernetes says: ${quoted(details.note)}.`
      : "";
  const remedy = volume
    ? "Repair the volume or its node, then delete the pod."
    : "Read their logs, then delete the pod to have it replaced.";
  const message = `All containers of ${name} have exited: ${containers.map(describeExit).join(", ") || details.phase}.${cause} ${remedy}`;
  return { reason: "containers-exited", message };
}

function describeClaim({ name, phase, storageClass, event }: ClaimEvidence): string {
  if (phase === "missing") return `claim ${name} does not exist`;
  const why = event ? ` (${quoted(`${event.reason}: ${event.message}`)})` : "";
  return `claim ${name} of storage class ${storageClass ?? "(none)"} is ${phase}${why}`;
}

const VOLUME_ELSEWHERE = /volume node affinity|volume zone|PersistentVolume's node affinity/i;
const ZONE_REMEDY =
  "A disk works only in its own zone: provide a node there, or recreate the claim from a StorageClass with volumeBindingMode: WaitForFirstConsumer.";

function diagnoseUnscheduled(pod: Pod, evidence: Evidence): Wait | undefined {
  const { name, claims: names, details } = pod;
  const kubernetesMessage =
    details.unschedulable ??
    (details.node ? undefined : evidence.warnings.find(({ reason }) => reason === "FailedScheduling")?.message);
  if (kubernetesMessage === undefined) return undefined;
  // The Kubernetes scheduler's message ends with a note on preemption, which is cut off.
  const scheduler = quoted(kubernetesMessage.replace(/\s*(no new claims to deallocate, )?preemption:.*/s, ""));
  // If a node is full or cordoned, the advice is to fix that node: it may hold the pod's volume, which the other nodes merely lack.
  const volumeOnly = !/Insufficient|were unschedulable/.test(kubernetesMessage);
  if (volumeOnly && VOLUME_ELSEWHERE.test(kubernetesMessage)) {
    const message = `${name} cannot be scheduled where its volume is (${scheduler}). ${ZONE_REMEDY}${resyncHint(pod)}`;
    return { reason: "volume-zone", message };
  }
  // Under WaitForFirstConsumer every unscheduled pod has a Pending claim, so only the scheduler can say that the claim is the cause.
  if (volumeOnly && /persistent ?volume/i.test(kubernetesMessage)) {
    const unbound = evidence.claims.filter(({ phase }) => phase !== "Bound").map(describeClaim);
    const claims = unbound.join("; ") || `claim ${names.join(", ")} is not bound`;
    const message = `${name} has no volume: ${claims}. The scheduler says: ${scheduler}. Add a volume of that class, or check its provisioner.`;
    return { reason: "claim-pending", message };
  }
  if (/were unschedulable/.test(kubernetesMessage) && !/Insufficient/.test(kubernetesMessage)) {
    const holds = VOLUME_ELSEWHERE.test(kubernetesMessage) ? " The other nodes cannot reach its volume." : "";
    const message = `${name} waits for a cordoned node (${scheduler}).${holds} Find it with \`kubectl get nodes\`, and run \`kubectl uncordon\` when its maintenance is over.`;
    return { reason: "unschedulable", message };
  }
  const asks = details.requests ? ` It requests ${details.requests}.` : "";
  const message = `${name} cannot be scheduled (${scheduler}).${asks} Lower its requests, relax its affinity, tolerate the taint, or add a node.`;
  return { reason: "unschedulable", message };
}

function diagnoseMountFailure({ name, running, details }: Pod, evidence: Evidence): Wait | undefined {
  const warning = running ? undefined : volumeWarning(evidence);
  if (!warning) return undefined;
  const kubernetesMessage = quoted(warning.message);
  if (warning.reason === "FailedAttachVolume" && /zone/i.test(warning.message)) {
    const message = `${name} cannot attach its disk, which seems to be in another zone than node ${details.node} (${kubernetesMessage}). ${ZONE_REMEDY}`;
    return { reason: "volume-zone", message };
  }
  const message = `${name} cannot mount a volume (${kubernetesMessage}). Check that the volume exists, and that its driver runs on node ${details.node}.`;
  return { reason: "volume-failed", message };
}

function remedyFor(container: ContainerState, { name, details }: Pod): string {
  const logs = `\`kubectl logs ${name} -c ${container.name} --previous\``;
  const killed = details.outOfMemory?.find((each) => each.name === container.name);
  if (killed) {
    const remedy = killed.limit
      ? `Raise its resources.limits.memory, which is ${killed.limit}`
      : "It has no memory limit, so its node ran out: raise its resources.requests.memory";
    return `The kernel killed it for lack of memory (OOMKilled), which its log does not show. ${remedy}.`;
  }
  if (container.exitCode !== 1 || container.name !== details.mayFailOnNewKernel)
    return `See ${logs}, or correct its spec.`;
  return (
    "A likely cause: MongoDB 8 exits on Linux 6.19 or later under the official image's GLIBC_TUNABLES=glibc.pthread.rseq=0. " +
    `If ${logs} shows the id 12257600, add this to the container's env: { name: GLIBC_TUNABLES, value: glibc.pthread.rseq=1 }. ` +
    "Otherwise that log gives the cause."
  );
}

function diagnoseFailingContainer(pod: Pod): Wait | undefined {
  const { name, details } = pod;
  const container = details.containers.find(
    ({ state, reason }) => state !== "running" && reason && !ROUTINE_WAITING_REASONS.has(reason),
  );
  if (!container) return undefined;
  if (container.exitCode === WRONG_VERSION_EXIT_CODE) {
    const message =
      `Container ${container.name} of ${name} ends with exit code 62, which is mongod's for data of a version that it cannot open. ` +
      "Either a release was skipped, or the feature compatibility version was not raised after the last upgrade. " +
      "Go back to the last image, raise that version to the image's, and then upgrade by one release.";
    return { reason: "version-mismatch", message };
  }
  const exit = container.exitCode === undefined ? undefined : `last exit code ${container.exitCode}`;
  const kubernetesMessage = quoted([container.reason, exit, container.message].filter(Boolean).join(", "));
  const message = `Container ${container.name} of ${name} does not run (${kubernetesMessage}). ${remedyFor(container, pod)}`;
  return { reason: "container-failing", message };
}

function diagnoseNotRunning({ name, details }: Pod, { warnings: [warning], forbidden }: Evidence): Wait {
  const kubernetesMessage = warning ? `${warning.reason}: ${warning.message}` : details.note;
  if (kubernetesMessage) {
    const message = `${name} is ${details.phase}. Kubernetes says: ${quoted(kubernetesMessage)}. See \`kubectl describe pod ${name}\`.`;
    return { reason: "pod-stuck", message };
  }
  const waiting = details.containers.find(({ state }) => state === "waiting")?.reason ?? details.phase;
  const hint = forbidden.includes("list events")
    ? ` RBAC does not allow reading its Events: if this lasts, see \`kubectl describe pod ${name}\`.`
    : "";
  return { reason: "pod-starting", message: `${name} is starting (${waiting}).${hint}` };
}

/** Returns undefined for a running pod with no fault beyond readiness, so that its mongod is diagnosed next. `now` is wall-clock time. */
export function diagnosePod(pod: Pod, evidence: Evidence, now: number): Wait | undefined {
  const { name, exclusion, details } = pod;
  if (exclusion === undefined) return undefined;
  if (pod.terminating) return diagnoseTerminating(pod, now);
  if (exclusion === "retired")
    return { reason: "pod-retired", message: `${name} is outside its StatefulSet's range, and will be deleted.` };
  const stopped =
    diagnoseExitedContainers(pod, evidence) ??
    diagnoseUnscheduled(pod, evidence) ??
    diagnoseFailingContainer(pod) ??
    diagnoseMountFailure(pod, evidence);
  if (stopped) return stopped;
  if (exclusion !== "not-ready") return diagnoseNotRunning(pod, evidence);
  if (!details.nodeLost) return undefined;
  const message = `${name} is on node ${details.node ?? "unknown"}, which has stopped reporting. Kubernetes does not replace the pod by itself. ${lostNodeRemedy(pod)}`;
  return { reason: "node-lost", message };
}

/** Explains a pod that should exist according to its StatefulSet, but does not. */
export function diagnoseAbsence(name: string, { warnings: [refusal] }: Evidence): Wait {
  const message = refusal
    ? `${name} does not exist, since its StatefulSet cannot create it. Kubernetes says: ${quoted(refusal.message)}.`
    : `${name} does not exist. Under OrderedReady it waits for the pods before it; otherwise see the Events of its StatefulSet.`;
  return { reason: "pod-absent", message };
}
