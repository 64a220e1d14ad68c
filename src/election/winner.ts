// What follows a won election: end the winner's catch-up, bring the other voters to it, and keep them heard.
import { unusedId } from "../core/configuration.js";
import { comparePositions, positionOf, refuses } from "../core/mongod.js";
import { except, votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, PrimaryView } from "../core/view.js";
import type { Heartbeat } from "../executor/steps/heartbeat.js";
import { propose, type Proposal } from "../executor/step.js";
import type { Change } from "../executor/table.js";
import type { Election } from "./election.js";
import { includes } from "./lost-primary.js";

function onWinner({ primary, config, source }: PrimaryView, change: Change, message: string): Proposal {
  const precondition = { kind: "state", state: "primary", setId: config.setId, term: source.term } as const;
  return propose({ target: primary.name, precondition, change }, "handover", message, [primary.name]);
}

/** A heartbeat to a port that refuses fails at once. */
const keepsWinnerWaiting = ({ mongod }: MemberView): boolean =>
  !mongod || (mongod.kind === "silent" && !refuses(mongod));

/**
 * A new primary takes no writes until every member has answered a heartbeat or timed out, and it has fetched any newer data.
 * That is up to 10 s when a node is dead, and has no end when the newer data is on a disk that hangs.
 */
function mayEndCatchUp(
  { cause, former, term, lastWrite }: Election,
  { source, members, snapshot }: PrimaryView,
): boolean {
  const has = positionOf(source);
  const old = former === undefined ? undefined : mongodOf(former, snapshot);
  const hangs = cause === "hung-disk" && old?.kind === "member" && old.term < source.term;
  const others = members.flatMap(({ name }) =>
    hangs && name === former ? [] : (positionOf(mongodOf(name, snapshot)) ?? []),
  );
  if (!has || others.some((other) => comparePositions(has, other) < 0)) return false;
  if (cause === "hung-disk") return hangs;
  // After a handover the old primary shows its writes, but one that has crashed since may come back without the last.
  if (cause === "handover") return source.term === term + 1 && positionOf(old) !== undefined;
  const isAway = !old || old.kind === "silent";
  return isAway && lastWrite !== undefined && includes(has, lastWrite, term) && members.some(keepsWinnerWaiting);
}

const heartbeatOf = ({ config, source, primary }: PrimaryView): Heartbeat => ({
  setName: config.name,
  version: config.version,
  term: source.term,
  primaryHost: primary.entry.host,
  strangerId: unusedId(config.members),
});

/** The next step for a winner, or undefined if there is none to take now. */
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
  if (election.cause === "silent-node" && name === snapshot.self && !election.hurried) {
    const message = `Bring the heartbeats of ${name} forward until the other voters report their positions to it.`;
    return onWinner(view, { kind: "hurry-heartbeats", followers, heartbeat }, message);
  }
  if (election.followed) return undefined;
  const lost = others
    .filter((each) => each.mongod?.kind === "silent" || each.name === hung)
    .map(({ entry }) => entry.host);
  return onWinner(
    view,
    { kind: "follow", followers, lost, hung, heartbeat },
    `Have the other voters fetch from ${name} now.`,
  );
}
