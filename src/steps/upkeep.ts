// Users, settings and certificates are touched only where, and only as, they are declared.
import type { Snapshot } from "../core/snapshot.js";
import type { Change, Upkeep } from "../core/step.js";
import { broken } from "./evidence.js";

export const isDeclaredChange = (change: Change): change is Upkeep =>
  "user" in change || "settings" in change || "w" in change || "fingerprint" in change;

function isAsDeclared(change: Upkeep, { declared }: Snapshot): boolean {
  switch (change.kind) {
    case "create-user":
    case "update-user":
      return (
        declared?.users?.some(({ user, unknownRoles }) => user === change.user && unknownRoles.length === 0) === true
      );
    case "set-settings":
      return Object.entries(change.settings).every(([name, value]) =>
        Object.entries(declared?.settings ?? {}).some((each) => each[0] === name && each[1] === value),
      );
    case "set-write-concern":
      return declared?.writeConcern?.wanted === change.w;
    case "reload-certificate":
      return declared?.certificate?.inFile.fingerprint === change.fingerprint;
  }
}

export function checkUpkeep(target: string, change: Upkeep, snapshot: Snapshot): string[] {
  const { local, self } = snapshot;
  const primary = local.kind === "member" && local.statuses.some((each) => each.self && each.state === "primary");
  return broken({
    "only what is declared is changed": isAsDeclared(change, snapshot),
    "a sidecar keeps up only its own mongod": target === self,
    "this step is taken only on a primary": primary || change.kind === "reload-certificate",
    "the current configuration is committed": change.kind !== "set-settings" || (primary && local.committed),
  });
}
