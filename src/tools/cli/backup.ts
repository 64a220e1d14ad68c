// The `backup` commands. They are bundled as a separate program, dist/backup.mjs, which is loaded only to run a backup command.
import { fileURLToPath } from "node:url";
import { type Command, Option } from "commander";
import { pino } from "pino";
import manifest from "../../../package.json" with { type: "json" };
import { describeBase, takeBase } from "../backup/base.js";
import { type Catalog, describeSpans, formatWall, oldestFirst, spansOf } from "../backup/catalog.js";
import { collectionsOf } from "../backup/collections.js";
import { openStore, parseSchedule, parseTime } from "../backup/input.js";
import { install } from "../backup/install.js";
import { formatBytes, progressOn } from "../backup/progress.js";
import { Repository } from "../backup/repository.js";
import { restore } from "../backup/restore.js";
import { Server } from "../backup/server.js";
import { runService } from "../backup/service.js";
import { describeCheckResult, verify } from "../backup/verify.js";
import { decimal, InputError, integer, messageOf, parseValue } from "../../core/values.js";
import { withoutControlCharacters } from "../../report/text.js";
import { readAccess } from "../../io/settings/settings.js";
import { alignColumns } from "./table.js";
import { newProgram, runToExit } from "./exit.js";

const SOCKET_TIMEOUT_MS = 30_000;
const { env } = process;
// The AWS SDK warns that its later versions will need a newer Node. The SDK is bundled, so a user can do nothing about that.
env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
const progress = progressOn(process.stderr);

type Options = Record<
  "store" | "time" | "schedule" | "checkSchedule" | "keepDays" | "sliceSeconds" | "port",
  string
> & {
  readonly uri?: string;
  readonly base?: string;
  readonly json?: boolean;
  readonly startOver?: boolean;
  readonly ifEmpty?: boolean;
};

function serverOf({ uri }: Options, socketTimeoutMS?: number): Server {
  if (uri && /^[^/]*\/\/[^:/]*:.*@|password=/i.test(uri))
    throw new InputError("Anyone on this machine can read --uri. Put a URI that has a password in MONGODB_URI.");
  const given = uri ?? env.MONGODB_URI;
  if (!given?.trim()) throw new InputError("Name the replica set with --uri or MONGODB_URI.");
  return Server.at(given, readAccess(env), { socketTimeoutMS });
}

interface Listing {
  readonly bases: readonly { id: string; time: string; bytes: number; server: string; checkedTo?: string }[];
  readonly spans: readonly { from: string; to: string }[];
}

function listOf(catalog: Catalog): Listing {
  const bases = oldestFirst(catalog).map(({ id, end, bytes, server }) => {
    const checked = Math.max(...catalog.checks.filter(({ base }) => base === id).map(({ to }) => to));
    return { id, time: formatWall(end.wall), bytes, server, checkedTo: checked > 0 ? formatWall(checked) : undefined };
  });
  return {
    bases,
    spans: spansOf(catalog).map(({ from, to }) => ({ from: formatWall(from.wall), to: formatWall(to.wall) })),
  };
}

function tableOf(catalog: Catalog): string {
  const { bases } = listOf(catalog);
  const rows = bases.map(({ id, time, bytes, server, checkedTo }) => [
    id,
    time,
    formatBytes(bytes),
    server,
    checkedTo ?? "-",
  ]);
  const table =
    rows.length > 0 ? [...alignColumns([["BASE", "TIME", "SIZE", "MONGODB", "CHECKED TO"], ...rows]), ""] : [];
  return [...table, describeSpans(catalog)].join("\n");
}

const program = newProgram("mongo-k8s-sidecar", manifest.version);
const backup = program
  .command("backup")
  .description("Backs up a replica set with MongoDB's tools, and restores it to a time.");

