// The three programs of a restore through the Helm chart. A Job offers the backups, an init container fills the first pod's volume from
// that Job before mongod starts, and a Helm hook makes Helm wait for the result. All three end once the replica set exists.
import { setTimeout as sleep } from "node:timers/promises";
import type { User } from "../../../core/declared.js";
import { InputError, messageOf } from "../../../core/values.js";
import { parseMoment } from "../input.js";
import { describeRestored, findDestination, type Restorer } from "../restore/restore.js";
import { contentsOfDirectory, discardUnfinished, restoreToDirectory } from "../restore/to-directory.js";
import { RESTORE_RECORD_ID, type RestoreRecord, type Server } from "../server.js";
import { Repository } from "../store/repository.js";
import type { Offer, RelayedStore } from "./relay.js";

const POLL_MS = 1000;
const MEMBER_OPTIONS = {
  directConnection: true,
  serverSelectionTimeoutMS: 1000,
  connectTimeoutMS: 1000,
  socketTimeoutMS: 5000,
};

/** Makes a client for one of the Helm release's members, with or without the login. */
export interface Members {
  readonly hosts: readonly string[];
  connect(host: string, options: typeof MEMBER_OPTIONS, withLogin: boolean): Server;
}

/**
 * Asks all the Helm release's members at once, and returns the first answer that is not undefined. A member that does not answer proves
 * nothing.
 */
async function askMembers<T>(
  members: Members,
  withLogin: boolean,
  ask: (server: Server) => Promise<T | undefined>,
): Promise<T | undefined> {
  const answers = members.hosts.map(async (host) => {
    const server = members.connect(host, MEMBER_OPTIONS, withLogin);
    return ask(server)
      .catch(() => undefined)
      .finally(() => server.close());
  });
  return (await Promise.all(answers)).find((answer) => answer !== undefined);
}

const setExists = async (members: Members): Promise<boolean> =>
  (await askMembers(members, false, async (server) => (await server.run({ hello: 1 })).setName)) !== undefined;

/**
 * Says which backup the new replica set was restored from, or returns undefined while the set has no primary. Throws if the set holds
 * anything but the restore that the Helm values ask for.
 */
async function readResult(members: Members, asked: string): Promise<string | undefined> {
  const found = await askMembers(members, true, async (server) =>
    (await server.run({ hello: 1 })).isWritablePrimary
      ? { record: await server.restoreDocuments<RestoreRecord>().findOne({ _id: RESTORE_RECORD_ID }) }
      : undefined,
  );
  if (!found) return undefined;
  const { record } = found;
  if (record?.asked === asked)
    return `Restored ${record.time.toISOString()}, up to the position ${record.position}, from the base ${record.base}.`;
  throw new InputError(
    `Nothing was restored, because this release's replica set already exists${record ? `, restored to ${record.time.toISOString()}` : ""}. ` +
      "Remove the restore values. Then restore into a new release, or bring back collections with `kubectl mongo-sidecar backup restore --only`.",
  );
}

/**
 * The program of the chart's restore Job. `serve` begins to serve the backup store to the first pod, and is called only if no member shows
 * that the replica set already exists.
 */
export async function offerRestore(members: Members, offer: Offer, serve: () => Promise<void>): Promise<string> {
  if (!(await setExists(members))) await serve();
  for (; ; await sleep(POLL_MS)) {
    const result = await readResult(members, offer.time);
    if (result) return result;
  }
}

/** The program of the chart's Helm hook: waits until the set has been restored, and fails if the restore Job reports a failure. */
export async function awaitRestore(members: Members, { time, attempt }: Offer, relay: RelayedStore): Promise<string> {
  for (; ; await sleep(POLL_MS)) {
    const [result, offer] = await Promise.all([readResult(members, time), relay.readOffer()]);
    if (result) return result;
    if (offer?.failure && offer.attempt === attempt) throw new InputError(offer.failure);
  }
}

/**
 * The program of the first pod's init container, which restores the backup into that pod's empty volume. The volume is left empty only if
 * another member shows that the replica set exists, and is filled only while the chart's restore Job is serving the backups. After a
 * failure, the program waits for a new restore Job.
 */
export async function fillFirstVolume(
  members: Members,
  relay: RelayedStore,
  directory: string,
  administrator: User | undefined,
  options: Omit<Restorer, "repository">,
): Promise<string> {
  if ((await contentsOfDirectory(directory)).length > 0) return "The volume has data, so nothing was restored.";
  await discardUnfinished(directory);
  console.error(
    "The volume is empty. Waiting for the restore Job. If this release has been restored before, remove its restore values, and delete this pod.",
  );
  for (; ; await sleep(POLL_MS)) {
    const offer = await relay.readOffer();
    if (await setExists(members)) return "The replica set exists, so this member copies its data from the set.";
    if (!offer || offer.failure) continue;
    try {
      const [repository, moment] = [new Repository(relay), parseMoment(offer.time)];
      await repository.refresh();
      const destination = await findDestination(repository, moment, offer.base);
      const request = { destination, asked: offer.time, withoutUsers: offer.withoutUsers, administrator };
      return describeRestored(await restoreToDirectory({ ...options, repository }, request, directory), moment);
    } catch (error) {
      console.error(messageOf(error));
      await relay.readOffer(messageOf(error));
    }
  }
}
