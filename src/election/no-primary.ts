// Detects when the sidecar should call an election in a set that has had no primary for a while, and where no crashed primary may
// return with newer writes. That happens after a forced reconfiguration, a failed priority takeover, or a restart of every pod.
import { isIp, parseAddress } from "../core/addresses.js";
import { comparePositions, isPrimary, positionOf, refusesConnections, type Position } from "../core/mongod.js";
import { votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { holdsOtherSet } from "../identity/admission.js";
import type { Effects } from "../executor/steps/kind.js";
import { electableCandidates, emptiedVoters, latestTermIn } from "./candidates.js";
import type { DueElection } from "./election.js";
import { lastWriteOf } from "./lost-primary.js";

/** How long an election that MongoDB may have begun by itself gets to finish, before the sidecar calls one. */
const FIRST_WAIT_MS = 500;
/** The wait before an election doubles with each term that ends without a primary, up to MongoDB's default election timeout. */
const LONGEST_WAIT_MS = 10_000;

/** What a sidecar remembers between passes of the reconcile loop about the last primary, and about the time since without a primary. */
export interface NoPrimaryState {
  /** The last member that the local mongod saw as primary, and its term. */
  readonly lastPrimary?: { readonly name: string; readonly term: number };
  /** This sidecar has sent a forced reconfiguration since it last saw a primary. */
  readonly forced?: boolean;
  /**
   * Since when the set has had no primary, with its election term and configuration version unchanged. Also the first term without a
   * primary, from which the growing wait before an election is worked out.
   */
  readonly unchanged?: { readonly termAndVersion: string; readonly since: number; readonly firstTerm: number };
  /**
   * The voters that have been seen without data since the sidecar last saw a primary. Their votes are not counted towards a
   * candidate's majority.
   */
  readonly emptied?: readonly string[];
}

export const noPrimaryStateAfter = (noPrimary: NoPrimaryState, { forced }: Effects): NoPrimaryState =>
  forced ? { emptied: noPrimary.emptied, forced } : noPrimary;

/**
 * Records the voters that are seen without data. The scheduler calls this in every reconcile pass, even while an election is under
 * way.
 */
export function withEmptiedVoters(noPrimary: NoPrimaryState, view?: ReplicaSetView): NoPrimaryState {
  const emptied = view && view.snapshot.probes.size > 0 ? emptiedVoters(view, noPrimary.emptied) : [];
  return emptied.length > 0 ? { ...noPrimary, emptied } : noPrimary;
}

/**
 * Whether the member is named by an IP that its pod has lost, or is about to lose. The pod comes back at another IP, where the other
 * members do not look for it.
 */
const cannotReturn = ({ entry, pod, outdated, ours }: MemberView): boolean =>
  ours && isIp(parseAddress(entry.host).name) && (!pod || pod.terminating || outdated);

/** The newest write that the member's mongod reports. Undefined if that mongod holds another replica set. */
function newestWriteOf(name: string, { snapshot, config }: ReplicaSetView): Position | undefined {
  const mongod = mongodOf(name, snapshot);
  return holdsOtherSet(mongod, config) ? undefined : positionOf(mongod);
}

/**
 * Shows that an election need not wait for an absent voter that might return with newer writes. Returns an empty object if every voter
 * that can return has reported its newest write. Otherwise returns the reason that makes waiting needless: this sidecar has just
 * forced a reconfiguration, or the last primary answers and still has the writes of its term. Undefined if the election must wait.
 */
function proofThatNoVoterIsAwaited(
  view: ReplicaSetView,
  { lastPrimary, forced, emptied }: NoPrimaryState,
): { former?: string; forced?: boolean } | undefined {
  const trustedWriteOf = (name: string): Position | undefined =>
    emptied?.includes(name) ? undefined : newestWriteOf(name, view);
  const voters = votersOf(view.members).filter(({ entry }) => !entry.arbiter);
  if (voters.every((voter) => (trustedWriteOf(voter.name) && !voter.outdated) || cannotReturn(voter))) return {};
  if (forced && view.config.term === undefined) return { forced };
  const lastPrimaryAnswers =
    lastPrimary &&
    trustedWriteOf(lastPrimary.name)?.term === lastPrimary.term &&
    voters.every(({ name }) => (trustedWriteOf(name)?.term ?? 0) <= lastPrimary.term);
  return lastPrimaryAnswers ? { former: lastPrimary.name } : undefined;
}

/**
 * Whether any member may be primary. The other members go on showing a deposed primary for one heartbeat. So their report of a primary
 * is believed only if that primary's own mongod does not say otherwise, and its port does not refuse connections.
 */
function mayHavePrimary({ members, snapshot }: ReplicaSetView): boolean {
  const mongods = members.map(({ name }) => mongodOf(name, snapshot));
  const isShownAsPrimary = (id: number): boolean =>
    mongods.some(
      (each) =>
        each?.kind === "member" && each.statuses.some((status) => status.id === id && status.state === "primary"),
    );
  if ([snapshot.local, ...[...snapshot.probes.values()].map(({ mongod }) => mongod)].some(isPrimary)) return true;
  return members.some(({ entry }, index) => {
    const mongod = mongods[index];
    if (mongod?.kind === "unauthorized" && !entry.arbiter) return mongod.serving;
    return isShownAsPrimary(entry.id) && (!mongod || (mongod.kind === "silent" && !refusesConnections(mongod)));
  });
}

/**
 * Whether the last primary is a voter that does not answer, and is known to have had a write later than `newest`, the newest write of
 * the members that do answer. An election would then lose that write.
 */
function absentPrimaryHasLaterWrite(newest: Position, view: ReplicaSetView): boolean {
  const { formerPrimary } = view.snapshot;
  const [name, lastWrite] = [formerPrimary?.name, formerPrimary && lastWriteOf(formerPrimary)];
  const isAway = votersOf(view.members).some((voter) => voter.name === name && !newestWriteOf(voter.name, view));
  return isAway && lastWrite !== undefined && comparePositions(newest, lastWrite) < 0;
}

function dueElectionOf(view: ReplicaSetView, noPrimary: NoPrimaryState): DueElection | undefined {
  const proof = proofThatNoVoterIsAwaited(view, noPrimary);
  const [mustHold] = view.members
    .flatMap(({ name }) => newestWriteOf(name, view) ?? [])
    .sort((a, b) => comparePositions(b, a));
  if (!proof || !mustHold || absentPrimaryHasLaterWrite(mustHold, view)) return undefined;
  return {
    cause: { kind: "no-primary", mustHold, ...proof },
    because: "there is no primary, and it has the newest write",
    candidates: electableCandidates(view, (position) => comparePositions(position, mustHold) >= 0, noPrimary.emptied),
  };
}

export function detectNoPrimary(
  view: ReplicaSetView,
  previous: NoPrimaryState,
  now: number,
): { noPrimary: NoPrimaryState; due?: DueElection; dueInMs?: number } {
  const { primary, config } = view;
  if (mayHavePrimary(view)) {
    const term = primary?.status.position?.term;
    const isKnown = primary && term !== undefined && primary.mongod?.kind !== "silent";
    return {
      noPrimary: isKnown ? { lastPrimary: { name: primary.name, term } } : { ...previous, unchanged: undefined },
    };
  }
  const term = latestTermIn(view);
  const termAndVersion = `${term} ${config.version}`;
  const since = previous.unchanged?.termAndVersion === termAndVersion ? previous.unchanged.since : now;
  const firstTerm = previous.unchanged?.firstTerm ?? term;
  const noPrimary = { ...withEmptiedVoters(previous, view), unchanged: { termAndVersion, since, firstTerm } };
  const waitMs = Math.min(FIRST_WAIT_MS * 2 ** (term - firstTerm), LONGEST_WAIT_MS);
  return { noPrimary, due: dueElectionOf(view, noPrimary), dueInMs: Math.max(0, since + waitMs - now) };
}
