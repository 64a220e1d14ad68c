import { setTimeout as sleep } from "node:timers/promises";
import { ownHost } from "../membership/mongods.js";
import type { MemberMongod, Outcome } from "../membership/types.js";
import type { Connection } from "./connection.js";
import type { StatusDocument } from "./documents.js";
import { APPLIED } from "./outcome.js";

const PEER_MS = 500;
const FREEZE_SECONDS = 10;
/** Writes are blocked for as long as the step-down waits for a secondary. */
const CATCH_UP_SECONDS = 3;
const ELECTION_POLL_MS = 50;
const POLLS_BEFORE_STEP_UP = 6;

/** A step-down names a successor by itself, but may name a frozen one; then nobody would stand for ten seconds. */
async function ensureElection(local: Connection, successor: Connection, term: number): Promise<void> {
  for (let poll = 0; poll < POLLS_BEFORE_STEP_UP; poll++) {
    await sleep(ELECTION_POLL_MS);
    if ((await local.read<StatusDocument>({ replSetGetStatus: 1 })).term !== term) return;
  }
  await successor.run({ replSetStepUp: 1 }, 10 * PEER_MS);
}

export async function handOver(
  local: Connection,
  [successor]: readonly Connection[],
  unfit: readonly Connection[],
  abstainMs: number,
  term: number,
): Promise<Outcome> {
  // A member that cannot be reached to be frozen is unlikely to win.
  await Promise.allSettled(unfit.map((member) => member.run({ replSetFreeze: FREEZE_SECONDS }, PEER_MS)));
  await local.run(
    { replSetStepDown: Math.ceil(abstainMs / 1000), secondaryCatchUpPeriodSecs: CATCH_UP_SECONDS },
    (CATCH_UP_SECONDS + 5) * 1000,
  );
  // The role is given up either way, and MongoDB's own election follows if this fails.
  if (successor) await ensureElection(local, successor, term).catch(() => undefined);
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
