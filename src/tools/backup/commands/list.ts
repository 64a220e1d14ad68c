// The commands that show what a backup store holds: `backup list` and `backup find`.
import type { Command } from "commander";
import { InputError, integer, parseValue } from "../../../core/values.js";
import { alignColumns } from "../../cli/table.js";
import { type Catalog, describeSpans, oldestFirst, restorableSpans } from "../decisions/catalog.js";
import { parseScope } from "../decisions/only.js";
import { formatPosition, formatWall } from "../decisions/position.js";
import { parseMoment } from "../input.js";
import { formatBytes } from "../progress.js";
import { findLosses } from "../restore/find.js";
import { progress, storeCommand } from "./common.js";

interface Listing {
  readonly bases: readonly {
    id: string;
    time: string;
    bytes: number;
    server: string;
    checkedTo?: string;
    checkFailed?: true;
  }[];
  readonly spans: readonly { from: string; to: string }[];
  readonly damaged?: readonly string[];
}

function listingOf(catalog: Catalog): Listing {
  const bases = oldestFirst(catalog.bases).map(({ id, end, bytes, server }) => {
    const last = catalog.checks
      .filter(({ base }) => base === id)
      .sort((a, b) => a.at - b.at)
      .at(-1);
    const result = last && (last.passed ? { checkedTo: formatWall(last.to) } : { checkFailed: true as const });
    return { id, time: formatWall(end.wall), bytes, server, ...result };
  });
  const spans = restorableSpans(catalog).map(({ from, to }) => ({
    from: formatWall(from.wall),
    to: formatWall(to.wall),
  }));
  return { bases, spans, ...(catalog.damaged.length > 0 && { damaged: catalog.damaged }) };
}

function tableOf(catalog: Catalog): string {
  const rows = listingOf(catalog).bases.map(({ id, time, bytes, server, checkedTo, checkFailed }) => [
    id,
    time,
    formatBytes(bytes),
    server,
    checkedTo ?? (checkFailed ? "FAILED" : "-"),
  ]);
  const table =
    rows.length > 0 ? [...alignColumns([["BASE", "TIME", "SIZE", "MONGODB", "CHECKED TO"], ...rows]), ""] : [];
  return [...table, ...catalog.damaged.map((key) => `${key} is damaged.`), describeSpans(catalog)].join("\n");
}

function parseSince(typed: string | undefined): number {
  const moment = typed === undefined ? undefined : parseMoment(typed);
  if (moment && moment.kind !== "time") throw new InputError("--since takes a date and time with its zone.");
  return moment?.wall ?? 0;
}

export function addListingCommands(backup: Command): void {
  storeCommand<{ json?: boolean }>(backup, "list", async (repository, { json }) => {
    const catalog = await repository.refresh();
    return json ? JSON.stringify(listingOf(catalog), undefined, 2) : tableOf(catalog);
  })
    .description("list the base backups, and the times that can be restored")
    .option("--json", "print JSON");

  storeCommand<{ json?: boolean; minDeletes: string; since?: string }>(
    backup,
    "find",
    async (repository, options, [typed = ""]) => {
      const search = {
        scope: parseScope("The collection", typed),
        minDeletes: parseValue("--min-deletes", options.minDeletes, integer(1, 1e9, "a number of documents")),
        since: parseSince(options.since),
      };
      const catalog = await repository.refresh();
      const losses = (await findLosses(repository, search, progress)).map(({ time, before, what }) => ({
        time: formatWall(time),
        position: formatPosition(before),
        what,
      }));
      if (options.json) return JSON.stringify(losses, undefined, 2);
      if (losses.length === 0)
        return `${search.scope} has no drop, rename or delete of ${search.minDeletes} documents or more. ${describeSpans(catalog)}`;
      const table = alignColumns([["JUST BEFORE", "POSITION", "WHAT HAPPENED"], ...losses.map(Object.values)]);
      return [
        ...table,
        "",
        "--time takes either column. The oplog position also keeps the writes of the last millisecond.",
      ].join("\n");
    },
  )
    .description("give the times just before the drops, renames and large deletes in a collection or database")
    .argument("<namespace>", "such as shop.orders, or shop")
    .option("--since <time>", "search only from this time on")
    .option("--min-deletes <count>", "how many documents make a large delete", "100")
    .option("--json", "print JSON");
}
