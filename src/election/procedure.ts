// Runs every election that the sidecar calls, whatever the cause. Other files in this folder detect that an election is due. This file
// sends `replSetStepUp` to a candidate until a member has won, and then helps the new primary to take writes. An election advances over
// several passes of the reconcile loop, and uses the last list of pods, so that a slow Kubernetes API does not hold it up.
import { ifKnown } from "../core/fact.js";
import { positionOf } from "../core/mongod.js";
import type { Effects } from "../executor/steps/kind.js";
import { votersOf } from "../core/quorum.js";
import type { Wait } from "../core/reasons.js";
import { askToRead, mongodOf, type ReadRequest } from "../core/snapshot.js";
import { isPrimaryView, type MemberView, type Observation, type ReplicaSetView } from "../core/view.js";
import type { PlanningContext } from "../membership/hysteresis.js";
import { whyNoStepIsTaken, NOTHING_TO_DO, type Turn } from "../membership/turn.js";
import { delayOf, type Attempts } from "../executor/back-off.js";
import { offerOf, type Proposal, type Step } from "../executor/step.js";
import { canWin, emptiedVoters, latestTermIn } from "./candidates.js";
import { askToStand, type DueElection, type Election } from "./election.js";
import { detectHungDisk, isHung, suspendAbortLimit, type AbortState } from "./hung-disk.js";
import {
  BETWEEN_FAILOVERS_MS,
  detectLoss,
  electionAfterLoss,
  isFalseAlarm,
  isMajorityMissing,
} from "./lost-primary.js";
import { detectNoPrimary, type NoPrimaryState } from "./no-primary.js";
import type { DiskState } from "./own-disk.js";
import { planForWinner } from "./winner.js";

/** How long a vote that may be under way gets to finish, before the sidecar sends the next `replSetStepUp`. */
const VOTING_MS = 300;
/**
 * A new primary that this sidecar cannot reach may take a heartbeat to show in its peers' status. A `replSetStepUp` meanwhile would
 * depose that new primary.
 */
const WINNER_SHOWS_MS = 2500;
/** After this long the sidecar gives up its election, and leaves the set to MongoDB's election timeout. */
const GIVE_UP_MS = 10_000;
/**
 * How many `replSetStepUp` requests one candidate gets before the next candidate is tried. An arbiter refuses to vote until it has
 * noticed that the primary is gone, so one failed `replSetStepUp` says little. A candidate under `replSetFreeze` refuses every time.
 */
const ATTEMPTS_PER_CANDIDATE = 4;

const LISTING_AGAIN: Wait = { reason: "settling", message: "No election is under way. The pods are listed again." };

export interface ElectionState extends AbortState {
  readonly election?: Election;
  /**
   * Keeps failovers at least 5 s apart. It is the time at which the last failover that this sidecar saw ended with a writable primary,
   * or at which this sidecar gave up replacing the local primary for a hung disk.
   */
  readonly failedOverAt?: number;
  /** For each candidate's pod: when that candidate last failed to answer a `replSetStepUp`. */
  readonly unansweredAt?: ReadonlyMap<string, number>;
}

type ElectionInputs = ElectionState & { readonly disk: DiskState; readonly fence: { readonly fencing?: unknown } };

interface ElectionUpdate extends ElectionState {
  readonly proposal?: Proposal;
}

/**
 * The election that the sidecar must now see through because of the command that it has just sent, if any. A planned `replSetStepDown`
 * begins an election, and so does a `replSetStepUp` that succeeded.
 */
export function electionBegunBy(
  { target, precondition }: Step,
  { election }: Effects,
  now: number,
): Election | undefined {
  if (!election || (precondition.kind !== "primary" && precondition.kind !== "state")) return undefined;
  const { unopposed, ...begun } = election;
  const { term } = precondition;
  // After `replSetStepDown`, MongoDB asks a successor to stand by itself. The sidecar waits briefly for that election before it sends
  // `replSetStepUp`, unless its own candidate is the only member that can stand.
  const stepUpAt = unopposed ? now : now + VOTING_MS;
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
    // A secondary may go back to syncing from a primary with a hung disk, so the voters are told to sync from the new primary until
    // all of them do.
    ...(followers && { votersRedirected: election?.cause !== "hung-disk" || followers === "following" }),
    ...(heartbeatsHurried && { heartbeatsHurried }),
  };
  return {
    election: election ? { ...election, ...changes } : electionBegunBy(step, effects, now),
    unansweredAt: candidate === "unanswered" ? new Map(unansweredAt).set(step.target, now) : unansweredAt,
  };
}

