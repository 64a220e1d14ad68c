// Kubernetes Events, for each step and each lasting problem.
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
import { isProblem, keyOf } from "./status.js";

const MOST_UNSENT_STEPS = 100;

interface Notice {
  /** Names the Event, so that the API itself rejects a repeat from another sidecar or after a restart. */
  readonly identity: string;
  readonly pod: Pod;
  readonly type: "Normal" | "Warning";
  readonly reason: Reason;
  readonly message: string;
}

const camelCase = (reason: string): string =>
  reason.replace(/(?:^|-)(\w)/g, (_match, letter: string) => letter.toUpperCase());

export class Events {
  #steps: Notice[] = [];
  #sent = new Set<string>();
  #pods: readonly Pod[] = [];

  constructor(
    private readonly api: Api,
    private readonly writes: BackgroundWrites,
    private readonly lastingMs: number,
  ) {}

  /** It is sent with the next pass that is published. */
  incident(podName: string, identity: string, reason: Reason, message: string): void {
    const pod = this.#pods.find(({ name }) => name === podName);
    if (pod) this.#steps.push({ identity, pod, type: "Warning", reason, message });
  }

  publish(
    { observation, plan: { proposal }, outcome }: Pass,
    status: Status,
    standing: readonly LastingFinding[],
  ): void {
    const { cluster, self, local } = observation;
    if (cluster.kind === "known") this.#pods = cluster.pods;
    const own = this.#pods.find(({ name }) => name === self);
    if (!own) return;
    const podOf = (subject?: string): Pod => this.#pods.find(({ name }) => name === subject) ?? own;

    if (proposal && outcome?.result === "applied" && kindOf(proposal.step.change).weight !== "routine") {
      const { step, reason, message, subjects } = proposal;
      const moment = [own.uid, configurationOf(local)?.version, local.kind === "member" && local.term].join();
      const type = kindOf(step.change).weight === "grave" ? "Warning" : "Normal";
      // A password can change twice while nothing else does.
      const identity = `${moment} ${message}${proposal.readAt !== undefined ? ` ${Date.now()}` : ""}`;
      this.#steps.push({ identity, pod: podOf(subjects[0]), type, reason, message });
    }
    // While there is a primary, its view of the other pods is the one that counts.
    const speaksForAll = status.set?.primary === undefined || status.set.primary === self;
    const problems = standing
      .filter(
        (each) =>
          isProblem(each) && performance.now() - each.since >= this.lastingMs && (speaksForAll || each.pod === self),
      )
      .map(({ pod, reason, message }): Notice => ({
        identity: `${podOf(pod).uid} ${keyOf({ pod, reason, message })}`,
        pod: podOf(pod),
        type: "Warning",
        reason,
        message,
      }));

    this.#steps = this.#steps.filter(({ identity }) => !this.#sent.has(identity)).slice(-MOST_UNSENT_STEPS);
    this.#sent = new Set(problems.map(({ identity }) => identity).filter((identity) => this.#sent.has(identity)));
    for (const notice of [...this.#steps, ...problems]) {
      if (!this.#sent.has(notice.identity)) this.writes.start(notice.identity, () => this.#send(notice, self));
    }
  }

  async #send({ identity, pod, type, reason, message }: Notice, self: string): Promise<void> {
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
