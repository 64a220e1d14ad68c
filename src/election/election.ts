// An election that a step-down has begun. It advances over passes, until there is a winner that takes writes.
//
// A step-down names a successor by itself, but may name a frozen one, and ours is refused for as long as it lacks the last
// write. Nobody would then stand for ten seconds, by when the old primary may have stopped voting.
import { comparePositions, ownStatus, positionOf } from "../model/mongod.js";
import { mongodOf } from "../model/snapshot.js";
import { propose, type Outcome, type Proposal, type Step } from "../model/step.js";
import { isPrimaryView, type PrimaryView, type ReplicaSetView } from "../model/view.js";

const STEP_UP_EVERY_MS = 300;
/** A winner that we cannot ask may take a heartbeat to show. A step-up meanwhile would depose it. */
const WINNER_SHOWS_MS = 2500;
/** After this, MongoDB's own election timer takes over. */
const ELECTION_MS = 10_000;

export interface Election {
  /** The primary that stepped down, and its term. */
  readonly former: string;
  readonly term: number;
  readonly successor: string;
  readonly latestTerm: number;
  readonly stepUpAt: number;
  readonly endsAt: number;
}

export interface Progress {
  /** Absent when it is over. */
  readonly election?: Election;
  readonly proposal?: Proposal;
}

/** The election, if any, that is under way after this step. */
export function electionAfter(step: Step, outcome: Outcome, now: number, election?: Election): Election | undefined {
  const { target, precondition, change } = step;
  const stepUpAt = now + STEP_UP_EVERY_MS;
  if (change.kind === "step-up") return election && { ...election, stepUpAt };
  if (change.kind !== "handover" || precondition.kind !== "primary" || outcome.result !== "applied") return undefined;
  const { term } = precondition;
  return { former: target, term, successor: change.successor, latestTerm: term, stepUpAt, endsAt: now + ELECTION_MS };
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
function endCatchUp(view: PrimaryView, { former, term }: Election): Proposal | undefined {
  const { source, primary, snapshot } = view;
  const [has, needs] = [positionOf(source), positionOf(mongodOf(former, snapshot))];
  const hasEveryWrite = source.term === term + 1 && has && needs && comparePositions(has, needs) >= 0;
  return hasEveryWrite ? followUp("end-catch-up", primary.name, source.term, view) : undefined;
}

export function advanceElection(election: Election, view: ReplicaSetView, now: number): Progress {
  if (now >= election.endsAt) return {};
  if (isPrimaryView(view)) return view.source.writable ? {} : { election, proposal: endCatchUp(view, election) };

  const mongods = view.members.map(({ name }) => mongodOf(name, view.snapshot));
  const latestTerm = Math.max(...mongods.map((mongod) => (mongod?.kind === "member" ? mongod.term : 0)));
  if (latestTerm > election.latestTerm) {
    const allHeard = view.members.every(({ down }, index) => down || mongods[index]?.kind === "member");
    return { election: { ...election, latestTerm, stepUpAt: now + (allHeard ? STEP_UP_EVERY_MS : WINNER_SHOWS_MS) } };
  }
  if (now < election.stepUpAt) return { election };
  // Peers go on showing the old primary for a heartbeat. Any other is the winner, although we cannot ask it.
  if (view.primary && view.primary.name !== election.former && latestTerm > election.term) return {};
  const mayStand = ownStatus(mongodOf(election.successor, view.snapshot))?.state === "secondary";
  return { election, proposal: mayStand ? followUp("step-up", election.successor, latestTerm, view) : undefined };
}
