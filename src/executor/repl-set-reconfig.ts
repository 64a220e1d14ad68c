// The only code that sends replSetReconfig. A step's `send` calls it, and execute.ts calls `send` only after the checks in
// primary-checks.ts have passed.
import { defaultsToW1, type Member } from "../core/configuration.js";
import type { SetSettings } from "../core/declared.js";
import type { Outcome } from "../core/outcome.js";
import type { MongodClient, Reply } from "../io/mongo/client.js";
import { CODE } from "../io/mongo/codes.js";
import { nextDocument, parseConfiguration, type ConfigDocument, type StatusDocument } from "../io/mongo/documents.js";

/** The time limit of replSetReconfig. It is longer than the 10 s for which mongod may wait on an unreachable member. */
const RECONFIGURE_MS = 13_000;
const WIRE_VERSION_6_0 = 17;
const SILENT_MEMBER_MS = 33_000;
const PARAMETER_MS = 5000;

export interface Reconfigure {
  readonly version: number;
  /** The new members. If `members` or `settings` is absent, that part of the configuration stays as it is. */
  readonly members?: readonly Member[];
  readonly settings?: SetSettings;
  readonly force: boolean;
}

const isRefusal = (outcome: Outcome, code: number): boolean => outcome.result === "refused" && outcome.code === code;

const readDocument = (target: MongodClient): Promise<Reply<{ config: ConfigDocument }>> =>
  target.request({ replSetGetConfig: 1 });

/**
 * The `maxTimeMS` for replSetReconfig. Before 6.0, mongod first calls each member in turn, and waits half a minute for each member
 * that does not answer. The sidecar does not wait that long: mongod finishes the command alone, refuses other reconfigurations
 * meanwhile, and drops the command if it steps down.
 */
async function serverLimitMs(target: MongodClient): Promise<Reply<number>> {
  const hello = await target.request<{ maxWireVersion: number }>({ hello: 1 });
  if ("failure" in hello) return hello;
  if (hello.reply.maxWireVersion >= WIRE_VERSION_6_0) return { reply: RECONFIGURE_MS };
  const status = await target.request<StatusDocument>({ replSetGetStatus: 1 });
  if ("failure" in status) return status;
  return {
    reply: RECONFIGURE_MS + SILENT_MEMBER_MS * status.reply.members.filter(({ health }) => health === 0).length,
  };
}

/**
 * MongoDB refuses a configuration that changes the implicit default write concern, and without a primary no explicit default can be
 * set. Dropping members by a forced reconfiguration only ever raises the default to "majority", so MongoDB's check is turned off for
 * this one forced replSetReconfig.
 */
async function forceDespiteDefault(target: MongodClient, replSetReconfig: ConfigDocument): Promise<Outcome> {
  const allow = (allowed: boolean): Promise<Outcome> =>
    target.run({ setParameter: 1, enableDefaultWriteConcernUpdatesForInitiate: allowed }, PARAMETER_MS);
  const allowed = await allow(true);
  if (allowed.result !== "applied") {
    const remedy = isRefusal(allowed, CODE.unauthorized)
      ? "Give the sidecar MONGO_SIDECAR_KEYFILE"
      : "Restart this mongod once with --setParameter=enableTestCommands=1";
    const detail = `The server does not drop an arbiter from a set without a default write concern. ${remedy}, and run the recover command again. Or bring the arbiter back, for which an empty volume will do`;
    return { result: "refused", reason: "write-concern-needed", detail };
  }
  const outcome = await target.run({ replSetReconfig, force: true }, RECONFIGURE_MS);
  await allow(false);
  return outcome;
}

/**
 * Finds out why replSetReconfig failed with NewReplicaSetConfigurationIncompatible. That error has many causes, so the
 * configuration and the default write concern are read to tell them apart.
 */
async function afterIncompatible(
  refusal: Outcome,
  target: MongodClient,
  { version, members, force }: Reconfigure,
  document: ConfigDocument,
): Promise<Outcome> {
  const held = await readDocument(target);
  if ("failure" in held) return held.failure;
  const config = parseConfiguration(held.reply.config);
  if (config.version >= version) return { result: "stale", detail: "the configuration has changed" };
  if (!members || defaultsToW1(members) === defaultsToW1(config.members)) return refusal;
  if (force && !defaultsToW1(members)) return forceDespiteDefault(target, document);
  const defaults = await target.request<{ defaultWriteConcern?: object; defaultWriteConcernSource?: string }>({
    getDefaultRWConcern: 1,
  });
  if ("failure" in defaults && !isRefusal(defaults.failure, CODE.unauthorized)) return defaults.failure;
  if (
    "reply" in defaults &&
    defaults.reply.defaultWriteConcern &&
    defaults.reply.defaultWriteConcernSource !== "implicit"
  )
    return refusal;
  const detail =
    "The server first wants a cluster-wide default write concern. That choice is yours: declare it in MONGO_SIDECAR_DEFAULT_WRITE_CONCERN, or make it with setDefaultRWConcern.";
  return { result: "refused", reason: "write-concern-needed", detail };
}

/** Sends replSetReconfig. It edits the document from replSetGetConfig, so that fields which the sidecar does not know are kept. */
export async function replSetReconfig(target: MongodClient, request: Reconfigure): Promise<Outcome> {
  const held = await readDocument(target);
  if ("failure" in held) return held.failure;
  const limit = request.force ? undefined : await serverLimitMs(target);
  if (limit && "failure" in limit) return limit.failure;
  const document = nextDocument(held.reply.config, request);
  const options = limit ? { maxTimeMS: limit.reply } : { force: true };
  const outcome = await target.run({ replSetReconfig: document, ...options }, RECONFIGURE_MS + 2000);
  return isRefusal(outcome, CODE.incompatibleConfiguration)
    ? afterIncompatible(outcome, target, request, document)
    : outcome;
}
