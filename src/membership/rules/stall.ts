// An arbiter votes but holds no data. So a set with one can keep its primary, and yet acknowledge no majority write.
import { isHandSet, type Member } from "../../core/configuration.js";
import { refuses } from "../../core/mongod.js";
import { except, toleranceOf, votersOf } from "../../core/quorum.js";
import type { Wait } from "../../core/reasons.js";
import { remaining } from "../../core/timers.js";
import type { MemberView, PrimaryView } from "../../core/view.js";
import type { Proposal } from "../../executor/step.js";
import { isReconfiguration } from "../../executor/table.js";
import type { Context } from "../conditions.js";
import { demotion, removal } from "../proposals.js";

/** One heartbeat, and a little. */
const HEARD_MS = 2500;

/**
 * An arbiter fetches a new configuration from the primary. One that cannot would go on voting by the old one, for a
 * secondary that lacks the writes that the primary has acknowledged alone.
 */
export const isArbiterUnheard = ({ entry, status }: MemberView): boolean =>
  entry.arbiter && (status.heardMsAgo ?? Infinity) > HEARD_MS;

function stalledVoters({ members }: PrimaryView): MemberView[] {
  const voters = votersOf(members);
  return voters.some(({ entry }) => entry.arbiter) && toleranceOf(voters) < 0 ? voters : [];
}

/** A primary that was elected after the loss has made no majority write, and the server wants one before any change. */
export function whyStillStalled(view: PrimaryView): Wait | undefined {
  const down = stalledVoters(view).filter((voter) => voter.down && !voter.entry.arbiter);
  if (down.length === 0) return undefined;
  const message =
    `Majority writes wait for ${down.map(({ name }) => name).join(", ")}, since an arbiter acknowledges none. MongoDB accepts no ` +
    "change of votes from this primary before its first majority write, so bring that member back. Writes with w: 1 go on.";
  return { reason: "no-safe-step", message };
}

const copiesIn = (members: readonly Member[]): number =>
  members.filter(({ votes, arbiter }) => votes > 0 && !arbiter).length;

/** Beside an arbiter, taking the second-last vote of a member with data makes one copy a majority. A scale-down or an annotation is a person's choice of that. */
export function leavesOneCopy({ step: { change }, reason }: Proposal, { view, rules }: Context): boolean {
  if (!isReconfiguration(change) || rules.oneCopyWrites || reason === "retired" || reason === "options-changed")
    return false;
  const { members } = change;
  return members.some(({ arbiter }) => arbiter) && copiesIn(members) === 1 && copiesIn(view.config.members) > 1;
}

export const waitForSecondCopy = ({ subjects }: Proposal): Wait => ({
  reason: "no-safe-step",
  message:
    `Majority writes wait for ${subjects.join(", ")}, since an arbiter acknowledges none. Repair that member. Or set ` +
    "MONGO_SIDECAR_ONE_COPY_WRITES=true (in the chart, arbiter.oneCopyWrites): it then loses its vote, and a majority write is on the primary alone.",
});

export function stalledWriteDemotions({ view, memory, rules }: Context): Proposal[] {
  const voters = stalledVoters(view);
  return voters
    .filter(
      (voter) =>
        voter.ours && (voter.down || voter.stalled) && !voter.entry.arbiter && toleranceOf(except(voters, voter)) >= 0,
    )
    .map((voter) => {
      const { name, entry, pod, mongod, status } = voter;
      // The server takes ten seconds to call a silent member down, and writes have stalled all that time.
      const sinceHeard = Math.max(0, rules.unhealthyMs - (status.heardMsAgo ?? 0));
      const dueInMs = Math.min(
        voter.down ? sinceHeard : Infinity,
        remaining(memory.timers, voter.down ? "down" : "unhealthy", name, rules.unhealthyMs),
      );
      const because = `it has ${voter.down ? "been down" : "stored nothing"} for ${rules.unhealthyMs / 1000} s, and majority writes wait for it`;
      const justification = { reason: "writes-stalled", because, dueInMs, illHealth: true } as const;
      // The server would wait ten seconds more for a silent member that stays in the configuration.
      const silent = mongod?.kind === "silent" && !refuses(mongod);
      return (silent && !isHandSet(entry, pod) ? removal : demotion)(view, voter, justification);
    });
}
