// Reads and patches the Secrets of declared users, one by one and by name.
import { STATUS_CODES } from "node:http";
import type { V1Secret } from "@kubernetes/client-node";
import type { SecretUpdate } from "../../core/declared.js";
import { APPLIED, type Outcome } from "../../core/outcome.js";
import { messageOf } from "../../core/values.js";
import type { Api } from "./api.js";
import { ApiError, hasStatus } from "./error.js";

type Client = Pick<Api, "call">;

export interface StoredSecret {
  readonly resourceVersion: string;
  /** The decoded value of each key. */
  readonly data: Readonly<Record<string, string>>;
}

/** Returns undefined if the Secret does not exist, or if RBAC forbids reading it. */
export async function readSecret(api: Client, name: string): Promise<StoredSecret | undefined> {
  try {
    const { metadata, data = {} } = await api.call<V1Secret>(`secrets/${name}`);
    const decoded = Object.entries(data).map(
      ([key, value]) => [key, new TextDecoder().decode(Buffer.from(value, "base64"))] as const,
    );
    return { resourceVersion: metadata?.resourceVersion ?? "", data: Object.fromEntries(decoded) };
  } catch (error) {
    if (hasStatus(error, 403, 404)) return undefined;
    throw error;
  }
}

export async function updateSecret(api: Client, { name, resourceVersion, data }: SecretUpdate): Promise<Outcome> {
  try {
    await api.call(`secrets/${name}`, { method: "PATCH", body: { metadata: { resourceVersion }, stringData: data() } });
    return APPLIED;
  } catch (error) {
    if (!(error instanceof ApiError)) return { result: "uncertain", detail: messageOf(error) };
    // The message of the API server, or of an admission webhook, may quote the Secret's data. So only the status is shown.
    const answer = `The Kubernetes API answered ${error.status} ${STATUS_CODES[error.status]}.`;
    if (hasStatus(error, 404, 409)) return { result: "stale", detail: answer };
    const detail = `${answer} The sidecar's Role needs patch on that Secret, and the Secret must not be immutable.`;
    return error.status < 500
      ? { result: "refused", reason: "declaration-refused", detail }
      : { result: "uncertain", detail: answer };
  }
}
