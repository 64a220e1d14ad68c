// The `switchover` command: moves the primary role, waits for the election, and says how it went.
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod/mini";
import type { Rules } from "../core/snapshot.js";
import { execute } from "../executor/execute.js";
import { isPrimaryView } from "../identity/view.js";
import { matching, parseValue } from "../plumbing/values.js";
import { electionAfter, type Election } from "../procedures/election.js";
import { planSwitchover } from "../procedures/switchover.js";
import { followElection } from "../runtime/follow-election.js";
import type { Observer } from "../runtime/observer.js";
import type { Environment } from "../settings/environment.js";
import { readSettings } from "../settings/settings.js";
import { observerFor, refuse, say, whyNoView } from "./in-pod.js";
import { observeFully } from "./observe.js";

const POLL_MS = 20;
/** MongoDB's own election timer, and a catch-up phase, after ours has run out. */
const WINNER_MS = 30_000;
const clock = (): number => performance.now();

/** As `kubectl get -o name` prints it, or as a member's host begins. */
const podName = z.pipe(
  matching(/^(pods?\/)?[a-z0-9][a-z0-9-]*([.:][a-z0-9.:-]*)?$/, "a pod's name, such as mongo-1"),
  z.transform((text: string) => text.replace(/^pods?\/|[.:].*/g, "")),
);

export interface SwitchoverOptions {
  readonly to?: string;
}

/** The next primary that takes writes, if one shows in time. */
async function winnerOf(begun: Election, observer: Observer, rules: Rules): Promise<string | undefined> {
  let election: Election | undefined = begun;
  for (; clock() < begun.startedAt + WINNER_MS; await sleep(POLL_MS)) {
    let view;
    if (election) ({ election, view } = await followElection({ observer, rules, clock }, election));
    else ({ view } = (await observer.observe({ freshness: "remembered" })).observation);
    if (view && isPrimaryView(view) && view.source.writable) return view.primary.name;
  }
  return undefined;
}

export async function switchover(env: Environment, options: SwitchoverOptions): Promise<number> {
  const to = options.to === undefined ? undefined : parseValue("--to", options.to, podName);
  const settings = readSettings(env);
  const observer = observerFor(settings);
  const snapshot = await observeFully(observer, true);
  const { view } = snapshot;
  if (!view) return refuse(whyNoView(snapshot));
  if (isPrimaryView(view) && view.primary.name === to) {
    say(`${to} is already the primary.`);
    return 0;
  }
  const planned = planSwitchover(view, to);
  if ("refusal" in planned) return refuse(planned.refusal);
  say(planned.message);
  if (settings.dryRun) return refuse("MONGO_SIDECAR_DRY_RUN is set.");

  const startedAt = clock();
  const outcome = await execute(planned.step, snapshot, settings.rules, observer);
  const election = electionAfter(planned.step, outcome, clock());
  const winner = election && (await winnerOf(election, observer, settings.rules));
  const seconds = ((clock() - startedAt) / 1000).toFixed(2);
  if ("detail" in outcome) say(`Not confirmed (${outcome.result}): ${outcome.detail}. See status.`);
  else if (!winner) say(`There is no primary after ${seconds} s. See status.`);
  else say(`${winner} is the primary${winner === election?.successor ? "" : " instead"}, after ${seconds} s.`);
  return winner && winner !== election?.former && winner === (to ?? winner) ? 0 : 1;
}
