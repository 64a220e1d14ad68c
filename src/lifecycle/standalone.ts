// A pod whose volume holds a former standalone's data initiates the set, since joining another pod's set would erase that data.
import { canBePrimary, type Cluster, type Pod } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import type { Snapshot } from "../core/snapshot.js";
import { discardCommand, initScriptHint } from "../identity/claims.js";
import { volumeOf } from "../identity/volume.js";

/**
 * The pod that must initiate the set because it holds a standalone's data, or why no pod may initiate. Neither is given when no
 * volume holds such data.
 */
export function formerStandalone(snapshot: Snapshot, { pods }: Cluster): { readonly pod?: Pod; readonly wait?: Wait } {
  const read = pods
    .filter((pod) => volumeOf(pod, snapshot) !== "empty")
    .map((pod) => ({ pod, unreplicated: snapshot.probes.get(pod.name)?.unreplicated }));
  const unread = read.find(({ unreplicated }) => unreplicated?.kind === "unknown" && unreplicated.temporary);
  if (unread)
    return {
      wait: {
        reason: "awaiting-pods",
        message: `Waiting to see what ${unread.pod.name} holds before initiating a set.`,
      },
    };

  const podsHolding = (onlyUsers: boolean): Pod[] =>
    read.flatMap(({ pod, unreplicated }) =>
      unreplicated?.kind === "some" && !unreplicated.onlyUsers === !onlyUsers ? pod : [],
    );
  const holders = podsHolding(false);
  const [holder] = holders;
  if (!holder) {
    // The official image creates users on every new volume, so users alone seldom mean a former standalone. A volume that has users
    // and no other data is treated as a standalone's only if no other volume has users.
    const withUsers = podsHolding(true);
    return { pod: withUsers.find(({ options }) => withUsers.length === 1 && canBePrimary(options)) };
  }
  if (holders.length === 1 && canBePrimary(holder.options)) return { pod: holder };
  const message =
    holders.length === 1
      ? `No set is initiated: ${holder.name} holds data from a run without --replSet, but its options do not let it be primary. Remove those until the set has formed.`
      : `No set is initiated: ${holders.map(({ name }) => name).join(", ")} each hold data from a run without --replSet, and only one can become the set's.${initScriptHint(snapshot)} ` +
        `To keep one pod's data, save what you need from the others, and run ${discardCommand("NAME")} for each of those.`;
  return { wait: { reason: "standalone-volumes", message } };
}
