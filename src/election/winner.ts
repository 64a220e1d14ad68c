// The commands that the sidecar sends after an election is won: end the new primary's catch-up phase, have it send heartbeats more often,
// and have the other voters sync from it.
import { unusedId } from "../core/configuration.js";
import { comparePositions, positionOf, refusesConnections } from "../core/mongod.js";
import { except, votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import type { Heartbeat } from "../executor/steps/heartbeat.js";
import { propose, type Proposal } from "../executor/step.js";
import type { Change } from "../executor/table.js";
import type { Election } from "./election.js";
import { includesWrite } from "./lost-primary.js";

function onWinner({ primary, config, source }: PrimaryView, change: Change, message: string): Proposal {
  const precondition = { kind: "state", state: "primary", setId: config.setId, term: source.term } as const;
  return propose({ target: primary.name, precondition, change }, "handover", message, [primary.name]);
}

/**
 * Whether this member delays a new primary's catch-up phase, because a heartbeat to it can only time out. A heartbeat to a port that
 * refuses connections fails at once.
 */
const delaysCatchUp = ({ mongod }: MemberView): boolean =>
  !mongod || (mongod.kind === "silent" && !refusesConnections(mongod));

/**
 * Whether `replSetAbortPrimaryCatchUp` is both safe and useful. A new primary takes no writes until every member has answered a
 * heartbeat or timed out, and it has fetched any newer writes. That catch-up phase takes up to 10 s when a node is dead, and never
 * ends when the newer writes are on a disk that hangs.
 */
function mayEndCatchUp(
  { cause, former, term, lastWrite }: Election,
  { source, members, snapshot }: PrimaryView,
): boolean {
  const winnerPosition = positionOf(source);
  const formerMongod = former === undefined ? undefined : mongodOf(former, snapshot);
  const formerStillHangs = cause === "hung-disk" && formerMongod?.kind === "member" && formerMongod.term < source.term;
  const others = members.flatMap(({ name }) =>
    formerStillHangs && name === former ? [] : (positionOf(mongodOf(name, snapshot)) ?? []),
  );
  if (!winnerPosition || others.some((other) => comparePositions(winnerPosition, other) < 0)) return false;
  if (cause === "hung-disk") return formerStillHangs;
  // After a planned step-down, the sidecar cuts the new primary's catch-up phase short only if the old primary reports its newest
  // write. An old primary that has crashed since it stepped down may come back without that write.
  if (cause === "handover") return source.term === term + 1 && positionOf(formerMongod) !== undefined;
  const formerIsAway = !formerMongod || formerMongod.kind === "silent";
  return (
    formerIsAway &&
    lastWrite !== undefined &&
    includesWrite(winnerPosition, lastWrite, term) &&
    members.some(delaysCatchUp)
  );
}

const heartbeatOf = ({ config, source, primary }: PrimaryView): Heartbeat => ({
  setName: config.name,
  version: config.version,
  term: source.term,
  primaryHost: primary.entry.host,
  strangerId: unusedId(config.members),
});

/**
 * The next command that helps a newly elected primary to take writes, such as ending its catch-up phase. Undefined if none is needed
 * now.
 */
export function planForWinner(election: Election, view: PrimaryView): Proposal | undefined {
  const { primary, members, source, snapshot } = view;
  const { name } = primary;
  if (!source.writable) {
    const message = `Ask ${name} to end its catch-up phase, since it has every write that can be fetched.`;
    return mayEndCatchUp(election, view) ? onWinner(view, { kind: "end-catch-up" }, message) : undefined;
  }
  const hung = election.cause === "hung-disk" && election.former !== name ? election.former : undefined;
  const others = except(votersOf(members), primary).filter(({ entry }) => !entry.arbiter);
  const followers = others
    .filter((each) => each.mongod?.kind === "member" && each.name !== hung)
    .map((each) => each.name);
  if (followers.length === 0) return undefined;
  const heartbeat = heartbeatOf(view);
  if (election.cause === "silent-node" && name === snapshot.self && !election.heartbeatsHurried) {
    const message = `Have ${name} send heartbeats more often, until the other voters report their oplog positions to it.`;
    return onWinner(view, { kind: "hurry-heartbeats", followers, heartbeat }, message);
  }
  if (election.votersRedirected) return undefined;
  const lost = others
    .filter((each) => each.mongod?.kind === "silent" || each.name === hung)
    .map(({ entry }) => entry.host);
  return onWinner(
    view,
    { kind: "follow", followers, lost, hung, heartbeat },
    `Have the other voters fetch from ${name} now.`,
  );
}
