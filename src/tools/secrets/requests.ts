// Turns the Secrets and claims that the Job has read into the Kubernetes API requests that it must send.
import type { V1Secret } from "@kubernetes/client-node";
import { keepRestoredClaims, refuseToAbandonClaims } from "./migration.js";
import { givenPasswordOf, planSecrets, type Generator } from "./plan.js";
import type { WantedSecrets } from "./wanted.js";
import type { Changes, SecretsByName, StoredObject, Write } from "./write.js";

export interface WriteRequest {
  readonly method: "POST" | "PATCH";
  /** Where the request goes: "secrets" to create a Secret, and "secrets/NAME" to patch one. */
  readonly path: string;
  readonly body: object;
  /** The object's name in messages, such as "secrets/NAME". */
  readonly subject: string;
  /** The line to log once the request has succeeded. It names the Secret's keys, and never their values. */
  readonly logLine: string;
}

const reencoded = <T extends Changes>(data: T, from: BufferEncoding, to: BufferEncoding): T =>
  Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, value && Buffer.from(value, from).toString(to)]),
  ) as T;

export function storedOf({ metadata = {}, data = {} }: Pick<V1Secret, "metadata" | "data">): StoredObject {
  const { name = "", labels = {}, annotations = {}, resourceVersion } = metadata;
  return { name, labels, annotations, resourceVersion, data: reencoded(data, "base64", "utf8") };
}

/**
 * A patch carries the `resourceVersion` that was read, and a missing object is created with POST. The API server therefore refuses
 * the request if another writer came first, so two Jobs that run at once cannot replace each other's passwords.
 */
function requestFor(resource: string, { data, ...metadata }: Write, stored: StoredObject | undefined): WriteRequest {
  const subject = `${resource}/${metadata.name}`;
  const written = Object.keys(data ?? {}).join(", ") || "its annotations";
  return {
    method: stored ? "PATCH" : "POST",
    path: stored ? subject : resource,
    body: {
      metadata: { ...metadata, resourceVersion: stored?.resourceVersion },
      data: data && reencoded(data, "utf8", "base64"),
    },
    subject,
    logLine: `${subject}: ${stored ? "set" : "created with"} ${written}`,
  };
}

/**
 * Plans every request before any is sent, so if the Job refuses to go on, as when a CA's key is missing, nothing has been changed. The
 * requests must be sent in this order.
 */
export function planRequests(
  wanted: WantedSecrets,
  found: SecretsByName,
  claims: readonly StoredObject[],
  generator: Generator,
): WriteRequest[] {
  refuseToAbandonClaims(wanted, claims);
  const claimNamed = (name: string): StoredObject | undefined => claims.find((claim) => claim.name === name);
  return [
    ...keepRestoredClaims(wanted, claims).map((write) =>
      requestFor("persistentvolumeclaims", write, claimNamed(write.name)),
    ),
    ...planSecrets(wanted, found, generator).map((write) => requestFor("secrets", write, found.get(write.name))),
  ];
}

/** A log line for each user whose `existingSecret` is missing, or holds no password. */
export function missingPasswordNotices({ users }: WantedSecrets, found: SecretsByName): string[] {
  return users
    .filter((user) => user.existingSecret && !givenPasswordOf(user, found))
    .map(
      ({ existingSecret, passwordKey = "password", secret }) =>
        `secrets/${existingSecret} has no key ${passwordKey} yet. Once it has, the sidecar copies the password into ${secret}.`,
    );
}
