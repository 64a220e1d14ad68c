// A model of a StatefulSet controller, its volume claims, its kubelets and their nodes.
import type { Replication } from "./replication.js";

export const GRACE = 10_000;
export const ARBITER = 2;
const NODE_NOT_READY = 4000;
const NODE_EVICTED = 15_000;

export const nameOf = (ordinal: number) => `mongo-${ordinal}`;
export const ordinalOf = (name: string) => Number(name.slice("mongo-".length));

export class SimulatedPod {
  ip?: string = undefined;
  ready = false;
  deletedAt?: number = undefined;
  stoppingAt?: number = undefined;
  /** The preStop hook has answered. */
  released = false;
  /** The sidecar's /readyz makes an exception for it. */
  stranded = false;
  /** The sidecar's /readyz fails, since it has fenced the mongod. */
  fenced = false;
  /** Its volume was empty when its sidecar started, and its mongod has not started since. */
  emptyVolume = false;
  /** The sidecar's /startupz has passed. */
  mayStart = true;
  crashedUntil = 0;
  probeFailsUntil = 0;
  /** It lasts until the pod is replaced, or the sidecars are mended. */
  sidecarFault?: "dead" | "hung" | "no API" = undefined;

  constructor(
    readonly ordinal: number,
    readonly uid: number,
    readonly revision: number,
    readonly createdAt: number,
    public startsAt: number,
    readonly service: string,
  ) {}
}

export class Kubernetes {
  readonly pods: (SimulatedPod | undefined)[] = Array.from({ length: 9 }, () => undefined);
  /** By ordinal. A claim is bound when its pod first starts. */
  readonly claims = new Map<
    number,
    { createdAt: number; bound: boolean; restored?: boolean; provisioned?: boolean; mark?: object }
  >();
  /** By ordinal: when its kubelet fell silent. */
  readonly lostAt = new Map<number, number>();
  readonly poweredOff = new Set<number>();
  /** A bit for each ordinal whose new pods stay Pending. */
  cordoned = 0;
  revision = 0;
  /** Of the pods that are created from now on. */
  service = "mongo";
  namespace = "db";
  replicas: number;
  hookTimedOutAt = -Infinity;
  /** Goes up whenever the API would show something else. */
  resourceVersion = 0;
  #uids = 0;

  constructor(
    private readonly setup: {
      replicas: number;
      ordered: boolean;
      hook: boolean;
      hold: boolean;
      quiesce: number;
      arbiter: boolean;
    },
    private readonly mongo: Replication,
    private readonly random: () => number,
  ) {
    this.replicas = setup.replicas;
  }

  scale(replicas: number) {
    this.replicas = replicas;
    this.resourceVersion++;
  }

  delete(ordinal: number) {
    const pod = this.pods[ordinal];
    if (!pod || pod.deletedAt !== undefined) return;
    pod.deletedAt = this.mongo.now;
    this.resourceVersion++;
  }

  /** Deletes the claim, and the pod with it. */
  replaceVolume(ordinal: number) {
    this.mongo.wipe(this.mongo.servers[ordinal]);
    this.claims.delete(ordinal);
    this.pods[ordinal] = undefined;
    this.resourceVersion++;
  }

  mark(names: string[], mark?) {
    for (const [ordinal, claim] of this.claims) if (names.includes(`data-${nameOf(ordinal)}`)) claim.mark = mark;
  }

  create(ordinal: number) {
    const { now } = this.mongo;
    if (!this.claims.has(ordinal)) this.claims.set(ordinal, { createdAt: now, bound: false });
    this.resourceVersion++;
    return (this.pods[ordinal] = new SimulatedPod(
      ordinal,
      ++this.#uids,
      this.revision,
      now,
      now + 250 + this.random() * 2750,
      this.service,
    ));
  }

