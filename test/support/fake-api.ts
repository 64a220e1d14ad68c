// A small fake of the Kubernetes API server. It serves lists and watches of pods and StatefulSets, and a test can make it fail.
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";

export function kubeconfigFor(server: string, namespace: string, user = {}) {
  return JSON.stringify({
    "current-context": "test",
    clusters: [{ name: "test", cluster: { server, "insecure-skip-tls-verify": true } }],
    users: [{ name: "test", user }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
  });
}

export class FakeApi {
  readonly namespace = "db";
  /** The fault that the fake API server has now: an HTTP status to answer every request with, or "hang". */
  fault?: number | "hang";
  reads = 0;
  readonly server = createServer((request, response) => this.#answer(request, response));
  readonly #objects = { pods: new Map(), statefulsets: new Map() };
  readonly #watches = new Map<ServerResponse, string>();
  #version = 1;

  constructor(private readonly listOnly = false) {}

  async start(address = "127.0.0.1") {
    await once(this.server.listen(0, address), "listening");
    return kubeconfigFor(`http://${address}:${this.server.address().port}`, this.namespace);
  }

  async put(resource: "pods" | "statefulsets", object) {
    this.#objects[resource].set(object.metadata.name, object);
    this.#announce(resource, "MODIFIED", object);
  }

  async remove(resource: "pods" | "statefulsets", name: string) {
    const object = this.#objects[resource].get(name);
    if (this.#objects[resource].delete(name)) this.#announce(resource, "DELETED", object);
  }

  fail(fault?: number | "hang") {
    this.fault = fault;
    for (const response of this.#watches.keys())
      response.write(`${JSON.stringify({ type: "ERROR", object: { code: 410 } })}\n`);
    this.#watches.clear();
  }

  /** Stops sending events to the open watches, without closing their connections. */
  silenceWatches() {
    this.#watches.clear();
  }

  async stop() {
    this.server.close().closeAllConnections();
  }

  #announce(resource, type, object) {
    this.#version++;
    for (const [response, watched] of this.#watches)
      if (watched === resource) response.write(`${JSON.stringify({ type, object })}\n`);
  }

  #answer({ url, method }, response: ServerResponse) {
    if (method === "GET") this.reads++;
    if (this.fault === "hang") return;
    const { pathname, searchParams } = new URL(url, "http://stand-in");
    const resource = pathname.split("/").at(-1);
    const watch = searchParams.has("watch");
    const allowed = method === "GET" && resource in this.#objects && !(this.listOnly && (watch || resource !== "pods"));
    const status = this.fault ?? (allowed ? 200 : 403);
    if (status !== 200)
      return void response.writeHead(status).end(JSON.stringify({ message: `the stand-in answers ${status}` }));
    if (watch) {
      response.on("close", () => this.#watches.delete(response)).flushHeaders();
      this.#watches.set(response, resource);
      // The fake API server keeps no past events, so a watch from an old resourceVersion gets one event in place of all the events
      // that it missed.
      if (Number(searchParams.get("resourceVersion")) < this.#version)
        response.write(`${JSON.stringify({ type: "MODIFIED", object: [...this.#objects[resource].values()][0] })}\n`);
      return;
    }
    const labels = (searchParams.get("labelSelector") ?? "")
      .split(",")
      .filter(Boolean)
      .map((term) => term.split("="));
    const name = searchParams.get("fieldSelector")?.split("=")[1];
    const items = [...this.#objects[resource].values()].filter(
      ({ metadata }) =>
        labels.every(([key, value]) => metadata.labels?.[key] === value) && (name ?? metadata.name) === metadata.name,
    );
    response.end(JSON.stringify({ metadata: { resourceVersion: String(this.#version) }, items }));
  }
}
