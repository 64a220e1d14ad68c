// The invariants of fencing a mongod, and of letting it go.
import type { Snapshot } from "../core/snapshot.js";
import type { Fence, Unfence } from "../core/step.js";
import { broken, claimsIn } from "./evidence.js";

export function checkFence(target: string, change: Fence | Unfence, snapshot: Snapshot): string[] {
  const { self, local, probes } = snapshot;
  if (target !== self || !("config" in local)) return ["a sidecar fences only its own mongod, which holds a set"];
  const { setId, name, version } = local.config;
  const marks = claimsIn(snapshot).flatMap(({ mark }) => (mark?.setId === setId ? mark : []));
  if (change.kind === "unfence")
    return broken({ "a volume that was given up stays fenced": marks.every(({ before }) => version >= before) });
  const rivalled = [...probes.values()].some(
    ({ mongod }) => "config" in mongod && mongod.config.name === name && mongod.config.setId !== setId,
  );
  return broken({ "a mongod is fenced only for a mark or another set": change.renews || marks.length > 0 || rivalled });
}