/**
 * Leaves out the candidates that have lately left a `replSetStepUp` unanswered. Such a candidate may have a hung disk, and each
 * further request would waste a term.
 */
const responsiveCandidates = (
  { candidates }: DueElection,
  { unansweredAt }: ElectionState,
  now: number,
): MemberView[] => candidates.filter(({ name }) => now - (unansweredAt?.get(name) ?? -Infinity) >= GIVE_UP_MS);

/**
 * `replSetStepDown` picks a successor by itself, and may pick a member under `replSetFreeze`. The sidecar's candidate cannot win until
 * it has the last write, so that candidate is sent `replSetStepUp` again and again.
 */
function detectHandover({ former = "", successor, emptied }: Election, view: ReplicaSetView): DueElection {
  const candidates = view.members.filter((member) => member.name === successor && canWin(member, view, emptied));
  return { cause: { kind: "handover", former }, because: `${former} has stepped down for it`, candidates };
}

function detectByCause(
  election: Election,
  view: ReplicaSetView,
  disk: DiskState,
  { policy, now }: PlanningContext,
): DueElection | "over" | undefined {
  const lostForMs = now - election.startedAt;
  switch (election.cause) {
    case "handover":
      return detectHandover(election, view);
    case "crash":
    case "silent-node":
      if (isFalseAlarm(election.former ?? "", view, lostForMs) || isMajorityMissing(view, lostForMs)) return "over";
      return detectLoss(election, view, policy, now);
    case "hung-disk":
      return detectHungDisk(view, disk, now) ?? "over";
    case "no-primary":
      // In a set that had no primary, the sidecar tracks an election only after its candidate has won, so there is no further
      // `replSetStepUp` to send. If that winner is no longer primary, the tracking ends, and the sidecar lists the pods again before
      // it considers another election.
      return "over";
  }
}

function proposeStepUp(
  election: Election,
  due: DueElection,
  view: ReplicaSetView,
  state: ElectionState,
  now: number,
): ElectionUpdate {
  const candidates = responsiveCandidates(due, state, now);
  const candidateNumber = Math.floor(election.attempts / ATTEMPTS_PER_CANDIDATE);
  const candidate = candidates[candidateNumber % candidates.length];
  if (!candidate) return { election };
  const { kind } = due.cause;
  const abortSeconds = kind === "hung-disk" ? ifKnown(view.snapshot.abortLimit) : 0;
  if (abortSeconds === undefined) return {};
  if (abortSeconds > 0) return { election, proposal: suspendAbortLimit(view), suspendedAbortSeconds: abortSeconds };
  const unfreeze = (kind === "crash" || kind === "silent-node") && candidateNumber >= candidates.length;
  return { election, proposal: { ...askToStand(due, candidate, view, unfreeze), attemptKey: election.former } };
}

function advanceElection(
  begun: Election,
  view: ReplicaSetView,
  state: ElectionInputs,
  time: PlanningContext,
): ElectionUpdate {
  const { now } = time;
  const { former = "", cause } = begun;
  if (now >= begun.startedAt + GIVE_UP_MS) return {};
  const emptied = emptiedVoters(view, begun.emptied);
  // A former primary that has restarted shows which writes it has kept. A candidate must have the newest of those writes, even if the
  // former primary crashes again.
  const formersNewestWrite = emptied.includes(former) ? undefined : positionOf(mongodOf(former, view.snapshot));
  const election = { ...begun, emptied, lastWrite: formersNewestWrite ?? begun.lastWrite };
  if (isPrimaryView(view) && view.source.term > election.term) {
    const proposal = planForWinner(election, view);
    if (proposal || !view.source.writable) return { election, proposal };
    return cause === "handover" || cause === "no-primary" ? {} : { failedOverAt: now };
  }
  if (isPrimaryView(view) && cause !== "hung-disk") return view.source.writable ? {} : { election };

  const latestTerm = latestTermIn(view);
  const due = detectByCause(election, view, state.disk, time);
  if (due === "over") return {};
  if (latestTerm > election.latestTerm) {
    const allVotersAnswer = view.members.every(
      ({ down, voting, name }) =>
        down || !voting || name === former || mongodOf(name, view.snapshot)?.kind === "member",
    );
    const stepUpAt = Math.max(election.stepUpAt, now + (allVotersAnswer ? VOTING_MS : WINNER_SHOWS_MS));
    return { election: { ...election, latestTerm, stepUpAt } };
  }
  if (now < election.stepUpAt) return { election };
  // Peers go on showing the old primary for a heartbeat. Any other primary that they show has won, even if this sidecar cannot reach
  // it.
  if (view.primary && view.primary.name !== former && latestTerm > election.term) return {};
  return due ? proposeStepUp(election, due, view, state, now) : { election };
}

