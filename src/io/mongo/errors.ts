import { MongoCompatibilityError, MongoNetworkError, MongoNetworkTimeoutError, MongoServerError } from "mongodb";
import type { Mongod, Silence } from "../../core/mongod.js";
import { InputError, messageOf } from "../../core/values.js";
import { CODE } from "./codes.js";

/** A new client got no answer to its first hello. */
export class HandshakeError extends Error {
  constructor(cause: Error) {
    super(cause.message, { cause });
  }
}

/** The error, and those that it wraps. */
function causesOf(error: unknown): NodeJS.ErrnoException[] {
  return error instanceof Error ? [error, ...causesOf(error.cause)] : [];
}

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return causesOf(error).some((cause) => cause instanceof MongoServerError && codes.includes(Number(cause.code)));
}

/** The mongod accepted a new connection and closed it before any command was sent, as it does at its connection limit. */
export function wasTurnedAway(error: unknown): boolean {
  const inHandshake = error instanceof MongoNetworkError && error.hasErrorLabel("SystemOverloadedError");
  return (
    inHandshake &&
    !(error instanceof MongoNetworkTimeoutError) &&
    !causesOf(error).some(({ code }) => /^E(CONNREFUSED|\w+UNREACH)$/.test(String(code)))
  );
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

/** Why the server will go on refusing a read, if it will. */
export function whyForbidden(error: unknown): string | undefined {
  if (hasCode(error, CODE.unauthorized))
    return "its login may not. Set MONGO_SIDECAR_KEYFILE, or give its user the documented role";
  const passing = hasCode(
    error,
    CODE.notPrimary,
    CODE.shuttingDown,
    CODE.interruptedAtShutdown,
    CODE.interruptedByStateChange,
  );
  return error instanceof MongoServerError && !passing
    ? `the server refused with ${error.code}: ${error.message}`
    : undefined;
}

function classify(error: unknown, tls: boolean): Silence {
  const causes = causesOf(error);
  if (causes.some((cause) => cause instanceof InputError)) return "secret";
  if (causes.some((cause) => cause instanceof MongoCompatibilityError)) return "too-old";
  if (causes.some(({ code }) => code === "ECONNREFUSED")) return "refused";
  // A connection that opens and then fails before its first answer has failed in TLS: a server that distrusts our
  // certificate just hangs up.
  const neverOpened = causes.some((cause) => cause.syscall === "connect" || cause instanceof MongoNetworkTimeoutError);
  const rejected = error instanceof HandshakeError && !neverOpened && !(error.cause instanceof MongoServerError);
  const alert = error instanceof MongoNetworkError && causes.some(({ code }) => /^ERR_(SSL|TLS)_/.test(String(code)));
  return tls && (rejected || alert) ? "tls" : "unreachable";
}

/** What a failure to read a mongod says about it. */
export function silenceOf(error: unknown, tls: boolean): Mongod {
  if (hasCode(error, CODE.shuttingDown, CODE.interruptedAtShutdown)) return { kind: "stopping" };
  // Connection numbers and OpenSSL's thread ids would make each repeat of a failure look new.
  const detail = messageOf(error)
    .replace(/connection (\d+|<monitor>) |^[\dA-F]+:error:/g, "")
    .trim();
  return { kind: "silent", cause: classify(error, tls), detail };
}
