// Fast failover: whether a lost primary is shown to be gone, and who stands in its place.
import { comparePositions, positionOf, refuses, type Mongod, type Position } from "../core/mongod.js";
import { votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { isEligible, isLeaving, mayBePrimary } from "../membership/eligibility.js";
import { propose, type Proposal, type Step } from "../steps/step.js";
import { isBacked } from "./backing.js";

/** A dying process can reset a new connection before its port refuses, and one that is shutting down names its own successor. */
const SETTLES_MS = 1000;
/** Every mongod misses a dead primary by its next heartbeat. */
const WITNESSED_MS = 3000;
/** An arbiter refuses until it has missed the primary, so one refusal says little. A frozen candidate refuses for good. */
const ATTEMPTS_EACH = 4;

interface Loss {
  readonly former: string;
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

/** A time-out is left to MongoDB's own timer. So is a primary that only we have lost, since it takes writes that we do not hear of. */
export function isFalseAlarm(name: string, view: ReplicaSetView, lostForMs: number): boolean {
  const mongod = mongodOf(name, view.snapshot);
  if (!refuses(mongod)) return lostForMs >= SETTLES_MS && saysNothing(mongod);
  const former = view.members.find((member) => member.name === name);
  return lostForMs >= WITNESSED_MS && former !== undefined && witnessesOf(former, view).length === 0;
}

/** The members that have the last write and could win now, best first. */
function ableToStand(view: ReplicaSetView, lastWrite: Position, { term, emptied }: Loss): MemberView[] {
  // A position from another primary's term can be newer, and yet need not include that write.
  const includesIt = (position: Position): boolean =>
    [term, lastWrite.term].includes(position.term) && comparePositions(position, lastWrite) >= 0;
  const standing = votersOf(view.members).flatMap((member) => {
    const mongod = mongodOf(member.name, view.snapshot);
    const position = positionOf(mongod);
    const fit = position && mayBePrimary(member) && member.entry.priority > 0 && !isLeaving(member);
    const wins = fit && includesIt(position) && isBacked(mongod, view, emptied);
    return wins ? [{ member, position }] : [];
  });
  standing.sort(
    (a, b) =>
      b.member.entry.priority - a.member.entry.priority ||
      Number(isEligible(b.member)) - Number(isEligible(a.member)) ||
      comparePositions(b.position, a.position),
  );
  return standing.map(({ member }) => member);
}

export function planFailover(loss: Loss, view: ReplicaSetView, lostForMs: number): Proposal | undefined {
  const former = view.members.find(({ name }) => name === loss.former);
  if (!former || saysNothing(former.mongod)) return undefined;
  const crashed = refuses(former.mongod);
  if (crashed ? !witnessesOf(former, view).some(leavesItToUs) : lostForMs < SETTLES_MS) return undefined;
  // Without a last write, it may hold the only copy of any number of them.
  const { lastWrite } = loss;
  if (!lastWrite) return undefined;
  const candidates = ableToStand(view, lastWrite, loss);
  const turn = Math.floor(loss.attempts / ATTEMPTS_EACH);
  const candidate = candidates[turn % candidates.length];
  if (!candidate) return undefined;
  const step: Step = {
    target: candidate.name,
    precondition: { kind: "state", state: "secondary", setId: view.config.setId, term: loss.latestTerm },
    change: { kind: "failover", former: former.name, unfreeze: turn >= candidates.length, lastWrite },
  };
  const proof = crashed ? "refuses connections" : "has given up the role, and nobody has taken it";
  const message = `Ask ${candidate.name} to stand for election: the primary, ${former.name}, ${proof}.`;
  return { ...propose(step, "failover", message, [candidate.name]), occasion: former.name };
}
