// Sends requests to the Kubernetes API. @kubernetes/client-node supplies the configuration, credentials and types. That library's
// generated request classes are not used: they have no deadlines, and would take a quarter of the process's memory.
import { existsSync } from "node:fs";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { homedir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { KubeConfig, type V1Status } from "@kubernetes/client-node";
import { withDeadline } from "../deadline.js";
import { InputError, messageOf } from "../../core/values.js";
import { ApiError } from "./error.js";

const TOKEN_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const DEADLINE_MS = 5000;

export type Query = Readonly<Record<string, string>>;
export interface Call {
  readonly method?: "POST" | "PATCH";
  readonly query?: Query;
  readonly body?: unknown;
  readonly signal?: AbortSignal;
}

async function apiErrorOf(response: IncomingMessage): Promise<ApiError> {
  // A proxy in front of the API server may answer with something other than a Kubernetes Status object.
  const body = (await json(response).catch(() => undefined)) as V1Status | undefined;
  const status = response.statusCode ?? 0;
  const message = body?.message ?? response.statusMessage;
  return new ApiError(status, `${status} ${message}`, 1000 * (Number(response.headers["retry-after"]) || 0));
}

/** The part of the Kubernetes API that a CLI command needs: reading from one namespace. */
export interface Reader {
  readonly namespace: string;
  call<T>(resource: string, call?: Pick<Call, "query">): Promise<T>;
}

export function pathOf(namespace: string, resource: string, query?: Query): string {
  const group = resource.startsWith("statefulsets") ? "apis/apps/v1" : "api/v1";
  return `/${group}/namespaces/${namespace}/${resource}?${new URLSearchParams(query).toString()}`.replace(/\?$/, "");
}

export class Api implements Reader {
  readonly namespace: string;
  readonly #config = new KubeConfig();

  constructor({ namespace, skipTlsVerify }: { namespace?: string; skipTlsVerify?: boolean }, context?: string) {
    // With no kubeconfig and no service account token, the Kubernetes client library would fall back to localhost:8080.
    if (!process.env.KUBECONFIG && !existsSync(TOKEN_FILE) && !existsSync(join(homedir(), ".kube", "config"))) {
      throw new InputError(
        "No Kubernetes cluster is configured: there is no service account token and no kubeconfig. " +
          "To see the sidecar work without a cluster, run `npm run demo` in its repository.",
      );
    }
    try {
      // As kubectl does, take the current context from the first kubeconfig file that names a current context.
      this.#config.loadFromDefault(undefined, true);
    } catch (error) {
      // Only the first line of the error is shown. The rest of a YAML error quotes the kubeconfig, tokens included.
      throw new InputError(`The kubeconfig cannot be read: ${messageOf(error).split("\n")[0]}`);
    }
    if (skipTlsVerify) this.#config.clusters = this.#config.clusters.map((each) => ({ ...each, skipTLSVerify: true }));
    if (context !== undefined) this.#config.setCurrentContext(context);
    const current = this.#config.getCurrentContext();
    if (!this.#config.getCurrentCluster()) {
      throw new InputError(`The kubeconfig has no cluster for the context ${JSON.stringify(current ?? "")}.`);
    }
    this.namespace = namespace ?? this.#config.getContextObject(current)?.namespace?.trim() ?? "default";
  }

  /** Sends a request for a resource in the namespace, such as "pods/mongo-0". Any HTTP status but success throws an ApiError. */
  async open(resource: string, { method, query, body, signal }: Call): Promise<IncomingMessage> {
    const server = this.#config.getCurrentCluster()?.server.replace(/\/$/, "");
    const url = new URL(`${server}${pathOf(this.namespace, resource, query)}`);
    const contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = { Accept: "application/json", "Content-Type": contentType, "User-Agent": "mongo-k8s-sidecar" };
    const options: https.RequestOptions = { method, headers, signal };
    await this.#config.applyToHTTPSOptions(options);
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = (url.protocol === "http:" ? http : https).request(url, options, resolve);
      request.on("error", reject).end(body === undefined ? undefined : JSON.stringify(body));
    });
    if ((response.statusCode ?? 0) >= 300) throw await apiErrorOf(response);
    return response;
  }

  call<T>(resource: string, call: Call = {}): Promise<T> {
    return withDeadline(
      DEADLINE_MS,
      async ({ signal }) => (await json(await this.open(resource, { ...call, signal }))) as T,
    );
  }
}
