// Helpers with which the safety checker reads the raw state of the pods and mongods. They repeat parts of identity/view.ts, which the
// planning code uses, on purpose: one mistake then cannot be in both the plan and its check.
import type { Member } from "../../core/configuration.js";
import type { HoldingMongod, MemberMongod, MemberState, Mongod, Position } from "../../core/mongod.js";
import type { Cluster, Pod, VolumeClaim } from "../../core/pod.js";
import type { Snapshot } from "../../core/snapshot.js";
import type { InvariantInputs } from "./kind.js";

/** Takes safety rules, each as a sentence and whether the rule holds. Returns the sentences of the rules that are broken. */
export const violatedAmong = (invariants: Readonly<Record<string, boolean>>): string[] =>
  Object.keys(invariants).filter((key) => !invariants[key]);

export const votersIn = (members: readonly Member[]): Member[] => members.filter(({ votes }) => votes > 0);
export const looksLikeIp = (host: string): boolean => /^(\[|[\d.]+:)/.test(host);

export function podAt({ host }: Member, { pods }: Cluster): Pod | undefined {
  const label = host.toLowerCase().split(/[.:]/)[0];
  const hasIp = ({ ips, port }: Pod): boolean => ips.some((ip) => [`${ip}:${port}`, `[${ip}]:${port}`].includes(host));
  const podsAtHost = pods.filter((pod) => (looksLikeIp(host) ? hasIp(pod) : pod.hostname === label));
  return podsAtHost.find(({ exclusion }) => !exclusion) ?? podsAtHost[0];
}

const familyOf = (podName: string): string => podName.replace(/-\d+$/, "");

/** The name of the member's pod, whether or not that pod exists now. Undefined if the member runs outside the set's pods. */
export function podNameOf(member: Member, cluster: Cluster): string | undefined {
  const { pods, statefulSets, naming } = cluster;
  if (looksLikeIp(member.host)) return podAt(member, cluster)?.name ?? member.tags.sidecarPod;
  const name = member.host.toLowerCase().replace(/\.?:\d+$/, "");
  const [label = "", service, namespace = naming.namespace] = name.split(".");
  const services = [naming.service, ...pods.map(({ subdomain }) => subdomain)].filter(Boolean);
  if (namespace !== naming.namespace || (service && services.length > 0 && !services.includes(service)))
    return undefined;
  const families = [...statefulSets.map(({ name }) => name), ...pods.map(({ name }) => familyOf(name))];
  return podAt(member, cluster)?.name ?? (families.includes(familyOf(label)) ? label : undefined);
}

export const isForeign = (member: Member, cluster: Cluster): boolean =>
  !looksLikeIp(member.host) && member.host.includes(".") && podNameOf(member, cluster) === undefined;

/**
 * Whether the pod is meant to stay in the set: it exists and is not being scaled away or deleted for good, or it is absent and its
 * ordinal is in its StatefulSet's range.
 */
export function isWanted(podName: string, { pods, statefulSets }: Cluster): boolean {
  const pod = pods.find(({ name }) => name === podName);
  if (pod) return pod.exclusion !== "retired";
  const ordinal = Number(podName.split("-").at(-1));
  const set = statefulSets.find(({ name }) => name === familyOf(podName));
  return set !== undefined && ordinal >= set.firstOrdinal && ordinal < set.firstOrdinal + set.replicas;
}

/** Whether the claim's volume was provisioned together with the pod, and was not restored from a snapshot. */
export const isNewFor = (pod: Pod, claim: VolumeClaim): boolean =>
  claim.provisioned && !claim.restored && pod.createdAt - claim.createdAt <= 2000;

export const claimsIn = ({ claims }: Snapshot): readonly VolumeClaim[] => (claims.kind === "known" ? claims.found : []);

/** Whether joining may erase the pod's data: the pod has the discard-data option, or all its volumes were provisioned for this pod. */
export function isErasable(pod: Pod, snapshot: Snapshot): boolean {
  const newClaims = claimsIn(snapshot).filter((claim) => pod.claims.includes(claim.name) && isNewFor(pod, claim));
  return pod.options.discardData === true || (newClaims.length > 0 && newClaims.length === pod.claims.length);
}

export function checkMemberList(members: readonly Member[]): string[] {
  const voters = votersIn(members).length;
  return violatedAmong({
    "a set has at most 50 members": members.length <= 50,
    "a set has one to seven voters": voters >= 1 && voters <= 7,
    "ids are distinct": new Set(members.map(({ id }) => id)).size === members.length,
    "hosts are distinct": new Set(members.map(({ host }) => host)).size === members.length,
    "a non-voter has priority 0": members.every(({ votes, priority }) => votes > 0 || priority === 0),
  });
}

export const hasConfiguration = (mongod?: Mongod): mongod is HoldingMongod =>
  mongod?.kind === "member" || mongod?.kind === "outside" || mongod?.kind === "loading";

export const isInState = (state: MemberState, mongod?: Mongod): mongod is MemberMongod =>
  mongod?.kind === "member" && mongod.statuses.some((status) => status.self && status.state === state);

/** Every mongod that was read in this pass of the reconcile loop, by its pod's name. */
export const mongodsIn = ({ self, local, probes }: Snapshot): Map<string, Mongod> =>
  new Map([...probes].map(([name, { mongod }]) => [name, mongod] as const)).set(self, local);

/**
 * A safety rule: the mongod that gets the command must be in the given member state. If it is, `further` checks the step's other
 * safety rules.
 */
export function requireState(
  state: "primary" | "secondary",
  { target, snapshot }: InvariantInputs,
  further: (mongod: MemberMongod) => string[] = () => [],
): string[] {
  const mongod = mongodsIn(snapshot).get(target);
  return isInState(state, mongod) ? further(mongod) : [`this step is taken only on a ${state}`];
}

/** Whether the oplog position `newer` is at or after `older`. False unless both positions are known. */
export function isAtOrAfter(newer?: Position | "empty", older?: Position | "empty"): boolean {
  if (typeof newer !== "object" || typeof older !== "object") return false;
  return (newer.term - older.term || newer.seconds - older.seconds || newer.increment - older.increment) >= 0;
}

/**
 * The configuration versions in the annotations that the `recover` command left on dropped pods' volume claims. No mongod may become
 * primary with a lower version of this set's configuration.
 */
export const markedVersions = (setId: string, snapshot: Snapshot): number[] =>
  claimsIn(snapshot).flatMap(({ mark }) => (mark?.setId === setId ? mark.before : []));

/** Whether the member has had writes to store for five seconds, and has stored none. */
export const hasStalled = (memberId: number, { progress }: Snapshot): boolean =>
  (progress.members.get(memberId)?.forMs ?? 0) >= 5000;
