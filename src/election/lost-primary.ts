// Detects a primary that has crashed, and a primary whose node has stopped answering.
import { ifKnown } from "../core/fact.js";
import { comparePositions, refusesConnections, type Mongod, type Position } from "../core/mongod.js";
import { majorityOf, votersOf } from "../core/quorum.js";
import { mongodOf, type FormerPrimary, type Policy } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { electableCandidates } from "./candidates.js";
import type { DueElection, Election } from "./election.js";

/**
 * How long to wait before deciding on a failover when the connection to the primary is lost, but its port does not refuse connections.
 * A dying mongod can reset a new connection before its port refuses, and a mongod that is shutting down names its own successor.
 */
const CRASH_SETTLES_MS = 1000;
/**
 * The sidecar gives up a failover unless another mongod also sees the primary as down within this time. Each mongod notices a dead
 * primary by its next heartbeat.
 */
const WITNESS_DEADLINE_MS = 3000;
/**
 * A write that the primary reported this shortly before it crashed may not have reached the secondaries, so a candidate for election
 * need only have the write that the primary reported before that one.
 */
const IN_FLIGHT_MS = 100;
/**
 * A primary that has not reported its newest write for this long has missed two of its regular reports to the sidecar. It may have
 * been cut off from this sidecar, and have taken writes that the sidecar does not know of.
 */
const REPORT_MAX_AGE_MS = 1000;
/** Whatever crashed one primary may crash the next primary too, so failovers are kept this far apart. */
export const BETWEEN_FAILOVERS_MS = 5000;

/**
 * The former primary's last known write, which a candidate for election must have. Undefined if the primary did not report its newest
 * write shortly before its connection closed.
 */
export function lastWriteOf({ how, at, reports }: FormerPrimary): Position | undefined {
  // When the primary's node stops answering, the newest write that it reported may have been in the last packet that it sent. That
  // write may never have reached a secondary, so a candidate for election need only have the write in the primary's previous report.
  if (how === "silent") return reports.at(-1)?.position;
  if (how === "stepped-down") return reports[0]?.position;
  const recent = reports.filter((report) => at - report.at <= REPORT_MAX_AGE_MS);
  return (recent.find((report) => at - report.at >= IN_FLIGHT_MS) ?? recent.at(-1))?.position;
}

export function electionAfterLoss(lost: FormerPrimary, policy: Policy, failedOverAt = -Infinity): Election {
  const { name, term, at, how, reports } = lost;
  const provenAt = how === "silent" ? (reports[0]?.at ?? at) + policy.silentMs : at;
  return {
    cause: how === "silent" ? "silent-node" : "crash",
    former: name,
    term,
    lastWrite: lastWriteOf(lost),
    startedAt: at,
    latestTerm: term,
    attempts: 0,
    stepUpAt: Math.max(provenAt, failedOverAt + BETWEEN_FAILOVERS_MS),
  };
}

const isUnreadable = (mongod?: Mongod): boolean =>
  !mongod || mongod.kind === "unauthorized" || (mongod.kind === "silent" && !refusesConnections(mongod));

/**
 * The other pods whose mongods also see the primary as down. A failover after a crash needs such a mongod to confirm the crash, since
 * a firewall may refuse this pod's connections alone.
 */
function witnessesOf(former: MemberView, { members, snapshot }: ReplicaSetView): MemberView[] {
  return members.filter(({ name, mongod }) => {
    if (name === snapshot.self) return false;
    if (mongod?.kind === "unauthorized") return mongod.serving && !mongod.seesPrimary;
    return (
      mongod?.kind === "member" && mongod.statuses.some(({ id, state }) => id === former.entry.id && state === "down")
    );
  });
}

/**
 * An arbiter has no oplog, so it cannot show whether the primary took more writes after this sidecar lost contact with the primary. So
 * an arbiter does not confirm a crash to another pod's sidecar: the arbiter's own sidecar calls the election. The exception is an
 * arbiter that refuses the sidecars' login.
 */
const countsAsWitness = ({ entry, mongod }: MemberView): boolean => !entry.arbiter || mongod?.kind === "unauthorized";

