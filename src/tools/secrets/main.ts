// `mongo-k8s-secrets`, which the chart's Job runs. It is a program of its own so that the sidecar never loads X.509.
import { STATUS_CODES } from "node:http";
import type { V1PersistentVolumeClaimList, V1Secret } from "@kubernetes/client-node";
import { Api } from "../../io/kube/api.js";
import { ApiError, hasStatus } from "../../io/kube/error.js";
import { messageOf } from "../../core/values.js";
import { generator } from "./generator.js";
import { keepRestoredClaims } from "./migration.js";
import { planSecrets } from "./plan.js";
import { parseWanted, secretsToRead, type WantedSecrets } from "./wanted.js";
import type { Changes, Stored, Write } from "./write.js";

type Versioned = Stored & { readonly resourceVersion?: string };

const recoded = <T extends Changes>(data: T, from: BufferEncoding, to: BufferEncoding): T =>
  Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, value && Buffer.from(value, from).toString(to)]),
  ) as T;

function storedOf({ metadata = {}, data = {} }: Pick<V1Secret, "metadata" | "data">): Versioned {
  const { name = "", labels = {}, annotations = {}, resourceVersion } = metadata;
  return { name, labels, annotations, resourceVersion, data: recoded(data, "base64", "utf8") };
}

/** Fails if the object has changed since it was read, so that two Jobs at once cannot replace each other's passwords. */
async function send(api: Api, resource: string, { data, ...metadata }: Write, read?: Versioned): Promise<void> {
  const path = `${resource}/${metadata.name}`;
  const body = {
    metadata: { ...metadata, resourceVersion: read?.resourceVersion },
    data: data && recoded(data, "utf8", "base64"),
  };
  await api.call(read ? path : resource, { method: read ? "PATCH" : "POST", body }).catch((error: unknown) => {
    // The server's own words, or a webhook's, may quote the body.
    const words = error instanceof ApiError ? `${error.status} ${STATUS_CODES[error.status]}` : messageOf(error);
    throw new Error(`Could not write ${path}: ${words}`);
  });
  console.log(`${path}: ${read ? "set" : "created with"} ${Object.keys(data ?? {}).join(", ") || "its annotations"}`);
}

async function provide(api: Api, wanted: WantedSecrets): Promise<void> {
  const found = new Map<string, Versioned>();
  for (const name of secretsToRead(wanted)) {
    try {
      found.set(name, storedOf(await api.call<V1Secret>(`secrets/${name}`)));
    } catch (error) {
      // Only this answer shows that a Secret is missing.
      if (!hasStatus(error, 404)) throw new Error(`Could not read secrets/${name}: ${messageOf(error)}`);
    }
  }
  const claims = (await api.call<V1PersistentVolumeClaimList>("persistentvolumeclaims")).items.map(storedOf);
  const secrets = planSecrets(wanted, found, generator);
  for (const write of keepRestoredClaims(wanted, claims))
    await send(
      api,
      "persistentvolumeclaims",
      write,
      claims.find(({ name }) => name === write.name),
    );
  for (const write of secrets) await send(api, "secrets", write, found.get(write.name));
  for (const { existingSecret, secret } of wanted.users)
    if (existingSecret && !found.get(existingSecret)?.data.password)
      console.log(`secrets/${existingSecret} has no password yet. Upgrade again once it has, to put it in ${secret}.`);
  console.log("The Secrets are up to date.");
}

try {
  const wanted = parseWanted(process.argv[2]);
  await provide(new Api({}), wanted);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
