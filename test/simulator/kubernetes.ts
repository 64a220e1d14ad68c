// A model of a StatefulSet controller, its kubelets and their nodes.
import type { Replication } from "./replication.js";

export const GRACE = 10;
const NODE_NOT_READY = 4;
const NODE_EVICTED = 15;

export class SimulatedPod {
  ip?: string;
  ready = false;
  deletedAt?: number;
  stoppingAt?: number;
  /** The preStop hook has answered. */
  released = false;
  /** The sidecar's /readyz makes an exception for it. */
  stranded = false;
  crashedUntil = 0;
  probeFailsUntil = 0;

  constructor(
    readonly ordinal: number,
    readonly uid: number,
    readonly revision: number,
    readonly startsAt: number,
  ) {}
}

export class Kubernetes {
  readonly pods: (SimulatedPod | undefined)[] = Array.from({ length: 9 }, () => undefined);
  /** By ordinal: when its kubelet fell silent. */
  readonly lostAt = new Map<number, number>();
  readonly poweredOff = new Set<number>();
  revision = 0;
  replicas: number;
  #uids = 0;

  constructor(
    private readonly setup: { replicas: number; ordered: boolean; hook: boolean; quiesce: number },
    private readonly mongo: Replication,
    private readonly random: () => number,
  ) {
    this.replicas = setup.replicas;
  }

  delete(ordinal: number) {
    const pod = this.pods[ordinal];
    if (pod) pod.deletedAt ??= this.mongo.now;
  }

  /** Differs whenever the API would show something else. */
  get fingerprint() {
    let text = String(this.replicas);
    for (const pod of this.pods)
      if (pod)
        text += ` ${pod.uid}${pod.ip ? "i" : ""}${pod.ready ? "r" : ""}${pod.deletedAt === undefined ? "" : "d"}`;
    return text;
  }

  list() {
    return this.pods.flatMap((pod) =>
      pod
        ? {
            metadata: {
              name: `mongo-${pod.ordinal}`,
              uid: String(pod.uid),
              deletionTimestamp: pod.deletedAt === undefined ? undefined : "2030-01-01T00:00:00Z",
              ownerReferences: [{ kind: "StatefulSet", name: "mongo" }],
            },
            spec: { hostname: `mongo-${pod.ordinal}`, subdomain: "mongo", terminationGracePeriodSeconds: GRACE },
            status: {
              phase: pod.ip ? "Running" : "Pending",
              podIP: pod.ip,
              conditions: [{ type: "Ready", status: pod.ready ? "True" : "False" }],
            },
          }
        : [],
    );
  }

  tick() {
    for (const pod of this.pods) if (pod) this.#kubelet(pod);
    this.#control();
  }

  #control() {
    const { ordered } = this.setup;
    const well = (pod?: SimulatedPod) => pod?.ready && pod.deletedAt === undefined;
    for (let ordinal = 0; ordinal < this.replicas; ordinal++) {
      this.pods[ordinal] ??= new SimulatedPod(
        ordinal,
        ++this.#uids,
        this.revision,
        this.mongo.now + 1 + Math.floor(this.random() * 3),
      );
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

  #kubelet(pod: SimulatedPod) {
    const { now } = this.mongo;
    const server = this.mongo.servers[pod.ordinal];
    const lostAt = this.lostAt.get(pod.ordinal);
    if (lostAt !== undefined) {
      if (now - lostAt >= NODE_NOT_READY) pod.ready = false;
      if (now - lostAt >= NODE_EVICTED) this.delete(pod.ordinal);
    } else if (pod.deletedAt !== undefined) {
      if (
        pod.stoppingAt === undefined &&
        (pod.released || !this.setup.hook || server.phase === "off" || now - pod.deletedAt >= GRACE - 2)
      ) {
        pod.stoppingAt = now;
        this.mongo.quiesce(server);
      }
      if (server.phase === "off" || now - pod.stoppingAt >= this.setup.quiesce || now - pod.deletedAt > GRACE) {
        this.mongo.kill(server);
        this.pods[pod.ordinal] = undefined;
      }
    } else if (now >= pod.startsAt) {
      pod.ip ??= `10.0.${pod.uid >> 8}.${pod.uid & 255}`;
      if (server.phase === "off" && now >= pod.crashedUntil) {
        this.mongo.start(server, [`${pod.ip}:27017`, `mongo-${pod.ordinal}.mongo.db.svc.cluster.local:27017`]);
      }
      pod.ready =
        server.phase === "running" &&
        now >= pod.probeFailsUntil &&
        (!server.member || server.log !== undefined || pod.stranded);
    }
  }
}
