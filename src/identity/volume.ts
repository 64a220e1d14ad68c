// Classifies what a pod's volume holds: nothing, this set, a copy, another set, and so on. Initiating a set, adding or renaming a
// member, and forced reconfigurations all use this one answer.
import { givenUpIn, type Configuration, type Member } from "../core/configuration.js";
import { dataOf, positionOf, type HoldingMongod, type Mongod } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import { foundClaims, type Snapshot } from "../core/snapshot.js";
import { generationOf } from "../core/stamp.js";
import type { Volume } from "../core/view.js";
import { mayBeErased } from "./claims.js";

/**
 * Whether the volume has moved here from this member: its mongod does not find its own address in its configuration, and its identity
 * stamp (the record of its set and member) names this member.
 */
export const isStampedAs = (mongod: Mongod | undefined, { id, host }: Member): boolean =>
  mongod?.kind === "outside" &&
  mongod.stamp?.setId === mongod.config.setId &&
  mongod.stamp.memberId === id &&
  mongod.stamp.host === host;

/** Whether there has been a forced reconfiguration since the mongod was last a member, so that it may have writes that the set lacks. */
export function mayHaveDiverged(podName: string, mongod: HoldingMongod, config: Configuration): boolean {
  const generation = (mongod.kind === "outside" ? mongod.stamp?.generation : undefined) ?? generationOf(mongod.config);
  return config.term === undefined || generation < generationOf(config) || givenUpIn(config.members).includes(podName);
}

/**
 * The evidence that the pod's volume is a copy of a member's volume, such as a restored snapshot, if there is any. Only a mongod that
 * does not find its own address in its configuration is examined.
 */
export function whyCopy({ name, claims }: Pod, snapshot: Snapshot): string | undefined {
  const mongod = snapshot.probes.get(name)?.mongod;
  if (mongod?.kind !== "outside") return undefined;
  const { stamp } = mongod;
  for (const [other, { mongod: otherMongod }] of stamp ? snapshot.probes : [])
    if (other !== name && otherMongod.kind === "outside" && otherMongod.stamp?.volumeId === stamp?.volumeId)
      return `${name} and ${other} hold copies of one volume`;
  const mounted = foundClaims(snapshot).filter((claim) => claims.includes(claim.name));
  // A new claim that binds the same PersistentVolume means that the volume was moved, and not copied.
  const formerClaim = stamp?.claims.find(({ volume }) => !mounted.some((claim) => claim.volume === volume));
  if (formerClaim && mounted.length > 0)
    return `the data of ${name} was written on another volume, ${formerClaim.volume}`;
  const writtenAt = 1000 * (positionOf(mongod)?.seconds ?? Infinity);
  const restored = mounted.find((claim) => claim.restored && claim.createdAt >= writtenAt);
  return restored && `the claim ${restored.name} was restored from a snapshot or another volume`;
}

/** Classifies the pod's volume. `config` is the set's configuration, and is absent before a set exists. */
export function volumeOf(pod: Pod, snapshot: Snapshot, config?: Configuration): Volume {
  const { mongod, unreplicated } = snapshot.probes.get(pod.name) ?? {};
  const { arbiter, discardData } = pod.options;
  // A pod that the `recover` command dropped from the set may have taken writes since its volume was new, so a new claim does not prove
  // that volume empty.
  const mayHaveNewWrites =
    givenUpIn(config?.members ?? []).includes(pod.name) && !discardData && unreplicated?.kind !== "none";
  switch (mongod?.kind) {
    case "fresh":
      if (arbiter || unreplicated?.kind === "none" || mayBeErased(pod, snapshot)) return "empty";
      return unreplicated?.kind === "some" ? "standalone-data" : "unknown";
    case "unauthorized":
      if (mongod.serving) return "member";
      return arbiter || mongod.empty || (!mayHaveNewWrites && mayBeErased(pod, snapshot)) ? "empty" : "unknown";
    case "member":
    case "loading":
    case "outside":
      if (mongod.config.setId !== config?.setId) return "other-set";
      if (!arbiter && dataOf(mongod) === "empty") return "empty";
      if (!arbiter && (unreplicated?.kind === "some" || mayHaveNewWrites))
        return unreplicated?.kind === "some" ? "given-up" : "unknown";
      if (whyCopy(pod, snapshot)) return "copy";
      return config.members.some((member) => isStampedAs(mongod, member)) ? "moved" : "member";
    case "silent":
    case "stopping":
    case "standalone":
    case undefined:
      return "unknown";
  }
}
