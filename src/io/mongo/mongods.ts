// The mongods through the driver: a connection to the mongod beside us, to each peer that was lately asked, and to the watched one.
import { DEFAULT_HTTP_PORT, DEFAULT_MONGO_PORT, fullName } from "../../core/addresses.js";
import type { Configuration } from "../../core/configuration.js";
import type { Mongod } from "../../core/mongod.js";
import type { Cluster, Naming, Pod } from "../../core/pod.js";
import type { Fact, LocalFactName, Unreplicated, ValueOf } from "../../core/fact.js";
import type { OldAddress, Probe } from "../../core/snapshot.js";
import { within, type Deadline } from "../deadline.js";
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
/** Time for two flushes of the journal, at the longest interval that mongod allows. */
const DISK_TEST_MS = 1400;
const LOOPBACK = "127.0.0.1";

function namesOf(pod: Pod, naming: Naming): string[] {
  const services = [...new Set([naming.service, pod.subdomain])].filter((service) => service !== undefined);
  const dnsNames = services.flatMap((service) => {
    const short = `${pod.hostname}.${service}`;
    return [fullName(pod, service, naming), `${short}.${naming.namespace}.svc`, `${short}.${naming.namespace}`, short];
  });
  return [...dnsNames, ...pod.ips, pod.hostname];
}

/** Peers are dialled by IP: DNS may still give a replaced pod's old one, or nothing. */
const endpointOf = (pod: Pod, naming: Naming): Endpoint => ({
  ip: pod.ips[0] ?? "",
  port: pod.port,
  names: namesOf(pod, naming),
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
  #followed?: Cluster;
  #stopWatchingCommits?: () => void;
  /** The connections on which a test write has not finished. */
  readonly #testing = new Set<Connection>();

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

  /** For reads that membership has no part in. */
  get localConnection(): Connection {
    return this.#local;
  }

  follow(cluster: Cluster): void {
    this.#prober.beginPass();
    if (cluster !== this.#followed) this.#followOwnPod((this.#followed = cluster));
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

  lackedBy(pod: Pod, naming: Naming, local: Mongod): Promise<Unreplicated | undefined> {
    return readUnreplicated(local, this.#local, this.connectionTo(pod, naming));
  }

  askOldAddress(host: string, config: Configuration, pods: readonly Pod[]): Promise<OldAddress> {
    // The original's certificate may be from another CA. Its answer can only keep us from acting.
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
      // The TLS files cannot be read. The local mongod's reading reports that, and the next pass tries again.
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
    if (this.#testing.has(connection)) return false;
    this.#testing.add(connection);
    const write = ({ signal }: Deadline): Promise<boolean> =>
      writeToDisk(connection, signal).finally(() => this.#testing.delete(connection));
    return within(DISK_TEST_MS, write).catch(() => false);
  }

  connectionTo(pod: Pod, naming: Naming): Connection {
    const key = keyOf(pod);
    // Beside a mongod that requires a login, one that does not is no member to be trusted. Before the local one has started, the sidecar only reads.
    const mayBeOpen = async (): Promise<boolean> =>
      (await this.#local.wantsNoLogin()) || (this.own.isHeld?.() ?? false);
    const connection = this.#peers.get(key)?.connection ?? this.#connect(endpointOf(pod, naming), { mayBeOpen });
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

  /** It gives the local mongod's port, and the names that its certificate may hold. */
  #followOwnPod({ pods, naming }: Cluster): void {
    const own = pods.find(({ name }) => name === this.own.podName);
    const endpoint = own && this.#loopback(own.port, namesOf(own, naming));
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
