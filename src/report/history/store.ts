// Reads and writes the history of failovers and changes in the collection `local.mongo_k8s_sidecar`. Also reads mongod's last rollback.
import * as z from "zod/mini";
import { HISTORY_KINDS, MAX_ENTRIES_PER_KIND, type Note } from "./entries.js";
import { STAMP_COLLECTION } from "../../core/stamp.js";
import type { Connection } from "../../io/mongo/connection.js";
import { ifAllowed } from "../../io/mongo/errors.js";
import { findLocal } from "../../io/mongo/read.js";

const HISTORY_ID = "history";
const WRITE_MS = 5000;

const time = z.number().check(z.minimum(0), z.maximum(8e15));
const text = z.string().check(z.maxLength(2000));
const notesSchema = z.object({
  version: z.literal(1),
  notes: z
    .array(
      z.object({
        id: text,
        kind: z.enum(HISTORY_KINDS),
        at: time,
        message: text,
        inferred: z.optional(z.boolean()),
        rough: z.optional(z.boolean()),
        primary: z.optional(text),
        resumedAt: z.optional(time),
      }),
    )
    .check(z.maxLength(HISTORY_KINDS.length * MAX_ENTRIES_PER_KIND)),
});

/** Serialises entries of the history of failovers and changes in the format in which they are stored, and sent between sidecars. */
export const formatNotes = (notes: readonly Note[]): string => JSON.stringify({ version: 1, notes });

/**
 * Parses a history of failovers and changes that was stored, or sent by another sidecar. Returns undefined for a document in any other
 * format.
 */
export const parseNotes = (document: unknown): Note[] | undefined => notesSchema.safeParse(document).data?.notes;

/**
 * Returns undefined if a later release of the sidecar wrote the stored history of failovers and changes, which must then not be
 * overwritten.
 */
export async function readNotes(connection: Connection): Promise<Note[] | undefined> {
  const document = await findLocal<{ version?: number }>(connection, STAMP_COLLECTION, { filter: { _id: HISTORY_ID } });
  return parseNotes(document) ?? ((document?.version ?? 1) > 1 ? undefined : []);
}

export async function writeNotes(connection: Connection, notes: readonly Note[]): Promise<void> {
  const updates = [{ q: { _id: HISTORY_ID }, u: JSON.parse(formatNotes(notes)) as object, upsert: true }];
  await connection.run({ update: STAMP_COLLECTION, updates, writeConcern: { w: 1 } }, WRITE_MS, "local");
}

export interface Rollback {
  /** The server's rollback id, `repl.rbid` in `serverStatus`, which counts its rollbacks. */
  readonly number: number;
  /** The "Rollback summary" line of mongod's log. Absent if `getLog` no longer has that line, or is not allowed. */
  readonly summary?: {
    readonly at: number;
    readonly writes: number;
    readonly namespaces: readonly string[];
    readonly directory?: string;
  };
}

function parseSummary(line: string): Rollback["summary"] {
  type Summary = {
    rollbackCommandCounts?: Record<string, number>;
    affectedNamespaces?: string[];
    rollbackDataFileDirectory?: string;
  };
  const { t, attr } = JSON.parse(line) as { t: { $date: string }; attr: Summary };
  const { rollbackCommandCounts = {}, affectedNamespaces = [], rollbackDataFileDirectory: path = "" } = attr;
  return {
    at: Date.parse(t.$date),
    writes: Object.values(rollbackCommandCounts).reduce((sum, count) => sum + count, 0),
    namespaces: affectedNamespaces,
    // mongod saves each collection's rolled-back documents in a subdirectory of its rollback directory. The path is cut after
    // "/rollback", so that it covers all of them.
    directory: /^.*\/rollback(?=\/|$)/.exec(path)?.[0],
  };
}

/** Returns undefined unless `lastStateTransition` in `serverStatus` says that mongod's last change of state was a rollback. */
export async function readRollback(connection: Connection): Promise<Rollback | undefined> {
  const { repl, metrics } = await connection.read({ serverStatus: 1, wiredTiger: 0, tcmalloc: 0, locks: 0 });
  if (metrics?.repl?.stateTransition?.lastStateTransition !== "rollback") return undefined;
  const { log = [] } = (await ifAllowed(connection.read<{ log: string[] }>({ getLog: "global" }))) ?? {};
  const line = log.findLast((each) => each.includes('"msg":"Rollback summary"'));
  return { number: repl.rbid as number, summary: line === undefined ? undefined : parseSummary(line) };
}
