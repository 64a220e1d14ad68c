// `backup run`: slices all the time, bases and checks on their schedules, and retention. It remembers nothing that the store lacks.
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
import { describeVerified, verify } from "./verify.js";

const [LOOK_MS, RETENTION_MS, LONGEST_BACK_OFF_MS] = [1000, 3_600_000, 3_600_000];

export interface Schedule {
  readonly bases: Cron;
  readonly checks: Cron;
  readonly sliceSeconds: number;
  readonly keepDays: number;
  readonly port: number;
}

const unseen = (): void => undefined;
const newestBase = (catalog: Catalog): number | undefined => oldestFirst(catalog).at(-1)?.end.wall;
const newestCheck = ({ checks }: Catalog): number | undefined => checks.map(({ to }) => to).sort((a, b) => b - a)[0];

/** A time that was missed, as while the pod was down, is made up for. */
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
  age("slice", "Since the newest time that can be restored", (catalog) => spansOf(catalog).at(-1)?.to.wall);
  age("base", "Since the newest base", newestBase);
  age("checked", "Since the newest time that a check has restored", newestCheck);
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
  /** The tips of chains that cannot be continued. */
  const ended = new Set<string>();
  let [isListed, isRefused, needsBase, checksFail] = [false, false, false, false];
  // An idle set writes its oplog only every ten seconds, so a backup's own time may be before the time that it was due.
  let [basedAt, checkedAt, tidiedAt] = [0, 0, 0];
  const since = (stored: number | undefined, own: number): number | undefined => stored && Math.max(stored, own);

  async function repeat(task: string, everyMs: number, mostMs: number, work: () => Promise<void>): Promise<never> {
    failures.inc({ task }, 0);
    for (let failed = 0; ;) {
      const startedAt = Date.now();
      try {
        await work();
        failed = 0;
        await sleep(Math.max(0, startedAt + everyMs - Date.now()));
      } catch (error) {
        const waitMs = Math.min(mostMs, LOOK_MS * 2 ** failed++);
        failures.inc({ task });
        isRefused ||= (error as { code?: unknown }).code === CODE.authenticationFailed;
        log.error({ task }, `The ${task} failed, and is tried again in ${waitMs / 1000} s: ${messageOf(error)}`);
        await sleep(waitMs);
      }
    }
  }

  /** Every span is continued while the oplog allows, so that it meets the next: a slice that has been lost is made again. */
  async function slice(): Promise<void> {
    // The password in its file may have changed.
    if (isRefused) {
      const refused = set;
      [set, isRefused] = [connect(), false];
      void refused.client.close().catch(() => undefined);
    }
    // A client whose first connection has failed makes no other by itself.
    await set.client.connect();
    if (!isListed) await requireOwnStore(set, await repository.refresh());
    isListed = true;
    for (;;) {
      const spans = spansOf(repository.catalog);
      const span = spans.find(({ to }) => !ended.has(JSON.stringify(to)));
      if (!span) return;
      const result = await writeSlice(set, repository, span.to);
      if (result === "current") return;
      if (result !== "ended") continue;
      ended.add(JSON.stringify(span.to));
      if (span !== spans.at(-1)) continue;
      gaps.inc();
      log.warn(
        { reason: "gap" },
        `The oplog does not go on from ${formatWall(span.to.wall)}: it has rolled over, or the set was recovered or restored. Times from then until the next base, which begins now, cannot be restored.`,
      );
    }
  }

  async function base(): Promise<void> {
    if (!isListed) return;
    const hasEnded = ended.has(JSON.stringify(spansOf(repository.catalog).at(-1)?.to));
    if (needsBase || hasEnded || isDue(schedule.bases, since(newestBase(repository.catalog), basedAt))) {
      const taken = await takeBase(set, repository, unseen);
      [basedAt, needsBase] = [Date.now(), false];
      log.info({ task: "base" }, describeBase(taken));
    }
  }

  async function check(): Promise<void> {
    const { catalog } = repository;
    if (!isListed || catalog.bases.length === 0 || !isDue(schedule.checks, since(newestCheck(catalog), checkedAt)))
      return;
    await repository.refresh();
    const onDamage = (error: Error): void => {
      needsBase = true;
      log.warn({ reason: "damage" }, `${error.message} A new base is taken.`);
    };
    const verified = await verify(repository, onDamage, unseen).catch((error: unknown) => {
      // A change of schema during a dump can spoil it. If a second base fails too, the fault is elsewhere.
      needsBase ||= !checksFail;
      checksFail = true;
      throw error;
    });
    [checkedAt, checksFail] = [Date.now(), false];
    log.info({ task: "check" }, describeVerified(verified));
  }

  async function retention(): Promise<void> {
    if (!isListed || (tidiedAt > Math.max(basedAt, checkedAt) && Date.now() - tidiedAt < RETENTION_MS)) return;
    const startedAt = Date.now();
    const count = await repository.deleteBefore(startedAt - schedule.keepDays * DAY_MS);
    tidiedAt = startedAt;
    if (count > 0) log.info({ task: "retention" }, `Deleted ${count} objects that are no longer needed.`);
  }

  const sliceMs = 1000 * schedule.sliceSeconds;
  await Promise.all([
    repeat("slice", sliceMs, sliceMs, slice),
    repeat("base", LOOK_MS, LONGEST_BACK_OFF_MS / 4, base),
    repeat("check", LOOK_MS, LONGEST_BACK_OFF_MS, check),
    repeat("retention", LOOK_MS, LONGEST_BACK_OFF_MS, retention),
  ]);
}
