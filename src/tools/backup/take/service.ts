// The `backup run` command: writes oplog slices continuously, takes base backups and runs restore checks on their schedules, and deletes
// expired backups. The service keeps no state on disk apart from the backup store.
import { setTimeout as sleep } from "node:timers/promises";
import type { Cron } from "croner";
import type { Logger } from "pino";
import { InputError, messageOf } from "../../../core/values.js";
import { currentSpans, EMPTY_CATALOG, type Span } from "../decisions/catalog.js";
import { NotYetError } from "../decisions/guards.js";
import { formatWall } from "../decisions/position.js";
import {
  HOUR_MS,
  isBaseDue,
  isCheckDue,
  isUpkeepDue,
  nextSliceAt,
  type ServiceMemory,
  tipOf,
} from "../decisions/schedule.js";
import { NO_PROGRESS } from "../progress.js";
import { check, CheckFailure, describeCheckResult } from "../restore/check.js";
import type { Server } from "../server.js";
import type { Repository } from "../store/repository.js";
import type { DamageError } from "../store/store.js";
import { type BaseSource, describeBase, takeBase, withMember } from "./base.js";
import { isLockRecorded } from "./member.js";
import { serveMetrics } from "./metrics.js";
import { claimStore } from "./ownership.js";
import { lastCommitted, writeSlice } from "./slices.js";
import { keepUp } from "./upkeep.js";

const [POLL_MS, WAIT_MS, LOCK_POLL_MS, CLAIM_MS] = [1000, 2000, 10_000, 60_000];

export interface ServiceSettings {
  readonly source: BaseSource;
  readonly bases: Cron;
  readonly checks: Cron;
  readonly sliceSeconds: number;
  readonly keepDays: number;
  readonly port: number;
  readonly cacheGb: number;
}

