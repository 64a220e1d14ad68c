// An arbiter votes but holds no data. So a set with one can keep its primary, and yet acknowledge no majority write.
import { isHandSet } from "../../core/configuration.js";
import { refuses } from "../../core/mongod.js";
import { except, toleranceOf, votersOf } from "../../core/quorum.js";
import type { Wait } from "../../core/reasons.js";
import { remaining } from "../../core/timers.js";
import type { MemberView, PrimaryView } from "../../core/view.js";
import type { Proposal } from "../../steps/step.js";
import type { Context } from "../conditions.js";
import { demotion, removal } from "../proposals.js";

/** One heartbeat, and a little. */
const HEARD_MS = 2500;

/**
 * An arbiter fetches a new configuration from the primary. One that cannot would go on voting by the old one, for a
 * secondary that lacks the writes that the primary has acknowledged alone.
 */
export const isDeafArbiter = ({ entry, status }: MemberView): boolean =>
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

export function stalledWrites({ view, memory, rules }: Context): Proposal[] {
  const voters = stalledVoters(view);
  return voters
    .filter((voter) => voter.ours && voter.down && !voter.entry.arbiter && toleranceOf(except(voters, voter)) >= 0)
    .map((voter) => {
      const { name, entry, pod, mongod, status } = voter;
      // The server takes ten seconds to call a silent member down, and writes have stalled all that time.
      const sinceHeard = Math.max(0, rules.unhealthyMs - (status.heardMsAgo ?? 0));
      const dueInMs = Math.min(sinceHeard, remaining(memory.timers, "down", name, rules.unhealthyMs));
      const because = `it has been down for ${rules.unhealthyMs / 1000} s, and majority writes wait for it`;
      const grounds = { reason: "writes-stalled", because, dueInMs, illHealth: true } as const;
      // The server would wait ten seconds more for a silent member that stays in the configuration.
      const silent = mongod?.kind === "silent" && !refuses(mongod);
      return (silent && !isHandSet(entry, pod) ? removal : demotion)(view, voter, grounds);
    });
}
