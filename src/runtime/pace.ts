// How soon to look again.
import { configurationOf, isPrimary } from "../core/mongod.js";
import type { Reason } from "../core/reasons.js";
import type { Pass } from "./pass.js";

const FAST_MS = 100;
const ELECTION_POLL_MS = 50;
/** For what takes only tens of milliseconds: a commit, or the rest of a name's grace. */
const FASTEST_MS = 25;
/** For a pod that can only wait to be added. It has no step to take, and its mongod's monitor wakes it. */
const SLOW_MS = 1000;
/** While something is pending, the pause is this share of the time for which nothing has moved. */
const BACK_OFF = 1 / 20;
const AT_REST: readonly Reason[] = ["steady", "following", "paused", "shutdown", "bootstrap-off"];

/** Differs between two passes when something has moved. */
export function signatureOf({ observation: { cluster, local, probes }, plan }: Pass): string {
  return JSON.stringify([
    plan.reason,
    local.kind,
    configurationOf(local)?.version,
    local.kind === "member" && local.statuses.map(({ state }) => state),
    cluster.kind === "known" && cluster.pods.map(({ uid, exclusion }) => [uid, exclusion]),
    [...probes.values()].map(({ mongod }) => mongod.kind),
  ]);
}

export function pauseAfter(pass: Pass, stillForMs: number, sleepMs: number): number {
  const { plan, outcome, observation, state } = pass;
  if (outcome) return 0;
  if (observation.remembered) return state.election ? ELECTION_POLL_MS : 0;
  const nameUnchecked = [...observation.probes.values()].some(({ resolves }) => resolves === undefined);
  const resting = AT_REST.includes(plan.reason) && !nameUnchecked;
  const hurried = plan.reason === "uncommitted" || (nameUnchecked && isPrimary(observation.local));
  const shortest = hurried ? FASTEST_MS : plan.reason === "awaiting-admission" ? SLOW_MS : FAST_MS;
  const pause = resting ? sleepMs : Math.max(shortest, stillForMs * BACK_OFF);
  return Math.min(pause, sleepMs, plan.dueInMs ?? Infinity, plan.lookInMs ?? Infinity);
}
