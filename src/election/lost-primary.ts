// The detectors for a primary that has crashed, and for one whose node has gone silent.
import { ifKnown } from "../core/fact.js";
import { comparePositions, refuses, type Mongod, type Position } from "../core/mongod.js";
import { majorityOf, votersOf } from "../core/quorum.js";
import { mongodOf, type FormerPrimary, type Rules } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { ableToStand } from "./candidates.js";
import type { Due, Election } from "./election.js";

/** A dying process can reset a new connection before its port refuses, and one that is shutting down names its own successor. */
const SETTLES_MS = 1000;
/** Every mongod misses a dead primary by its next heartbeat. */
const WITNESSED_MS = 3000;
/** A write this young may be on its way to a healthy secondary, so the one before it counts. */
const IN_FLIGHT_MS = 100;
/** Two missed reports. The primary may have been cut off, and have taken writes that nobody knows of. */
const UNHEARD_MS = 1000;
/** Whatever crashed one primary may crash the next, so failovers are kept this far apart. */
export const BETWEEN_FAILOVERS_MS = 5000;

/** The write that a successor must have. Undefined if the primary was not heard shortly before its connection closed. */
export function lastWriteOf({ how, at, reports }: FormerPrimary): Position | undefined {
  // A silent node's newest report may be the last packet that it sent.
  if (how === "silent") return reports.at(-1)?.position;
  if (how === "stepped-down") return reports[0]?.position;
  const recent = reports.filter((report) => at - report.at <= UNHEARD_MS);
  return (recent.find((report) => at - report.at >= IN_FLIGHT_MS) ?? recent.at(-1))?.position;
}

export function electionAfterLoss(lost: FormerPrimary, rules: Rules, failedOverAt = -Infinity): Election {
  const { name, term, at, how, reports } = lost;
  const provenAt = how === "silent" ? (reports[0]?.at ?? at) + rules.silentMs : at;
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

const saysNothing = (mongod?: Mongod): boolean =>
  !mongod || mongod.kind === "unauthorized" || (mongod.kind === "silent" && !refuses(mongod));

/** A firewall can refuse one pod alone, so the mongod of another must have lost the primary too. */
function witnessesOf(former: MemberView, { members, snapshot }: ReplicaSetView): MemberView[] {
  return members.filter(({ name, mongod }) => {
    if (name === snapshot.self) return false;
    if (mongod?.kind === "unauthorized") return mongod.serving && !mongod.seesPrimary;
    return (
      mongod?.kind === "member" && mongod.statuses.some(({ id, state }) => id === former.entry.id && state === "down")
    );
  });
}

/** An arbiter has no writes to show that the primary outlived our connection. Its own sidecar knows, and acts, if it can log in. */
const countsAsWitness = ({ entry, mongod }: MemberView): boolean => !entry.arbiter || mongod?.kind === "unauthorized";

/** Its kernel completes no handshake for a majority of the voters. A primary that a majority still reaches goes on taking writes. */
function isNodeSilent(former: MemberView, { members, snapshot }: ReplicaSetView): boolean {
  const [voters, silentTo] = [votersOf(members), ifKnown(snapshot.silentTo) ?? []];
  const witnesses = voters.filter(({ name }) => silentTo.includes(name));
  return former.mongod?.kind === "silent" && witnesses.length >= majorityOf(voters.length);
}

/** A stalled process is left to MongoDB's own timer. So is a primary that only we have lost, since it takes writes that we do not hear of. */
export function isFalseAlarm(name: string, view: ReplicaSetView, lostForMs: number): boolean {
  const mongod = mongodOf(name, view.snapshot);
  const former = view.members.find((member) => member.name === name);
  if (!refuses(mongod))
    return lostForMs >= SETTLES_MS && saysNothing(mongod) && !(former && isNodeSilent(former, view));
  return lostForMs >= WITNESSED_MS && former !== undefined && witnessesOf(former, view).length === 0;
}

/** Too few voters answer for anyone to win. The pods may have moved, which only a new list shows. */
export function isMajorityMissing({ members }: ReplicaSetView, lostForMs: number): boolean {
  const voters = votersOf(members);
  const answering = voters.filter(({ mongod }) => mongod?.kind === "member" || mongod?.kind === "unauthorized");
  return lostForMs >= WITNESSED_MS && answering.length < majorityOf(voters.length);
}

/** A position from another primary's term can be newer, and yet need not include that write. */
export const includes = (position: Position, lastWrite: Position, term: number): boolean =>
  [term, lastWrite.term].includes(position.term) && comparePositions(position, lastWrite) >= 0;

/** A primary that is only cut off goes on acknowledging `w: 1` writes, and an election rolls those back. */
function mayReplaceSilentPrimary({ snapshot }: ReplicaSetView, rules: Rules): boolean {
  return rules.failoverWithW1 === true || (ifKnown(snapshot.defaultWriteConcern) ?? 1) !== 1;
}

/** What shows that the primary has crashed. It completes "the primary, mongo-0, …". */
function proofOfCrash(former: MemberView, view: ReplicaSetView, lostForMs: number): string | undefined {
  if (refuses(former.mongod))
    return witnessesOf(former, view).some(countsAsWitness) ? "refuses connections" : undefined;
  return lostForMs < SETTLES_MS ? undefined : "has given up the role, and nobody has taken it";
}

export function detectLoss(election: Election, view: ReplicaSetView, rules: Rules, now: number): Due | undefined {
  const { lastWrite, term, emptied, startedAt } = election;
  const former = view.members.find(({ name }) => name === election.former);
  // Without a last write, the primary may hold the only copy of any number of them.
  if (!former || !lastWrite) return undefined;
  const silent = saysNothing(former.mongod);
  const proof = silent
    ? isNodeSilent(former, view) && mayReplaceSilentPrimary(view, rules) && "is on a node that has gone silent"
    : proofOfCrash(former, view, now - startedAt);
  if (!proof) return undefined;
  return {
    cause: { kind: silent ? "silent-node" : "crash", former: former.name, mustHold: lastWrite },
    because: `the primary, ${former.name}, ${proof}`,
    candidates: ableToStand(view, (position) => includes(position, lastWrite, term), emptied),
  };
}
