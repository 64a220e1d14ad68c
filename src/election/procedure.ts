// The one election. A detector says why it is due; this asks a candidate to stand until there is a winner, and then sees to
// the winner. It advances over passes, and goes by the last list of pods, so that it never waits for the Kubernetes API.
import { ifKnown } from "../core/fact.js";
import { positionOf } from "../core/mongod.js";
import type { Effects } from "../executor/steps/kind.js";
import { votersOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import { ask, mongodOf, type Ask } from "../core/snapshot.js";
import { isPrimaryView, type MemberView, type Observation, type ReplicaSetView } from "../core/view.js";
import type { PlanningContext } from "../membership/hysteresis.js";
import { whyNoStepIsTaken, NOTHING_TO_DO, type Turn } from "../membership/turn.js";
import { delayOf, type Attempts } from "../executor/back-off.js";
import { offerOf, type Proposal, type Step } from "../executor/step.js";
import { canWin, emptiedVoters, latestTermIn } from "./candidates.js";
import { askToStand, type Due, type Election } from "./election.js";
import { detectHungDisk, isHung, suspendAbort, type AbortState } from "./hung-disk.js";
import {
  BETWEEN_FAILOVERS_MS,
  detectLoss,
  electionAfterLoss,
  isFalseAlarm,
  isMajorityMissing,
} from "./lost-primary.js";
import { detectVacancy, type Vacancy } from "./no-primary.js";
import type { DiskState } from "./own-disk.js";
import { planForWinner } from "./winner.js";

/** For an election that is under way to be won. */
const CONTEST_MS = 300;
/** A winner that we cannot ask may take a heartbeat to show. A step-up meanwhile would depose it. */
const WINNER_SHOWS_MS = 2500;
/** After this, MongoDB's own election timer takes over. */
const ELECTION_MS = 10_000;
/** An arbiter refuses until it has missed the primary, so one refusal says little. A frozen candidate refuses for good. */
const ATTEMPTS_EACH = 4;

const LISTING_AGAIN: Wait = { reason: "settling", message: "No election is under way. The pods are listed again." };

export interface ElectionState extends AbortState {
  readonly election?: Election;
  /** When the last failover that this sidecar has seen ended with a writable primary, or it gave up replacing its own hung one. */
  readonly failedOverAt?: number;
  /** By pod: when that candidate left a request to stand unanswered. */
  readonly unansweredAt?: ReadonlyMap<string, number>;
}

type Inputs = ElectionState & { readonly disk: DiskState; readonly fence: { readonly fencing?: unknown } };

interface Progress extends ElectionState {
  readonly proposal?: Proposal;
}

/** The election that a step has begun, if any. */
export function electionBegunBy(
  { target, precondition }: Step,
  { election }: Effects,
  now: number,
): Election | undefined {
  if (!election || (precondition.kind !== "primary" && precondition.kind !== "state")) return undefined;
  const { unopposed, ...begun } = election;
  const { term } = precondition;
  // The server's own choice gets time to win, unless it can only be ours.
  const stepUpAt = unopposed ? now : now + CONTEST_MS;
  const former = begun.successor === undefined ? undefined : target;
  return { ...begun, former, term, latestTerm: term, startedAt: now, attempts: 0, stepUpAt };
}

export function electionStateAfter(
  { election, unansweredAt }: ElectionState,
  step: Step,
  effects: Effects,
  now: number,
): ElectionState {
  const { candidate, followers, heartbeatsHurried } = effects;
  const changes = {
    ...(candidate && { attempts: (election?.attempts ?? 0) + 1 }),
    // A secondary may go back to the hung primary, so it is told again until none does.
    ...(followers && { followed: election?.cause !== "hung-disk" || followers === "following" }),
    ...(heartbeatsHurried && { hurried: true }),
  };
  return {
    election: election ? { ...election, ...changes } : electionBegunBy(step, effects, now),
    unansweredAt: candidate === "unanswered" ? new Map(unansweredAt).set(step.target, now) : unansweredAt,
  };
}

/** A candidate that has not answered may have a hung disk, and each further request would waste a term. */
const answeringAmong = ({ candidates }: Due, { unansweredAt }: ElectionState, now: number): MemberView[] =>
  candidates.filter(({ name }) => now - (unansweredAt?.get(name) ?? -Infinity) >= ELECTION_MS);

/** `replSetStepDown` picks a successor by itself, and may pick a frozen member. Ours cannot win until it has the last write, so it is asked again and again. */
function detectHandover({ former = "", successor, emptied }: Election, view: ReplicaSetView): Due {
  const candidates = view.members.filter((member) => member.name === successor && canWin(member, view, emptied));
  return { cause: { kind: "handover", former }, because: `${former} has stepped down for it`, candidates };
}

function detect(
  election: Election,
  view: ReplicaSetView,
  disk: DiskState,
  { rules, now }: PlanningContext,
): Due | "over" | undefined {
  const lostForMs = now - election.startedAt;
  switch (election.cause) {
    case "handover":
      return detectHandover(election, view);
    case "crash":
    case "silent-node":
      if (isFalseAlarm(election.former ?? "", view, lostForMs) || isMajorityMissing(view, lostForMs)) return "over";
      return detectLoss(election, view, rules, now);
    case "hung-disk":
      return detectHungDisk(view, disk, now) ?? "over";
    case "no-primary":
      // Its candidate had won. Whether another election is due depends on a new list of pods.
      return "over";
  }
}

function nominate(election: Election, due: Due, view: ReplicaSetView, state: ElectionState, now: number): Progress {
  const candidates = answeringAmong(due, state, now);
  const turn = Math.floor(election.attempts / ATTEMPTS_EACH);
  const candidate = candidates[turn % candidates.length];
  if (!candidate) return { election };
  const { kind } = due.cause;
  const abortSeconds = kind === "hung-disk" ? ifKnown(view.snapshot.abortLimit) : 0;
  if (abortSeconds === undefined) return {};
  if (abortSeconds > 0) return { election, proposal: suspendAbort(view), suspendedAbortSeconds: abortSeconds };
  const unfreeze = (kind === "crash" || kind === "silent-node") && turn >= candidates.length;
  return { election, proposal: { ...askToStand(due, candidate, view, unfreeze), attemptKey: election.former } };
}

function advanceElection(begun: Election, view: ReplicaSetView, state: Inputs, time: PlanningContext): Progress {
  const { now } = time;
  const { former = "", cause } = begun;
  if (now >= begun.startedAt + ELECTION_MS) return {};
  const emptied = emptiedVoters(view, begun.emptied);
  // A primary that is back shows what it has kept, and that still holds if it crashes again.
  const kept = emptied.includes(former) ? undefined : positionOf(mongodOf(former, view.snapshot));
  const election = { ...begun, emptied, lastWrite: kept ?? begun.lastWrite };
  if (isPrimaryView(view) && view.source.term > election.term) {
    const proposal = planForWinner(election, view);
    if (proposal || !view.source.writable) return { election, proposal };
    return cause === "handover" || cause === "no-primary" ? {} : { failedOverAt: now };
  }
  if (isPrimaryView(view) && cause !== "hung-disk") return view.source.writable ? {} : { election };

  const latestTerm = latestTermIn(view);
  const due = detect(election, view, state.disk, time);
  if (due === "over") return {};
  if (latestTerm > election.latestTerm) {
    const allHeard = view.members.every(
      ({ down, voting, name }) =>
        down || !voting || name === former || mongodOf(name, view.snapshot)?.kind === "member",
    );
    const stepUpAt = Math.max(election.stepUpAt, now + (allHeard ? CONTEST_MS : WINNER_SHOWS_MS));
    return { election: { ...election, latestTerm, stepUpAt } };
  }
  if (now < election.stepUpAt) return { election };
  // Peers go on showing the old primary for a heartbeat. Any other is the winner, although we cannot ask it.
  if (view.primary && view.primary.name !== former && latestTerm > election.term) return {};
  return due ? nominate(election, due, view, state, now) : { election };
}

/** An election reads only the voters, and nothing of the API. */
function askVoters({ former = "", cause }: Election, { members, snapshot }: ReplicaSetView): Ask | undefined {
  const probes = votersOf(members).flatMap(({ pod }) => pod ?? []);
  const pods = probes.filter(({ name }) => name !== former && name !== snapshot.self);
  const silent = cause === "silent-node";
  // A probe of a silent node takes a while, so the sidecars are asked afterwards.
  return (
    ask(snapshot, { probes, abortLimit: cause === "hung-disk", defaultWriteConcern: silent }) ??
    ask(snapshot, { silentTo: silent ? { primary: former, pods } : undefined })
  );
}

/** The election that is under way, or that the loss of the primary or the local primary's hung disk begins. */
function electionOf(
  { lostPrimary, local, self }: Observation,
  state: Inputs,
  { rules, now }: PlanningContext,
): Election | undefined {
  const { election, failedOverAt = -Infinity } = state;
  if (!rules.fastFailover) return election;
  // A handover of our own goes on, although it has made the primary close its connections.
  if (lostPrimary && lostPrimary.name !== election?.former) return electionAfterLoss(lostPrimary, rules, failedOverAt);
  if (election || local.kind !== "member" || !isHung(state.disk, now) || now < failedOverAt + BETWEEN_FAILOVERS_MS)
    return election;
  const { term } = local;
  return { cause: "hung-disk", former: self, term, latestTerm: term, startedAt: now, attempts: 0, stepUpAt: now };
}

function waitOf({ cause, former, successor }: Election): Wait {
  if (cause === "handover") return { reason: "handover", message: `Waiting for ${successor} to be elected.` };
  if (cause === "no-primary" || cause === "hung-disk")
    return { reason: "failover", message: "Waiting for a new primary to take writes." };
  const how = cause === "crash" ? "closed" : "gone silent";
  return {
    reason: "failover",
    message: `The connection to the primary, ${former}, has ${how}. Waiting for it or for an election.`,
  };
}

export function runElection(observation: Observation, state: Inputs, time: PlanningContext): Turn<ElectionState> | Ask {
  const { view, remembered } = observation;
  const begun = electionOf(observation, state, time);
  if (!begun && !remembered) return NOTHING_TO_DO;
  const goesOn = begun && view && !whyNoStepIsTaken(view.cluster) && !state.fence.fencing;
  const unread = goesOn && askVoters(begun, view);
  if (unread) return unread;
  const { proposal, election, ...changes }: Progress = goesOn ? advanceElection(begun, view, state, time) : {};
  const gaveUpOnHung = !election && state.election?.cause === "hung-disk";
  const keep = { ...changes, election, ...(gaveUpOnHung && { failedOverAt: time.now }) };
  if (!election && !remembered) return { kind: "turn", keep };
  const offer = {
    proposals: proposal ? [proposal] : [],
    wait: election ? waitOf(election) : LISTING_AGAIN,
    pressing: true,
  };
  return { kind: "turn", keep, offer, alone: true };
}

/** This cause rests on a current list of pods and on the fence, so the scheduler comes to it later. `runElection` then sees to the winner. */
export function electWhenNoPrimary(
  { view, local }: Observation,
  state: ElectionState & { readonly vacancy: Vacancy; readonly attempts: Attempts },
  { rules, now }: PlanningContext,
): Turn<{ vacancy: Vacancy }> {
  if (!view || local.kind !== "member" || !rules.fastFailover) return NOTHING_TO_DO;
  const { vacancy, due, dueInMs = 0 } = detectVacancy(view, state.vacancy, now);
  // A candidate that has refused leaves the pass to the procedures that say why there is no primary.
  const proposal = (due ? answeringAmong(due, state, now) : [])
    .map((candidate): Proposal => ({ ...askToStand(due as Due, candidate, view), dueInMs, retry: "back-off" }))
    .find((each) => delayOf(each, state.attempts, now) === dueInMs);
  return { kind: "turn", keep: { vacancy }, offer: proposal && offerOf(proposal) };
}
