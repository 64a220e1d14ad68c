// Decides whether a replica set may write to a backup store, and to which branch. Each store has one owner.
import { InputError } from "../../../core/values.js";
import type { Catalog, Owner, SetIdentity } from "./catalog.js";
import { NotYetError } from "./guards.js";

/** The owner's record keeps this many volume ids, so that the set is still recognised while some of its members are down. */
const MAX_VOLUMES = 100;

export interface Claimant extends SetIdentity {
  /**
   * Whether the set's oplog holds the last entry of the store's current branch. True if that branch is empty. Undefined if the set has
   * committed nothing as new as that entry, as just after an election.
   */
  readonly continuesBranch: boolean | undefined;
}

const sharesAny = (a: readonly string[], b: readonly string[]): boolean => a.some((each) => b.includes(each));

/** Host names decide only where sidecars have stamped no volumes, since a clone in another cluster can have the same names. */
function isOwner(owner: Owner, set: SetIdentity): boolean {
  const hasStamps = owner.volumes.length > 0 && set.volumes.length > 0;
  return (
    owner.setId === set.setId && (hasStamps ? sharesAny(owner.volumes, set.volumes) : sharesAny(owner.hosts, set.hosts))
  );
}

/** The record by which a set takes the store, whoever owns it. The set writes to a new branch, so the old backups stay as they are. */
export function takenOverBy({ owner }: Catalog, { setId, hosts, volumes }: SetIdentity): Owner {
  return { setId, hosts, volumes, sequence: (owner?.sequence ?? 0) + 1, branch: (owner?.branch ?? 0) + 1 };
}

/** The owner's record as it must be before this set writes to the store. Throws if the store belongs to another set. */
export function ownerAfterClaim(catalog: Catalog, { continuesBranch, ...set }: Claimant): Owner {
  const { owner, bases } = catalog;
  // A store that an earlier release wrote has no owner's record. A clone has the same set id, but lacks the store's last oplog entry.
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
  // A set that does not continue the branch adds no ids to the record: it may be a clone whose volumes are just getting new ids.
  if (!continuesBranch) return takenOverBy(catalog, owner);
  const isRecorded =
    set.hosts.every((host) => owner.hosts.includes(host)) && set.volumes.every((id) => owner.volumes.includes(id));
  if (isRecorded) return owner;
  const volumes = [...new Set([...set.volumes, ...owner.volumes])].slice(0, MAX_VOLUMES);
  return { ...set, volumes, sequence: owner.sequence + 1, branch: owner.branch };
}
