// `backup run`: writes slices continuously, takes bases and runs checks on their schedules, and deletes expired backups.
// The service keeps no state on disk apart from the store.
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cron } from "croner";
import type { Logger } from "pino";
import { Counter, Gauge, Registry } from "prom-client";
import { CODE } from "../../io/mongo/codes.js";
import { messageOf } from "../../core/values.js";
import { describeBase, takeBase } from "./base.js";
import { type Catalog, formatWall, oldestFirst, spansOf } from "./catalog.js";
import { DAY_MS, type Repository } from "./repository.js";
import type { Server } from "./server.js";
import { requireOwnStore, writeSlice } from "./slices.js";
import { describeCheckResult, verify } from "./verify.js";

const [POLL_MS, RETENTION_MS, LONGEST_BACK_OFF_MS] = [1000, 3_600_000, 3_600_000];

export interface Schedule {
  readonly bases: Cron;
  readonly checks: Cron;
  readonly sliceSeconds: number;
  readonly keepDays: number;
  readonly port: number;
}

const ignoreProgress = (): void => undefined;
const newestBase = (catalog: Catalog): number | undefined => oldestFirst(catalog).at(-1)?.end.wall;
const newestCheck = ({ checks }: Catalog): number | undefined => checks.map(({ to }) => to).sort((a, b) => b - a)[0];

/** Whether a scheduled time has passed since `last`. A run that was missed, as while the pod was down, is therefore made up for. */
function isDue(cron: Cron, last: number | undefined): boolean {
  return last === undefined || (cron.nextRun(new Date(last))?.getTime() ?? Infinity) <= Date.now();
}

function metricsOf(repository: Repository): { registry: Registry; failures: Counter<"task">; gaps: Counter } {
  const registry = new Registry();
  const named = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
    name: `mongo_sidecar_backup_${name}`,
    help,
    registers: [registry],
  });
  const age = (name: string, help: string, newest: (catalog: Catalog) => number | undefined): Gauge =>
    new Gauge({
      ...named(`${name}_age_seconds`, help),
      collect() {
        this.set((Date.now() - (newest(repository.catalog) ?? -Infinity)) / 1000);
      },
    });
  age("slice", "Seconds since the newest time that can be restored", (catalog) => spansOf(catalog).at(-1)?.to.wall);
  age("base", "Seconds since the newest base", newestBase);
  age("checked", "Seconds since the newest time that a check has restored", newestCheck);
  return {
    registry,
    failures: new Counter({ ...named("failures_total", "Failed attempts"), labelNames: ["task"] }),
    gaps: new Counter(named("gaps_total", "Times that the chain of slices could not be continued")),
  };
}

