// The step that starts a new replica set of one member, with replSetInitiate.
import type { Member } from "../../core/configuration.js";
import type { SetSettings } from "../../core/declared.js";
import type { Cluster, DeclaredOptions, Pod, VolumeClaim } from "../../core/pod.js";
import { memberDocument } from "../../io/mongo/documents.js";
import { violatedAmong, claimsIn, hasConfiguration, isErasable, isNewFor } from "./evidence.js";
import { COMMAND_MS, type InvariantInputs, type StepKind } from "./kind.js";

const mayBePrimary = ({ arbiter, hidden, delay, voting, priority }: DeclaredOptions): boolean =>
  !arbiter && !hidden && !delay && voting !== false && priority !== 0;

/**
 * Whether this pod is the one to run replSetInitiate: the lowest ordinal of the first StatefulSet by name, or without StatefulSets
 * the oldest pod.
 */
function isInitiator(own: Pod, { pods, statefulSets }: Cluster): boolean {
  const electablePods = pods.filter(({ options, exclusion }) => mayBePrimary(options) && exclusion !== "retired");
  const isListed = (family: string): boolean => statefulSets.some(({ name }) => name === family);
  const [first] = [
    ...statefulSets.filter(({ electable, replicas }) => electable && replicas > 0).map(({ name }) => name),
    ...electablePods.flatMap(({ statefulSet }) => statefulSet ?? []).filter((family) => !isListed(family)),
  ].sort();
  if (first === undefined) return electablePods.every(({ createdAt }) => createdAt >= own.createdAt);
  return own.name === `${first}-${statefulSets.find(({ name }) => name === first)?.firstOrdinal ?? 0}`;
}

function checkInitiation({ snapshot, cluster, policy }: InvariantInputs): string[] {
  const { pods } = cluster;
  const { local, self, probes, claims } = snapshot;
  const isFresh = ({ name }: Pod): boolean => probes.get(name)?.mongod.kind === "fresh";
  const isAccountedFor = (claim: VolumeClaim): boolean => {
    const mountingPods = pods.filter((pod) => pod.claims.includes(claim.name));
    return (
      (!claim.bound && !claim.restored) ||
      mountingPods.some((pod) => isFresh(pod) || (!pod.started && isNewFor(pod, claim)))
    );
  };
  const unread = claims.kind === "not-read" ? pods.some((pod) => pod.claims.length > 0) : claims.kind === "unknown";
  const own = pods.find(({ name, exclusion }) => name === self && !exclusion);
  if (local.kind !== "fresh" || !own) return ["only an eligible pod with a fresh mongod initiates"];
  const hasSecondFreshPod = pods.some(
    (pod) => pod !== own && pod.claims.length > 0 && !pod.options.arbiter && isFresh(pod),
  );
  const started = pods.filter((pod) => (policy.bootstrap === "eager" ? pod.running : pod.started));
  const holdsCollections = (pod: Pod): boolean => {
    const unreplicated = probes.get(pod.name)?.unreplicated;
    return (
      unreplicated?.kind === "some" && !unreplicated.onlyUsers && !pod.options.arbiter && !isErasable(pod, snapshot)
    );
  };
  return violatedAmong({
    "no other pod holds a standalone's collections": !pods.some((pod) => pod.name !== self && holdsCollections(pod)),
    "only the first pod, or a former standalone, initiates":
      isInitiator(own, cluster) || probes.get(self)?.unreplicated?.kind === "some",
    "a lone pod that cannot read claims initiates only with MONGO_SIDECAR_BOOTSTRAP=eager":
      claims.kind !== "forbidden" || own.claims.length === 0 || hasSecondFreshPod || policy.bootstrap === "eager",
    "no pod holds a configuration": [...probes.values()].every(({ mongod }) => !hasConfiguration(mongod)),
    "every pod that has started shows a fresh mongod": started.every(isFresh),
    "every volume claim is shown to hold no replica set": !unread && claimsIn(snapshot).every(isAccountedFor),
    "bootstrap is allowed": policy.bootstrap !== "never",
  });
}

export interface Initiation {
  readonly kind: "initiate";
  readonly setName: string;
  readonly member: Member;
  /**
   * The new set's election and heartbeat timers. A secondary keeps the timeout with which it began to fetch the oplog, so the timers
   * must be set before any secondary joins.
   */
  readonly settings?: SetSettings;
}

export const initiate: StepKind<Initiation> = {
  authority: "self",
  precondition: "fresh",
  retry: "back-off",
  weight: "normal",
  violations: (_change, circumstances) => checkInitiation(circumstances),
  send: ({ setName, member, settings }, { target }) =>
    target.run(
      {
        replSetInitiate: { _id: setName, version: 1, members: [memberDocument(member)], ...(settings && { settings }) },
      },
      3 * COMMAND_MS,
    ),
};
