// The membership diff: every rule proposes steps, and the most urgent one that is due and safe is chosen.
import { hasHealthyMajority } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import { propose, type Proposal } from "../core/step.js";
import type { Timers } from "../core/timers.js";
import type { MemberView, PrimaryView } from "../identity/view.js";
import { assess, type Context } from "./conditions.js";
import { isEligible } from "./eligibility.js";
import { setbackOf, type Memory, type Timekeeping } from "./hysteresis.js";
import { onPrimary } from "./proposals.js";
import { announcements, renames } from "./rules/address.js";
import { additions } from "./rules/join.js";
import { evictions, retirements } from "./rules/leave.js";
import { optionUpdates } from "./rules/options.js";
import { isDeafArbiter, stalledWrites, whyStillStalled } from "./rules/stall.js";
import { emptyVoters, evenVoters, leavingVoter, makingWay, toleranceMoves } from "./rules/votes.js";

export interface Plan extends Wait {
  /** The step to take now. Without one, the reason and message say what is being waited for. */
  readonly proposal?: Proposal;
  /** Every step that is due, in order. Only the first is taken. */
  readonly due: readonly Proposal[];
  readonly memory: Memory;
  /** When to look again, although no step of ours is pending. */
  readonly lookInMs?: number;
}

/** The steps by which a leaving primary passes on its role, and what to say when it has none. */
export interface Succession {
  readonly redirects: readonly Proposal[];
  readonly handovers: readonly Proposal[];
  readonly blocked?: Wait;
}

const UNCOMMITTED: Wait = {
  reason: "uncommitted",
  message: "Waiting for a majority to commit the current configuration.",
};

function firstUser({ view }: Context): Proposal[] {
  if (!view.source.needsAdmin) return [];
  const message = "Create the configured admin user: the set has no users.";
  return [propose(onPrimary(view, { kind: "create-admin" }), "first-user", message, [view.primary.name])];
}

/** Most urgent first: what protects data, then what races a grace period, then what can wait. */
const proposalsOf = (context: Context, { redirects, handovers }: Succession): Proposal[] => [
  ...firstUser(context),
  ...emptyVoters(context),
  ...redirects,
  ...retirements(context),
  ...leavingVoter(context),
  ...renames(context),
  ...handovers,
  ...announcements(context),
  ...makingWay(context),
  ...stalledWrites(context),
  ...evictions(context),
  ...toleranceMoves(context),
  ...additions(context),
  ...optionUpdates(context),
  ...evenVoters(context),
];

function keepsMajority({ step: { change } }: Proposal, view: PrimaryView): boolean {
  if (!("members" in change)) return true;
  const voters = change.members.flatMap(({ id, host, votes }) => {
    const member = view.members.find(({ entry }) => entry.id === id);
    if (votes === 0 || member?.status.uncounted) return [];
    // A member that is new, or at a new address, has just answered there.
    return [{ healthy: member?.entry.host !== host || (member.healthy && !isDeafArbiter(member)) }];
  });
  return hasHealthyMajority(voters);
}

export function waiting({ reason, message, dueInMs, recoverIn }: Wait, memory: Memory): Plan {
  return { reason, message, dueInMs, recoverIn, due: [], memory };
}

/** The first proposal that is due, else a refusal to report, else the one that falls due soonest. */
export function choose(proposals: readonly Proposal[], memory: Memory): Plan | undefined {
  const waitFor = (proposal: Proposal): number =>
    Math.max(proposal.dueInMs, (setbackOf(memory, proposal)?.until ?? 0) - memory.timers.now);
  const due = proposals.filter((proposal) => waitFor(proposal) === 0);
  const [proposal] = due;
  if (proposal) return { reason: proposal.reason, message: proposal.message, proposal, due, memory };
  const pending = proposals.filter(({ tentative, dueInMs }) => !tentative && dueInMs < Infinity);
  const [soonest] = pending.sort((a, b) => waitFor(a) - waitFor(b));
  if (!soonest) return undefined;
  const refusal = proposals.map((each) => setbackOf(memory, each)?.refusal).find(Boolean);
  return waiting({ ...(refusal ?? soonest), dueInMs: waitFor(soonest) }, memory);
}

function describeRest({ members, outsiders }: PrimaryView): Wait {
  const lagging = ({ voting, caughtUp, entry }: MemberView): boolean => !voting && !caughtUp && entry.delay === 0;
  const unsettled = members.filter(
    (member) => !member.healthy || (member.ours && (!isEligible(member) || member.outdated)) || lagging(member),
  );
  const names = [...unsettled, ...outsiders].map(({ name }) => name);
  return names.length === 0
    ? { reason: "steady", message: "The members match the pods." }
    : { reason: "settling", message: `No change is due. Watching ${names.join(", ")}.` };
}

export function planMembership(view: PrimaryView, succeed: (timers: Timers) => Succession, time: Timekeeping): Plan {
  const context = assess(view, time);
  const { memory } = context;
  const succession = succeed(memory.timers);
  const proposals = proposalsOf(context, succession);
  const safe = proposals.filter((proposal) => keepsMajority(proposal, view));
  // The steps behind one that waits for the commit wait too. A retired primary's successor must hold its removals.
  const waitsForCommit = ({ step: { change }, dueInMs }: Proposal): boolean =>
    dueInMs === 0 && ("members" in change || (change.kind === "handover" && view.primary.lifecycle === "retired"));
  const held = view.source.committed ? -1 : safe.findIndex(waitsForCommit);
  const chosen = choose(held < 0 ? safe : safe.slice(0, held), memory);
  if (held >= 0 && !chosen?.proposal) return waiting(whyStillStalled(view) ?? UNCOMMITTED, memory);
  if (chosen) return chosen;

  const unsafe = proposals.find(({ dueInMs }) => dueInMs === 0);
  if (!unsafe) return waiting(succession.blocked ?? describeRest(view), memory);
  const message = `${unsafe.message} That waits, since the remaining voters would lack a healthy majority.`;
  return waiting({ reason: "no-safe-step", message }, memory);
}
