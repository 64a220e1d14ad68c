// The simulator's model of a StatefulSet: the controller, the volume claims, the kubelets and the nodes.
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
  /** True once the sidecar has answered the preStop hook, which lets mongod be stopped. */
  released = false;
  /** True when /readyz passes although the mongod has no data, because the mongod might wait for a sync source for ever. */
  stranded = false;
  /** True when /readyz fails because the sidecar is keeping the mongod from being primary. */
  fenced = false;
  /** True when the pod's volume was empty as the sidecar started, and the mongod has not started since. */
  emptyVolume = false;
  /** True once the sidecar's startup probe, /startupz, has passed, which lets the pod's mongod start. */
  mayStart = true;
  crashedUntil = 0;
  probeFailsUntil = 0;
  /** What is wrong with the pod's sidecar. The fault lasts until the pod is replaced, or until `mendSidecars`. */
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
  /** The volume claims, by ordinal. A claim is bound when its pod first starts. */
  readonly claims = new Map<
    number,
    { createdAt: number; bound: boolean; restored?: boolean; provisioned?: boolean; mark?: object }
  >();
  /** The time at which each lost node's kubelet fell silent, by the pod's ordinal. */
  readonly lostAt = new Map<number, number>();
  readonly poweredOff = new Set<number>();
  /** A bit mask of the ordinals whose new pods cannot be scheduled, and so stay Pending. */
  cordoned = 0;
  revision = 0;
  /** The headless Service in the DNS names of pods that are created from now on. Existing pods keep their old names. */
  service = "mongo";
  namespace = "db";
  replicas: number;
  hookTimedOutAt = -Infinity;
  /** Increases whenever the objects that the API would list change. */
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

  /** Deletes a pod together with its claim, so that the next pod of that ordinal gets an empty volume. */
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
      // A mongod that has already had SIGTERM exits even though its kubelet is lost.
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
        // The pod's address refuses connections until mongod listens.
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
