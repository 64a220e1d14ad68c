// Decides whether a replica set may write to a backup store, and to which branch (one unbroken line of the oplog's history). Each store is
// owned by one set.
import { InputError } from "../../../core/values.js";
import type { Catalog, Owner, SetIdentity } from "./catalog.js";
import { NotYetError } from "./guards.js";

/**
 * The record of which set owns the backup store keeps this many of the members' volume ids, so that the set is still recognised while some
 * of its members are down.
 */
const MAX_VOLUMES = 100;

export interface Claimant extends SetIdentity {
  /**
   * Whether the set's oplog holds the last entry of the backup store's current branch (its newest unbroken line of oplog history). True if
   * that branch is empty. Undefined if the set has committed nothing as new as that entry, as just after an election.
   */
  readonly continuesBranch: boolean | undefined;
}

const sharesAny = (a: readonly string[], b: readonly string[]): boolean => a.some((each) => b.includes(each));

/**
 * Whether this set owns the backup store. Host names decide only if no volume ids are known from the volumes' identity stamps, since a
 * clone in another cluster can have the same host names.
 */
function isOwner(owner: Owner, set: SetIdentity): boolean {
  const hasStamps = owner.volumes.length > 0 && set.volumes.length > 0;
  return (
    owner.setId === set.setId && (hasStamps ? sharesAny(owner.volumes, set.volumes) : sharesAny(owner.hosts, set.hosts))
  );
}

/**
 * The record by which a set takes the backup store, whoever owns it. The set writes to a new branch (a separate line of oplog history), so
 * the old backups stay as they are.
 */
export function takenOverBy({ owner }: Catalog, { setId, hosts, volumes }: SetIdentity): Owner {
  return { setId, hosts, volumes, sequence: (owner?.sequence ?? 0) + 1, branch: (owner?.branch ?? 0) + 1 };
}

/**
 * The record of which set owns the backup store, as it must be before this set writes there. Throws if the store belongs to another set.
 */
export function ownerAfterClaim(catalog: Catalog, { continuesBranch, ...set }: Claimant): Owner {
  const { owner, bases } = catalog;
  // A backup store that an earlier release wrote has no record of which set owns it. A clone has the same set id, but lacks the store's
  // last oplog entry.
  const isOwn = owner
    ? isOwner(owner, set)
    : continuesBranch !== false && bases.every(({ setId }) => setId === set.setId);
  if (!isOwn)
    throw new InputError(
      `The store holds the backups of another replica set${owner ? ` (${owner.hosts.join(", ")})` : ""}, or of the set that this one was copied from. ` +
        "Give this set a path of its own. If this set has replaced that set, run `backup take-over`.",
    );
  if (continuesBranch === undefined)
    throw new NotYetError("The set has not yet committed a write as new as the last one in the store.");
  if (!owner) return { ...set, sequence: 1, branch: 0 };
  // A set whose oplog does not go on from the backup store's last entry adds no volume ids to the record of the store's owner: it may be a
  // clone whose volumes are just getting new ids.
  if (!continuesBranch) return takenOverBy(catalog, owner);
  const isRecorded =
    set.hosts.every((host) => owner.hosts.includes(host)) && set.volumes.every((id) => owner.volumes.includes(id));
  if (isRecorded) return owner;
  const volumes = [...new Set([...set.volumes, ...owner.volumes])].slice(0, MAX_VOLUMES);
  return { ...set, volumes, sequence: owner.sequence + 1, branch: owner.branch };
}
