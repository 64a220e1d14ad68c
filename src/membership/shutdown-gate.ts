// When a terminating pod's mongod may be stopped: what /prestop and SIGTERM wait for.
import { ownHost } from "../core/mongod.js";
import { compareNames, isScaledAway } from "../core/names.js";
import { canBePrimary, podIsLeaving } from "../core/pod.js";
import { except, majorityOf, votersOf } from "../core/quorum.js";
import { ask, type Ask } from "../core/snapshot.js";
import type { MemberView, Observation, ReplicaSetView } from "../core/view.js";
import { isEligible, mayBePrimary, whyNotVoter } from "./eligibility.js";
import { whyNoStepIsTaken } from "./turn.js";

function whyNeeded(own: MemberView, view: ReplicaSetView): string | undefined {
  const { members, outsiders, primary, cluster } = view;
  const voters = votersOf(members);
  const majority = majorityOf(voters.length);
  // In a scale-down, the pods that come back must be able to elect without those that do not.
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

  // Voters that terminate together go one by one, the last by name first, each counting on those that wait for it.
  const outlasts = ({ pod, name }: MemberView): boolean => !pod?.terminating || compareNames(name, own.name) < 0;
  const staying = except(voters, own).filter(
    (voter) => !whyNotVoter(voter) && voter.pod?.running !== false && outlasts(voter),
  );
  return staying.length < majority ? "the other voters are not a healthy majority" : undefined;
}

/** Why this pod should stay a little longer, or undefined when it may go. */
export function reasonToStay({ cluster, local, self, view }: Observation, electing: boolean): string | undefined {
  const unknown =
    local.kind === "unauthorized"
      ? local.serving
      : local.kind === "silent" && !["refused", "too-old"].includes(local.cause);
  if (local.kind !== "member" && !unknown) return undefined;
  if (cluster.kind === "unknown") return "the pods cannot be listed";
  // An election goes by an earlier list, in which this pod may not be terminating yet.
  if (electing) return "an election is under way";
  if (!cluster.pods.some(({ name, terminating }) => name === self && terminating) || whyNoStepIsTaken(cluster))
    return undefined;
  if (!view) return "its mongod does not say whether it is primary";
  const own = view.members.find(({ name, entry }) => name === self || entry.host === ownHost(local));
  return own && whyNeeded(own, view);
}

/** A leaving pod counts on its peers' votes, and only a mongod itself shows that it is shutting down. */
export function askForGate({ view, self }: Observation): Ask | undefined {
  const leaving = view?.cluster.pods.some((pod) => pod.name === self && podIsLeaving(pod));
  return view && leaving ? ask(view.snapshot, { probes: view.cluster.pods }) : undefined;
}
