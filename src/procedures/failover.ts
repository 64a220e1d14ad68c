// Fast failover: whether a lost primary is shown to be gone, and who stands in its place.
import { ifKnown } from "../core/fact.js";
import { comparePositions, refuses, type Mongod, type Position } from "../core/mongod.js";
import { majorityOf, votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { propose, type Proposal, type Step } from "../steps/step.js";
import { ableToStand } from "./backing.js";

/** A dying process can reset a new connection before its port refuses, and one that is shutting down names its own successor. */
const SETTLES_MS = 1000;
/** Every mongod misses a dead primary by its next heartbeat. */
const WITNESSED_MS = 3000;
/** An arbiter refuses until it has missed the primary, so one refusal says little. A frozen candidate refuses for good. */
const ATTEMPTS_EACH = 4;

interface Loss {
  readonly former?: string;
  readonly term: number;
  readonly latestTerm: number;
  readonly attempts: number;
  readonly lastWrite?: Position;
  readonly emptied?: readonly string[];
}

const saysNothing = (mongod?: Mongod): boolean =>
  !mongod || mongod.kind === "locked" || (mongod.kind === "silent" && !refuses(mongod));

/** A firewall can refuse one pod alone, so the mongod of another must have lost the primary too. */
function witnessesOf(former: MemberView, { members, snapshot }: ReplicaSetView): MemberView[] {
  return members.filter(({ name, mongod }) => {
    if (name === snapshot.self) return false;
    if (mongod?.kind === "locked") return mongod.serving && !mongod.seesPrimary;
    return (
      mongod?.kind === "member" && mongod.statuses.some(({ id, state }) => id === former.entry.id && state === "down")
    );
  });
}

/** An arbiter has no writes to show that the primary outlived our connection. Its own sidecar knows, and acts, if it can log in. */
const leavesItToUs = ({ entry, mongod }: MemberView): boolean => !entry.arbiter || mongod?.kind === "locked";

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
export function isHopeless({ members }: ReplicaSetView, lostForMs: number): boolean {
  const voters = votersOf(members);
  const answering = voters.filter(({ mongod }) => mongod?.kind === "member" || mongod?.kind === "locked");
  return lostForMs >= WITNESSED_MS && answering.length < majorityOf(voters.length);
}

/** A position from another primary's term can be newer, and yet need not include that write. */
export const includes = (position: Position, lastWrite: Position, term: number): boolean =>
  [term, lastWrite.term].includes(position.term) && comparePositions(position, lastWrite) >= 0;

/** What shows that the primary is gone. It completes "the primary, mongo-0, …". */
function proofOfLoss(former: MemberView, view: ReplicaSetView, lostForMs: number): string | undefined {
  if (saysNothing(former.mongod)) return isNodeSilent(former, view) ? "is on a node that has gone silent" : undefined;
  if (refuses(former.mongod)) return !witnessesOf(former, view).some(leavesItToUs) ? undefined : "refuses connections";
  return lostForMs < SETTLES_MS ? undefined : "has given up the role, and nobody has taken it";
}

export function planFailover(loss: Loss, view: ReplicaSetView, lostForMs: number): Proposal | undefined {
  const former = view.members.find(({ name }) => name === loss.former);
  const proof = former && proofOfLoss(former, view, lostForMs);
  // Without a last write, it may hold the only copy of any number of them.
  const { lastWrite } = loss;
  if (!former || !proof || !lastWrite) return undefined;
  const candidates = ableToStand(view, (position) => includes(position, lastWrite, loss.term), loss.emptied);
  const turn = Math.floor(loss.attempts / ATTEMPTS_EACH);
  const candidate = candidates[turn % candidates.length];
  if (!candidate) return undefined;
  const step: Step = {
    target: candidate.name,
    precondition: { kind: "state", state: "secondary", setId: view.config.setId, term: loss.latestTerm },
    change: { kind: "failover", former: former.name, unfreeze: turn >= candidates.length, lastWrite },
  };
  const message = `Ask ${candidate.name} to stand for election: the primary, ${former.name}, ${proof}.`;
  return { ...propose(step, "failover", message, [candidate.name]), occasion: former.name };
}
