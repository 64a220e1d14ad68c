// Takes a base backup: locks one member with `fsyncLock`, copies its data files, and unlocks it. The backup counts as complete once its
// last oplog entry is majority-committed.
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../../core/values.js";
import type { Base } from "../decisions/catalog.js";
import { isEndCommitted, requireLockableMember, requireNoUnfinishedRestore } from "../decisions/guards.js";
import { formatWall, type Position } from "../decisions/position.js";
import { formatBytes, type Progress } from "../progress.js";
import type { Server } from "../server.js";
import { baseIdIn, newBaseId } from "../store/layout.js";
import type { Repository } from "../store/repository.js";
import { keysIn } from "../store/store.js";
import { copyFiles, readLockMark } from "./files.js";
import { Member } from "./member.js";
import { claimStore, readSetId } from "./ownership.js";
import { firstCommittedFrom } from "./slices.js";

const COMMIT_WAIT_MS = 120_000;

/** The member to take base backups from, and where this process can read that member's data directory. */
export interface BaseSource {
  readonly host: string;
  readonly dbPath: string;
  readonly mayLockVoter: boolean;
}

async function waitUntilCommitted(set: Server, top: Omit<Position, "wall">): Promise<Position> {
  for (const deadline = Date.now() + COMMIT_WAIT_MS; Date.now() < deadline; await sleep(50)) {
    const first = await firstCommittedFrom(set, top);
    if (isEndCommitted({ ...top, wall: 0 }, first)) return first as Position;
  }
  throw new Error("The base backup's last write has not reached a majority.");
}

export const describeBase = ({ id, end, bytes }: Base): string =>
  `Took the base ${id}, of ${formatWall(end.wall)} and ${formatBytes(bytes)}.`;

/** Runs `use` with the member, once any lock that a killed backup process has left on it is released. */
export async function withMember<T>(
  set: Server,
  repository: Repository,
  host: string,
  use: (member: Member) => Promise<T>,
): Promise<T> {
  await set.client.connect();
  const member = new Member(set, host, repository);
  try {
    await member.releaseAbandonedLock();
    return await use(member);
  } finally {
    await member.close();
  }
}

export function takeBase(set: Server, repository: Repository, source: BaseSource, progress: Progress): Promise<Base> {
  return withMember(set, repository, source.host, async (member) => {
    let facts = await member.readFacts();
    const setId = (await readSetId(set)) ?? "";
    requireLockableMember({ ...facts, hasStableCheckpoint: true }, setId, source.mayLockVoter);
    const { branch: branchBefore } = await claimStore(set, repository);
    requireNoUnfinishedRestore((await set.readMarker())?.time);
    if (await readLockMark(source.dbPath))
      throw new InputError(
        `${source.dbPath} is not the data directory of ${source.host}: it belongs to a mongod that is locked.`,
      );
    if (facts.votes === 0) await member.compactOplog();
    await member.flush();
    facts = await member.readFacts();
    requireLockableMember(facts, setId, source.mayLockVoter);

    const id = newBaseId();
    try {
      const { end, ...copied } = await member.whileLocked(async () => {
        const top = await member.readOplogTop();
        // The wait for the base backup's last oplog entry to be majority-committed runs while the files are copied, since a busy set's
        // oplog may no longer hold that entry when a long copy ends.
        const committed = waitUntilCommitted(set, top);
        committed.catch(() => undefined);
        return {
          end: committed,
          featureVersion: await member.readFeatureVersion(),
          ...(await copyFiles(source.dbPath, repository, id, progress)),
        };
      });
      const manifest = { ...copied, end: await end, setId, server: facts.server, encrypted: repository.encrypts };
      requireNoUnfinishedRestore((await set.readMarker())?.time);
      const { branch } = await claimStore(set, repository);
      if (branch !== branchBefore)
        throw new Error("The set's oplog forked, or rolled over, while the base backup was taken.");
      return await repository.addBase(id, { ...manifest, branch });
    } catch (error) {
      await removeParts(repository, id).catch(() => undefined);
      throw error;
    }
  });
}

async function removeParts({ store }: Repository, id: string): Promise<void> {
  // The base backup's manifest may have been written although the backup store's reply was lost.
  for (const folder of ["bases", "parts"])
    for (const key of await keysIn(store, folder)) if (baseIdIn(key) === id) await store.remove(key);
}
