// What the `backup` commands share: their backup store, their URI, and how their results and errors are printed.
import { type Command, Option } from "commander";
import { decimal, InputError, messageOf, parseValue } from "../../../core/values.js";
import { readAccess } from "../../../io/settings/settings.js";
import { progressOn } from "../progress.js";
import { Server } from "../server.js";
import { openRepository } from "../store/open.js";
import type { Repository } from "../store/repository.js";

export const progress = progressOn(process.stderr);

/**
 * Prints lines in place of the progress line, with control characters removed, since they may quote the names of collections, which anyone
 * with a login can choose.
 */
export function say(text: string, stream: NodeJS.WriteStream = process.stdout): void {
  if (process.stderr.isTTY) process.stderr.clearLine(0);
  stream.write(`${text.replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, " ")}\n`);
}

export const warn = ({ message }: Error): void => say(message, process.stderr);

/** Prints the text that a `backup` command returns. A refusal exits with 2, and a failure with 1. */
export async function printResult(act: () => Promise<string>): Promise<void> {
  try {
    say(await act());
  } catch (error) {
    say(error instanceof InputError ? error.message : `Failed: ${messageOf(error)}`, process.stderr);
    process.exitCode = error instanceof InputError ? 2 : 1;
  }
}

/** Defines a `backup` subcommand that works on a backup store. */
export function storeCommand<Options>(
  parent: Command,
  name: string,
  act: (repository: Repository, options: Options, args: string[]) => Promise<string>,
  hidden = false,
): Command {
  const store = new Option("--store <place>", "a directory, or s3://BUCKET/PATH")
    .env("MONGO_BACKUP_STORE")
    .makeOptionMandatory();
  const command = parent.command(name, { hidden }).addOption(store);
  return command.action(() => {
    const options = command.opts<{ store: string }>();
    return printResult(() => act(openRepository(options.store, process.env), options as Options, command.args));
  });
}

export const uriOption = (): Option =>
  new Option("--uri <uri>", "the replica set, without a password (default: MONGODB_URI)");

export function uriOf({ uri }: { readonly uri?: string }): string {
  if (uri && /^[^/]*\/\/[^:/]*:.*@|password=/i.test(uri))
    throw new InputError("Anyone on this machine can read --uri. Put a URI that has a password in MONGODB_URI.");
  const given = uri ?? process.env.MONGODB_URI;
  if (!given?.trim()) throw new InputError("Name the replica set with --uri or MONGODB_URI.");
  return given;
}

export const serverOf = (options: { readonly uri?: string }, socketTimeoutMS?: number): Server =>
  Server.at(uriOf(options), readAccess(process.env), { socketTimeoutMS });

/** A restore check (a trial restore of the backups) runs beside other work, so its mongod gets the smallest cache that MongoDB allows. */
export const CHECK_CACHE_GB = 0.25;

export const cacheOption = (): Option =>
  new Option("--cache-gb <size>", "the cache of the mongod that replays the oplog")
    .env("MONGO_BACKUP_CACHE_GB")
    .argParser((text) => parseValue("--cache-gb", text, decimal(CHECK_CACHE_GB, 10_000, "a number of gigabytes")));
