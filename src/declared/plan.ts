// The steps for what is declared: certificates, settings of the set, and users. They wait for membership, which never waits for them.
import type { BadDeclaration, Declared } from "../core/declared.js";
import { holdOf, podIsLeaving } from "../core/pod.js";
import type { Wait } from "../core/reasons.js";
import type { Outcome, Proposal } from "../core/step.js";
import { isPrimaryView, type Observation } from "../identity/view.js";
import { planReload } from "./certificate.js";
import { planSetSettings } from "./settings.js";
import { planUsers } from "./users.js";

/** The least time between two attempts at a step that is still needed. */
const RETRY_MS = 5000;

/** `readAt` is when the reading began. Without it, the reading is of this pass. */
export type Reading = Declared & { readonly readAt?: number };

interface Attempt {
  readonly key: string;
  readonly at: number;
  readonly refusal?: Wait;
}

export interface UpkeepState {
  readonly attempts: readonly Attempt[];
  /** The digest of the CA and the revocation list that mongod has loaded. At first, of those that the sidecar finds. */
  readonly trust?: string;
}

export interface UpkeepPlan {
  readonly due: readonly Proposal[];
  /** Bad declarations, and steps that the server has refused. */
  readonly problems: readonly Wait[];
  readonly state: UpkeepState;
}

export const NO_UPKEEP: UpkeepState = { attempts: [] };

const keyOf = ({ step, subjects }: Proposal): string => `${step.change.kind} ${subjects.join()}`;

function planOnOwnPrimary(declared: Declared, { view, local }: Observation): (Proposal | BadDeclaration)[] {
  if (!view || !isPrimaryView(view) || view.source !== local) return [];
  // The first user is created only in a set that has none. Whether this one has may not be known yet.
  const firstUserSettled = !("needsAdmin" in local) || local.needsAdmin === false;
  return [...planSetSettings(declared, view), ...planUsers((firstUserSettled && declared.users) || [], view)];
}

export function planUpkeep(observation: Observation, state: UpkeepState, now: number): UpkeepPlan {
  const { declared, cluster, self } = observation;
  if (!declared) return { due: [], problems: [], state };
  const { certificate, readAt = Infinity }: Reading = declared;
  const trust = state.trust ?? certificate?.trust;
  const planned = [
    ...(certificate && trust !== undefined ? planReload(certificate, trust, observation) : []),
    ...planOnOwnPrimary(declared, observation),
  ];
  const proposals = planned.filter((each) => "step" in each);
  const pending = new Set(proposals.map(keyOf));
  const attempts = state.attempts.filter(({ key }) => pending.has(key));
  const mayAct =
    cluster.kind === "known" && !holdOf(cluster) && !cluster.pods.some((pod) => pod.name === self && podIsLeaving(pod));
  const times = new Map(attempts.map(({ key, at }) => [key, at]));
  const due = proposals
    .map((proposal) => ({ proposal, at: times.get(keyOf(proposal)) ?? Number.MIN_SAFE_INTEGER }))
    // A reading that began before an attempt cannot show what came of it.
    .filter(({ at }) => now - at >= RETRY_MS && at < readAt)
    // Steps that are refused again and again must not keep the others from their turn.
    .sort((a, b) => a.at - b.at);
  return {
    due: mayAct ? due.map(({ proposal }) => proposal) : [],
    problems: [
      ...declared.faults,
      ...planned.filter((each) => !("step" in each)),
      ...attempts.flatMap(({ refusal }) => refusal ?? []),
    ],
    state: { attempts, trust },
  };
}

export function afterUpkeep(
  { attempts, trust }: UpkeepState,
  proposal: Proposal,
  outcome: Outcome,
  now: number,
): UpkeepState {
  const { change } = proposal.step;
  const reload = change.kind === "reload-certificate";
  const reason = reload ? "certificate-not-loaded" : "declaration-refused";
  const refusal: Wait | undefined =
    outcome.result === "refused" ? { reason, message: `${proposal.message} ${outcome.detail}` } : undefined;
  const key = keyOf(proposal);
  return {
    attempts: [...attempts.filter((attempt) => attempt.key !== key), { key, at: now, refusal }],
    trust: reload && outcome.result === "applied" ? change.trust : trust,
  };
}
