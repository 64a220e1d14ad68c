// Sends the commands that change a mongod, and says what each kind of failure means for them.
import { MongoServerError } from "mongodb";
import { defaultsToOne } from "../../core/configuration.js";
import { APPLIED, type Outcome } from "../../core/outcome.js";
import { messageOf } from "../../core/values.js";
import type { Reconfigure } from "./client.js";
import { CODE } from "./codes.js";
import type { Connection } from "./connection.js";
import { nextDocument, parseConfiguration, type ConfigDocument, type StatusDocument } from "./documents.js";
import { hasCode, ifAllowed } from "./errors.js";
import { readConfigDocument, readWriteConcern } from "./read.js";

/** Beyond the 10 s for which the server may wait on an unreachable member. */
const RECONFIGURE_MS = 13_000;
const WIRE_VERSION_6_0 = 17;
const SILENT_MEMBER_MS = 33_000;
const COMMAND_MS = 5000;

const INTERRUPTED = [CODE.timeLimit, CODE.steppedDown, CODE.interruptedByStateChange, CODE.interruptedAtShutdown];
const TOO_LATE = [
  CODE.notPrimary,
  CODE.configurationInProgress,
  CODE.notCommitted,
  CODE.alreadyInitialized,
  CODE.shuttingDown,
];

function outcomeOf(error: unknown): Outcome {
  const detail = messageOf(error);
  if (hasCode(error, ...TOO_LATE)) return { result: "stale", detail };
  if (!(error instanceof MongoServerError) || hasCode(error, ...INTERRUPTED)) return { result: "uncertain", detail };
  return {
    result: "refused",
    reason: "step-refused",
    detail: `The server refused with ${error.code}: ${detail}`,
    code: Number(error.code),
  };
}

/**
 * Before 6.0 the server first calls each member in turn, and waits half a minute for one that is silent. The sidecar
 * does not wait with it: the server finishes the command alone, refuses others meanwhile, and drops it on stepping down.
 */
async function serverLimitMs(connection: Connection): Promise<number> {
  if ((await connection.read({ hello: 1 })).maxWireVersion >= WIRE_VERSION_6_0) return RECONFIGURE_MS;
  const { members } = await connection.read<StatusDocument>({ replSetGetStatus: 1 });
  return RECONFIGURE_MS + SILENT_MEMBER_MS * members.filter(({ health }) => health === 0).length;
}

/**
 * The server refuses a configuration that changes its implicit default write concern, and without a primary no explicit one can
 * be set. A recovery only ever raises that default to a majority, so the server's check is turned off for this one command.
 */
async function forceDespiteDefault(connection: Connection, replSetReconfig: ConfigDocument): Promise<Outcome> {
  const allow = (allowed: boolean): Promise<unknown> =>
    connection.run({ setParameter: 1, enableDefaultWriteConcernUpdatesForInitiate: allowed }, COMMAND_MS);
  try {
    await allow(true);
  } catch (error) {
    const remedy = hasCode(error, CODE.unauthorized)
      ? "Give the sidecar MONGO_SIDECAR_KEYFILE"
      : "Restart this mongod once with --setParameter=enableTestCommands=1";
    const detail = `The server does not drop an arbiter from a set without a default write concern. ${remedy}, and run recover again. Or bring the arbiter back, for which an empty volume will do`;
    return { result: "refused", reason: "write-concern-needed", detail };
  }
  try {
    await connection.run({ replSetReconfig, force: true }, RECONFIGURE_MS);
    return APPLIED;
  } finally {
    await allow(false).catch(() => undefined);
  }
}

async function reconfigure(connection: Connection, command: Reconfigure): Promise<Outcome> {
  const { version, members, force } = command;
  const replSetReconfig = nextDocument((await readConfigDocument(connection, false)).config, command);
  const options = force ? { force } : { maxTimeMS: await serverLimitMs(connection) };
  try {
    await connection.run({ replSetReconfig, ...options }, RECONFIGURE_MS + 2000);
    return APPLIED;
  } catch (error) {
    // This one code has many causes, so the server's state is read to tell them apart.
    if (!hasCode(error, CODE.incompatibleConfiguration)) throw error;
    const config = parseConfiguration((await readConfigDocument(connection, false)).config);
    if (config.version >= version) return { result: "stale", detail: "the configuration has changed" };
    if (!members || defaultsToOne(members) === defaultsToOne(config.members)) throw error;
    if (force && !defaultsToOne(members)) return forceDespiteDefault(connection, replSetReconfig);
    if (await ifAllowed(readWriteConcern(connection))) throw error;
    const detail =
      "The server first wants a cluster-wide default write concern. That choice is yours: declare it in MONGO_SIDECAR_DEFAULT_WRITE_CONCERN, or make it with setDefaultRWConcern.";
    return { result: "refused", reason: "write-concern-needed", detail };
  }
}

export const reconfigureOn = (connection: Connection, request: Reconfigure): Promise<Outcome> =>
  reconfigure(connection, request).catch(outcomeOf);

export const runOn = (
  connection: Connection,
  command: object,
  deadlineMs: number,
  database?: string,
): Promise<Outcome> =>
  connection
    .run<{ writeErrors?: { code: number }[] }>(command, deadlineMs, database)
    .then(({ writeErrors: [error] = [] }) => (error ? outcomeOf(new MongoServerError(error)) : APPLIED), outcomeOf);

export async function reloadCertificateOn(connection: Connection, unverified: boolean): Promise<Outcome> {
  const { tls } = connection.access;
  // This is the pod's own loopback, and the only way to replace a certificate that has expired.
  const lenient =
    unverified && tls && connection.with({ ...connection.access, tls: { ...tls, allowInvalidCertificates: true } });
  const outcome = await runOn(lenient || connection, { rotateCertificates: 1 }, COMMAND_MS);
  if (lenient) lenient.close();
  return outcome;
}
