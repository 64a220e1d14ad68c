// The commands that change a mongod, and what each kind of failure means for them.
import { MongoServerError, type Document } from "mongodb";
import { defaultsToOne } from "../core/configuration.js";
import { APPLIED, type Outcome } from "../core/step.js";
import { messageOf } from "../plumbing/values.js";
import { adminUser } from "./access.js";
import { reloadCertificate } from "./certificate.js";
import type { Command, Reconfigure } from "./client.js";
import type { Connection } from "./connection.js";
import {
  memberDocument,
  nextDocument,
  parseConfiguration,
  type ConfigDocument,
  type StatusDocument,
} from "./documents.js";
import { CODE, hasCode, ifAllowed } from "./errors.js";
import { readConfigDocument, readWriteConcern } from "./read.js";

/** Beyond the 10 s for which the server may wait on an unreachable member. */
const RECONFIGURE_MS = 13_000;
const WIRE_VERSION_6_0 = 17;
const SILENT_MEMBER_MS = 33_000;
const PEER_MS = 500;
const STEP_UP_MS = 5000;
const FREEZE_SECONDS = 10;
/** Long enough to outlast a restart of the sidecar, or a pass that waits for the API. */
const FENCE_SECONDS = 60;
/** Writes are blocked for as long as the step-down waits for a secondary. */
const CATCH_UP_SECONDS = 3;
const STEP_DOWN_MS = 8000;

const UPKEEP_MS = 5000;
/** Waiting for a majority could hold up the step that restores one. A write that is rolled back is made again. */
const UNAWAITED = { w: 1 };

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
  return { result: "refused", reason: "step-refused", detail: `The server refused with ${error.code}: ${detail}` };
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
    connection.run({ setParameter: 1, enableDefaultWriteConcernUpdatesForInitiate: allowed }, UPKEEP_MS);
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

async function carryOut(connection: Connection, command: Command): Promise<Outcome> {
  const run = (document: Document, deadlineMs: number, database?: string): Promise<Outcome> =>
    connection.run(document, deadlineMs, database).then(() => APPLIED);
  switch (command.kind) {
    case "reconfigure":
      return reconfigure(connection, command);
    case "initiate": {
      const config = { _id: command.setName, version: 1, members: [memberDocument(command.member)] };
      return run({ replSetInitiate: config }, RECONFIGURE_MS);
    }
    case "announce": {
      // The members' own command. A mongod outside its configuration starts the fetch, and then answers with an error.
      const { setName, version, term, primaryHost } = command;
      const heartbeat = { replSetHeartbeat: setName, configVersion: version, term, from: primaryHost };
      return run(heartbeat, PEER_MS).catch((error: unknown) =>
        hasCode(error, CODE.invalidConfiguration) ? APPLIED : outcomeOf(error),
      );
    }
    case "step-down": {
      const seconds = Math.ceil(command.abstainMs / 1000);
      return run({ replSetStepDown: seconds, secondaryCatchUpPeriodSecs: CATCH_UP_SECONDS }, STEP_DOWN_MS);
    }
    case "step-up":
      return run({ replSetStepUp: 1 }, STEP_UP_MS);
    case "end-catch-up":
      return run({ replSetAbortPrimaryCatchUp: 1 }, PEER_MS);
    case "freeze":
      return run({ replSetFreeze: FREEZE_SECONDS }, PEER_MS);
    case "fence":
      // Only a primary refuses the freeze. A forced step-down waits for nobody, and freezes it too.
      return run({ replSetFreeze: FENCE_SECONDS }, STEP_UP_MS).catch((error: unknown) =>
        hasCode(error, CODE.notSecondary)
          ? run({ replSetStepDown: FENCE_SECONDS, force: true }, STEP_DOWN_MS)
          : outcomeOf(error),
      );
    case "unfreeze":
      return run({ replSetFreeze: 0 }, PEER_MS);
    case "change-source": {
      // The follower is asked itself: the primary learns whom a member syncs from a heartbeat late.
      const { syncSourceHost = "" } = await connection.run<StatusDocument>({ replSetGetStatus: 1 }, PEER_MS);
      return command.from.includes(syncSourceHost)
        ? run({ replSetSyncFrom: command.to }, PEER_MS)
        : { result: "unneeded" };
    }
    case "create-admin": {
      const user = adminUser(connection.access);
      if (!user) return { result: "unneeded" };
      const document = { createUser: user.name, pwd: user.password(), roles: user.roles };
      return run({ ...document, writeConcern: { w: "majority" } }, RECONFIGURE_MS, user.database);
    }
    case "create-user":
    case "update-user": {
      const { name, database, roles, password } = command.user;
      const verb = command.kind === "create-user" ? "createUser" : "updateUser";
      const document = { [verb]: name, roles, ...(command.withPassword && { pwd: password() }) };
      return run({ ...document, writeConcern: UNAWAITED }, UPKEEP_MS, database);
    }
    case "set-write-concern": {
      const defaultWriteConcern = { ...(await readWriteConcern(connection)), w: command.w };
      return run({ setDefaultRWConcern: 1, defaultWriteConcern, writeConcern: UNAWAITED }, UPKEEP_MS);
    }
    case "reload-certificate":
      return reloadCertificate(connection, command);
  }
}

export const sendCommand = (connection: Connection, command: Command): Promise<Outcome> =>
  carryOut(connection, command).catch(outcomeOf);
