// The member whose files are copied for a base backup: what it says about itself, and its `fsyncLock`.
import { randomUUID } from "node:crypto";
import type { Document } from "mongodb";
import { CODE } from "../../../io/mongo/codes.js";
import { isLockAbandoned, type MemberFacts, NotYetError } from "../decisions/guards.js";
import type { OplogTimestamp } from "../decisions/position.js";
import { withUndo } from "../exit-tasks.js";
import type { Server } from "../server.js";
import { lockKey } from "../store/layout.js";
import type { Repository } from "../store/repository.js";
import { readSetId } from "./ownership.js";

/** A process that takes a base backup shows itself to others by this `appName`, followed by an id of its own. */
const APP_NAME = "mongo-k8s-sidecar/base/";
const OWN_APP_NAME = APP_NAME + randomUUID();
/** `fsync` writes the member's whole cache of changes to disk. */
const FSYNC_WITHIN_MS = 600_000;
const COMPACT_WITHIN_MS = 60_000;

/** Whether the backup store says that a backup process has locked this member, and has not unlocked it. */
export const isLockRecorded = async ({ store }: Repository, host: string): Promise<boolean> =>
  Boolean((await store.read(lockKey(host)))?.length);

export class Member {
  readonly #server: Server;

  constructor(
    set: Server,
    readonly host: string,
    private readonly repository: Repository,
  ) {
    this.#server = set.member(host, { appName: OWN_APP_NAME, socketTimeoutMS: FSYNC_WITHIN_MS });
  }

  close(): Promise<void> {
    return this.#server.client.close().catch(() => undefined);
  }

  async readFacts(): Promise<MemberFacts> {
    const run = (command: Document): Promise<Document> => this.#server.run(command);
    const status = await run({ replSetGetStatus: 1 }).catch((error: { code?: number }) => {
      if (error.code !== CODE.notInitialized && error.code !== CODE.invalidConfiguration) throw error;
      throw new NotYetError(`The base backup waits for ${this.host} to join the set.`);
    });
    const own = status.members.find((each: Document) => each.self);
    const primary = status.members.find((each: Document) => each.stateStr === "PRIMARY");
    const isReadable = own.stateStr === "PRIMARY" || own.stateStr === "SECONDARY";
    const { config } = await run({ replSetGetConfig: 1 });
    // A syncing member may refuse to list all its parameters. mongod also refuses if it knows none of those named, so `quiet` is named too.
    const parameters = await run({ getParameter: 1, quiet: 1, allowDocumentsGreaterThanMaxUserSize: 1 });
    return {
      host: this.host,
      setId: (isReadable && (await readSetId(this.#server))) || "",
      server: (await run({ buildInfo: 1 })).version,
      state: own.stateStr,
      votes: config.members.find((each: Document) => each._id === own._id)?.votes ?? 0,
      lagSeconds: primary && primary.optime.ts.t - own.optime.ts.t,
      hasStableCheckpoint: status.lastStableRecoveryTimestamp?.t > 0,
      canReplayLargeEntries: "allowDocumentsGreaterThanMaxUserSize" in parameters,
      isShard: (await run({ getCmdLineOpts: 1 })).parsed.sharding?.clusterRole !== undefined,
    };
  }

  /**
   * Shrinks the oplog's file, which keeps the size that a burst of writes gave it. The base backup is only larger if mongod refuses, as it
   * does to a login without the `compact` action.
   */
  async compactOplog(): Promise<void> {
    await this.#server.client
      .db("local")
      .command({ compact: "oplog.rs", maxTimeMS: COMPACT_WITHIN_MS })
      .catch(() => undefined);
  }

  /** Has mongod write a checkpoint now, so that `fsyncLock` is held only while the files are copied. */
  async flush(): Promise<void> {
    await this.#server.run({ fsync: 1 });
  }

  async readFeatureVersion(): Promise<string> {
    return (await this.#server.run({ getParameter: 1, featureCompatibilityVersion: 1 })).featureCompatibilityVersion
      .version;
  }

  /** The last entry of the member's oplog. From MongoDB 8.0, a secondary writes entries to its oplog ahead of applying them. */
  async readOplogTop(): Promise<OplogTimestamp & { term: number }> {
    const { optimes } = await this.#server.run({ replSetGetStatus: 1 });
    const { ts, t } = optimes.writtenOpTime ?? optimes.appliedOpTime;
    return { seconds: ts.t, increment: ts.i, term: t };
  }

  /** Releases an `fsyncLock` that a killed backup process has left. Throws if someone else is using the member. */
  async releaseAbandonedLock(): Promise<void> {
    const isRecordedInStore = await isLockRecorded(this.repository, this.host);
    const others = { appName: { $regex: `^${APP_NAME}`, $ne: OWN_APP_NAME } };
    const { inprog, fsyncLock } = await this.#server.run({ currentOp: 1, $all: true, ...others });
    const facts = { isLocked: fsyncLock === true, otherProcessIsConnected: inprog.length > 0, isRecordedInStore };
    if (isLockAbandoned(this.host, facts)) await this.#server.run({ fsyncUnlock: 1 });
    if (isRecordedInStore) await this.#clearLockRecord();
  }

  /**
   * Deletes the record that a backup has locked the member, or empties that record if the backup store refuses deletions. If the record
   * stayed, a person's later `fsyncLock` would be taken for a backup's.
   */
  async #clearLockRecord(): Promise<void> {
    const [{ store }, key] = [this.repository, lockKey(this.host)];
    await store
      .remove(key)
      .catch(() => store.write(key, Buffer.of()))
      .catch(() => undefined);
  }

  /**
   * Runs `work` under `fsyncLock`. The lock is recorded in the backup store first, so that the next process can release it after a kill.
   */
  async whileLocked<T>(work: () => Promise<T>): Promise<T> {
    await this.repository.writeRecord(lockKey(this.host), {});
    let locking: Promise<unknown> = Promise.resolve();
    const unlock = async (): Promise<void> => {
      await locking.catch(() => undefined);
      await this.#server.run({ fsyncUnlock: 1 });
      await this.#clearLockRecord();
    };
    return withUndo(() => (locking = this.#server.run({ fsync: 1, lock: true })).then(work), unlock);
  }
}
