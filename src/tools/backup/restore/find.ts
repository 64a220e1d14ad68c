// The `backup find` command: reads every oplog slice that can be restored, and returns the drops, renames and large deletes in a collection
// or database.
import { restorableSpans } from "../decisions/catalog.js";
import { type Loss, LossFinder } from "../decisions/losses.js";
import type { Progress } from "../progress.js";
import { batchesOf } from "../store/entries.js";
import type { Repository } from "../store/repository.js";

/** `since` is a time, in milliseconds since the epoch. The search begins at the last base backup before it. */
export async function findLosses(
  repository: Repository,
  { scope, minDeletes, since }: { scope: string; minDeletes: number; since: number },
  progress: Progress,
): Promise<Loss[]> {
  const finder = new LossFinder(scope, minDeletes);
  for (const { branch, from, to, bases } of restorableSpans(repository.catalog).filter(
    (span) => span.to.wall >= since,
  )) {
    const after = bases.findLast(({ end }) => end.wall <= since)?.end ?? from;
    for await (const { previous, entries, last } of batchesOf(repository, { branch, after, until: to })) {
      finder.read(previous, entries);
      progress("Reading the slices", (last.seconds - after.seconds + 1) / (to.seconds - after.seconds + 1));
    }
  }
  return finder.losses.filter(({ time }) => time >= since);
}
