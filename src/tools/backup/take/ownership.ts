// Reads what identifies a replica set, and claims the backup store for that set before anything is written to the store.
import { isDeepStrictEqual } from "node:util";
import { STAMP_COLLECTION, STAMP_ID, type Stamp } from "../../../core/stamp.js";
import { InputError } from "../../../core/values.js";
import { currentSpans, type Owner, type SetIdentity } from "../decisions/catalog.js";
import { NotYetError, requireKeyIfEncrypted, requireNoShard } from "../decisions/guards.js";
import { ownerAfterClaim, takenOverBy } from "../decisions/owner.js";
import { isSameEntry } from "../decisions/position.js";
import type { Server } from "../server.js";
import type { Repository } from "../store/repository.js";
import { firstCommittedFrom } from "./slices.js";

const STAMP_WITHIN_MS = 2000;

/** The `backup` role may not read `replicaSetId`. The UUID of `admin.system.version` is also the same on every member. */
export async function readSetId({ client }: Server): Promise<string | undefined> {
  const options = { nameOnly: false, readPreference: client.readPreference } as const;
  const [first] = await client.db("admin").listCollections({ name: "system.version" }, options).toArray();
  return first?.info?.uuid?.toString("hex");
}

/** The id of a member's volume, if the member answers and the volume's identity stamp names the member's present address. */
async function readVolumeId(set: Server, host: string): Promise<string[]> {
  const member = set.member(host, { serverSelectionTimeoutMS: STAMP_WITHIN_MS, socketTimeoutMS: STAMP_WITHIN_MS });
  const stamps = member.client.db("local").collection<Stamp & { _id: string }>(STAMP_COLLECTION);
  const stamp = await stamps.findOne({ _id: STAMP_ID }).catch(() => null);
  member.close();
  return stamp?.host === host ? [stamp.volumeId] : [];
}

async function readIdentity(set: Server): Promise<SetIdentity> {
  const { setName, hosts = [], passives = [], configsvr, msg } = await set.run({ hello: 1 });
  const versions = set.client.db("admin").collection<{ _id: string }>("system.version");
  requireNoShard(
    msg === "isdbgrid" || Boolean(configsvr) || (await versions.findOne({ _id: "shardIdentity" })) !== null,
  );
  if (!setName) throw new InputError("Backups need a replica set, and this server is in none.");
  const setId = await readSetId(set);
  if (!setId) throw new InputError("The login may not list collections. Give it the role backup.");
  const members: string[] = [...hosts, ...passives];
  return { setId, hosts: members, volumes: (await Promise.all(members.map((host) => readVolumeId(set, host)))).flat() };
}

async function continuesBranch(set: Server, { catalog }: Repository): Promise<boolean | undefined> {
  const tip = currentSpans(catalog).at(-1)?.to;
  if (!tip) return true;
  const first = await firstCommittedFrom(set, tip);
  return first && isSameEntry(first, tip);
}

async function record(repository: Repository, wanted: Owner): Promise<Owner> {
  if (!isDeepStrictEqual(await repository.addOwner(wanted), wanted))
    throw new NotYetError("Another process has claimed the backup store at the same moment.");
  return wanted;
}

/**
 * Makes sure that this set owns the backup store, and returns the record of that. Begins a new branch (a separate line of oplog history) if
 * the set's oplog does not go on from the store's last entry.
 */
export async function claimStore(set: Server, repository: Repository): Promise<Owner> {
  const identity = await readIdentity(set);
  const recorded = await repository.readOwner();
  if (!recorded || !isDeepStrictEqual(recorded, repository.catalog.owner)) await repository.refresh();
  let continues = await continuesBranch(set, repository);
  // Another backup process of the same set may have added oplog slices since the backup store was listed.
  if (continues === false) continues = await repository.refresh().then(() => continuesBranch(set, repository));
  const wanted = ownerAfterClaim(repository.catalog, { ...identity, continuesBranch: continues });
  requireKeyIfEncrypted(repository.catalog, repository.encrypts);
  return wanted === repository.catalog.owner ? wanted : record(repository, wanted);
}

export async function takeOverStore(set: Server, repository: Repository): Promise<Owner> {
  const catalog = { ...(await repository.refresh()), owner: await repository.readOwner() };
  return record(repository, takenOverBy(catalog, await readIdentity(set)));
}
