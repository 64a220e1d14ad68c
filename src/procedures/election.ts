// An election that a step-down or a lost primary has begun. It advances over passes, until there is a winner that takes writes.
//
// A step-down names a successor by itself, but may name a frozen one, and ours cannot win for as long as it lacks the last
// write. Nobody would then stand for ten seconds, by when the old primary may have stopped voting.
import { comparePositions, positionOf, refuses, type Position } from "../core/mongod.js";
import type { Outcome } from "../core/outcome.js";
import { except, votersOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import { ask, mongodOf, type Ask, type LostPrimary } from "../core/snapshot.js";
import {
  isPrimaryView,
  type MemberView,
  type Observation,
  type PrimaryView,
  type ReplicaSetView,
} from "../core/view.js";
import type { Timekeeping } from "../membership/hysteresis.js";
import { propose, type Proposal, type Step } from "../steps/step.js";
import { emptiedVoters, isBacked } from "./backing.js";
import { includes, isFalseAlarm, isHopeless, planFailover } from "./failover.js";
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
  /** The primary that stepped down or was lost, if there was one, and its term. */
  readonly former?: string;
  readonly term: number;
  /** Absent in a failover, which chooses in each pass. */
  readonly successor?: string;
  /** The former primary's node had gone silent. */
  readonly silent?: boolean;
  /** The other voters have been brought to the winner, which ends it. */
  readonly followed?: boolean;
  readonly lastWrite?: Position;
  /** The voters that have been seen empty since it began. */
  readonly emptied?: readonly string[];
  readonly startedAt: number;
  readonly latestTerm: number;
  readonly attempts: number;
  readonly stepUpAt: number;
}

export interface ElectionState {
  readonly election?: Election;
  /** When the last failover that this sidecar has seen ended with a writable primary. */
  readonly failedOverAt?: number;
}

interface Progress {
  /** Absent when it is over. */
  readonly election?: Election;
  readonly proposal?: Proposal;
  readonly failedOverAt?: number;
}

function electionAfterLoss({ name, term, at, lastWrite, silent }: LostPrimary, failedOverAt = -Infinity): Election {
  const stepUpAt = Math.max(at, failedOverAt + BETWEEN_FAILOVERS_MS);
  return { former: name, term, lastWrite, silent, startedAt: at, latestTerm: term, attempts: 0, stepUpAt };
}

