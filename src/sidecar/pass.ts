// One pass: observe → plan → check → apply.
import type { Settings } from "../config.js";
import { check } from "../membership/check.js";
import { remember, type Memory } from "../membership/hysteresis.js";
import { plan, type Plan } from "../membership/plan.js";
import type { Outcome, Snapshot } from "../membership/types.js";
import { apply } from "./apply.js";
import type { Observer } from "./observer.js";

export interface Pass {
  readonly snapshot: Snapshot;
  readonly plan: Plan;
  /** Present when a step was attempted. */
  readonly outcome?: Outcome;
  readonly memory: Memory;
  readonly startedAt: number;
  /** When the pods of the snapshot were listed. */
  readonly listedAt: number;
}

export async function runPass(
  observer: Observer,
  settings: Settings,
  previous: Memory,
  afresh: boolean,
): Promise<Pass> {
  const startedAt = performance.now();
  const { snapshot, listed, listedAt } = await observer.observe(afresh);
  const planned = plan(snapshot, previous, settings.rules, performance.now());
  const { proposal, memory } = planned;
  if (!proposal || settings.dryRun) return { snapshot, plan: planned, memory, startedAt, listedAt };
  // No step rests on a remembered list.
  if (!listed && !afresh && !(await observer.confirms(snapshot.cluster)))
    return runPass(observer, settings, memory, true);

  const broken = check(proposal.step, snapshot, settings.rules);
  const outcome: Outcome =
    broken.length > 0
      ? {
          result: "refused",
          reason: "check-failed",
          detail: `It was not done, since it breaks the rule that ${broken.join(", and that ")}.`,
        }
      : await apply(proposal.step, snapshot, observer.connections);
  return {
    snapshot,
    plan: planned,
    outcome,
    memory: remember(memory, proposal, outcome, performance.now()),
    startedAt,
    listedAt,
  };
}
