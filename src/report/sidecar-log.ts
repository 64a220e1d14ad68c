// Writes the sidecar's log: a line when something changes, and nothing otherwise.
import type { Logger } from "pino";
import type { Outcome } from "../core/outcome.js";
import type { Reason } from "../core/reasons.js";
import type { Finding, Status } from "./status-value.js";
import type { Pass } from "../runtime/pass.js";
import type { Proposal } from "../executor/step.js";
import { effectsOf, kindOf } from "../executor/table.js";
import { isProblem, findingKey } from "./status.js";
import { formatMembers, withoutControlCharacters } from "./text.js";

/** A pod's problem is logged once it has lasted this long. Problems that occur at every normal pod start must last longer. */
const SETTLE_MS = 2000;
const SETTLE_AT_START_MS = 6000;
const NORMAL_AT_START: readonly Reason[] = [
  "pod-absent",
  "pod-not-ready",
  "mongod-unreachable",
  "readiness-deadlock",
  "member-down",
];

export interface LastingFinding extends Finding {
  readonly since: number;
}

export class SidecarLog {
  #findings = new Map<string, LastingFinding & { logged: boolean }>();
  #lastNextMessage = "";
  #dryRunLogged = new Set<string>();
  #warned = new Set<string>();
  readonly #forbidden = new Set<string>();

  constructor(
    private readonly log: Logger,
    private readonly dryRun: boolean,
  ) {}

  /** Everything that the status currently reports about the pods, each with the time at which it first appeared. */
  get currentFindings(): LastingFinding[] {
    return [...this.#findings.values()];
  }

  get hasUnloggedFindings(): boolean {
    return [...this.#findings.values()].some(({ logged }) => !logged);
  }

  logForbidden(permission: string, consequence: string): void {
    if (this.#forbidden.has(permission)) return;
    this.#forbidden.add(permission);
    this.log.warn({ permission }, `RBAC does not allow this sidecar to ${permission}, so ${consequence}.`);
  }

  logIncident(reason: Reason, message: string, pauseSeconds?: number): void {
    this.log.warn({ reason, pauseSeconds }, message);
  }

  logPass({ plan, outcome, observation }: Pass, status: Status): void {
    if (plan.proposal && outcome) return this.#logStep(plan.proposal, outcome);
    if (this.dryRun) this.#logDryRun(plan.due);
    const { reason, message, dueInSeconds } = status.next;
    if (
      plan.proposal ||
      observation.usesEarlierPodList ||
      message === this.#lastNextMessage ||
      NORMAL_AT_START.includes(reason)
    )
      return;
    this.#lastNextMessage = message;
    const sentence =
      dueInSeconds && !isProblem(status.next) ? `In ${dueInSeconds} s, if nothing changes: ${message}` : message;
    this.log[isProblem(status.next) ? "warn" : "info"]({ reason }, sentence);
  }

  logFindings({ findings, next, observer = "" }: Status, now: number): void {
    const previous = this.#findings;
    this.#findings = new Map();
    const nextStepProblem = isProblem(next) ? [{ pod: observer, reason: next.reason, message: next.message }] : [];
    for (const finding of [...findings, ...nextStepProblem]) {
      const key = findingKey(finding);
      if (this.#findings.has(key)) continue;
      const { since = now, logged = false } = previous.get(key) ?? {};
      const due = now - since >= (NORMAL_AT_START.includes(finding.reason) ? SETTLE_AT_START_MS : SETTLE_MS);
      this.#findings.set(key, { ...finding, since, logged: due });
      if (!due || logged || finding.message === this.#lastNextMessage) continue;
      this.log[isProblem(finding) ? "warn" : "info"]({ reason: finding.reason, subject: finding.pod }, finding.message);
    }
  }

  /** Logs each warning when it first appears. */
  logWarnings(warnings: readonly Finding[]): void {
    for (const { pod, reason, message } of warnings.filter((warning) => !this.#warned.has(findingKey(warning))))
      this.log.warn({ reason, subject: pod }, message);
    this.#warned = new Set(warnings.map(findingKey));
  }

  #logStep({ step, reason, message, subjects }: Proposal, outcome: Outcome): void {
    const { change } = step;
    const { weight } = kindOf(change);
    const fields = { step: change.kind, reason, subjects, outcome: outcome.result };
    const { election, fence } = effectsOf(change, outcome);
    const failedOver = election !== undefined && election.cause !== "handover";
    if (weight === "routine" && !failedOver) return this.log.debug({ ...fields, ...outcome }, message);
    if (outcome.result === "applied") {
      this.#lastNextMessage = fence === "set" ? message : "";
      const members = "members" in change ? formatMembers(change.members) : undefined;
      this.log[weight === "grave" ? "warn" : "info"]({ ...fields, members }, message);
      if (outcome.advice) this.log.warn({ reason }, outcome.advice);
    } else if (outcome.result === "uncertain") {
      this.log.warn(
        fields,
        withoutControlCharacters(`${message} It may or may not have happened (${outcome.detail}); looking again.`),
      );
    } else {
      // A refused change is logged here only at debug level. The reconcile loop's next pass logs the refusal once, as its reason to wait.
      this.log.debug({ ...fields, ...outcome }, message);
    }
  }

  #logDryRun(due: readonly Proposal[]): void {
    for (const { step, reason, message, subjects } of due.filter(
      (proposal) => !this.#dryRunLogged.has(proposal.message),
    )) {
      this.log.info({ dryRun: true, step: step.change.kind, reason, subjects }, `Dry run, not done: ${message}`);
    }
    this.#dryRunLogged = new Set(due.map(({ message }) => message));
  }
}