/** The election, if any, that is under way after this step. */
export function electionAfter(step: Step, outcome: Outcome, now: number, election?: Election): Election | undefined {
  const { target, precondition, change } = step;
  if (change.kind === "step-up" || change.kind === "failover")
    return election && { ...election, attempts: election.attempts + 1 };
  if (change.kind === "end-catch-up") return election;
  if (change.kind === "follow") return election && { ...election, followed: true };
  if (change.kind === "elect" && precondition.kind === "state" && outcome.result === "applied") {
    const { term } = precondition;
    return {
      term,
      successor: target,
      lastWrite: change.lastWrite,
      startedAt: now,
      latestTerm: term,
      attempts: 0,
      stepUpAt: now + CONTEST_MS,
    };
  }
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

/** A heartbeat to a port that refuses fails at once. */
const keepsItWaiting = ({ mongod }: MemberView): boolean => !mongod || (mongod.kind === "silent" && !refuses(mongod));

/**
 * A new primary takes no writes until every member has answered a heartbeat or timed out, in case one has newer data.
 * That is up to 10 s when a node is dead. It is not worth waiting for if the winner has the old primary's last write.
 */
function planEndOfCatchUp(view: PrimaryView, election: Election): Proposal | undefined {
  const { former, term, successor, lastWrite } = election;
  const { source, primary, members, snapshot } = view;
  const has = positionOf(source);
  const others = members.flatMap(({ name }) => positionOf(mongodOf(name, snapshot)) ?? []);
  if (!has || others.some((other) => comparePositions(has, other) < 0)) return undefined;
  const old = former === undefined ? undefined : mongodOf(former, snapshot);
  // After a handover the old primary shows its writes, but one that has crashed since may come back without the last.
  const followsOn =
    successor && former
      ? source.term === term + 1 && positionOf(old)
      : (!old || old.kind === "silent") && lastWrite && includes(has, lastWrite, term) && members.some(keepsItWaiting);
  return followsOn ? followUp("end-catch-up", primary.name, source.term, view) : undefined;
}

function planFollowing({ primary, members, config, source }: PrimaryView): Proposal | undefined {
  const others = except(votersOf(members), primary).filter(({ entry }) => !entry.arbiter);
  const followers = others.filter(({ mongod }) => mongod?.kind === "member").map(({ name }) => name);
  if (followers.length === 0) return undefined;
  const { setId, name: setName, version } = config;
  const lost = others.filter(({ mongod }) => mongod?.kind === "silent").map(({ entry }) => entry.host);
  const step: Step = {
    target: primary.name,
    precondition: { kind: "state", state: "primary", setId, term: source.term },
    change: { kind: "follow", followers, lost, primaryHost: primary.entry.host, setName, version, term: source.term },
  };
  return propose(step, "handover", `Have the other voters fetch from ${primary.name} now.`, [primary.name]);
}

function withWinner(election: Election, view: PrimaryView, now: number): Progress {
  const { source } = view;
  if (!source.writable) return { election, proposal: planEndOfCatchUp(view, election) };
  if (source.term <= election.term) return {};
  const proposal = election.followed ? undefined : planFollowing(view);
  return proposal ? { election, proposal } : election.successor ? {} : { failedOverAt: now };
}

function advanceElection(begun: Election, view: ReplicaSetView, now: number): Progress {
  const { former = "", successor, startedAt } = begun;
  if (now >= startedAt + ELECTION_MS) return {};
  const emptied = emptiedVoters(view, begun.emptied);
  // A primary that is back shows what it has kept, and that still holds if it crashes again.
  const kept = emptied.includes(former) ? undefined : positionOf(mongodOf(former, view.snapshot));
  const election = { ...begun, emptied, lastWrite: kept ?? begun.lastWrite };
  if (isPrimaryView(view)) return withWinner(election, view, now);
  if (!successor && (isFalseAlarm(former, view, now - startedAt) || isHopeless(view, now - startedAt))) return {};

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
function askVoters({ former = "", silent }: Election, { members, snapshot }: ReplicaSetView): Ask | undefined {
  const probes = votersOf(members).flatMap(({ pod }) => pod ?? []);
  const pods = probes.filter(({ name }) => name !== former && name !== snapshot.self);
  // A probe of a silent node takes a while, so the sidecars are asked afterwards.
  return ask(snapshot, { probes }) ?? ask(snapshot, { silentTo: silent ? { primary: former, pods } : undefined });
}

export function electing(
  { view, lostPrimary, remembered }: Observation,
  state: ElectionState & { readonly fence: FenceState },
  { rules, now }: Timekeeping,
): Turn<ElectionState> | Ask {
  // A handover of our own goes on, although it has made the primary close its connections.
  const lost = lostPrimary && rules.fastFailover && lostPrimary.name !== state.election?.former;
  const begun = lost ? electionAfterLoss(lostPrimary, state.failedOverAt) : state.election;
  if (!begun && !remembered) return PASS;
  const goesOn = begun && view && !holdOf(view.cluster) && !state.fence.fencing;
  const unread = goesOn && askVoters(begun, view);
  if (unread) return unread;
  const { election, proposal, failedOverAt = state.failedOverAt } = goesOn ? advanceElection(begun, view, now) : {};
  if (!election && !remembered) return { kind: "turn", keep: { election, failedOverAt } };
  const wait: Wait = begun?.successor
    ? { reason: "handover", message: `Waiting for ${begun.successor} to be elected.` }
    : {
        reason: "failover",
        message: `The connection to the primary, ${begun?.former}, has ${begun?.silent ? "gone silent" : "closed"}. Waiting for it or for an election.`,
      };
  const offer = { proposals: proposal ? [proposal] : [], wait: election ? wait : LISTING_AGAIN, pressing: true };
  return { kind: "turn", keep: { election, failedOverAt }, offer, alone: true };
}
