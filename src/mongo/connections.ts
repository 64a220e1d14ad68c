// The connections that one sidecar holds: to the mongod beside it, and to the peers that it has lately asked.
import { DEFAULT_MONGO_PORT } from "../discovery/pods.js";
import type { Cluster, DiscoverySettings, Naming, Pod } from "../discovery/types.js";
import { fullName } from "../membership/addresses.js";
import type { Access } from "./access.js";
import { Connection, type Endpoint } from "./connection.js";

const IDLE_MS = 10_000;
const LOOPBACK = "127.0.0.1";

function namesOf(pod: Pod, naming: Naming): string[] {
  const services = [...new Set([naming.service, pod.subdomain])].filter((service) => service !== undefined);
  const dnsNames = services.flatMap((service) => {
    const short = `${pod.hostname}.${service}`;
    return [fullName(pod, service, naming), `${short}.${naming.namespace}.svc`, `${short}.${naming.namespace}`, short];
  });
  return [...dnsNames, ...pod.ips, pod.hostname];
}

export class Connections {
  #local: Connection;
  readonly #peers = new Map<string, { connection: Connection; usedAt: number }>();

  constructor(
    private readonly settings: DiscoverySettings,
    private readonly access: Access,
    private readonly onChange?: () => void,
  ) {
    this.#local = this.#connect(this.#loopback(settings.port ?? DEFAULT_MONGO_PORT, []), onChange);
  }

  get local(): Connection {
    return this.#local;
  }

  /** Our own pod gives the local mongod's port, and the names that its certificate may hold. */
  follow({ pods, naming }: Cluster): void {
    const own = pods.find(({ name }) => name === this.settings.podName);
    const endpoint = own && this.#loopback(own.port, namesOf(own, naming));
    if (endpoint && JSON.stringify(endpoint) !== JSON.stringify(this.#local.endpoint)) {
      this.#local.drain();
      this.#local = this.#connect(endpoint, this.onChange);
    }
    for (const [key, { connection, usedAt }] of this.#peers) {
      if (performance.now() - usedAt < IDLE_MS) continue;
      connection.drain();
      this.#peers.delete(key);
    }
  }

  /** Peers are dialled by IP: DNS may still give a replaced pod's old one, or nothing. */
  peer(pod: Pod, naming: Naming): Connection {
    const ip = pod.ips[0] ?? "";
    const key = `${pod.uid} ${ip} ${pod.port}`;
    const connection =
      this.#peers.get(key)?.connection ?? this.#connect({ ip, port: pod.port, names: namesOf(pod, naming) });
    this.#peers.set(key, { connection, usedAt: performance.now() });
    return connection;
  }

  close(): void {
    this.#local.close();
    for (const { connection } of this.#peers.values()) connection.close();
    this.#peers.clear();
  }

  #loopback(port: number, names: readonly string[]): Endpoint {
    return { ip: LOOPBACK, port, names: [...names, "localhost", LOOPBACK] };
  }

  #connect(endpoint: Endpoint, onChange?: () => void): Connection {
    return new Connection(endpoint, this.access, { appName: `mongo-k8s-sidecar/${this.settings.podName}`, onChange });
  }
}