export async function runService(
  connect: () => Server,
  repository: Repository,
  schedule: Schedule,
  log: Logger,
): Promise<void> {
  const { registry, failures, gaps } = metricsOf(repository);
  createServer((_request, response) => {
    void registry.metrics().then((text) => response.setHeader("Content-Type", registry.contentType).end(text));
  }).listen(schedule.port);

  let set = connect();
  /** The last oplog positions, as JSON, of the chains of slices that the set's oplog can no longer continue. */
  const endedChains = new Set<string>();
  let [isStoreListed, loginWasRefused, needsBase, lastCheckFailed] = [false, false, false, false];
  // When this process last ran each task. The times in the store are not enough: an idle set writes to its oplog only every ten seconds,
  // so a backup's last entry may be older than the time at which the backup was due.
  let [lastBaseAt, lastCheckAt, lastRetentionAt] = [0, 0, 0];
  const lastRunAt = (stored: number | undefined, ranAt: number): number | undefined =>
    stored && Math.max(stored, ranAt);

  async function repeat(
    task: string,
    everyMs: number,
    maxBackOffMs: number,
    work: () => Promise<void>,
  ): Promise<never> {
    failures.inc({ task }, 0);
    for (let failed = 0; ;) {
      const startedAt = Date.now();
      try {
        await work();
        failed = 0;
        await sleep(Math.max(0, startedAt + everyMs - Date.now()));
      } catch (error) {
        const waitMs = Math.min(maxBackOffMs, POLL_MS * 2 ** failed++);
        failures.inc({ task });
        loginWasRefused ||= (error as { code?: unknown }).code === CODE.authenticationFailed;
        log.error({ task }, `The ${task} failed, and is tried again in ${waitMs / 1000} s: ${messageOf(error)}`);
        await sleep(waitMs);
      }
    }
  }

  /**
   * Extends every span of restorable times for as long as the oplog allows, until the span meets the next. A slice that has been lost
   * from the store is thereby written again.
   */
  async function writeSlices(): Promise<void> {
    // After a refused login, make a new client, because the password in the password file may have changed.
    if (loginWasRefused) {
      const oldConnection = set;
      [set, loginWasRefused] = [connect(), false];
      void oldConnection.client.close().catch(() => undefined);
    }
    // A MongoClient whose first connection has failed does not try again by itself.
    await set.client.connect();
    if (!isStoreListed) await requireOwnStore(set, await repository.refresh());
    isStoreListed = true;
    for (;;) {
      const spans = spansOf(repository.catalog);
      const span = spans.find(({ to }) => !endedChains.has(JSON.stringify(to)));
      if (!span) return;
      const result = await writeSlice(set, repository, span.to);
      if (result === "current") return;
      if (result !== "ended") continue;
      endedChains.add(JSON.stringify(span.to));
      if (span !== spans.at(-1)) continue;
      gaps.inc();
      log.warn(
        { reason: "gap" },
        `The oplog does not go on from ${formatWall(span.to.wall)}: it has rolled over, or the set was recovered or restored. Times from then until the next base, which begins now, cannot be restored.`,
      );
    }
  }

  async function takeBaseIfDue(): Promise<void> {
    if (!isStoreListed) return;
    const hasEnded = endedChains.has(JSON.stringify(spansOf(repository.catalog).at(-1)?.to));
    if (needsBase || hasEnded || isDue(schedule.bases, lastRunAt(newestBase(repository.catalog), lastBaseAt))) {
      const taken = await takeBase(set, repository, ignoreProgress);
      [lastBaseAt, needsBase] = [Date.now(), false];
      log.info({ task: "base" }, describeBase(taken));
    }
  }

  async function checkIfDue(): Promise<void> {
    const { catalog } = repository;
    if (
      !isStoreListed ||
      catalog.bases.length === 0 ||
      !isDue(schedule.checks, lastRunAt(newestCheck(catalog), lastCheckAt))
    )
      return;
    await repository.refresh();
    const onDamage = (error: Error): void => {
      needsBase = true;
      log.warn({ reason: "damage" }, `${error.message} A new base is taken.`);
    };
    const verified = await verify(repository, onDamage, ignoreProgress).catch((error: unknown) => {
      // A schema change during a dump can spoil the base, so take one new base. If its check fails too, the fault is elsewhere.
      needsBase ||= !lastCheckFailed;
      lastCheckFailed = true;
      throw error;
    });
    [lastCheckAt, lastCheckFailed] = [Date.now(), false];
    log.info({ task: "check" }, describeCheckResult(verified));
  }

  async function deleteExpiredIfDue(): Promise<void> {
    if (
      !isStoreListed ||
      (lastRetentionAt > Math.max(lastBaseAt, lastCheckAt) && Date.now() - lastRetentionAt < RETENTION_MS)
    )
      return;
    const startedAt = Date.now();
    const count = await repository.deleteBefore(startedAt - schedule.keepDays * DAY_MS);
    lastRetentionAt = startedAt;
    if (count > 0) log.info({ task: "retention" }, `Deleted ${count} objects that are no longer needed.`);
  }

  const sliceMs = 1000 * schedule.sliceSeconds;
  await Promise.all([
    repeat("slice", sliceMs, sliceMs, writeSlices),
    repeat("base", POLL_MS, LONGEST_BACK_OFF_MS / 4, takeBaseIfDue),
    repeat("check", POLL_MS, LONGEST_BACK_OFF_MS, checkIfDue),
    repeat("retention", POLL_MS, LONGEST_BACK_OFF_MS, deleteExpiredIfDue),
  ]);
}
