// The restore check proves that the backups can be restored. An earlier base backup, rolled forward through every oplog slice up to the
// newest base, must equal that newest base, which was copied from a member's files. The newest moment is then restored, and every
// collection is validated.
import { InputError, messageOf } from "../../../core/values.js";
import { replicatedCollectionsOf, storingCollectionsOf } from "../collections.js";
import { type Base, describeSpans, restorableSpans, type Span } from "../decisions/catalog.js";
import { type Contents, firstDifference } from "../decisions/contents.js";
import { baseToProveFrom } from "../decisions/guards.js";
import { basesLeadingTo } from "../decisions/moment.js";
import { formatWall, type Position } from "../decisions/position.js";
import type { Server } from "../server.js";
import { DamageError } from "../store/store.js";
import { contentsByNamespace, readContents } from "./contents.js";
import { localMongodVersion } from "./mongod.js";
import { type Restorer, withScratchRestored } from "./restore.js";

/**
 * A restore check has failed because of the backups themselves, and not the backup store's connection or the scratch space. `isMismatch` is
 * false for a damaged object.
 */
export class CheckFailure extends Error {
  constructor(
    message: string,
    readonly isMismatch: boolean,
  ) {
    super(message);
  }
}

export interface CheckOptions {
  /**
   * Whether to replay the oplog slices from an earlier base backup and compare the result with the newest base backup, even if an earlier
   * restore check has done so.
   */
  readonly repeatProof: boolean;
  readonly onDamage: (error: DamageError) => Promise<void>;
}

export interface CheckResult {
  readonly newest: Base;
  readonly provenFrom?: Base;
  readonly reached: Position;
  readonly collections: number;
  readonly documents: number;
}

export const describeCheckResult = ({ newest, provenFrom, reached, collections, documents }: CheckResult): string =>
  (provenFrom ? `The base ${provenFrom.id} and its slices give the same data as the base ${newest.id}. ` : "") +
  `Restored ${formatWall(reached.wall)}: ${documents} documents in ${collections} collections are valid.`;

/** The `config` database is left out of the comparison, because each member writes some of its collections for itself. */
function contentsAt(restorer: Restorer, span: Span, base: Base, until: Position): Promise<Map<string, Contents>> {
  return withScratchRestored(restorer, { span: { ...span, bases: [base] }, until }, async (server) => {
    restorer.progress("Hashing the collections");
    const collections = await replicatedCollectionsOf(server);
    const compared = collections.filter(
      ({ db, name }) => db.databaseName !== "config" && !name.startsWith("system.buckets."),
    );
    return contentsByNamespace(compared, readContents);
  });
}

async function prove(restorer: Restorer, span: Span, earlier: Base, newest: Base): Promise<void> {
  const replayed = await contentsAt(restorer, span, earlier, newest.end);
  const difference = firstDifference(await contentsAt(restorer, span, newest, newest.end), replayed);
  if (difference)
    throw new CheckFailure(
      `The base ${earlier.id} and its slices do not give the data of the base ${newest.id}: ${difference}.`,
      true,
    );
}

async function validateAll(
  server: Server,
  { progress }: Restorer,
): Promise<{ collections: number; documents: number }> {
  const found = { collections: 0, documents: 0 };
  for (const { db, name, namespace } of await storingCollectionsOf(server)) {
    progress(`Validating ${namespace}`);
    const { valid, errors, nrecords } = await db.command({ validate: name, full: true });
    if (!valid) throw new CheckFailure(`${namespace} is not valid once restored: ${errors.join(" ")}`, true);
    if (["admin", "config"].includes(db.databaseName) || name === "system.views") continue;
    found.collections += 1;
    found.documents += nrecords;
  }
  return found;
}

export async function check(restorer: Restorer, { repeatProof, onDamage }: CheckOptions): Promise<CheckResult> {
  const { repository } = restorer;
  const [{ catalog }, at] = [repository, Date.now()];
  const span = restorableSpans(catalog).at(-1);
  if (!span) throw new InputError(describeSpans(catalog));
  const bases = basesLeadingTo({ span, until: span.to }, await localMongodVersion()).reverse();
  const newest = bases.at(-1) as Base;
  const isProven = catalog.checks.some(({ base, passed }) => passed && base === newest.id);
  const provenFrom = repeatProof || !isProven ? baseToProveFrom(bases, catalog) : undefined;
  try {
    if (provenFrom) await prove(restorer, span, provenFrom, newest);
    const found = await withScratchRestored(
      restorer,
      { span: { ...span, bases: [newest] }, until: span.to },
      (server) => validateAll(server, restorer),
    );
    await repository.addCheck(
      { base: newest.id, to: span.to.wall, at, passed: true },
      { ...found, provenFrom: provenFrom?.id },
    );
    return { newest, provenFrom, reached: span.to, ...found };
  } catch (error) {
    if (error instanceof CheckFailure)
      await repository.addCheck(
        { base: newest.id, to: newest.end.wall, at, passed: false },
        { message: messageOf(error) },
      );
    if (!(error instanceof DamageError)) throw error;
    await onDamage(error);
    throw new CheckFailure(`${error.message} ${describeSpans(repository.catalog)}`, false);
  }
}