  list() {
    const { hook, arbiter } = this.setup;
    const manifest = ({
      ordinal,
      uid,
      ip,
      ready,
      createdAt,
      deletedAt,
      revision,
      service,
      emptyVolume,
    }: SimulatedPod) => ({
      metadata: {
        name: nameOf(ordinal),
        uid: String(uid),
        labels: { "controller-revision-hash": String(revision) },
        annotations: arbiter && ordinal === ARBITER ? { "mongo-k8s-sidecar/arbiter": "true" } : undefined,
        creationTimestamp: new Date(createdAt),
        deletionTimestamp: deletedAt === undefined ? undefined : new Date(deletedAt + GRACE),
        ownerReferences: [{ kind: "StatefulSet", name: "mongo" }],
      },
      spec: {
        hostname: nameOf(ordinal),
        subdomain: service,
        containers: hook ? [{ lifecycle: { preStop: {} } }] : undefined,
        terminationGracePeriodSeconds: GRACE / 1000,
        volumes: [{ persistentVolumeClaim: { claimName: `data-${nameOf(ordinal)}` } }],
      },
      status: {
        phase: ip && !emptyVolume ? "Running" : "Pending",
        podIP: ip,
        conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
      },
    });
    return this.pods.filter(Boolean).map(manifest);
  }

  tick() {
    for (const pod of this.pods) if (pod) this.#kubelet(pod);
    this.#control();
  }

  #control() {
    const { ordered } = this.setup;
    const well = (pod?: SimulatedPod) => pod?.ready && pod.deletedAt === undefined;
    for (let ordinal = 0; ordinal < this.replicas; ordinal++) {
      if (!this.pods[ordinal]) this.create(ordinal);
      if (ordered && !well(this.pods[ordinal])) return;
    }
    for (let ordinal = this.pods.length - 1; ordinal >= this.replicas; ordinal--) {
      this.delete(ordinal);
      if (ordered && this.pods[ordinal]) return;
    }
    for (let ordinal = this.replicas - 1; ordinal >= 0; ordinal--) {
      if (this.pods[ordinal].revision !== this.revision) this.delete(ordinal);
      if (!well(this.pods[ordinal])) return;
    }
  }

  #setReady(pod: SimulatedPod, ready: boolean) {
    if (pod.ready !== ready) this.resourceVersion++;
    pod.ready = ready;
  }

  #kubelet(pod: SimulatedPod) {
    const { now } = this.mongo;
    const server = this.mongo.servers[pod.ordinal];
    const lostAt = this.lostAt.size > 0 ? this.lostAt.get(pod.ordinal) : undefined;
    if (lostAt !== undefined) {
      if (now - lostAt >= NODE_NOT_READY) this.#setReady(pod, false);
      if (now - lostAt >= NODE_EVICTED) this.delete(pod.ordinal);
      // A mongod that has had its signal exits without the kubelet.
      if (server.phase !== "off" && now - pod.stoppingAt >= this.setup.quiesce * 1000) this.mongo.kill(server);
    } else if (pod.deletedAt !== undefined) {
      const held = this.setup.hook && !pod.released && server.phase !== "off" && pod.sidecarFault !== "dead";
      if (pod.stoppingAt === undefined && (!held || now - pod.deletedAt >= GRACE - 2000)) {
        if (held) this.hookTimedOutAt = now;
        pod.stoppingAt = now;
        this.mongo.quiesce(server);
      }
      if (server.phase === "off" || now - pod.stoppingAt >= this.setup.quiesce * 1000 || now - pod.deletedAt > GRACE) {
        this.mongo.kill(server);
        this.pods[pod.ordinal] = undefined;
        this.resourceVersion++;
      }
    } else if (pod.ip || (now >= pod.startsAt && !((this.cordoned >> pod.ordinal) & 1))) {
      if (!pod.ip) {
        pod.ip = `10.0.${pod.uid >> 8}.${pod.uid & 255}`;
        this.claims.get(pod.ordinal).bound = true;
        pod.emptyVolume = this.setup.hold && !server.config && !server.standalone;
        pod.mayStart = !pod.emptyVolume;
        // Its address refuses connections until mongod listens.
        if (pod.emptyVolume) this.mongo.place(server, [`${pod.ip}:27017`]);
        this.resourceVersion++;
      }
      if (server.phase === "off" && now >= pod.crashedUntil && pod.mayStart) {
        if (pod.emptyVolume) this.resourceVersion++;
        pod.emptyVolume = false;
        const name = `${nameOf(pod.ordinal)}.${pod.service}.${this.namespace}.svc.cluster.local`;
        this.mongo.start(server, [`${pod.ip}:27017`, `${name}:27017`]);
      }
      this.#setReady(
        pod,
        server.phase === "running" &&
          now >= pod.probeFailsUntil &&
          !pod.fenced &&
          (!server.member || server.log !== undefined || pod.stranded),
      );
    }
  }
}
