// (snapshot, memory, now) → one step or a wait, with its reason. No I/O and no clock.
import type { Cluster } from "../discovery/types.js";
import { planBootstrap } from "./bootstrap.js";
import { additions, evictions, renames, retirements } from "./diff.js";
import { earlyHandovers, handovers, mustHandOver, redirects } from "./handover.js";
import { afterBlindSpell, setbackOf, type Decision, type Memory } from "./hysteresis.js";
import { seesPrimary } from "./mongods.js";
import { planWithoutPrimary } from "./no-primary.js";
import { optionUpdates } from "./options.js";
import { readRoster, type Seat } from "./roster.js";
import { assess, type Situation } from "./situation.js";
import { hasHealthyMajority } from "./tolerance.js";
import { describeTrouble } from "./trouble.js";
import type { Proposal, Rules, Snapshot, Wait } from "./types.js";
import { emptyVoters, evenVoters, leavingVoter, makingWay, toleranceMoves } from "./votes.js";

export interface Plan extends Wait {
  /** The step to take now. Without one, the reason and message say what is being waited for. */
  readonly proposal?: Proposal;
  /** Every step that is due, in order. Only the first is taken. */
  readonly due: readonly Proposal[];
  readonly memory: Memory;
}

function firstUser({ local, snapshot }: Situation): Proposal[] {
  const message = "Create the configured admin user: the set has no users.";
  return local.needsAdmin
    ? [{ step: { kind: "create-admin" }, reason: "first-user", message, subjects: [snapshot.self], dueInMs: 0 }]
    : [];
}

/** Most urgent first: what protects data, then what races a grace period, then what can wait. */
const RULES: readonly ((situation: Situation) => Proposal[])[] = [
  firstUser,
  emptyVoters,
  redirects,
  retirements,
  leavingVoter,
  renames,
  handovers,
  earlyHandovers,
  makingWay,
  evictions,
  toleranceMoves,
  additions,
  optionUpdates,
  evenVoters,
];

function keepsMajority({ step, subjects }: Proposal, { seats }: Situation): boolean {
  if (!("members" in step)) return true;
  const voters = step.members.flatMap(({ id, votes }): Pick<Seat, "healthy">[] => {
    const seat = seats.find(({ member }) => member.id === id);
    if (votes === 0 || seat?.status.uncounted) return [];
    // A member that is new, or at a new address, has just answered there.
    const moved = seat !== undefined && step.kind === "rename" && subjects.includes(seat.name);
    return [{ healthy: !seat || (moved ? seat.member.arbiter || !seat.empty : seat.healthy) }];
  });
  return hasHealthyMajority(voters);
}

function waiting({ reason, message, dueInMs }: Wait, memory: Memory): Plan {
  return { reason, message, dueInMs, due: [], memory };
}

/** The first proposal that is due, else a refusal to report, else the one that falls due soonest. */
function choose(proposals: readonly Proposal[], memory: Memory): Plan | undefined {
  const retryIn = (proposal: Proposal): number =>
    Math.max(0, (setbackOf(memory, proposal)?.until ?? 0) - memory.observedAt);
  const due = proposals.filter((proposal) => proposal.dueInMs === 0 && retryIn(proposal) === 0);
  const [proposal] = due;
  if (proposal) return { reason: proposal.reason, message: proposal.message, proposal, due, memory };
  const [soonest] = proposals
    .filter(({ tentative }) => !tentative)
    .map((each) => ({ ...each, dueInMs: Math.max(each.dueInMs, retryIn(each)) }))
    .sort((a, b) => a.dueInMs - b.dueInMs);
  if (!soonest || soonest.dueInMs === Infinity) return undefined;
  const refusal = proposals.map((each) => setbackOf(memory, each)?.refusal).find(Boolean);
  return waiting({ ...(refusal ?? soonest), dueInMs: soonest.dueInMs }, memory);
}

function planAsPrimary(situation: Situation): Plan {
  const { memory, local, seats, outsiders, primary } = situation;
  const proposals = RULES.flatMap((rule) => rule(situation));
  const safe = proposals.filter((proposal) => keepsMajority(proposal, situation));
  // A reconfiguration that waits for the commit also holds up the steps behind it, to keep their order.
  const held = local.committed ? -1 : safe.findIndex(({ step, dueInMs }) => dueInMs === 0 && "members" in step);
  const chosen = choose(held < 0 ? safe : safe.slice(0, held), memory);
  if (held >= 0 && !chosen?.proposal) {
    return waiting(
      { reason: "uncommitted", message: "Waiting for a majority to commit the current configuration." },
      memory,
    );
  }
  if (chosen) return chosen;

  const blocked = proposals.find(({ dueInMs }) => dueInMs === 0);
  if (blocked)
    return waiting(
      {
        reason: "no-safe-step",
        message: `${blocked.message} That waits, since the remaining voters would lack a healthy majority.`,
      },
      memory,
    );
  if (mustHandOver(situation)) {
    return waiting(
      {
        reason: "no-successor",
        message: `${primary.name} stays primary until an eligible, caught-up member and a healthy majority can take over.`,
      },
      memory,
    );
  }
  const unsettled = [
    ...seats.filter(
      (seat) =>
        !seat.healthy || (seat.ours && !seat.eligible) || (!seat.voting && !seat.caughtUp && seat.member.delay === 0),
    ),
    ...outsiders,
  ];
  if (unsettled.length === 0) return waiting({ reason: "steady", message: "The members match the pods." }, memory);
  return waiting(
    { reason: "settling", message: `No change is due. Watching ${unsettled.map(({ name }) => name).join(", ")}.` },
    memory,
  );
}

/** A standing order to change nothing. */
export function holdOf({ statefulSets }: Cluster): Wait | undefined {
  const pause = statefulSets.find((set) => set.pause)?.pause;
  if (pause) return { reason: "paused", message: `${pause} Nothing changes until it is removed.` };
  if (statefulSets.length === 0 || statefulSets.some(({ replicas }) => replicas > 0)) return undefined;
  return {
    reason: "shutdown",
    message: "Every StatefulSet is at zero or being deleted, so the configuration stays as it is.",
  };
}

export function plan(snapshot: Snapshot, previous: Memory, rules: Rules, now: number): Plan {
  const { cluster, local, self } = snapshot;
  const idle = (wait: Wait): Plan => waiting(wait, afterBlindSpell(previous));
  const settle = ({ choice, memory }: Decision): Plan =>
    ("step" in choice ? choose([choice], memory) : undefined) ?? waiting(choice, memory);
  if (cluster.kind === "unknown") return idle(cluster);
  const hold = holdOf(cluster);
  if (hold) return idle(hold);

  const context = { rules, memory: previous, now };
  if (local.kind === "fresh") return settle(planBootstrap(snapshot, cluster, local, context));
  if (local.kind !== "member" && local.kind !== "outside") return idle(describeTrouble(local, self));
  if (!seesPrimary(local)) return settle(planWithoutPrimary(snapshot, cluster, local, context));

  const roster = readRoster(snapshot, cluster, local.config);
  const primary = roster.seats.find(({ status }) => status.state === "primary" && status.self);
  if (!primary || local.kind !== "member") {
    const name = roster.seats.find(({ status }) => status.state === "primary")?.name ?? "Another member";
    return idle({ reason: "following", message: `${name} is the primary; only its sidecar changes the set.` });
  }
  return planAsPrimary(assess({ snapshot, cluster, local, rules, primary }, roster, previous, now));
}