/**
 * Asks for the information that an election needs to be read. All of it comes from the voters' mongods and sidecars, and none from the
 * Kubernetes API.
 */
function askForElectionFacts(
  { former = "", cause }: Election,
  { members, snapshot }: ReplicaSetView,
): ReadRequest | undefined {
  const probes = votersOf(members).flatMap(({ pod }) => pod ?? []);
  const pods = probes.filter(({ name }) => name !== former && name !== snapshot.self);
  const silent = cause === "silent-node";
  // The voters' mongods are queried first. Only then are the other sidecars asked whether they reach the primary's node, because the
  // queries take a while, and the sidecars' answers would otherwise be out of date.
  return (
    askToRead(snapshot, { probes, abortLimit: cause === "hung-disk", defaultWriteConcern: silent }) ??
    askToRead(snapshot, { silentTo: silent ? { primary: former, pods } : undefined })
  );
}

/** The election that is under way, or a new election if the primary has just been lost or the local primary's disk hangs. */
function currentElection(
  { lostPrimary, local, self }: Observation,
  state: ElectionInputs,
  { policy, now }: PlanningContext,
): Election | undefined {
  const { election, failedOverAt = -Infinity } = state;
  if (!policy.fastFailover) return election;
  // A planned step-down makes the old primary close its connections. That is no crash, so the election of its chosen successor goes
  // on.
  if (lostPrimary && lostPrimary.name !== election?.former) return electionAfterLoss(lostPrimary, policy, failedOverAt);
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
    message: `The connection to the primary, ${former}, has ${how}. Waiting for that primary to answer, or for an election.`,
  };
}

export function runElection(
  observation: Observation,
  state: ElectionInputs,
  time: PlanningContext,
): Turn<ElectionState> | ReadRequest {
  const { view, usesEarlierPodList } = observation;
  const begun = currentElection(observation, state, time);
  if (!begun && !usesEarlierPodList) return NOTHING_TO_DO;
  const mayAdvance = begun && view && !whyNoStepIsTaken(view.cluster) && !state.fence.fencing;
  const unread = mayAdvance && askForElectionFacts(begun, view);
  if (unread) return unread;
  const { proposal, election, ...changes }: ElectionUpdate = mayAdvance
    ? advanceElection(begun, view, state, time)
    : {};
  const hungDiskElectionEnded = !election && state.election?.cause === "hung-disk";
  const stateChanges = { ...changes, election, ...(hungDiskElectionEnded && { failedOverAt: time.now }) };
  if (!election && !usesEarlierPodList) return { kind: "turn", stateChanges };
  const offer = {
    proposals: proposal ? [proposal] : [],
    wait: election ? waitOf(election) : LISTING_AGAIN,
    alwaysReportWait: true,
  };
  return { kind: "turn", stateChanges, offer, skipsDeclarationsAndStamp: true };
}

/**
 * Calls an election in a set that has no primary, when no former primary may return with newer writes. That needs a current list of
 * pods and a local mongod that is not fenced (kept from being primary), so the scheduler runs this later than `runElection`. Once a
 * candidate has won, `runElection` takes over.
 */
export function electWhenNoPrimary(
  { view, local }: Observation,
  state: ElectionState & { readonly noPrimary: NoPrimaryState; readonly attempts: Attempts },
  { policy, now }: PlanningContext,
): Turn<{ noPrimary: NoPrimaryState }> {
  if (!view || local.kind !== "member" || !policy.fastFailover) return NOTHING_TO_DO;
  const { noPrimary, due, dueInMs = 0 } = detectNoPrimary(view, state.noPrimary, now);
  // A candidate that has refused `replSetStepUp` is skipped during its back-off. With no candidate left, `recoverWithoutPrimary`
  // reports why there is no primary.
  const proposal = (due ? responsiveCandidates(due, state, now) : [])
    .map((candidate): Proposal => ({ ...askToStand(due as DueElection, candidate, view), dueInMs, retry: "back-off" }))
    .find((each) => delayOf(each, state.attempts, now) === dueInMs);
  return { kind: "turn", stateChanges: { noPrimary }, offer: proposal && offerOf(proposal) };
}