/** Defines a `backup` subcommand, which prints the text that `act` returns. A refusal exits with 2, and a failure with 1. */
function command(
  name: string,
  description: string,
  act: (repository: Repository, options: Options) => Promise<string>,
): Command {
  const store = new Option("--store <place>", "a directory, or s3://BUCKET/PATH")
    .env("MONGO_BACKUP_STORE")
    .makeOptionMandatory();
  return backup
    .command(name)
    .description(description)
    .addOption(store)
    .action(async (options: Options) => {
      const clearProgress = (): unknown => process.stderr.isTTY && process.stderr.clearLine(0);
      try {
        console.log(await act(new Repository(openStore(options.store, env)), options).finally(clearProgress));
      } catch (error) {
        if (error instanceof InputError) throw error;
        console.error(`Failed: ${withoutControlCharacters(messageOf(error))}`);
        process.exitCode = 1;
      }
    });
}

const URI_OPTION = ["--uri <uri>", "the replica set, without a password (default: MONGODB_URI)"] as const;
const warn = ({ message }: Error): void => console.error(message);

command("now", "take a base", async (repository, options) => {
  const set = serverOf(options, SOCKET_TIMEOUT_MS);
  await repository.refresh();
  return describeBase(await takeBase(set, repository, progress));
}).option(...URI_OPTION);

command("list", "list the bases, and the times that can be restored", async (repository, { json }) => {
  const catalog = await repository.refresh();
  return json ? JSON.stringify(listOf(catalog), undefined, 2) : tableOf(catalog);
}).option("--json", "print JSON");

command("verify", "restore the newest time into a scratch mongod under TMPDIR, and validate it", async (repository) => {
  if ((await repository.refresh()).bases.length === 0) throw new InputError(describeSpans(repository.catalog));
  return describeCheckResult(await verify(repository, warn, progress));
});

command("restore", "restore a time into a set that has no data", async (repository, options) => {
  const [time, target] = [parseTime(options.time), serverOf(options)];
  if (options.ifEmpty && !(await target.marker.findOne()) && (await collectionsOf(target)).length > 0)
    return "The set has data, so nothing was restored.";
  await repository.refresh();
  const plan = await restore(
    target,
    repository,
    { time, base: options.base, startOver: options.startOver, onDamage: warn },
    progress,
  );
  return `Restored ${formatWall(plan.time)}, from the base ${plan.base.id} and ${plan.slices.length} slices.`;
})
  .option(...URI_OPTION)
  .requiredOption("--time <time>", "with its zone, as in 2026-03-01T14:05:00Z; or latest")
  .option("--base <id>", "the base to start from (default: the newest that leads to the time)")
  .option("--if-empty", "do nothing if the set has data, unless a restore into it is unfinished")
  .option("--start-over", "delete what an unfinished restore has left in the set");

command("run", "keep taking slices, bases and checks, and delete what has expired", async (repository, options) => {
  const schedule = {
    bases: parseSchedule("--schedule", options.schedule),
    checks: parseSchedule("--check-schedule", options.checkSchedule),
    keepDays: parseValue("--keep-days", options.keepDays, decimal(0, 36_500, "a number of days")),
    sliceSeconds: parseValue("--slice-seconds", options.sliceSeconds, decimal(0.1, 3600, "a number of seconds")),
    port: parseValue("--port", options.port, integer(0, 65_535, "a port")),
  };
  const log = pino({
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  await runService(() => serverOf(options, SOCKET_TIMEOUT_MS), repository, schedule, log);
  return "";
})
  .option(...URI_OPTION)
  .option("--schedule <cron>", "when to take a base, in UTC", "0 2 * * *")
  .option("--check-schedule <cron>", "when to check, in UTC", "0 4 * * *")
  .option("--keep-days <days>", "how far back a restore must reach", "7")
  .option("--slice-seconds <seconds>", "the time between slices", "10")
  .option("--port <port>", "where to serve metrics", "9928");

backup
  .command("install", { hidden: true })
  .argument("<directory>")
  .action((directory: string) => install(directory, fileURLToPath(import.meta.url)));

// A container's first process (PID 1) gets no default signal handlers, so it must exit on these signals itself.
for (const signal of ["SIGTERM", "SIGINT"] as const) process.on(signal, () => process.exit(1));
await runToExit(program);
