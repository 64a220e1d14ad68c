// The decisions that keep a backup or a restore safe. They do no I/O, so unit tests can check each of them.
import { compareReleases } from "../../core/declared.js";
import { RESTORE_MARKER } from "../../core/restore.js";
import { InputError } from "../../core/values.js";
import { type Catalog, describeSpans, formatWall, isSamePoint, type Point } from "./catalog.js";
import type { OplogEntry } from "./oplog.js";
import type { RestoreMarker } from "./server.js";

/** Two replica sets that shared a store would delete each other's backups. */
export function requireBasesOfSet(setId: string, { bases }: Catalog): void {
  if (bases.some((base) => base.setId !== setId))
    throw new InputError(
      "The store holds the backups of another replica set. Give this replica set a path of its own.",
    );
}

/** A set that holds a restore marker has only part of its data. */
export function requireNoRestoreMarker(marker: RestoreMarker | null): void {
  if (marker) throw new InputError("A restore into this set has not finished, so it is not backed up.");
}

/** Collections that were dumped before a rollback may hold writes that no oplog has. A rollback changes the member's `rbid`. */
export function requireNoRollback(host: string, rbidBefore: number, rbidAfter: number): void {
  if (rbidAfter !== rbidBefore) throw new Error(`${host} rolled back during the dump.`);
}

/**
 * Whether a dump's last oplog entry is majority-committed. `firstCommitted` is the first majority-committed entry at or after `end`.
 * Throws if that is another entry, because `end` can then never be found committed.
 */
export function isEndCommitted(end: Point, firstCommitted: Point | undefined): boolean {
  if (!firstCommitted) return false;
  if (isSamePoint(firstCommitted, end)) return true;
  throw new Error("The dump's last write has been rolled back, or has left the oplog.");
}

/** A restore begins by inserting its marker. Slices stop before that oplog entry, so that they hold none of the restore's writes. */
export const isRestoreStart = ({ op, ns }: OplogEntry): boolean =>
  op === "i" && ns === `${RESTORE_MARKER.database}.${RESTORE_MARKER.collection}`;

/** A restore marker may belong to a restore that is still running, so only --start-over may delete that restore's data. */
export function requireStartOverIfUnfinished(marker: RestoreMarker | null, startOver: boolean | undefined): void {
  if (marker && !startOver)
    throw new InputError(
      `A restore to ${formatWall(marker.time.getTime())} into this set has not finished. If it no longer runs, use --start-over (restore.startOver in the chart), which first deletes every collection there.`,
    );
}

/** `namespaces` are the collections and views of the restore's target. */
export function requireNoData(namespaces: readonly string[], catalog: Catalog): void {
  if (namespaces.length > 0)
    throw new InputError(
      `The target has data, such as ${namespaces[0]}. Restore into a new set. ${describeSpans(catalog)}`,
    );
}

export function requireTargetNotOlder(targetVersion: string, baseVersion: string): void {
  if (compareReleases(targetVersion, baseVersion) < 0)
    throw new InputError(`The backup is of MongoDB ${baseVersion}, and the target runs the older ${targetVersion}.`);
}

/** Compares the `electionId` that `hello` gave before a restore's writes with the one that it gave after them. */
export function requireNoElection(electionIdBefore: string, electionIdAfter: string): void {
  if (electionIdAfter !== electionIdBefore)
    throw new Error("The target elected another primary, which may lack some of the restore's writes.");
}
