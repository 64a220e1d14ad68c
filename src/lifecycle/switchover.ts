// Plans the `switchover` command: a planned step-down of the primary, for a chosen successor, that a person asks for.
import { isPrimaryView, type MemberView, type PrimaryView, type ReplicaSetView } from "../core/view.js";
import { isEligible, isLeaving, whyNotElectable } from "../membership/eligibility.js";
import type { Proposal } from "../executor/step.js";
import { commandRefusal, type Refusal } from "./command-plan.js";
import { BRIEF_ABSTAIN_MS, handoverAmong, successorsIn, spareVotesIn } from "../membership/succession.js";
import { whyNoStepIsTaken } from "../membership/turn.js";

/** Why the member cannot take over the primary role. The text follows the pod's name in a message, as in "mongo-2 has no vote". */
function whyNotSuccessor(member: MemberView, { members }: PrimaryView): string | undefined {
  const { pod, entry, mongod, lagSeconds = 0 } = member;
  if (!pod) return "has no pod";
  if (isLeaving(member)) return "is leaving";
  if (entry.arbiter) return "is an arbiter";
  if (entry.hidden) return "is hidden";
  if (!member.voting) return "has no vote";
  const unfit = whyNotElectable(member);
  if (unfit) return member.healthy && !member.caughtUp ? `${unfit} (${lagSeconds} s behind)` : unfit;
  if (!isEligible(member)) return "is not Ready";
  if (mongod?.kind !== "member") return "does not answer this sidecar";
  const rival = members.find((other) => other.healthy && other.entry.priority > entry.priority);
  return (
    rival &&
    `has priority ${entry.priority}, so ${rival.name} would take the role with its priority of ${rival.entry.priority} (change that first)`
  );
}

export function planSwitchover(
  view: ReplicaSetView,
  to?: string,
): (Proposal & { readonly kind: "proposal" }) | Refusal {
  const hold = whyNoStepIsTaken(view.cluster);
  if (hold) return commandRefusal(hold.message);
  if (!isPrimaryView(view)) return commandRefusal("No primary answers from here. See status.");
  const { members, primary } = view;
  const named = members.filter((member) => member !== primary && (to === undefined || member.name === to));
  if (to !== undefined && named.length === 0)
    return commandRefusal(`${to} is not a member. The members are ${members.map(({ name }) => name).join(", ")}.`);
  const candidates = successorsIn(view, (member) => named.includes(member) && !whyNotSuccessor(member, view));
  const occasion = {
    reason: "switchover",
    because: `${primary.name} steps down`,
    abstainMs: BRIEF_ABSTAIN_MS,
  } as const;
  const [proposal] = handoverAmong(candidates.slice(0, 1), view, occasion);
  if (!proposal) {
    const reasons = named.map((member) => `${member.name} ${whyNotSuccessor(member, view)}`);
    return commandRefusal(`${reasons.join("; ") || `${primary.name} is the only member`}.`);
  }
  return spareVotesIn(view) < 0
    ? commandRefusal("Too few voters are healthy and staying to elect a primary.")
    : { kind: "proposal", ...proposal };
}
