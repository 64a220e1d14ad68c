// Classifies the MongoDB driver's errors, and says what each error shows about the mongod.
import { MongoCompatibilityError, MongoNetworkError, MongoNetworkTimeoutError, MongoServerError } from "mongodb";
import type { Mongod, NoAnswerCause } from "../../core/mongod.js";
import { InputError, messageOf } from "../../core/values.js";
import { CODE } from "./codes.js";

/** The error for a new MongoClient that got no answer to its first `hello`. */
export class HandshakeError extends Error {
  constructor(cause: Error) {
    super(cause.message, { cause });
  }
}

/** An error, followed by the chain of errors in its `cause`. */
function causesOf(error: unknown): NodeJS.ErrnoException[] {
  return error instanceof Error ? [error, ...causesOf(error.cause)] : [];
}

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return causesOf(error).some((cause) => cause instanceof MongoServerError && codes.includes(Number(cause.code)));
}

/** Whether the mongod accepted a new connection and closed it before any command was sent, as mongod does at its connection limit. */
export function wasClosedBeforeHandshake(error: unknown): boolean {
  const inHandshake = error instanceof MongoNetworkError && error.hasErrorLabel("SystemOverloadedError");
  return (
    inHandshake &&
    !(error instanceof MongoNetworkTimeoutError) &&
    !causesOf(error).some(({ code }) => /^E(CONNREFUSED|\w+UNREACH)$/.test(String(code)))
  );
}

/** The result of a read, or undefined if the sidecar's MongoDB role does not allow the read. */
export async function ifAllowed<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (hasCode(error, CODE.unauthorized)) return undefined;
    throw error;
  }
}

/**
 * Explains a refusal that mongod will keep repeating. Returns undefined for a temporary failure, such as a step-down or a lost
 * connection.
 */
export function lastingRefusalOf(error: unknown): string | undefined {
  if (hasCode(error, CODE.unauthorized))
    return "its login may not. Set MONGO_SIDECAR_KEYFILE, or give its user the documented role";
  const temporary = hasCode(
    error,
    CODE.notPrimary,
    CODE.shuttingDown,
    CODE.interruptedAtShutdown,
    CODE.interruptedByStateChange,
  );
  return error instanceof MongoServerError && !temporary
    ? `the server refused with ${error.code}: ${error.message}`
    : undefined;
}

function causeOfSilence(error: unknown, tls: boolean): NoAnswerCause {
  const causes = causesOf(error);
  if (causes.some((cause) => cause instanceof InputError)) return "secret";
  if (causes.some((cause) => cause instanceof MongoCompatibilityError)) return "too-old";
  if (causes.some(({ code }) => code === "ECONNREFUSED")) return "refused";
  // With TLS on, a connection that opens and then fails before the first reply counts as a TLS failure, because a mongod that
  // distrusts the sidecar's certificate just closes the connection.
  const neverOpened = causes.some((cause) => cause.syscall === "connect" || cause instanceof MongoNetworkTimeoutError);
  const rejected = error instanceof HandshakeError && !neverOpened && !(error.cause instanceof MongoServerError);
  const alert = error instanceof MongoNetworkError && causes.some(({ code }) => /^ERR_(SSL|TLS)_/.test(String(code)));
  return tls && (rejected || alert) ? "tls" : "unreachable";
}

/**
 * Turns a failed read into the mongod's state: shutting down, or not answering, with a cause such as a refused connection or a TLS
 * error.
 */
export function stateAfterFailedRead(error: unknown, tls: boolean): Mongod {
  if (hasCode(error, CODE.shuttingDown, CODE.interruptedAtShutdown)) return { kind: "stopping" };
  // Connection numbers and OpenSSL's thread ids are removed from the message, or each repeat of a failure would look like a new
  // failure.
  const detail = messageOf(error)
    .replace(/connection (\d+|<monitor>) |^[\dA-F]+:error:/g, "")
    .trim();
  return { kind: "silent", cause: causeOfSilence(error, tls), detail };
}
