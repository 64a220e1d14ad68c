// Decides how long the loop pauses before its next pass.
import { configurationOf, isPrimary } from "../core/mongod.js";
import type { Reason } from "../core/reasons.js";
import type { Pass } from "./pass.js";

const FAST_MS = 100;
const ELECTION_POLL_MS = 50;
/**
 * The loop's pause while it waits for something very brief: the commit of a configuration, or the rest of the short delay before a new
 * pod's DNS name is looked up.
 */
const FASTEST_MS = 25;
/**
 * The loop's pause in a pod that is waiting to be added to the set. That pod's sidecar has nothing to do, and the driver's monitor
 * wakes the loop when the local mongod changes.
 */
const SLOW_MS = 1000;
/**
 * While the sidecar waits for the set or the pods to change, the loop's pause grows to this fraction of the time for which nothing has
 * changed.
 */
const PAUSE_FRACTION = 1 / 20;
const AT_REST: readonly Reason[] = ["steady", "following", "paused", "shutdown", "bootstrap-off"];

/** A fingerprint of one pass of the loop. It differs between two passes if the status's reason code, the set or the pods have changed. */
export function fingerprintOfPass({ observation: { cluster, local, probes }, plan }: Pass): string {
  return JSON.stringify([
    plan.reason,
    local.kind,
    configurationOf(local)?.version,
    local.kind === "member" && local.statuses.map(({ state }) => state),
    cluster.kind === "known" && cluster.pods.map(({ uid, exclusion }) => [uid, exclusion]),
    [...probes.values()].map(({ mongod }) => mongod.kind),
  ]);
}

export function pauseAfter(pass: Pass, unchangedForMs: number, sleepMs: number): number {
  const { plan, outcome, observation, state } = pass;
  if (outcome) return 0;
  if (observation.usesEarlierPodList) return state.election ? ELECTION_POLL_MS : 0;
  const nameUnchecked = [...observation.probes.values()].some(({ resolves }) => resolves === undefined);
  const atRest = AT_REST.includes(plan.reason) && !nameUnchecked;
  const expectsChangeSoon = plan.reason === "uncommitted" || (nameUnchecked && isPrimary(observation.local));
  const shortest = expectsChangeSoon ? FASTEST_MS : plan.reason === "awaiting-admission" ? SLOW_MS : FAST_MS;
  const pause = atRest ? sleepMs : Math.max(shortest, unchangedForMs * PAUSE_FRACTION);
  return Math.min(pause, sleepMs, plan.dueInMs ?? Infinity, plan.nextPassInMs ?? Infinity);
}
