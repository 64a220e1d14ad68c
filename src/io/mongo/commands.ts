// Sends commands to a mongod, and classifies each failure as stale (the set has moved on), uncertain (the command may have taken
// effect) or refused.
import { MongoServerError } from "mongodb";
import { APPLIED, type Outcome } from "../../core/outcome.js";
import { messageOf } from "../../core/values.js";
import type { Reply } from "./client.js";
import { CODE } from "./codes.js";
import type { Connection } from "./connection.js";
import { hasCode } from "./errors.js";

const COMMAND_MS = 5000;

const INTERRUPTED_CODES = [CODE.timeLimit, CODE.steppedDown, CODE.interruptedByStateChange, CODE.interruptedAtShutdown];
const STALE_CODES = [
  CODE.notPrimary,
  CODE.configurationInProgress,
  CODE.notCommitted,
  CODE.alreadyInitialized,
  CODE.shuttingDown,
];

function outcomeOf(error: unknown): Outcome {
  const detail = messageOf(error);
  if (hasCode(error, ...STALE_CODES)) return { result: "stale", detail };
  if (!(error instanceof MongoServerError) || hasCode(error, ...INTERRUPTED_CODES))
    return { result: "uncertain", detail };
  return {
    result: "refused",
    reason: "step-refused",
    detail: `The server refused with ${error.code}: ${detail}`,
    code: Number(error.code),
  };
}

export const requestOn = <T>(connection: Connection, command: object): Promise<Reply<T>> =>
  connection.read<T>(command).then(
    (reply) => ({ reply }),
    (error: unknown) => ({ failure: outcomeOf(error) }),
  );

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
  // Not verifying mongod's TLS certificate is acceptable over the pod's own loopback, and is the only way to replace a certificate
  // that has expired.
  const unverifiedConnection =
    unverified &&
    tls &&
    connection.withAccess({ ...connection.access, tls: { ...tls, allowInvalidCertificates: true } });
  const outcome = await runOn(unverifiedConnection || connection, { rotateCertificates: 1 }, COMMAND_MS);
  if (unverifiedConnection) unverifiedConnection.close();
  return outcome;
}
