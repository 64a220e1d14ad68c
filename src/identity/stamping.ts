// Plans the step that keeps the local volume's identity stamp (the record of its set and member) up to date. The stamp is read once
// each time the local member's set, id or host changes, and after each forced reconfiguration.
import { isReady, ownHost, ownStatus } from "../core/mongod.js";
import { askToRead, foundClaims, type ReadRequest } from "../core/snapshot.js";
import { generationOf, type Stamp } from "../core/stamp.js";
import type { Observation } from "../core/view.js";
import { propose, type Proposal } from "../executor/step.js";
import type { Effects } from "../executor/steps/kind.js";

export interface StampState {
  /**
   * The local member's set, id, host and count of forced reconfigurations when the volume's identity stamp was last read. The stamp is
   * read again only when one of these changes.
   */
  readonly readAs?: string;
  readonly pending?: Proposal;
  /** Why mongod refuses to write the volume's identity stamp (the record of its set and member), such as a missing privilege. */
  readonly refusal?: string;
}

export function planStamp(
  observation: Observation,
  state: StampState,
): { readonly kind: "stamping"; readonly state: StampState } | ReadRequest {
  const { self, cluster, local, claims, stamp: found } = observation;
  const withState = (kept: StampState): { kind: "stamping"; state: StampState } => ({ kind: "stamping", state: kept });
  const [own, host] = [ownStatus(local), ownHost(local)];
  if (local.kind !== "member" || !own || host === undefined || !isReady(local)) return withState({});
  const member = { setId: local.config.setId, memberId: own.id, host, generation: generationOf(local.config) };
  const readAs = Object.values(member).join();
  if (readAs === state.readAs) return withState(state);
  const pod = cluster.kind === "known" ? cluster.pods.find(({ name }) => name === self) : undefined;
  if (!pod || cluster.kind !== "known") return withState({});
  const unread = askToRead(observation, { stamp: true, claims: found.kind === "known" ? pod.claims : [] });
  if (unread) return unread;
  if (found.kind !== "known" || claims.kind === "unknown") return withState({});

  const volumes = foundClaims(observation).flatMap(({ name, uid = "", volume }) =>
    volume && pod.claims.includes(name) ? { uid, volume } : [],
  );
  const location = { pod: self, namespace: cluster.naming.namespace, claims: volumes };
  const stampHas = (fields: Partial<Stamp>): boolean =>
    Object.entries(fields).every(
      ([name, value]) => JSON.stringify(found.value?.[name as keyof Stamp]) === JSON.stringify(value),
    );
  if (stampHas(location) && stampHas(member)) return withState({ readAs });
  // A volume that is now in another pod, namespace or claim than its identity stamp records may be a copy, so the stamp gets a new
  // random volume id.
  const stamp = {
    version: 1,
    volumeId: stampHas(location) ? found.value?.volumeId : undefined,
    ...member,
    ...location,
  } as const;
  const step = {
    target: self,
    precondition: { kind: "holds", setId: member.setId },
    change: { kind: "stamp", stamp },
  } as const;
  return withState({
    readAs,
    pending: propose(step, "stamp", `Stamp the volume of ${self} as the member ${host}.`, [self]),
  });
}

export const stampAfter = (state: StampState, { stamp }: Effects): StampState =>
  stamp ? { readAs: state.readAs, refusal: stamp.refusal } : state;
