// Sends the commands that change a mongod, and says what each kind of failure means for them.
import { MongoServerError } from "mongodb";
import { APPLIED, type Outcome } from "../../core/outcome.js";
import { messageOf } from "../../core/values.js";
import type { Reply } from "./client.js";
import { CODE } from "./codes.js";
import type { Connection } from "./connection.js";
import { hasCode } from "./errors.js";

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
  // This is the pod's own loopback, and the only way to replace a certificate that has expired.
  const lenient =
    unverified && tls && connection.with({ ...connection.access, tls: { ...tls, allowInvalidCertificates: true } });
  const outcome = await runOn(lenient || connection, { rotateCertificates: 1 }, COMMAND_MS);
  if (lenient) lenient.close();
  return outcome;
}
