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
const POLLS_BEFORE_STEP_UP = 6;
const POLLS_FOR_WINNER = 10;

/** Connections to those of the members that have a pod with an address. */
export interface Peers {
  named(names: readonly string[]): Connection[];
  withIds(ids: readonly number[]): Connection[];
}

/** A step-down names a successor by itself, but may name a frozen one; then nobody would stand for ten seconds. */
async function ensureElection(local: Connection, successor: Connection, term: number): Promise<void> {
  for (let poll = 0; poll < POLLS_BEFORE_STEP_UP; poll++) {
    await sleep(ELECTION_POLL_MS);
    if ((await local.read<StatusDocument>({ replSetGetStatus: 1 })).term !== term) return;
  }
  await successor.run({ replSetStepUp: 1 }, 10 * PEER_MS);
}

function progressOf({ term = 0, members }: StatusDocument): Progress {
  return { term, position: parsePosition(members.find(({ self }) => self)?.optime) };
}

/**
 * A winner takes no writes until every member has answered a heartbeat or timed out, in case one has newer data. That is up to 10 s
 * when a node is dead, or when DNS still gives a restarted pod's old address.
 */
async function endCatchUp(local: Connection, peers: Peers, term: number): Promise<void> {
  for (let poll = 0; poll < POLLS_FOR_WINNER; poll++) {
    const own = await local.read<StatusDocument>({ replSetGetStatus: 1 });
    const [winner] = peers.withIds(own.members.filter(({ state }) => state === 1).map(({ _id }) => _id));
    if (winner) {
      const theirs = await winner.run<StatusDocument>({ replSetGetStatus: 1 }, PEER_MS);
      // The server refuses this once the catch-up has ended by itself, as it mostly has.
      if (holdsEveryWrite(progressOf(theirs), { ...progressOf(own), term }))
        await winner.run({ replSetAbortPrimaryCatchUp: 1 }, PEER_MS);
      return;
    }
    await sleep(ELECTION_POLL_MS);
  }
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
  if (successor) await ensureElection(local, successor, term).catch(() => undefined);
  await endCatchUp(local, peers, term).catch(() => undefined);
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
