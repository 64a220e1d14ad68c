// The steps that make secondaries replicate from the primary: after an election, and before their sync source leaves.
// Majority writes wait until the secondaries fetch from the primary.
import { APPLIED } from "../../core/outcome.js";
import type { MongodClient } from "../../io/mongo/client.js";
import { violatedAmong, requireState } from "./evidence.js";
import { heartbeatNow, type Heartbeat } from "./heartbeat.js";
import { QUICK_MS, type InvariantInputs, type StepKind } from "./kind.js";

export interface Follow {
  readonly kind: "follow";
  readonly followers: readonly string[];
  /** The hosts of the members that secondaries should stop syncing from, because those members are lost or leaving. */
  readonly lost: readonly string[];
  /** The pod of a former primary whose disk hangs. */
  readonly hung?: string;
  readonly heartbeat: Heartbeat;
}

function checkHeartbeat(
  { primaryHost, term, version, strangerId }: Heartbeat,
  circumstances: InvariantInputs,
): string[] {
  return requireState("primary", circumstances, ({ config, statuses, term: winnersTerm }) => {
    const own = config.members.find(({ id }) => statuses.some((each) => each.self && each.id === id));
    return violatedAmong({
      "members are sent to the primary, in its term": own?.host === primaryHost && term === winnersTerm,
      "the sidecar's heartbeat speaks for no member, and names no newer configuration":
        version === config.version && config.members.every(({ id }) => id !== strangerId),
    });
  });
}

/**
 * Makes each secondary whose sync source is lost or missing sync from the primary, and returns whether any secondary needed that. Each
 * secondary is asked for its sync source directly, since the primary learns of a change one heartbeat late.
 */
async function sendToPrimary(
  followers: readonly (MongodClient | undefined)[],
  { lost, primaryHost, heartbeat }: { lost: readonly string[]; primaryHost: string; heartbeat?: Heartbeat },
): Promise<boolean> {
  const move = async (follower?: MongodClient): Promise<boolean> => {
    const source = (await follower?.query<{ syncSourceHost?: string }>({ replSetGetStatus: 1 }, QUICK_MS))
      ?.syncSourceHost;
    if (!follower || source === undefined || (source !== "" && !lost.includes(source))) return false;
    // A secondary without a sync source waits for a heartbeat to show that the new primary is ahead, so its heartbeats are brought
    // forward. A secondary with a lost sync source would choose that source again, so it also gets replSetSyncFrom.
    const outcomes = await Promise.all([
      heartbeat && follower.run(heartbeatNow(heartbeat), QUICK_MS),
      source === "" ? undefined : follower.run({ replSetSyncFrom: primaryHost }, QUICK_MS),
    ]);
    return outcomes.some((outcome) => outcome?.result === "applied");
  };
  return (await Promise.all(followers.map(move))).includes(true);
}

export interface Redirect {
  readonly kind: "redirect";
  readonly followers: readonly string[];
  readonly leavers: readonly string[];
  readonly primaryHost: string;
}

/** Before members leave the set, the secondaries that sync from them get replSetSyncFrom with the primary's host. */
export const redirect: StepKind<Redirect> = {
  authority: "self",
  precondition: "primary",
  // Moving secondaries off a sync source that is about to leave only spares writers a short stall, so a failed attempt is not
  // repeated.
  retry: Infinity,
  weight: "normal",
  violations: (_change, circumstances) => requireState("primary", circumstances),
  send: async ({ followers, leavers, primaryHost }, { reach }) =>
    (await sendToPrimary(followers.map(reach), { lost: leavers, primaryHost })) ? APPLIED : { result: "unneeded" },
};

/**
 * Kills the oplog cursors on a former primary whose disk hangs. A secondary keeps that sync source for as long as its oplog cursor
 * stays open.
 */
async function endOplogCursors(hung?: MongodClient): Promise<void> {
  const found = await hung?.query<{ inprog: { opid: number }[] }>({ currentOp: 1, appName: "OplogFetcher" }, QUICK_MS);
  await Promise.all((found?.inprog ?? []).map(async ({ opid }) => hung?.run({ killOp: 1, op: opid }, QUICK_MS)));
}

export const followWinner: StepKind<Follow> = {
  authority: "any",
  precondition: "state",
  pods: "earlier",
  retry: 200,
  weight: "routine",
  effects: (_change, { result }) => ({ followers: result === "unneeded" ? "following" : "told" }),
  violations({ heartbeat, hung }, circumstances) {
    const { snapshot, target } = circumstances;
    return checkHeartbeat(heartbeat, circumstances).concat(
      violatedAmong({
        "oplog cursors are killed only on the local mongod, and never on the new primary":
          hung === undefined || (hung === snapshot.self && hung !== target),
      }),
    );
  },
  async send(change, { reach }) {
    const { followers, lost, heartbeat } = change;
    if (!(await sendToPrimary(followers.map(reach), { lost, heartbeat, primaryHost: heartbeat.primaryHost })))
      return { result: "unneeded" };
    if (change.hung !== undefined) await endOplogCursors(reach(change.hung));
    return APPLIED;
  },
};

/**
 * How long a secondary's replSetUpdatePosition can be stuck on an old primary's dead node. The new primary sends rapid heartbeats for
 * at most this long.
 */
const REPORT_WAITS_MS = 35_000;
const HEARTBEAT_EVERY_MS = 20;

async function reportsSentBy(follower?: MongodClient): Promise<number | undefined> {
  type Status = { metrics?: { repl?: { network?: { replSetUpdatePosition?: { num: number } } } } };
  const status = await follower?.query<Status>({ serverStatus: 1, wiredTiger: 0, tcmalloc: 0, locks: 0 }, QUICK_MS);
  return status?.metrics?.repl?.network?.replSetUpdatePosition?.num;
}

/**
 * Makes the new primary send heartbeats rapidly. Until a secondary's replSetUpdatePosition reports arrive, the primary learns
 * the secondary's position only from heartbeats, so each majority write waits for a heartbeat.
 */
export const hurryHeartbeats: StepKind<
  Pick<Follow, "followers" | "heartbeat"> & { readonly kind: "hurry-heartbeats" }
> = {
  authority: "self",
  precondition: "state",
  pods: "earlier",
  retry: Infinity,
  weight: "routine",
  effects: () => ({ heartbeatsHurried: true }),
  violations: ({ heartbeat }, circumstances) => checkHeartbeat(heartbeat, circumstances),
  async send({ followers, heartbeat }, { target, reach }) {
    let before: (number | undefined)[] = [];
    const allReport = async (): Promise<boolean> => {
      const counts = await Promise.all(followers.map((name) => reportsSentBy(reach(name))));
      const haveMoved = counts.every((count, index) => (count ?? 0) > (before[index] ?? Infinity));
      before = counts;
      return haveMoved;
    };
    return target.repeat(heartbeatNow(heartbeat), {
      everyMs: HEARTBEAT_EVERY_MS,
      forMs: REPORT_WAITS_MS,
      until: allReport,
    });
  },
};
