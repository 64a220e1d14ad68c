// Implements the Mongods interface with the MongoDB driver. Keeps a connection to the local mongod, a connection to each other pod's
// mongod that was used recently, and a `hello` stream to the watched primary.
import { DEFAULT_HTTP_PORT, DEFAULT_MONGO_PORT, fullName } from "../../core/addresses.js";
import type { Configuration } from "../../core/configuration.js";
import type { Mongod } from "../../core/mongod.js";
import type { Cluster, Naming, Pod } from "../../core/pod.js";
import type { Fact, LocalFactName, Unreplicated, ValueOf } from "../../core/fact.js";
import type { OldAddress, Probe } from "../../core/snapshot.js";
import { withDeadline, type Deadline } from "../deadline.js";
import { tlsOptions, type Access } from "./access.js";
import { servedCertificate } from "./certificate.js";
import type { MongodClient, Mongods, ProbeRequest, WatchListeners } from "./client.js";
import { reloadCertificateOn, requestOn, runOn } from "./commands.js";
import { Connection, type ConnectionOptions, type Endpoint } from "./connection.js";
import { watchCommits, writeToDisk } from "./disk.js";
import { HelloStream } from "./hello-stream.js";
import { readLocalFact } from "./local-facts.js";
import { askOldAddress } from "./old-address.js";
import { Prober } from "./prober.js";
import { readMongod, readPeer } from "./read.js";
import { repeatOn } from "./repeat.js";
import { readUnreplicated } from "./unreplicated.js";

const IDLE_MS = 10_000;
/**
 * How long a test write may take to reach a member's journal before that member's disk counts as not working. The time allows for two
 * journal flushes at the longest interval that mongod permits.
 */
const DISK_TEST_MS = 1400;
const LOOPBACK = "127.0.0.1";

function certificateNamesOf(pod: Pod, naming: Naming): string[] {
  const services = [...new Set([naming.service, pod.subdomain])].filter((service) => service !== undefined);
  const dnsNames = services.flatMap((service) => {
    const short = `${pod.hostname}.${service}`;
    return [fullName(pod, service, naming), `${short}.${naming.namespace}.svc`, `${short}.${naming.namespace}`, short];
  });
  return [...dnsNames, ...pod.ips, pod.hostname];
}

/** Other pods' mongods are reached by IP, because DNS may still give a replaced pod's old IP, or no IP. */
const endpointOf = (pod: Pod, naming: Naming): Endpoint => ({
  ip: pod.ips[0] ?? "",
  port: pod.port,
  names: certificateNamesOf(pod, naming),
});

const keyOf = ({ uid, ips, port }: Pod): string => `${uid} ${ips[0]} ${port}`;

const clientOf = (connection: Connection, read: typeof readMongod): MongodClient => ({
  read: () => read(connection),
  isWritablePrimary: () =>
    connection.read({ hello: 1 }).then(
      (hello) => hello.isWritablePrimary === true,
      () => false,
    ),
  certificate: () => servedCertificate(connection),
  query: <T>(command: object, deadlineMs: number) => connection.run<T>(command, deadlineMs).catch(() => undefined),
  request: (command) => requestOn(connection, command),
  run: (command, deadlineMs, database) => runOn(connection, command, deadlineMs, database),
  repeat: (command, repetition) => repeatOn(connection, command, repetition),
  reloadCertificate: (unverified) => reloadCertificateOn(connection, unverified),
});

export class DriverMongods implements Mongods {
  readonly #prober: Prober;
  #local: Connection;
  readonly #peers = new Map<string, { connection: Connection; usedAt: number }>();
  #watched?: { key: string; stream: HelloStream };
  #lastCluster?: Cluster;
  #stopWatchingCommits?: () => void;
  /** The connections on which a write that tests the member's disk has not finished yet. No second test write is sent on those. */
  readonly #pendingDiskTests = new Set<Connection>();

  constructor(
    private readonly own: { readonly podName: string; readonly port?: number; readonly isHeld?: () => boolean },
    private readonly access: Access,
    private readonly onChange?: () => void,
  ) {
    this.#local = this.#connectLocal(this.#loopback(own.port ?? DEFAULT_MONGO_PORT, []));
    this.#prober = new Prober(own.podName);
  }

