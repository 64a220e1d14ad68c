// One run of the Secrets Job: read the Secrets and claims, plan, and send the requests. The caller supplies all I/O and randomness.
import { STATUS_CODES } from "node:http";
import type { V1PersistentVolumeClaimList, V1Secret } from "@kubernetes/client-node";
import { messageOf } from "../../core/values.js";
import type { Api } from "../../io/kube/api.js";
import { ApiError, hasStatus } from "../../io/kube/error.js";
import type { Generator } from "./plan.js";
import { missingPasswordNotices, planRequests, storedOf, type WriteRequest } from "./requests.js";
import { secretsToRead, type WantedSecrets } from "./wanted.js";
import type { SecretsByName, StoredObject } from "./write.js";

type Client = Pick<Api, "call">;

async function readSecrets(api: Client, wanted: WantedSecrets): Promise<SecretsByName> {
  const found = new Map<string, StoredObject>();
  for (const name of secretsToRead(wanted)) {
    try {
      found.set(name, storedOf(await api.call<V1Secret>(`secrets/${name}`)));
    } catch (error) {
      // Only a 404 shows that a Secret is missing. After any other error, the Secret may exist.
      if (!hasStatus(error, 404)) throw new Error(`Could not read secrets/${name}: ${messageOf(error)}`);
    }
  }
  return found;
}

async function send(api: Client, { method, path, body, subject }: WriteRequest): Promise<void> {
  await api.call(path, { method, body }).catch((error: unknown) => {
    // The message of the API server, or of an admission webhook, may quote the Secret's data. So only the status is shown.
    const cause = error instanceof ApiError ? `${error.status} ${STATUS_CODES[error.status]}` : messageOf(error);
    throw new Error(`Could not write ${subject}: ${cause}`);
  });
}

export async function runJob(
  api: Client,
  wanted: WantedSecrets,
  generator: Generator,
  log: (line: string) => void,
): Promise<void> {
  const found = await readSecrets(api, wanted);
  const claims = (await api.call<V1PersistentVolumeClaimList>("persistentvolumeclaims")).items.map(storedOf);
  for (const request of planRequests(wanted, found, claims, generator)) {
    await send(api, request);
    log(request.logLine);
  }
  for (const notice of missingPasswordNotices(wanted, found)) log(notice);
  log("The Secrets are up to date.");
}
