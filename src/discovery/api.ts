// Requests to the Kubernetes API. The client supplies the configuration, credentials and types. Its generated
// request classes are left out: they have no deadlines, and would take a quarter of the process's memory.
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { InputError, messageOf } from "../values.js";

const DEADLINE_MS = 5000;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export type Query = Readonly<Record<string, string>>;
export interface Call {
  readonly method?: "POST" | "PATCH";
  readonly query?: Query;
  readonly body?: unknown;
  readonly signal?: AbortSignal;
}

async function refusalOf(response: IncomingMessage): Promise<ApiError> {
  const body = await text(response);
  const status = response.statusCode ?? 0;
  const words = /"message": ?"((?:[^"\\]|\\.)*)"/.exec(body)?.[1]?.replaceAll('\\"', '"') ?? response.statusMessage;
  return new ApiError(status, `${status} ${words}`, 1000 * (Number(response.headers["retry-after"]) || 0));
}

export class Api {
  readonly namespace: string;
  readonly #config = new KubeConfig();

  constructor(namespace?: string, context?: string) {
    try {
      // As kubectl does, take the current context from the first file that has one.
      this.#config.loadFromDefault(undefined, true);
    } catch (error) {
      // The rest of a YAML error quotes the file, tokens included.
      throw new InputError(`The kubeconfig cannot be read: ${messageOf(error).split("\n")[0]}`);
    }
    // With nothing to load, the client invents this context, pointing at localhost:8080.
    if (this.#config.getCurrentContext() === "loaded-context") {
      throw new InputError(
        "No Kubernetes cluster is configured: there is no service account token and no kubeconfig. " +
          "To see the sidecar work without a cluster, run `npm run demo` in its repository.",
      );
    }
    if (context !== undefined) this.#config.setCurrentContext(context);
    const current = this.#config.getCurrentContext();
    if (!this.#config.getCurrentCluster()) {
      throw new InputError(`The kubeconfig has no cluster for the context ${JSON.stringify(current ?? "")}.`);
    }
    this.namespace = namespace ?? this.#config.getContextObject(current)?.namespace?.trim() ?? "default";
  }

  /** Opens a resource in our namespace, such as "pods/mongo-0". Anything but success throws an ApiError. */
  async open(resource: string, { method, query, body, signal }: Call): Promise<IncomingMessage> {
    const group = resource.startsWith("statefulsets") ? "apis/apps/v1" : "api/v1";
    const server = this.#config.getCurrentCluster()?.server.replace(/\/$/, "");
    const url = new URL(`${server}/${group}/namespaces/${this.namespace}/${resource}`);
    url.search = new URLSearchParams(query).toString();
    const contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = { Accept: "application/json", "Content-Type": contentType, "User-Agent": "mongo-k8s-sidecar" };
    const options: https.RequestOptions = { method, headers, signal };
    await this.#config.applyToHTTPSOptions(options);
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = (url.protocol === "http:" ? http : https).request(url, options, resolve);
      request.on("error", reject).end(body === undefined ? undefined : JSON.stringify(body));
    });
    if ((response.statusCode ?? 0) >= 300) throw await refusalOf(response);
    return response;
  }

  async call<T>(resource: string, call: Call = {}): Promise<T> {
    const signal = AbortSignal.timeout(DEADLINE_MS);
    try {
      return JSON.parse(await text(await this.open(resource, { ...call, signal }))) as T;
    } catch (error) {
      throw signal.aborted ? new Error(`no answer within ${DEADLINE_MS / 1000} s`) : error;
    }
  }
}
