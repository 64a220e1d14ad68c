// The only code that sends replSetReconfig. execute.ts calls a step's `send`, and so this, only after the primary checks have passed.
import { defaultsToOne, type Member } from "../core/configuration.js";
import type { SetSettings } from "../core/declared.js";
import type { Outcome } from "../core/outcome.js";
import type { MongodClient, Reply } from "../io/mongo/client.js";
import { CODE } from "../io/mongo/codes.js";
import { nextDocument, parseConfiguration, type ConfigDocument, type StatusDocument } from "../io/mongo/documents.js";

/** Longer than the 10 s for which the server may wait on an unreachable member. */
const RECONFIGURE_MS = 13_000;
const WIRE_VERSION_6_0 = 17;
const SILENT_MEMBER_MS = 33_000;
const PARAMETER_MS = 5000;

export interface Reconfigure {
  readonly version: number;
  /** What is absent stays as it is. */
  readonly members?: readonly Member[];
  readonly settings?: SetSettings;
  readonly force: boolean;
}

const isRefusal = (outcome: Outcome, code: number): boolean => outcome.result === "refused" && outcome.code === code;

const readDocument = (target: MongodClient): Promise<Reply<{ config: ConfigDocument }>> =>
  target.request({ replSetGetConfig: 1 });

/**
 * Before 6.0 the server first calls each member in turn, and waits half a minute for one that is silent. The sidecar
 * does not wait with it: the server finishes the command alone, refuses others meanwhile, and drops it on stepping down.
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
 * The server refuses a configuration that changes its implicit default write concern, and without a primary no explicit one can
 * be set. A recovery only ever raises that default to a majority, so the server's check is turned off for this one command.
 */
async function forceDespiteDefault(target: MongodClient, replSetReconfig: ConfigDocument): Promise<Outcome> {
  const allow = (allowed: boolean): Promise<Outcome> =>
    target.run({ setParameter: 1, enableDefaultWriteConcernUpdatesForInitiate: allowed }, PARAMETER_MS);
  const allowed = await allow(true);
  if (allowed.result !== "applied") {
    const remedy = isRefusal(allowed, CODE.unauthorized)
      ? "Give the sidecar MONGO_SIDECAR_KEYFILE"
      : "Restart this mongod once with --setParameter=enableTestCommands=1";
    const detail = `The server does not drop an arbiter from a set without a default write concern. ${remedy}, and run recover again. Or bring the arbiter back, for which an empty volume will do`;
    return { result: "refused", reason: "write-concern-needed", detail };
  }
  const outcome = await target.run({ replSetReconfig, force: true }, RECONFIGURE_MS);
  await allow(false);
  return outcome;
}

/** The error NewReplicaSetConfigurationIncompatible has many causes, so the server's state is read to tell them apart. */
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
  if (!members || defaultsToOne(members) === defaultsToOne(config.members)) return refusal;
  if (force && !defaultsToOne(members)) return forceDespiteDefault(target, document);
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

/** Changes only what the request names in the server's own document, so that fields which the sidecar does not know are kept. */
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