  get local(): MongodClient {
    return clientOf(this.#local, readMongod);
  }

  /** The raw connection to the local mongod, for work other than membership, such as reading users and statistics. */
  get localConnection(): Connection {
    return this.#local;
  }

  follow(cluster: Cluster): void {
    this.#prober.beginPass();
    if (cluster !== this.#lastCluster) this.#updateLocalEndpoint((this.#lastCluster = cluster));
    for (const [key, { connection, usedAt }] of this.#peers) {
      if (performance.now() - usedAt < IDLE_MS) continue;
      connection.drain();
      this.#peers.delete(key);
    }
  }

  peer(pod: Pod, naming: Naming): MongodClient {
    return clientOf(this.connectionTo(pod, naming), readPeer);
  }

  probe(request: ProbeRequest): Promise<Map<string, Probe>> {
    return this.#prober.probe(request, async (pod) => {
      const peer = this.connectionTo(pod, request.naming);
      const mongod = await readPeer(peer);
      return {
        mongod,
        unreplicated: request.compare(pod, mongod)
          ? await readUnreplicated(mongod, peer, request.beforeSet ? undefined : this.#local)
          : undefined,
      };
    });
  }

  localDataMissingFrom(pod: Pod, naming: Naming, local: Mongod): Promise<Unreplicated | undefined> {
    return readUnreplicated(local, this.#local, this.connectionTo(pod, naming));
  }

  askOldAddress(host: string, config: Configuration, pods: readonly Pod[]): Promise<OldAddress> {
    // A mongod at a member's former address may have a certificate from another CA, so the certificate is not verified. That is safe,
    // because an answer from that mongod can only keep the sidecar from acting.
    const tls = this.access.tls && { ...this.access.tls, allowInvalidCertificates: true };
    return askOldAddress(host, config, pods, (endpoint) => this.#connect(endpoint, {}, { tls }));
  }

  watch(pod: Pod | undefined, naming: Naming, listeners: WatchListeners): void {
    if (this.#watched?.key === (pod && keyOf(pod)) && !this.#watched?.stream.closed) return;
    this.#watched?.stream.close();
    this.#watched = undefined;
    if (!pod) return;
    const endpoint = endpointOf(pod, naming);
    try {
      const tls = this.access.tls && tlsOptions(this.access, endpoint.names);
      const stream = new HelloStream(
        endpoint,
        pod.details.httpPort ?? DEFAULT_HTTP_PORT,
        this.#appName,
        tls,
        listeners,
      );
      this.#watched = { key: keyOf(pod), stream };
    } catch {
      // The TLS files cannot be read, so the primary cannot be monitored. The error is ignored here, since reading the local mongod
      // reports the same fault. The next pass of the loop tries again.
    }
  }

  readLocal<Name extends LocalFactName>(name: Name): Promise<Fact<ValueOf<Name>>> {
    return readLocalFact(name, this.#local);
  }

  watchCommits(onAlarm?: () => void): void {
    if (!onAlarm) this.#stopWatchingCommits?.();
    this.#stopWatchingCommits = onAlarm && (this.#stopWatchingCommits ?? watchCommits(() => this.#local, onAlarm));
  }

  async testDisk(pod: Pod, naming: Naming): Promise<boolean> {
    const connection = this.connectionTo(pod, naming);
    if (this.#pendingDiskTests.has(connection)) return false;
    this.#pendingDiskTests.add(connection);
    const write = ({ signal }: Deadline): Promise<boolean> =>
      writeToDisk(connection, signal).finally(() => this.#pendingDiskTests.delete(connection));
    return withDeadline(DISK_TEST_MS, write).catch(() => false);
  }

  connectionTo(pod: Pod, naming: Naming): Connection {
    const key = keyOf(pod);
    // If the local mongod requires a login, another mongod that requires none is not trusted as a member. The exception is the time
    // before the local mongod has started, when the sidecar only reads.
    const mayUseWithoutLogin = async (): Promise<boolean> =>
      (await this.#local.isAuthDisabled()) || (this.own.isHeld?.() ?? false);
    const connection =
      this.#peers.get(key)?.connection ?? this.#connect(endpointOf(pod, naming), { mayUseWithoutLogin });
    this.#peers.set(key, { connection, usedAt: performance.now() });
    return connection;
  }

  close(): void {
    this.watchCommits();
    this.#local.close();
    for (const { connection } of this.#peers.values()) connection.close();
    this.#peers.clear();
    this.#watched?.stream.close();
    this.#watched = undefined;
  }

  get #appName(): string {
    return `mongo-k8s-sidecar/${this.own.podName}`;
  }

  /** Reconnects to the local mongod if the sidecar's own pod now gives another port, or other names for mongod's certificate. */
  #updateLocalEndpoint({ pods, naming }: Cluster): void {
    const own = pods.find(({ name }) => name === this.own.podName);
    const endpoint = own && this.#loopback(own.port, certificateNamesOf(own, naming));
    if (!endpoint || JSON.stringify(endpoint) === JSON.stringify(this.#local.endpoint)) return;
    this.#local.drain();
    this.#local = this.#connectLocal(endpoint);
  }

  #loopback(port: number, names: readonly string[]): Endpoint {
    return { ip: LOOPBACK, port, names: [...names, "localhost", LOOPBACK] };
  }

  #connectLocal(endpoint: Endpoint): Connection {
    return this.#connect(endpoint, { onChange: this.onChange });
  }

  #connect(endpoint: Endpoint, listeners?: Omit<ConnectionOptions, "appName">, access = this.access): Connection {
    return new Connection(endpoint, access, { appName: this.#appName, ...listeners });
  }
}