/**
 * Whether the sidecars of a majority of the voters get no TCP handshake from the primary's node. A primary that a majority still
 * reaches goes on taking writes.
 */
function isNodeSilent(former: MemberView, { members, snapshot }: ReplicaSetView): boolean {
  const [voters, silentTo] = [votersOf(members), ifKnown(snapshot.silentTo) ?? []];
  const witnesses = voters.filter(({ name }) => silentTo.includes(name));
  return former.mongod?.kind === "silent" && witnesses.length >= majorityOf(voters.length);
}

/**
 * Whether to give up the election because the primary is not proved dead. A mongod that has only stalled is left to MongoDB's
 * election timeout. So is a primary that only this sidecar has lost, since that primary takes writes that this sidecar does not hear
 * of.
 */
export function isFalseAlarm(name: string, view: ReplicaSetView, lostForMs: number): boolean {
  const mongod = mongodOf(name, view.snapshot);
  const former = view.members.find((member) => member.name === name);
  if (!refusesConnections(mongod))
    return lostForMs >= CRASH_SETTLES_MS && isUnreadable(mongod) && !(former && isNodeSilent(former, view));
  return lostForMs >= WITNESS_DEADLINE_MS && former !== undefined && witnessesOf(former, view).length === 0;
}

/**
 * Whether too few voters answer for any candidate to win. The sidecar then gives up the election and lists the pods again, since they
 * may have new IPs.
 */
export function isMajorityMissing({ members }: ReplicaSetView, lostForMs: number): boolean {
  const voters = votersOf(members);
  const answering = voters.filter(({ mongod }) => mongod?.kind === "member" || mongod?.kind === "unauthorized");
  return lostForMs >= WITNESS_DEADLINE_MS && answering.length < majorityOf(voters.length);
}

/**
 * Whether a member at this oplog position has the former primary's last write, `lastWrite`. `term` is that primary's term. A position
 * from another primary's term can be newer than `lastWrite`, and yet lack that write.
 */
export const includesWrite = (position: Position, lastWrite: Position, term: number): boolean =>
  [term, lastWrite.term].includes(position.term) && comparePositions(position, lastWrite) >= 0;

/**
 * A primary whose node does not answer may only be cut off, and then goes on acknowledging `w: 1` writes, which an election rolls
 * back. So it is replaced only if the default write concern is known not to be `w: 1`, or if a person has accepted that loss.
 */
function mayReplaceSilentPrimary({ snapshot }: ReplicaSetView, policy: Policy): boolean {
  return policy.failoverWithW1 === true || (ifKnown(snapshot.defaultWriteConcern) ?? 1) !== 1;
}

/**
 * The evidence that the primary has crashed, such as "refuses connections", as words for the log. Undefined if there is no such
 * evidence.
 */
function proofOfCrash(former: MemberView, view: ReplicaSetView, lostForMs: number): string | undefined {
  if (refusesConnections(former.mongod))
    return witnessesOf(former, view).some(countsAsWitness) ? "refuses connections" : undefined;
  return lostForMs < CRASH_SETTLES_MS ? undefined : "has given up the primary role, and no member has taken it";
}

export function detectLoss(
  election: Election,
  view: ReplicaSetView,
  policy: Policy,
  now: number,
): DueElection | undefined {
  const { lastWrite, term, emptied, startedAt } = election;
  const former = view.members.find(({ name }) => name === election.former);
  // If the primary's last write is unknown, the sidecar calls no election: the primary may hold the only copy of any number of writes.
  if (!former || !lastWrite) return undefined;
  const silent = isUnreadable(former.mongod);
  const proof = silent
    ? isNodeSilent(former, view) && mayReplaceSilentPrimary(view, policy) && "is on a node that has gone silent"
    : proofOfCrash(former, view, now - startedAt);
  if (!proof) return undefined;
  return {
    cause: { kind: silent ? "silent-node" : "crash", former: former.name, mustHold: lastWrite },
    because: `the primary, ${former.name}, ${proof}`,
    candidates: electableCandidates(view, (position) => includesWrite(position, lastWrite, term), emptied),
  };
}