export async function runService(
  connect: () => Server,
  repository: Repository,
  settings: ServiceSettings,
  log: Logger,
): Promise<void> {
  let [isOwner, needsNewClient, needsBase, lastCheckFailed] = [false, false, false, false];
  let [claimedAt, lockReadAt, lastBaseAt, lastCheckAt, lastUpkeepAt] = [0, 0, 0, 0, 0];
  let set = connect();
  let baseUnderWay: Promise<unknown> = Promise.resolve();
  /**
   * The oplog position at which the oplog slices of a new branch (a separate line of oplog history) begin, for as long as the branch has
   * neither a slice nor a base backup.
   */
  let start: Pick<Span, "branch" | "to"> | undefined;
  const endedSpans = new Set<string>();
  const memory = (): ServiceMemory => ({
    lastBaseAt,
    lastCheckAt,
    lastUpkeepAt,
    lastCheckFailed,
    needsBase,
    endedSpans,
  });
  const { failures, gaps, damage } = serveMetrics(() => (isOwner ? repository.catalog : EMPTY_CATALOG), settings.port);

  async function repeat(
    task: string,
    nextAfter: (startedAt: number) => number,
    maxBackOffMs: number,
    work: () => Promise<void>,
  ): Promise<never> {
    failures.inc({ task }, 0);
    for (let [failed, waitingFor] = [0, ""]; ;) {
      const startedAt = Date.now();
      let nextAt: number;
      try {
        await work();
        nextAt = nextAfter(startedAt);
        [failed, waitingFor] = [0, ""];
      } catch (error) {
        const waitMs = error instanceof NotYetError ? WAIT_MS : Math.min(maxBackOffMs, POLL_MS * 2 ** failed++);
        nextAt = Date.now() + waitMs;
        if (!(error instanceof NotYetError)) {
          failures.inc({ task });
          log.error({ task }, `The ${task} failed, and is tried again in ${waitMs / 1000} s: ${messageOf(error)}`);
        } else if (waitingFor !== error.message) log.warn({ task, reason: "waiting" }, (waitingFor = error.message));
      }
      await sleep(Math.max(0, nextAt - Date.now()));
    }
  }

  async function claim(): Promise<void> {
    const before = repository.catalog.owner ? repository.catalog : await repository.refresh();
    const { branch } = await claimStore(set, repository).catch((error: unknown) => {
      // The service stops counting as the backup store's owner only when its claim to the store is refused. A set or a store that does not
      // answer proves nothing.
      isOwner &&= !(error instanceof InputError) || error instanceof NotYetError;
      throw error;
    });
    [isOwner, claimedAt] = [true, Date.now()];
    const ended = currentSpans(before).at(-1);
    if (!ended || ended.branch === branch) return;
    gaps.inc();
    log.warn(
      { reason: "gap" },
      `The oplog does not go on from ${formatWall(ended.to.wall)}: it has rolled over, or the set was recovered or replaced. Times from then until the next base backup, which begins now, cannot be restored.`,
    );
  }

  /**
   * Writes one oplog slice at the end of the newest gapless range of the stored oplog, and of each such range that has a base backup. So a
   * slice that was lost is made again.
   */
  async function extendSpans(): Promise<"current" | "behind"> {
    const [newest, ...older] = currentSpans(repository.catalog).reverse();
    const branch = repository.catalog.owner?.branch ?? 0;
    // Oplog slices are written even before there is a base backup, since the oplog may roll over while the backup member is still syncing.
    if (!newest && start?.branch !== branch) start = await lastCommitted(set).then((to) => to && { branch, to });
    const tip = newest ?? start;
    const result = tip && (await writeSlice(set, repository, branch, tip.to));
    if (result === "ended") [claimedAt, start] = [0, undefined];
    let isBehind = result === "behind" || result === "ended";
    for (const span of older.filter((each) => each.bases.length > 0 && !endedSpans.has(tipOf(each)))) {
      const repair = await writeSlice(set, repository, branch, span.to);
      if (repair === "ended") endedSpans.add(tipOf(span));
      isBehind ||= repair === "behind";
    }
    return isBehind ? "behind" : "current";
  }

  async function writeSlices(): Promise<void> {
    // After a failure a new MongoDB client is made, which reads the password file and the CA file again.
    if (needsNewClient) {
      const old = set;
      set = connect();
      void baseUnderWay.then(() => old.close());
    }
    needsNewClient = true;
    await set.client.connect();
    do if (!isOwner || Date.now() - claimedAt > CLAIM_MS) await claim();
    while ((await extendSpans()) === "behind");
    needsNewClient = false;
  }

  async function takeBaseIfDue(): Promise<void> {
    const { source, bases } = settings;
    // A `backup now` command can be killed at any time, and no sidecar reports the `fsyncLock` that it leaves on the backup member.
    // `withMember` releases that lock.
    if (Date.now() - lockReadAt > LOCK_POLL_MS) {
      if (await isLockRecorded(repository, source.host))
        await withMember(set, repository, source.host, async () => undefined);
      lockReadAt = Date.now();
    }
    if (!isOwner || !isBaseDue(repository.catalog, bases, memory(), Date.now())) return;
    const taking = takeBase(set, repository, source, NO_PROGRESS);
    baseUnderWay = taking.catch(() => undefined);
    log.info({ task: "base" }, describeBase(await taking));
    [lastBaseAt, needsBase] = [Date.now(), false];
  }

  async function onDamage(error: DamageError): Promise<void> {
    damage.inc();
    log.warn({ reason: "damage" }, `${error.message} The times that need it are no longer listed.`);
    await repository.markDamaged(error);
  }

  async function checkIfDue(): Promise<void> {
    if (!isOwner || !isCheckDue(repository.catalog, settings.checks, memory(), Date.now())) return;
    await repository.refresh();
    const restorer = { repository, progress: NO_PROGRESS, cacheGb: settings.cacheGb };
    const result = await check(restorer, { repeatProof: false, onDamage }).catch((error: unknown) => {
      if (error instanceof CheckFailure && error.isMismatch) damage.inc();
      // After a failed restore check, one new base backup gives a fresh start. If the check fails on that one too, more base backups would
      // not help.
      needsBase ||= error instanceof CheckFailure && !lastCheckFailed;
      lastCheckFailed = true;
      throw error;
    });
    [lastCheckAt, lastCheckFailed] = [Date.now(), false];
    log.info({ task: "check" }, describeCheckResult(result));
  }

  async function keepUpIfDue(): Promise<void> {
    if (!isOwner || !isUpkeepDue(memory(), Date.now())) return;
    const startedAt = Date.now();
    await claimStore(set, repository);
    const count = await keepUp(repository, settings.keepDays, onDamage);
    lastUpkeepAt = startedAt;
    if (count > 0) log.info({ task: "retention" }, `Deleted ${count} objects that are no longer needed.`);
  }

  // Retention must not delete a base backup that a restore check is reading, so the two take turns.
  let turn: Promise<unknown> = Promise.resolve();
  const inTurn = (work: () => Promise<void>) => (): Promise<void> => {
    const done = turn.then(work);
    turn = done.catch(() => undefined);
    return done;
  };

  const sliceMs = 1000 * settings.sliceSeconds;
  const nextPoll = (startedAt: number): number => startedAt + POLL_MS;
  await Promise.all([
    repeat("slice", (startedAt) => nextSliceAt(repository.catalog, sliceMs, startedAt), sliceMs, writeSlices),
    repeat("base", nextPoll, HOUR_MS / 12, takeBaseIfDue),
    repeat("check", nextPoll, HOUR_MS, inTurn(checkIfDue)),
    repeat("retention", nextPoll, HOUR_MS, inTurn(keepUpIfDue)),
  ]);
}
