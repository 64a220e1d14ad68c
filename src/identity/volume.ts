// What a volume is. Initiating, joining, renaming and forcing all read this one answer.
import { givenUpIn, type Configuration, type Member } from "../core/configuration.js";
import { dataOf, positionOf, type HoldingMongod, type Mongod } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import { foundClaims, type Snapshot } from "../core/snapshot.js";
import { generationOf } from "../core/stamp.js";
import type { Volume } from "../core/view.js";
import { mayBeErased } from "./claims.js";

/** It was that member when it was last stamped. */
export const isStampedAs = (mongod: Mongod | undefined, { id, host }: Member): boolean =>
  mongod?.kind === "outside" &&
  mongod.stamp?.setId === mongod.config.setId &&
  mongod.stamp.memberId === id &&
  mongod.stamp.host === host;

/** A force has been made since it was last a member, so it may have taken writes beside this set. */
export function mayHaveDiverged(podName: string, mongod: HoldingMongod, config: Configuration): boolean {
  const generation = (mongod.kind === "outside" ? mongod.stamp?.generation : undefined) ?? generationOf(mongod.config);
  return config.term === undefined || generation < generationOf(config) || givenUpIn(config.members).includes(podName);
}

/** What shows that the volume is a copy, for a mongod that does not find itself in its configuration. */
export function whyCopy({ name, claims }: Pod, snapshot: Snapshot): string | undefined {
  const mongod = snapshot.probes.get(name)?.mongod;
  if (mongod?.kind !== "outside") return undefined;
  const { stamp } = mongod;
  for (const [other, { mongod: its }] of stamp ? snapshot.probes : [])
    if (other !== name && its.kind === "outside" && its.stamp?.volumeId === stamp?.volumeId)
      return `${name} and ${other} hold copies of one volume`;
  const mounted = foundClaims(snapshot).filter((claim) => claims.includes(claim.name));
  // A new claim over the same volume is a move.
  const left = stamp?.claims.find(({ volume }) => !mounted.some((claim) => claim.volume === volume));
  if (left && mounted.length > 0) return `the data of ${name} was written on another volume, ${left.volume}`;
  const writtenAt = 1000 * (positionOf(mongod)?.seconds ?? Infinity);
  const restored = mounted.find((claim) => claim.restored && claim.createdAt >= writtenAt);
  return restored && `the claim ${restored.name} was restored from a snapshot or another volume`;
}

/** `config` is the set's, once there is one. */
export function volumeOf(pod: Pod, snapshot: Snapshot, config?: Configuration): Volume {
  const { mongod, unreplicated } = snapshot.probes.get(pod.name) ?? {};
  const { arbiter, discardData } = pod.options;
  // A pod that was given up may have taken writes since its volume was new.
  const suspect = givenUpIn(config?.members ?? []).includes(pod.name) && !discardData && unreplicated?.kind !== "none";
  switch (mongod?.kind) {
    case "fresh":
      if (arbiter || unreplicated?.kind === "none" || mayBeErased(pod, snapshot)) return "empty";
      return unreplicated?.kind === "some" ? "standalone-data" : "unknown";
    case "unauthorized":
      if (mongod.serving) return "member";
      return arbiter || mongod.empty || (!suspect && mayBeErased(pod, snapshot)) ? "empty" : "unknown";
    case "member":
    case "loading":
    case "outside":
      if (mongod.config.setId !== config?.setId) return "other-set";
      if (!arbiter && dataOf(mongod) === "empty") return "empty";
      if (!arbiter && (unreplicated?.kind === "some" || suspect))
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
