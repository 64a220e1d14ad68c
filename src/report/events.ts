// Creates Kubernetes Events for the changes that the sidecar makes, for failovers and rollbacks, and for lasting problems.
import { createHash } from "node:crypto";
import { configurationOf } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import type { Reason } from "../core/reasons.js";
import type { Status } from "./status-value.js";
import type { Api } from "../io/kube/api.js";
import { hasStatus } from "../io/kube/error.js";
import type { Pass } from "../runtime/pass.js";
import { kindOf } from "../executor/table.js";
import type { BackgroundWrites } from "./background.js";
import type { LastingFinding } from "./sidecar-log.js";
import { isProblem, findingKey } from "./status.js";

const MAX_QUEUED_EVENTS = 100;

interface PendingEvent {
  /** The Event's name is a hash of this text, so that the API itself rejects a duplicate from another sidecar or after a restart. */
  readonly identity: string;
  readonly pod: Pod;
  readonly type: "Normal" | "Warning";
  readonly reason: Reason;
  readonly message: string;
}

const camelCase = (reason: string): string =>
  reason.replace(/(?:^|-)(\w)/g, (_match, letter: string) => letter.toUpperCase());

export class Events {
  #queued: PendingEvent[] = [];
  #sent = new Set<string>();
  #pods: readonly Pod[] = [];

  constructor(
    private readonly api: Api,
    private readonly writes: BackgroundWrites,
    private readonly lastingMs: number,
  ) {}

  /** Queues a Warning Event, which is sent after the reconcile loop's next pass. */
  queueIncident(podName: string, identity: string, reason: Reason, message: string): void {
    const pod = this.#pods.find(({ name }) => name === podName);
    if (pod) this.#queued.push({ identity, pod, type: "Warning", reason, message });
  }

  publish(
    { observation, plan: { proposal }, outcome }: Pass,
    status: Status,
    currentFindings: readonly LastingFinding[],
  ): void {
    const { cluster, self, local } = observation;
    if (cluster.kind === "known") this.#pods = cluster.pods;
    const ownPod = this.#pods.find(({ name }) => name === self);
    if (!ownPod) return;
    const podOf = (subject?: string): Pod => this.#pods.find(({ name }) => name === subject) ?? ownPod;

    if (proposal && outcome?.result === "applied" && kindOf(proposal.step.change).weight !== "routine") {
      const { step, reason, message, subjects } = proposal;
      const moment = [ownPod.uid, configurationOf(local)?.version, local.kind === "member" && local.term].join();
      const type = kindOf(step.change).weight === "grave" ? "Warning" : "Normal";
      // A password can change twice within one configuration version and term, so the time is added to the Event's key, to give each
      // change its own Event.
      const identity = `${moment} ${message}${proposal.readAt !== undefined ? ` ${Date.now()}` : ""}`;
      this.#queued.push({ identity, pod: podOf(subjects[0]), type, reason, message });
    }
    // While the set has a primary, only the primary's sidecar reports the problems of other pods.
    const reportsOtherPods = status.set?.primary === undefined || status.set.primary === self;
    const problems = currentFindings
      .filter(
        (each) =>
          isProblem(each) &&
          performance.now() - each.since >= this.lastingMs &&
          (reportsOtherPods || each.pod === self),
      )
      .map(({ pod, reason, message }): PendingEvent => ({
        identity: `${podOf(pod).uid} ${findingKey({ pod, reason, message })}`,
        pod: podOf(pod),
        type: "Warning",
        reason,
        message,
      }));

    this.#queued = this.#queued.filter(({ identity }) => !this.#sent.has(identity)).slice(-MAX_QUEUED_EVENTS);
    this.#sent = new Set(problems.map(({ identity }) => identity).filter((identity) => this.#sent.has(identity)));
    for (const event of [...this.#queued, ...problems]) {
      if (!this.#sent.has(event.identity)) this.writes.start(event.identity, () => this.#send(event, self));
    }
  }

  async #send({ identity, pod, type, reason, message }: PendingEvent, self: string): Promise<void> {
    const now = new Date().toISOString();
    const body = {
      metadata: { name: `${pod.name}.${createHash("sha256").update(identity).digest("hex").slice(0, 16)}` },
      involvedObject: { apiVersion: "v1", kind: "Pod", namespace: this.api.namespace, name: pod.name, uid: pod.uid },
      source: { component: "mongo-k8s-sidecar" },
      reportingInstance: self,
      type,
      reason: camelCase(reason),
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    };
    await this.api.call("events", { method: "POST", body }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
    this.#sent.add(identity);
  }
}
