import { setTimeout as sleep } from "node:timers/promises";
import type { Snapshot } from "../membership/types.js";
import type { Observer } from "../sidecar/observer.js";

/** Longer than a slow peer takes to answer a first probe, and than names are left alone. */
const SECOND_LOOK_MS = 1000;

/** One complete observation, for a command that has no loop to look again. */
export async function look(observer: Observer): Promise<Snapshot> {
  const { snapshot } = await observer.observe(true);
  if ([...snapshot.probes.values()].every(({ resolves, mongod }) => resolves !== undefined && mongod.kind !== "silent"))
    return snapshot;
  await sleep(SECOND_LOOK_MS);
  return (await observer.observe(true)).snapshot;
}
