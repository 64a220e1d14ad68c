// The rules for majority writes that stall in a set with an arbiter. An arbiter votes but holds no data, so such a set can keep its
// primary and yet acknowledge no majority write.
import { isHandSet, type Member } from "../../core/configuration.js";
import { refusesConnections } from "../../core/mongod.js";
import { except, toleranceOf, votersOf } from "../../core/quorum.js";
import type { Wait } from "../../core/reasons.js";
import { remaining } from "../../core/timers.js";
import type { MemberView, PrimaryView } from "../../core/view.js";
import type { Proposal } from "../../executor/step.js";
import { isReconfiguration } from "../../executor/table.js";
import type { Context } from "../conditions.js";
import { demotion, removal } from "../proposals.js";

/**
 * An arbiter counts as in contact with the primary if its last heartbeat is no older than this: MongoDB's heartbeat interval of 2 s,
 * plus a margin.
 */
const ARBITER_HEARD_WITHIN_MS = 2500;

/**
 * Whether the member is an arbiter whose heartbeats no longer reach the primary. No vote is taken away then, because such an arbiter
 * cannot fetch the new configuration. It would go on voting by the old configuration, and could elect a secondary that lacks writes
 * which the primary acknowledged alone.
 */
export const isArbiterUnheard = ({ entry, status }: MemberView): boolean =>
  entry.arbiter && (status.heardMsAgo ?? Infinity) > ARBITER_HEARD_WITHIN_MS;

function votersIfWritesStall({ members }: PrimaryView): MemberView[] {
  const voters = votersOf(members);
  return voters.some(({ entry }) => entry.arbiter) && toleranceOf(voters) < 0 ? voters : [];
}

/**
 * Explains why stalled majority writes cannot be repaired. A primary that was elected after a voter went down has made no
 * majority write, and MongoDB requires such a write before any reconfiguration.
 */
export function whyWritesStayStalled(view: PrimaryView): Wait | undefined {
  const down = votersIfWritesStall(view).filter((voter) => voter.down && !voter.entry.arbiter);
  if (down.length === 0) return undefined;
  const message =
    `Majority writes wait for ${down.map(({ name }) => name).join(", ")}, since an arbiter acknowledges none. MongoDB accepts no ` +
    "change of votes from this primary before its first majority write, so bring that member back. Writes with w: 1 go on.";
  return { reason: "no-safe-step", message };
}

const countDataVoters = (members: readonly Member[]): number =>
  members.filter(({ votes, arbiter }) => votes > 0 && !arbiter).length;

/**
 * Whether the reconfiguration would leave an arbiter and only one voter with data, so that a majority write would have a single copy. That
 * is allowed only as a person's choice: by MONGO_SIDECAR_ONE_COPY_WRITES, a scale-down or an annotation.
 */
export function leavesOneCopy({ step: { change }, reason }: Proposal, { view, policy }: Context): boolean {
  if (!isReconfiguration(change) || policy.oneCopyWrites || reason === "retired" || reason === "options-changed")
    return false;
  const { members } = change;
  return (
    members.some(({ arbiter }) => arbiter) && countDataVoters(members) === 1 && countDataVoters(view.config.members) > 1
  );
}

export const waitForSecondCopy = ({ subjects }: Proposal): Wait => ({
  reason: "no-safe-step",
  message:
    `Majority writes wait for ${subjects.join(", ")}, since an arbiter acknowledges none. Repair that member. Or set ` +
    "MONGO_SIDECAR_ONE_COPY_WRITES=true (in the chart, arbiter.oneCopyWrites): it then loses its vote, and a majority write is on the primary alone.",
});

export function stalledWriteDemotions({ view, memory, policy }: Context): Proposal[] {
  const voters = votersIfWritesStall(view);
  return voters
    .filter(
      (voter) =>
        voter.ours && (voter.down || voter.stalled) && !voter.entry.arbiter && toleranceOf(except(voters, voter)) >= 0,
    )
    .map((voter) => {
      const { name, entry, pod, mongod, status } = voter;
      // MongoDB takes ten seconds to mark a member that does not answer as down, and writes stall all that time. So the wait before
      // that member loses its vote counts from its last heartbeat.
      const dueByLastHeartbeatMs = Math.max(0, policy.unhealthyMs - (status.heardMsAgo ?? 0));
      const dueInMs = Math.min(
        voter.down ? dueByLastHeartbeatMs : Infinity,
        remaining(memory.timers, voter.down ? "down" : "unhealthy", name, policy.unhealthyMs),
      );
      const because = `it has ${voter.down ? "been down" : "stored nothing"} for ${policy.unhealthyMs / 1000} s, and majority writes wait for it`;
      const justification = { reason: "writes-stalled", because, dueInMs, illHealth: true } as const;
      // A member that does not answer at all is removed, instead of only losing its vote: MongoDB would wait ten more seconds for it if
      // it stayed in the configuration.
      const silent = voter.down && mongod?.kind === "silent" && !refusesConnections(mongod);
      return (silent && !isHandSet(entry, pod) ? removal : demotion)(view, voter, justification);
    });
}
