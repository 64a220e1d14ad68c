// The invariants of starting a new set.
import type { Cluster, Pod, VolumeClaim } from "../model/pod.js";
import type { Rules, Snapshot } from "../model/snapshot.js";
import { broken, claimsIn, isErasable, isNewFor } from "./facts.js";

export function checkInitiation(snapshot: Snapshot, { pods }: Cluster, rules: Rules): string[] {
  const { local, self, probes, claims } = snapshot;
  const isFresh = ({ name }: Pod): boolean => probes.get(name)?.mongod.kind === "fresh";
  const isAccountedFor = (claim: VolumeClaim): boolean => {
    const users = pods.filter((pod) => pod.claims.includes(claim.name));
    return (
      (!claim.bound && !claim.restored) || users.some((pod) => isFresh(pod) || (!pod.started && isNewFor(pod, claim)))
    );
  };
  const unread = claims ? claims.kind === "unknown" : pods.some((pod) => pod.claims.length > 0);
  const eligible = pods.some(({ name, exclusion }) => name === self && !exclusion);
  const started = pods.filter((pod) => (rules.bootstrap === "eager" ? pod.running : pod.started));
  const holdsCollections = (pod: Pod): boolean => {
    const surplus = probes.get(pod.name)?.surplus;
    return surplus?.kind === "some" && !surplus.onlyUsers && !pod.options.arbiter && !isErasable(pod, snapshot);
  };
  return broken({
    "no other pod holds a standalone's collections": !pods.some((pod) => pod.name !== self && holdsCollections(pod)),
    "only an eligible pod with a fresh mongod initiates": local.kind === "fresh" && eligible,
    "no pod holds a configuration": [...probes.values()].every(({ mongod }) => !("config" in mongod)),
    "every pod that has started shows a fresh mongod": started.every(isFresh),
    "every volume claim is accounted for": !unread && claimsIn(snapshot).every(isAccountedFor),
    "bootstrap is allowed": rules.bootstrap !== "never",
  });
}
