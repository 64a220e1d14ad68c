// Keeps a backup store small: deletes what has expired, and merges each hour's small oplog slices, so that a restore needs few requests.
import { currentSpans, overlaps, type Slice, withoutCovered } from "../decisions/catalog.js";
import { cutoffOf, hourOf, isBaseNeeded, isExpired, keptBases, planMerges } from "../decisions/retention.js";
import { batchesIn } from "../store/entries.js";
import { baseIdIn, damageKey, manifestKey } from "../store/layout.js";
import type { Repository } from "../store/repository.js";
import { DamageError, keysIn } from "../store/store.js";

async function merge(repository: Repository, group: readonly Slice[]): Promise<void> {
  const [{ branch, from }, { to }] = [group[0] as Slice, group.at(-1) as Slice];
  const entries: (readonly Buffer[])[] = [];
  for await (const batch of batchesIn(repository, group, from, to)) entries.push(batch.entries);
  await repository.addSlice({ branch, from, to }, entries.flat());
}

/**
 * Returns the number of objects deleted. A base backup is deleted before its oplog slices, so an interruption leaves no base without its
 * slices.
 */
export async function keepUp(
  repository: Repository,
  keepDays: number,
  onDamage: (error: DamageError) => Promise<void>,
): Promise<number> {
  const { store } = repository;
  const catalog = await repository.refresh();
  const now = Date.now();
  const cutoff = cutoffOf(catalog, keepDays, now);
  const kept = keptBases(catalog, cutoff);
  let deleted = 0;
  // A backup store that refuses deletions must still have its oplog slices merged, so the first refusal only ends the deleting.
  let refusal: unknown;
  const remove = async (key: string): Promise<void> => {
    for (const each of catalog.damaged.includes(key) ? [key, damageKey(key)] : [key])
      if (!refusal)
        await store.remove(each).then(
          () => deleted++,
          (error: unknown) => (refusal = error),
        );
  };

  const baseKeys = await keysIn(store, "bases");
  const isNeeded = (id: string): boolean =>
    isBaseNeeded({ id, hasManifest: baseKeys.includes(manifestKey(id)) }, catalog, kept, cutoff, now);
  const removeUnneeded = async (keys: AsyncIterable<string> | string[]): Promise<void> => {
    for await (const key of keys) {
      const id = baseIdIn(key);
      if (id && !isNeeded(id)) await remove(key);
    }
  };
  await removeUnneeded(baseKeys.toReversed());
  await removeUnneeded(store.list("parts"));
  for (const { key, base } of catalog.checks) if (!isNeeded(base)) await remove(key);

  const tip = currentSpans(catalog).at(-1)?.to;
  const reportDamage = (error: unknown): Promise<void> =>
    error instanceof DamageError ? onDamage(error) : Promise.reject(error);
  /**
   * Merged oplog slices are read back before the small slices that they replace are deleted, since they are about to be the only copy of
   * their entries.
   */
  const removeRedundant = async (redundant: readonly Slice[], slices: readonly Slice[]): Promise<void> => {
    for (const slice of withoutCovered(slices))
      if (!refusal && redundant.some((each) => overlaps(each, slice))) await repository.readSlice(slice);
    for (const { key } of redundant) await remove(key);
  };
  const finishHour = async (slices: readonly Slice[]): Promise<void> => {
    const { groups, redundant } = planMerges(slices);
    await removeRedundant(redundant, slices).catch(reportDamage);
    for (const group of groups) await merge(repository, group).catch(reportDamage);
  };
  const hour: Slice[] = [];
  for await (const slice of repository.allSlices()) {
    if (hour[0] && hourOf(hour[0]) !== hourOf(slice)) await finishHour(hour.splice(0));
    if (isExpired(slice, kept, cutoff)) await remove(slice.key);
    else if (!catalog.damaged.includes(slice.key)) hour.push(slice);
  }
  // The oplog slices of the latest hour are merged only once no more slices can begin in that hour.
  if (hour[0] && tip && hourOf(hour[0]) < hourOf({ from: tip })) await finishHour(hour);
  if (deleted > 0) await repository.refresh();
  if (refusal) throw refusal;
  return deleted;
}
