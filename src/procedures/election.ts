// An election that a step-down or a lost primary has begun. It advances over passes, until there is a winner that takes writes.
//
// A step-down names a successor by itself, but may name a frozen one, and ours cannot win for as long as it lacks the last
// write. Nobody would then stand for ten seconds, by when the old primary may have stopped voting.
import { comparePositions, positionOf, refuses, type Position } from "../core/mongod.js";
import type { Outcome } from "../core/outcome.js";
import { votersOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import { ask, mongodOf, type Ask, type LostPrimary } from "../core/snapshot.js";
import { isPrimaryView, type Observation, type PrimaryView, type ReplicaSetView } from "../core/view.js";
import type { Timekeeping } from "../membership/hysteresis.js";
import { propose, type Proposal, type Step } from "../steps/step.js";
import { emptiedVoters, isBacked } from "./backing.js";
import { isFalseAlarm, planFailover } from "./failover.js";
import type { FenceState } from "./fence.js";
import { holdOf, PASS, type Turn } from "./turn.js";

/** For an election that is under way to be won. */
const CONTEST_MS = 300;
/** A winner that we cannot ask may take a heartbeat to show. A step-up meanwhile would depose it. */
const WINNER_SHOWS_MS = 2500;
/** After this, MongoDB's own election timer takes over. */
const ELECTION_MS = 10_000;
/** Whatever crashed one primary may crash the next, so failovers are kept this far apart. */
const BETWEEN_FAILOVERS_MS = 5000;

const LISTING_AGAIN: Wait = { reason: "settling", message: "The election is over. The pods are listed again." };

export interface Election {
  /** The primary that stepped down or was lost, and its term. */
  readonly former: string;
  readonly term: number;
  /** Absent in a failover, which chooses in each pass. */
  readonly successor?: string;
  /** The former primary's port has been seen to refuse. */
  readonly crashed?: boolean;
  readonly lastWrite?: Position;
  /** The voters that have been seen empty since it began. */
  readonly emptied?: readonly string[];
  readonly startedAt: number;
  readonly latestTerm: number;
  readonly attempts: number;
  readonly stepUpAt: number;
}

/** A failover that has ended with a writable primary. */
export interface FailedOver {
  readonly former: string;
  readonly winner: string;
  readonly term: number;
  readonly pauseMs: number;
  readonly at: number;
}

export interface ElectionState {
  readonly election?: Election;
  /** The last failover that this sidecar has seen. */
  readonly failedOver?: FailedOver;
}

interface Progress {
  /** Absent when it is over. */
  readonly election?: Election;
  readonly proposal?: Proposal;
  readonly failedOver?: FailedOver;
}

function electionAfterLoss({ name, term, at, lastWrite }: LostPrimary, failedOverAt = -Infinity): Election {
  const stepUpAt = Math.max(at, failedOverAt + BETWEEN_FAILOVERS_MS);
  return { former: name, term, lastWrite, startedAt: at, latestTerm: term, attempts: 0, stepUpAt };
}

/** The election, if any, that is under way after this step. */
export function electionAfter(step: Step, outcome: Outcome, now: number, election?: Election): Election | undefined {
  const { target, precondition, change } = step;
  if (change.kind === "step-up" || change.kind === "failover")
    return election && { ...election, attempts: election.attempts + 1 };
  if (change.kind === "end-catch-up") return election;
  if (change.kind !== "handover" || precondition.kind !== "primary" || outcome.result !== "applied") return undefined;
  const { term } = precondition;
  // The server's own choice gets time to win, unless it can only be ours.
  const stepUpAt = now + (change.unopposed ? 0 : CONTEST_MS);
  return { former: target, term, successor: change.successor, startedAt: now, latestTerm: term, attempts: 0, stepUpAt };
}

function followUp(kind: "step-up" | "end-catch-up", target: string, term: number, view: ReplicaSetView): Proposal {
  const state = kind === "step-up" ? "secondary" : "primary";
  const step: Step = {
    target,
    precondition: { kind: "state", state, setId: view.config.setId, term },
    change: { kind },
  };
  const what = kind === "step-up" ? "stand for election" : "end its catch-up phase, since it has every write";
  return propose(step, "handover", `Ask ${target} to ${what}.`, [target]);
}

/**
 * A new primary takes no writes until every member has answered a heartbeat or timed out, in case one has newer data.
 * That is up to 10 s when a node is dead. Nobody has newer data if it is the very next primary and has the old one's last write.
 */
function planEndOfCatchUp(view: PrimaryView, { former, term, successor }: Election): Proposal | undefined {
  const { source, primary, members, snapshot } = view;
  const has = positionOf(source);
  const others = members.flatMap(({ name }) => positionOf(mongodOf(name, snapshot)) ?? []);
  // A primary that crashed may come back without its last writes.
  const followsOn = successor && source.term === term + 1 && positionOf(mongodOf(former, snapshot));
  const hasEveryWrite = followsOn && has && others.every((other) => comparePositions(has, other) >= 0);
  return hasEveryWrite ? followUp("end-catch-up", primary.name, source.term, view) : undefined;
}

function withWinner(election: Election, view: PrimaryView, now: number): Progress {
  const { source, primary } = view;
  if (!source.writable) return { election, proposal: planEndOfCatchUp(view, election) };
  const { former, crashed, startedAt, term } = election;
  if (!crashed || source.term <= term) return {};
  return { failedOver: { former, winner: primary.name, term: source.term, pauseMs: now - startedAt, at: now } };
}

function advanceElection(begun: Election, view: ReplicaSetView, now: number): Progress {
  const { former, successor, startedAt } = begun;
  if (now >= startedAt + ELECTION_MS) return {};
  const crashed = begun.crashed || (!successor && refuses(mongodOf(former, view.snapshot)));
  const emptied = emptiedVoters(view, begun.emptied);
  // A primary that is back shows what it has kept, and that still holds if it crashes again.
  const kept = emptied.includes(former) ? undefined : positionOf(mongodOf(former, view.snapshot));
  const election = { ...begun, crashed, emptied, lastWrite: kept ?? begun.lastWrite };
  if (isPrimaryView(view)) return withWinner(election, view, now);
  if (!successor && isFalseAlarm(former, view, now - startedAt)) return {};

  const mongods = view.members.map(({ name }) => mongodOf(name, view.snapshot));
  const latestTerm = Math.max(...mongods.map((mongod) => (mongod?.kind === "member" ? mongod.term : 0)));
  if (latestTerm > election.latestTerm) {
    const allHeard = view.members.every(
      ({ down, voting, name }, index) => down || !voting || name === former || mongods[index]?.kind === "member",
    );
    const stepUpAt = Math.max(election.stepUpAt, now + (allHeard ? CONTEST_MS : WINNER_SHOWS_MS));
    return { election: { ...election, latestTerm, stepUpAt } };
  }
  if (now < election.stepUpAt) return { election };
  // Peers go on showing the old primary for a heartbeat. Any other is the winner, although we cannot ask it.
  if (view.primary && view.primary.name !== former && latestTerm > election.term) return {};
  if (!successor) return { election, proposal: planFailover(election, view, now - startedAt) };
  const mayStand = isBacked(mongodOf(successor, view.snapshot), view, election.emptied);
  return { election, proposal: mayStand ? followUp("step-up", successor, latestTerm, view) : undefined };
}

/** An election reads only the voters, and nothing of the API. */
export function electing(
  { view, lostPrimary, remembered }: Observation,
  state: ElectionState & { readonly fence: FenceState },
  { rules, now }: Timekeeping,
): Turn<ElectionState> | Ask {
  // A handover of our own goes on, although it has made the primary close its connections.
  const lost = lostPrimary && rules.fastFailover && lostPrimary.name !== state.election?.former;
  const begun = lost ? electionAfterLoss(lostPrimary, state.failedOver?.at) : state.election;
  if (!begun && !remembered) return PASS;
  const goesOn = begun && view && !holdOf(view.cluster) && !state.fence.fencing;
  const unread = goesOn && ask(view.snapshot, { probes: votersOf(view.members).flatMap(({ pod }) => pod ?? []) });
  if (unread) return unread;
  const { election, proposal, failedOver = state.failedOver } = goesOn ? advanceElection(begun, view, now) : {};
  if (!election && !remembered) return { kind: "turn", keep: { election, failedOver } };
  const wait: Wait = begun?.successor
    ? { reason: "handover", message: `Waiting for ${begun.successor} to be elected.` }
    : {
        reason: "failover",
        message: `The connection to the primary, ${begun?.former}, has closed. Waiting for it or for an election.`,
      };
  const offer = { proposals: proposal ? [proposal] : [], wait: election ? wait : LISTING_AGAIN, pressing: true };
  return { kind: "turn", keep: { election, failedOver }, offer, alone: true };
}
