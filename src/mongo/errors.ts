import { MongoServerError } from "mongodb";
import type { Mongod } from "../membership/types.js";
import { InputError, messageOf } from "../values.js";

/** By number, since the names change between server versions. */
export const CODE = {
  userNotFound: 11,
  unauthorized: 13,
  authenticationFailed: 18,
  alreadyInitialized: 23,
  timeLimit: 50,
  noReplSet: 76,
  shuttingDown: 91,
  invalidConfiguration: 93,
  notInitialized: 94,
  incompatibleConfiguration: 103,
  configurationInProgress: 109,
  steppedDown: 189,
  notCommitted: 308,
  notPrimary: 10_107,
  interruptedAtShutdown: 11_600,
  interruptedByStateChange: 11_602,
} as const;

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof MongoServerError && codes.includes(Number(error.code));
}

/** Resolves to undefined when our role does not allow the read. */
export async function ifAllowed<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (hasCode(error, CODE.unauthorized)) return undefined;
    throw error;
  }
}

/** What a failure to read a mongod says about it. */
export function silenceOf(error: unknown, tls: boolean): Mongod {
  if (hasCode(error, CODE.shuttingDown, CODE.interruptedAtShutdown)) return { kind: "stopping" };
  // Connection numbers and OpenSSL's thread ids would make each repeat of a failure look new.
  const detail = messageOf(error)
    .replace(/connection (\d+|<monitor>) |^[\dA-F]+:error:/g, "")
    .trim();
  if (error instanceof InputError) return { kind: "silent", cause: "secret", detail };
  if (/wire version/.test(detail)) return { kind: "silent", cause: "too-old", detail };
  if (detail.includes("ECONNREFUSED")) return { kind: "silent", cause: "refused", detail };
  // A server that distrusts our certificate just hangs up.
  const tlsFailure = tls && /certificate|SSL|TLS|PEM|DECODER|decrypt|key values|closed|ECONNRESET|EPIPE/i.test(detail);
  return { kind: "silent", cause: tlsFailure ? "tls" : "unreachable", detail };
}
