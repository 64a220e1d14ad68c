import { setTimeout as sleep } from "node:timers/promises";
import { holdsEveryWrite, type Progress } from "../membership/handover.js";
import { ownHost } from "../membership/mongods.js";
import type { Handover, MemberMongod, Outcome } from "../membership/types.js";
import type { Connection } from "./connection.js";
import { parsePosition, type StatusDocument } from "./documents.js";
import { APPLIED } from "./outcome.js";

const PEER_MS = 500;
const FREEZE_SECONDS = 10;
/** Writes are blocked for as long as the step-down waits for a secondary. */
const CATCH_UP_SECONDS = 3;
const ELECTION_POLL_MS = 50;
const STEP_UP_EVERY_MS = 300;
/** A new term means an election, whose winner may take a heartbeat to show. A step-up meanwhile would depose it. */
const WINNER_SHOWS_MS = 2500;
/** After this, MongoDB's own election timer takes over. */
const ELECTION_MS = 10_000;

/** Connections to those of the members that have a pod with an address. */
export interface Peers {
  named(names: readonly string[]): Connection[];
  withIds(ids: readonly number[]): Connection[];
}

const primariesIn = ({ members }: StatusDocument): number[] =>
  members.filter(({ state }) => state === 1).map(({ _id }) => _id);

/**
 * A step-down names a successor by itself, but may name a frozen one, and ours is refused for as long as it lacks the last write.
 * Then nobody would stand for ten seconds, by when this mongod may have stopped voting. Gives the first status that shows a winner.
 */
async function ensureElection(
  local: Connection,
  successor: Connection,
  term: number,
): Promise<StatusDocument | undefined> {
  const deadline = performance.now() + ELECTION_MS;
  let stepUpAt = performance.now() + STEP_UP_EVERY_MS;
  let latestTerm: number | undefined = term;
  while (performance.now() < deadline) {
    await sleep(ELECTION_POLL_MS);
    const own = await local.read<StatusDocument>({ replSetGetStatus: 1 });
    if (own.term !== term && primariesIn(own).length > 0) return own;
    if (own.term !== latestTerm) stepUpAt = performance.now() + WINNER_SHOWS_MS;
    latestTerm = own.term;
    if (performance.now() < stepUpAt) continue;
    await successor.run({ replSetStepUp: 1 }, 10 * PEER_MS).catch(() => undefined);
    stepUpAt = performance.now() + STEP_UP_EVERY_MS;
  }
  return undefined;
}

function progressOf({ term = 0, members }: StatusDocument): Progress {
  return { term, position: parsePosition(members.find(({ self }) => self)?.optime) };
}

/**
 * A winner takes no writes until every member has answered a heartbeat or timed out, in case one has newer data. That is up to 10 s
 * when a node is dead, or when DNS still gives a restarted pod's old address.
 */
async function endCatchUp(own: StatusDocument, peers: Peers, term: number): Promise<void> {
  const [winner] = peers.withIds(primariesIn(own));
  if (!winner) return;
  const theirs = await winner.run<StatusDocument>({ replSetGetStatus: 1 }, PEER_MS);
  // The server refuses this once the catch-up has ended by itself, as it mostly has.
  if (holdsEveryWrite(progressOf(theirs), { ...progressOf(own), term }))
    await winner.run({ replSetAbortPrimaryCatchUp: 1 }, PEER_MS);
}

export async function handOver(local: Connection, peers: Peers, step: Handover, term: number): Promise<Outcome> {
  // A member that cannot be reached to be frozen is unlikely to win.
  await Promise.allSettled(
    peers.named(step.freeze).map((member) => member.run({ replSetFreeze: FREEZE_SECONDS }, PEER_MS)),
  );
  await local.run(
    { replSetStepDown: Math.ceil(step.abstainMs / 1000), secondaryCatchUpPeriodSecs: CATCH_UP_SECONDS },
    (CATCH_UP_SECONDS + 5) * 1000,
  );
  // The role is given up either way, and MongoDB finishes the election itself if these fail.
  const [successor] = peers.named([step.successor]);
  const elected = successor && (await ensureElection(local, successor, term).catch(() => undefined));
  if (elected) await endCatchUp(elected, peers, term).catch(() => undefined);
  return APPLIED;
}

/** Each follower is asked itself: the primary learns whom a member syncs from a heartbeat late. */
export async function redirect(
  primary: MemberMongod,
  followers: readonly Connection[],
  leavers: readonly string[],
): Promise<Outcome> {
  const results = await Promise.allSettled(
    followers.map(async (follower) => {
      const { syncSourceHost = "" } = await follower.run<StatusDocument>({ replSetGetStatus: 1 }, PEER_MS);
      if (!leavers.includes(syncSourceHost)) return false;
      await follower.run({ replSetSyncFrom: ownHost(primary) }, PEER_MS);
      return true;
    }),
  );
  return results.some((result) => result.status === "fulfilled" && result.value) ? APPLIED : { result: "unneeded" };
}
