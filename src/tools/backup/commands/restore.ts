// The `backup restore` command: into a directory, into an empty set, or one collection or database into a live set.
import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { InputError } from "../../../core/values.js";
import { collectionsOf } from "../collections.js";
import { type OnlyMode, parseScope, scopeAs } from "../decisions/only.js";
import { parseMoment } from "../input.js";
import { restoreIntoEmptySet } from "../restore/into-empty-set.js";
import { restoreIntoLiveSet } from "../restore/into-live-set.js";
import { describeRestored, findDestination, type Restored, type Restorer } from "../restore/restore.js";
import { contentsOfDirectory, restoreToDirectory, type WholeRestore } from "../restore/to-directory.js";
import type { Repository } from "../store/repository.js";
import { cacheOption, progress, say, serverOf, storeCommand, uriOption, warn } from "./common.js";

interface RestoreOptions {
  readonly time: string;
  readonly uri?: string;
  readonly base?: string;
  readonly toDirectory?: string;
  readonly only?: string;
  readonly as?: string;
  readonly merge?: boolean;
  readonly replace?: boolean;
  readonly ifEmpty?: boolean;
  readonly startOver?: boolean;
  readonly withoutUsers?: boolean;
  readonly cacheGb?: number;
}

interface Target {
  hasData(): Promise<boolean>;
  restore(restorer: Restorer, request: WholeRestore): Promise<Restored>;
}

function targetOf(options: RestoreOptions): Target {
  const { toDirectory, only, as, merge, replace } = options;
  if (only === undefined && (as !== undefined || merge || replace))
    throw new InputError("--as, --merge and --replace need --only.");
  if (toDirectory !== undefined) {
    if (!toDirectory.trim()) throw new InputError("--to-directory names no directory.");
    const directory = resolve(toDirectory.trim());
    return {
      hasData: async () => (await contentsOfDirectory(directory)).length > 0,
      restore: (restorer, request) => restoreToDirectory(restorer, request, directory),
    };
  }
  const set = serverOf(options);
  const hasData = async (): Promise<boolean> => !(await set.readMarker()) && (await collectionsOf(set)).length > 0;
  if (only === undefined)
    return { hasData, restore: (restorer, request) => restoreIntoEmptySet(restorer, request, set) };
  const scope = parseScope("--only", only);
  const mode: OnlyMode =
    as === undefined
      ? { kind: merge ? "merge" : replace ? "replace" : "new" }
      : { kind: "as", name: scopeAs(scope, as) };
  return {
    hasData,
    restore: (restorer, { destination }) => restoreIntoLiveSet(restorer, { destination, scope, mode }, set, say),
  };
}

async function restore(repository: Repository, options: RestoreOptions): Promise<string> {
  const { time, base, cacheGb, withoutUsers, startOver } = options;
  const [moment, target] = [parseMoment(time), targetOf(options)];
  if (options.ifEmpty && (await target.hasData())) return "The target has data, so nothing was restored.";
  await repository.refresh();
  const request = {
    destination: await findDestination(repository, moment, base),
    asked: time,
    withoutUsers,
    startOver,
  };
  return describeRestored(
    await target.restore({ repository, progress, cacheGb, onDamagedBase: warn }, request),
    moment,
  );
}

export function addRestoreCommand(backup: Command): void {
  const wholeOnly = ["toDirectory", "ifEmpty", "startOver", "withoutUsers"];
  storeCommand(backup, "restore", restore)
    .description("restore a time into a directory or an empty set, or one collection or database into a live set")
    .requiredOption(
      "--time <time>",
      "with its zone, as in 2026-03-01T14:05:00Z; an oplog position from `backup find`; or latest",
    )
    .addOption(uriOption())
    .addOption(
      new Option("--to-directory <directory>", "an empty directory, to start a mongod on afterwards").conflicts("uri"),
    )
    .addOption(new Option("--only <namespace>", "a collection such as shop.orders, or a database").conflicts(wholeOnly))
    .addOption(new Option("--as <name>", "with --only: restore under another name").conflicts(["merge", "replace"]))
    .addOption(
      new Option("--merge", "with --only: add the missing documents and indexes, and keep the live ones").conflicts(
        "replace",
      ),
    )
    .option("--replace", "with --only: keep the live collection under another name")
    .option("--base <id>", "the base backup to start from (default: the newest that leads to the time)")
    .option("--without-users", "leave out the backup's users and roles")
    .option("--if-empty", "do nothing if the target has data, unless a restore into it is unfinished")
    .option("--start-over", "delete what an unfinished restore has left in the target")
    .addOption(cacheOption());
}
