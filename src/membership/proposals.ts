// Builds the three reconfigurations that several rules propose: remove a member, take a member's vote, and give a member a vote.
import { PRIORITY_TAG, priorityOf, replace, withhold, withVote } from "../core/configuration.js";
import { votersOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import { onPrimary, propose, type Proposal, type Step } from "../executor/step.js";

export interface Justification {
  readonly reason: Wait["reason"];
  /** The end of the log message about the change, after a beginning such as "Remove mongo-2: ". */
  readonly because: string;
  readonly dueInMs?: number;
  readonly illHealth?: boolean;
  readonly notYetAnnounced?: boolean;
}

function reconfiguration(step: Step, action: string, member: MemberView, justification: Justification): Proposal {
  const { reason, because, dueInMs, illHealth, notYetAnnounced } = justification;
  // A non-voting member that is removed must still stay healthy for a while before it is added back. An earlier primary's sidecar,
  // whose records this sidecar lacks, may have taken its vote for ill health.
  const effect = illHealth ? "add-wait" : member.entry.votes > 0 ? "no-new-wait" : undefined;
  return {
    ...propose(step, reason, `${action} ${member.name}: ${because}.`, [member.name], dueInMs),
    notYetAnnounced,
    effect,
  };
}

export function removal(view: PrimaryView, member: MemberView, justification: Justification): Proposal {
  const members = view.config.members.filter((entry) => entry !== member.entry);
  return reconfiguration(onPrimary(view, { kind: "remove", members }), "Remove", member, justification);
}

export function demotion(view: PrimaryView, member: MemberView, justification: Justification): Proposal {
  const members = replace(view.config.members, withhold(member.entry));
  return reconfiguration(onPrimary(view, { kind: "demote", members }), "Take the vote of", member, justification);
}

export function promotion(view: PrimaryView, member: MemberView, justification: Justification): Proposal {
  const { entry } = member;
  const voters = votersOf(view.members);
  // In a set whose voters are the primary and an arbiter, `replSetReconfig` refuses a new voter that is electable. So the
  // member gets its vote now, and its priority in a later step.
  const voteFirst = voters.length === 2 && voters.some((voter) => voter.entry.arbiter);
  const promoted = voteFirst
    ? { ...entry, votes: 1, tags: { ...entry.tags, [PRIORITY_TAG]: String(priorityOf(entry)) } }
    : withVote(entry);
  const step = onPrimary(view, { kind: "promote", members: replace(view.config.members, promoted) });
  return { ...reconfiguration(step, "Give a vote to", member, justification), effect: "end-wait" };
}
