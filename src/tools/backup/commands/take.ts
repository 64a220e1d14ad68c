// The commands that write to a backup store: `backup now`, `run`, `verify` and `take-over`.
import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { pino } from "pino";
import { decimal, InputError, integer, parseValue } from "../../../core/values.js";
import { parseMember, parseSchedule } from "../input.js";
import { check, describeCheckResult } from "../restore/check.js";
import { type BaseSource, describeBase, takeBase } from "../take/base.js";
import { takeOverStore } from "../take/ownership.js";
import { runService } from "../take/service.js";
import { cacheOption, CHECK_CACHE_GB, progress, serverOf, storeCommand, uriOption } from "./common.js";

const SOCKET_TIMEOUT_MS = 30_000;

interface SourceOptions {
  readonly uri?: string;
  readonly member?: string;
  readonly dbpath?: string;
  readonly lockVoter?: boolean;
}

type RunOptions = SourceOptions &
  Record<"schedule" | "checkSchedule" | "keepDays" | "sliceSeconds" | "port", string> & { readonly cacheGb?: number };

function sourceOf({ member, dbpath, lockVoter = false }: SourceOptions): BaseSource {
  if (!member?.trim() || !dbpath?.trim())
    throw new InputError(
      "A base backup is a copy of one member's files. Add a hidden member without a vote to the set, run this command where its data directory " +
        "can be read, and name both: --member HOST:PORT and --dbpath DIR, or MONGO_BACKUP_MEMBER and MONGO_BACKUP_DBPATH. See docs/backups.md.",
    );
  return { host: parseMember(member), dbPath: resolve(dbpath.trim()), mayLockVoter: lockVoter };
}

const withSourceOptions = (command: Command): Command =>
  command
    .addOption(uriOption())
    .addOption(
      new Option("--member <host:port>", "the hidden member whose files are copied").env("MONGO_BACKUP_MEMBER"),
    )
    .addOption(
      new Option("--dbpath <directory>", "that member's data directory, as seen from here").env("MONGO_BACKUP_DBPATH"),
    )
    .option("--lock-voter", "lock the member even if it has a vote, which can stop writes");

export function addTakingCommands(backup: Command): void {
  const now = storeCommand<SourceOptions>(backup, "now", async (repository, options) => {
    const source = sourceOf(options);
    return describeBase(await takeBase(serverOf(options, SOCKET_TIMEOUT_MS), repository, source, progress));
  });
  withSourceOptions(now).description("take a base");

  const run = storeCommand<RunOptions>(backup, "run", async (repository, options) => {
    const settings = {
      source: sourceOf(options),
      bases: parseSchedule("--schedule", options.schedule),
      checks: parseSchedule("--check-schedule", options.checkSchedule),
      keepDays: parseValue("--keep-days", options.keepDays, decimal(0, 36_500, "a number of days")),
      sliceSeconds: parseValue("--slice-seconds", options.sliceSeconds, decimal(0.1, 3600, "a number of seconds")),
      port: parseValue("--port", options.port, integer(0, 65_535, "a port")),
      cacheGb: options.cacheGb ?? CHECK_CACHE_GB,
    };
    const log = pino({
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    });
    await runService(() => serverOf(options, SOCKET_TIMEOUT_MS), repository, settings, log);
    return "";
  });
  withSourceOptions(run)
    .description(
      "keep copying the oplog, taking base backups and checking that they restore, and delete what has expired",
    )
    .option("--schedule <cron>", "when to take a base backup, in UTC", "0 2 * * *")
    .option("--check-schedule <cron>", "when to check that the backups restore, in UTC", "0 4 * * *")
    .option("--keep-days <days>", "how far back a restore must reach", "7")
    .option("--slice-seconds <seconds>", "the longest time between oplog slices", "10")
    .option("--port <port>", "where to serve metrics", "9928")
    .addOption(cacheOption());

  storeCommand<{ cacheGb?: number }>(backup, "verify", async (repository, { cacheGb = CHECK_CACHE_GB }) => {
    await repository.refresh();
    const options = { repeatProof: true, onDamage: repository.markDamaged.bind(repository) };
    return describeCheckResult(await check({ repository, progress, cacheGb }, options));
  })
    .description(
      "prove that the oplog slices lead from one base backup to the next, and restore the newest time, under TMPDIR",
    )
    .addOption(cacheOption());

  storeCommand<SourceOptions>(backup, "take-over", async (repository, options) => {
    const { hosts } = await takeOverStore(serverOf(options, SOCKET_TIMEOUT_MS), repository);
    return `The store now belongs to ${hosts.join(", ")}. The backups in it stay restorable until they expire.`;
  })
    .description("make this set the backup store's owner, in place of the set that it has replaced")
    .addOption(uriOption());
}
