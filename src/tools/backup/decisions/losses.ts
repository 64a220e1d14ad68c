// Finds the oplog entries that took data away from a collection or a database: drops, renames and large deletes.
import { entryOf, type OplogEntry, positionOf, topLevelOf } from "./oplog.js";
import type { Position } from "./position.js";

/** Deletes from one collection count as one large delete for as long as they follow each other this closely. */
const SAME_DELETE_WITHIN_MS = 1000;
/** Concurrent writes are out of wall-clock order by at most this many entries. */
const REORDERED_ENTRIES = 1000;
/** The BSON of `op: "c"` and `op: "d"`. Searching for these bytes is many times quicker than parsing every entry. */
const COMMAND_OR_DELETE = ["c", "d"].map((op) => Buffer.from(`\x02op\0\x02\0\0\0${op}\0`));

export interface Loss {
  /** The last oplog entry before the drop, rename or large delete. */
  readonly before: Position;
  /**
   * The latest wall-clock time, in milliseconds since the epoch, that a restore can be given without including the drop, rename or large
   * delete.
   */
  readonly time: number;
  readonly what: string;
}

interface Deletes extends Omit<Loss, "what"> {
  readonly namespace: string;
  count: number;
  lastWall: number;
}

/** Whether `namespace`, such as shop.orders, is the collection that `scope` names, or is in the database that `scope` names. */
export const isInScope = (namespace: string, scope: string): boolean =>
  scope.includes(".") ? namespace === scope : namespace.startsWith(`${scope}.`);

/** The operations in an oplog entry. A transaction, or a batch of deletes, has several. */
function operationsOf(entry: OplogEntry): OplogEntry[] {
  const { applyOps } = entry.op === "c" ? topLevelOf(entry.o) : {};
  return applyOps ? (applyOps as Uint8Array[]).map(entryOf) : [entry];
}

function describeDropOrRename({ op, ns, o }: OplogEntry, scope: string): string | undefined {
  if (op !== "c" && op !== "d") return undefined;
  const { drop, renameCollection: from, to, dropTarget, _id } = topLevelOf(o);
  // A view, or a time series collection, is dropped by deleting its definition.
  if (op === "d") return ns.endsWith(".system.views") && isInScope(_id, scope) ? `${_id} was dropped` : undefined;
  const dropped = drop && ns.replace("$cmd", () => drop);
  if (dropped && isInScope(dropped, scope)) return `${dropped} was dropped`;
  if (from && dropTarget && isInScope(to, scope)) return `${to} was replaced by ${from}`;
  return from && isInScope(from, scope) ? `${from} was renamed to ${to}` : undefined;
}

/**
 * Is given the oplog in order, and collects the drops, renames and large deletes in the database or collection `scope`. A delete is large
 * if it takes at least `minDeletes` documents.
 */
export class LossFinder {
  readonly #dropsAndRenames: Loss[] = [];
  readonly #endedDeletes: Deletes[] = [];
  readonly #openDeletes = new Map<string, Deletes>();

  constructor(
    private readonly scope: string,
    private readonly minDeletes: number,
  ) {}

  /** `previous` is the oplog position of the entry before the first of `entries`. */
  read(previous: Position, entries: readonly Buffer[]): void {
    for (const [index, bytes] of entries.entries()) {
      if (!COMMAND_OR_DELETE.some((pattern) => bytes.includes(pattern))) continue;
      const entry = entryOf(bytes);
      const momentBefore = (): Omit<Loss, "what"> => ({
        before: index > 0 ? positionOf(entryOf(entries[index - 1] as Buffer)) : previous,
        time: Math.min(...entries.slice(index, index + REORDERED_ENTRIES).map((each) => +entryOf(each).wall)) - 1,
      });
      for (const operation of operationsOf(entry)) {
        const what = describeDropOrRename(operation, this.scope);
        if (what) this.#dropsAndRenames.push({ ...momentBefore(), what });
        // Deletes that are retryable writes are not counted. Each takes only one document, and a job queue's steady `deleteOne` calls would
        // otherwise hide the start of a `deleteMany`.
        const namespace = operation.ns.replace(".system.buckets.", ".");
        if (operation.op === "d" && operation.txnNumber === undefined && isInScope(namespace, this.scope))
          this.#countDelete(namespace, +entry.wall, momentBefore);
      }
    }
  }

  #countDelete(namespace: string, wall: number, momentBefore: () => Omit<Loss, "what">): void {
    const open = this.#openDeletes.get(namespace);
    if (open && wall - open.lastWall <= SAME_DELETE_WITHIN_MS) {
      [open.count, open.lastWall] = [open.count + 1, wall];
      return;
    }
    if (open && open.count >= this.minDeletes) this.#endedDeletes.push(open);
    this.#openDeletes.set(namespace, { ...momentBefore(), namespace, count: 1, lastWall: wall });
  }

  /** The drops, renames and large deletes found so far, oldest first. */
  get losses(): Loss[] {
    const deletes = [...this.#endedDeletes, ...this.#openDeletes.values()]
      .filter(({ count }) => count >= this.minDeletes)
      .map(({ before, time, count, namespace }) => ({
        before,
        time,
        what: `${count} documents were deleted from ${namespace}`,
      }));
    return [...this.#dropsAndRenames, ...deletes].sort((a, b) => a.time - b.time);
  }
}
