// Gives a test its own namespace on the real Kubernetes API server. By default the sidecars get the Role of k8s-examples/basic.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import https from "node:https";
import { text } from "node:stream/consumers";
import { loadAllYaml } from "@kubernetes/client-node";
import { claimManifest } from "./manifests.js";
import { kubeconfigFor } from "./fake-api.js";
import { until } from "./wait.js";

const agent = new https.Agent({ keepAlive: true, rejectUnauthorized: false });

export async function request(method: string, path: string, body?, token = process.env.TEST_API_TOKEN) {
  const headers = {
    authorization: `Bearer ${token}`,
    "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
  };
  const payload = body ? JSON.stringify(body) : "";
  const response = await new Promise((resolve, reject) => {
    const options = { method, agent, headers: { ...headers, "content-length": Buffer.byteLength(payload) } };
    https.request(`${process.env.TEST_API_SERVER}${path}`, options, resolve).on("error", reject).end(payload);
  });
  const answer = await text(response);
  if (response.statusCode >= 300) throw Object.assign(new Error(answer), { status: response.statusCode });
  return answer.startsWith("{") ? JSON.parse(answer) : answer;
}

const GROUPS = {
  statefulsets: "apis/apps/v1",
  roles: "apis/rbac.authorization.k8s.io/v1",
  rolebindings: "apis/rbac.authorization.k8s.io/v1",
};

export class KubeApi {
  readonly namespace = `test-${randomUUID().slice(0, 8)}`;

  /** `rules`, if given, replace the rules of the Role in k8s-examples/basic. */
  constructor(private readonly rules?) {}

  get adminKubeconfig() {
    return kubeconfigFor(process.env.TEST_API_SERVER, "default", { token: process.env.TEST_API_TOKEN });
  }

  call(method: string, resource: string, body?, token?) {
    return request(
      method,
      `/${GROUPS[resource.split(/[/?]/)[0]] ?? "api/v1"}/namespaces/${this.namespace}/${resource}`,
      body,
      token,
    );
  }

  async start() {
    await request("POST", "/api/v1/namespaces", { metadata: { name: this.namespace } });
    const [account, role, binding] = loadAllYaml(readFileSync("k8s-examples/basic/rbac.yaml", "utf8"));
    await this.call("POST", "serviceaccounts", account);
    await this.call("POST", "roles", { ...role, rules: this.rules ?? role.rules });
    await this.call("POST", "rolebindings", binding);
    const { token } = (await this.call("POST", "serviceaccounts/mongo/token", { spec: { expirationSeconds: 7200 } }))
      .status;
    if (this.rules?.length !== 0) await until(() => this.call("GET", "pods", undefined, token));
    return kubeconfigFor(process.env.TEST_API_SERVER, this.namespace, { token });
  }

  /**
   * Creates or updates a pod or StatefulSet, and writes its status and starts its deletion, since no controller or kubelet runs
   * here.
   */
  async put(resource: "pods" | "statefulsets", { metadata, spec, status }) {
    const { name, labels, annotations, ownerReferences, deletionTimestamp, deletionGracePeriodSeconds } = metadata;
    const path = `${resource}/${name}`;
    const pause = resource === "statefulsets" && { "mongo-k8s-sidecar/paused": null };
    await this.call("PATCH", path, {
      metadata: { labels, annotations: { ...pause, ...annotations } },
      ...(pause && { spec }),
    }).catch((error) => {
      if (error.status !== 404) throw error;
      return this.call("POST", resource, { metadata: { name, labels, annotations, ownerReferences }, spec });
    });
    if (status) await this.call("PATCH", `${path}/status`, { status });
    if (deletionTimestamp) await this.call("DELETE", path, { gracePeriodSeconds: deletionGracePeriodSeconds });
  }

  /** Creates a PersistentVolumeClaim, unless a claim of that name exists. */
  async claim(name: string, spec = {}, annotations = {}) {
    const body = { ...claimManifest(name, spec), metadata: { name, annotations } };
    await this.call("POST", "persistentvolumeclaims", body).catch((error) => {
      if (error.status !== 409) throw error;
    });
  }

  async removeClaim(name: string) {
    await this.call("PATCH", `persistentvolumeclaims/${name}`, { metadata: { finalizers: null } });
    await this.call("DELETE", `persistentvolumeclaims/${name}`);
  }

  async remove(resource: string, name: string) {
    await this.call("DELETE", `${resource}/${name}`, { gracePeriodSeconds: 0 });
  }

  /** Nothing needs cleaning up: the namespace's objects are deleted with the control plane. */
  async stop() {}
}

/** A namespace whose sidecars may only list pods, as under the Role of k8s-examples/original. */
export const listOnlyApi = () => new KubeApi([{ apiGroups: [""], resources: ["pods"], verbs: ["list"] }]);
