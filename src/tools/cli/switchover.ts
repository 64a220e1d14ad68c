// The `switchover` command: moves the primary role, waits for the election, and prints the result.
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod/mini";
import type { Policy } from "../../core/snapshot.js";
import { isPrimaryView } from "../../core/view.js";
import { execute } from "../../executor/execute.js";
import { matching, parseValue } from "../../core/values.js";
import { commandPlanner } from "../../lifecycle/command-plan.js";
import type { Election } from "../../election/election.js";
import { effectsOf } from "../../executor/table.js";
import { electionBegunBy } from "../../election/procedure.js";
import { BLANK_STATE, ELECTION_PROCEDURES, type State } from "../../runtime/scheduler.js";
import { planSwitchover } from "../../lifecycle/switchover.js";
import type { Observer } from "../../runtime/observer.js";
import { runPass } from "../../runtime/pass.js";
import type { Environment } from "../../io/settings/environment.js";
import { readSettings } from "../../io/settings/settings.js";
import { notConfirmed, observerFor, refuse, say } from "./in-pod.js";
import { observeFully } from "./observe.js";

const POLL_MS = 20;
/** How long to wait for a new primary. It allows for MongoDB's own election timeout and catch-up, after the sidecar's election gives up. */
const WAIT_FOR_PRIMARY_MS = 30_000;
const clock = (): number => performance.now();

/** Gets the pod's name from what a person typed: `mongo-1`, `pod/mongo-1`, or a member's host such as `mongo-1.mongo:27017`. */
const podName = z.pipe(
  matching(/^(pods?\/)?[a-z0-9][a-z0-9-]*([.:][a-z0-9.:-]*)?$/, "a pod's name, such as mongo-1"),
  z.transform((text: string) => text.replace(/^pods?\/|[.:].*/g, "")),
);

export interface SwitchoverOptions {
  readonly to?: string;
}

/** Drives the election, and returns the name of the next writable primary. Undefined if no primary appears in time. */
async function awaitNewPrimary(election: Election, observer: Observer, policy: Policy): Promise<string | undefined> {
  const options = { observer, policy, clock, dryRun: false, procedures: ELECTION_PROCEDURES };
  for (
    let state: State = { ...BLANK_STATE, election };
    clock() < election.startedAt + WAIT_FOR_PRIMARY_MS;
    await sleep(POLL_MS)
  ) {
    // Once the sidecar's election has given up, the command sends no more `replSetStepUp`, and only watches MongoDB's own election.
    const pass = await runPass(
      options,
      { ...state, election: state.election ?? { ...election, startedAt: clock(), stepUpAt: Infinity } },
      false,
    );
    const { view } = pass.observation;
    if (view && isPrimaryView(view) && view.source.writable) return view.primary.name;
    state = pass.state;
  }
  return undefined;
}

export async function switchover(env: Environment, options: SwitchoverOptions): Promise<number> {
  const to = options.to === undefined ? undefined : parseValue("--to", options.to, podName);
  const settings = readSettings(env);
  const observer = observerFor(settings);
  const { observation: snapshot, result: planned } = await observeFully(
    observer,
    commandPlanner((view) => planSwitchover(view, to)),
  );
  const { view } = snapshot;
  if (view && isPrimaryView(view) && view.primary.name === to) {
    say(`${to} is already the primary.`);
    return 0;
  }
  if (planned.kind === "refusal") return refuse(planned.refusal);
  say(planned.message);
  if (settings.dryRun) return refuse("MONGO_SIDECAR_DRY_RUN is set.");

  const startedAt = clock();
  const outcome = await execute(planned.step, snapshot, settings.policy, observer);
  const election = electionBegunBy(planned.step, effectsOf(planned.step.change, outcome), clock());
  if (!election) return notConfirmed(outcome);
  const winner = await awaitNewPrimary(election, observer, settings.policy);
  const seconds = ((clock() - startedAt) / 1000).toFixed(2);
  if (!winner) say(`There is no primary after ${seconds} s. See status.`);
  else say(`${winner} is the primary${winner === election.successor ? "" : " instead"}, after ${seconds} s.`);
  return winner && winner !== election.former && winner === (to ?? winner) ? 0 : 1;
}
