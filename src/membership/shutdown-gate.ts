// Decides when a terminating pod's mongod may be stopped. The /prestop route and the SIGTERM handler wait for this decision.
import { ownHost } from "../core/mongod.js";
import { compareNames, isScaledAway } from "../core/names.js";
import { canBePrimary, podIsLeaving } from "../core/pod.js";
import { except, majorityOf, votersOf } from "../core/quorum.js";
import { askToRead, type ReadRequest } from "../core/snapshot.js";
import type { MemberView, Observation, ReplicaSetView } from "../core/view.js";
import { isEligible, mayBePrimary, whyNotVoter } from "./eligibility.js";
import { whyNoStepIsTaken } from "./turn.js";

function whySetNeedsMember(own: MemberView, view: ReplicaSetView): string | undefined {
  const { members, outsiders, primary, cluster } = view;
  const voters = votersOf(members);
  const majority = majorityOf(voters.length);
  // In a scale-down, the pods that remain must be able to elect a primary without the pods that are scaled away.
  const scaledAway = voters.filter(({ name }) => isScaledAway(name, cluster));
  if (own.voting && voters.length - scaledAway.length < majority) {
    return scaledAway.includes(own)
      ? "it is still a member"
      : "the members that are scaled away still have their votes";
  }
  const hasSuccessor =
    members.some((member) => isEligible(member) && mayBePrimary(member)) ||
    outsiders.some(({ exclusion, options }) => !exclusion && canBePrimary(options));
  if (!hasSuccessor && (!primary || primary.pod?.terminating)) return undefined;

  if (own === primary) return "it is still the primary";
  if (own.ours && own.lifecycle === "retired") return "it is still a member";
  if (!own.voting) return undefined;
  if (!primary) return "its vote may be needed to elect a primary";
  if (voters.length === 2) return own.ours && !own.entry.arbiter ? "it is still one of two voters" : undefined;

  // Voters that terminate together stop one at a time, in reverse order of pod name. When a voter checks that a majority remains
  // without it, that majority may include the terminating voters that will stop after it.
  const stopsAfterUs = ({ pod, name }: MemberView): boolean => !pod?.terminating || compareNames(name, own.name) < 0;
  const staying = except(voters, own).filter(
    (voter) => !whyNotVoter(voter) && voter.pod?.running !== false && stopsAfterUs(voter),
  );
  return staying.length < majority ? "the other voters are not a healthy majority" : undefined;
}

/** Why this pod's mongod must keep running a little longer, or undefined when the mongod may be stopped. */
export function reasonToStay(
  { cluster, local, self, view }: Observation,
  electionUnderWay: boolean,
): string | undefined {
  const mayBeMember =
    local.kind === "unauthorized"
      ? local.serving
      : local.kind === "silent" && !["refused", "too-old"].includes(local.cause);
  if (local.kind !== "member" && !mayBeMember) return undefined;
  if (cluster.kind === "unknown") return "the pods cannot be listed";
  // During an election the sidecar uses an earlier list of pods, in which this pod may not be terminating yet.
  if (electionUnderWay) return "an election is under way";
  if (!cluster.pods.some(({ name, terminating }) => name === self && terminating) || whyNoStepIsTaken(cluster))
    return undefined;
  if (!view) return "its mongod does not say whether it is primary";
  const own = view.members.find(({ name, entry }) => name === self || entry.host === ownHost(local));
  return own && whySetNeedsMember(own, view);
}

/**
 * Asks for every pod's mongod to be queried while this pod is terminating or scaled away. This pod may stop only if enough other
 * members can vote, and heartbeats do not show that a mongod is shutting down.
 */
export function askForShutdownProbes({ view, self }: Observation): ReadRequest | undefined {
  const leaving = view?.cluster.pods.some((pod) => pod.name === self && podIsLeaving(pod));
  return view && leaving ? askToRead(view.snapshot, { probes: view.cluster.pods }) : undefined;
}
