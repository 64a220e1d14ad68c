// The `status` command: prints the set's status once, or whenever it changes.
import { setTimeout as sleep } from "node:timers/promises";
import type { Status } from "../../report/status-value.js";
import { selectorSchema, type Selector } from "../../discovery/selector.js";
import { Api } from "../../io/kube/api.js";
import { InputError, parseValue } from "../../core/values.js";
import type { Environment } from "../../io/settings/environment.js";
import { readSettings, type Settings } from "../../io/settings/settings.js";
import { EXIT_CODES } from "./exit.js";
import { gatherInPod, gatherOutsidePod } from "./gather.js";
import { formatStatus } from "./table.js";

const WATCH_INTERVAL_MS = 2000;
const CLEAR_SCREEN = "\u001B[H\u001B[2J";

export interface StatusOptions {
  readonly json?: boolean;
  readonly watch?: boolean;
  readonly untilSurvives?: number;
  readonly namespace?: string;
  readonly selector?: string;
  readonly context?: string;
}

/**
 * Finds which replica set a command is about. In a pod, with no --namespace, --selector or --context, that is the pod's own set, and
 * the result has no label selector.
 */
export function targetOf(
  env: Environment,
  options: StatusOptions,
): { api: Api; settings: Settings; selector?: Selector } {
  const settings = readSettings(env);
  const namespace = options.namespace ?? settings.discovery.namespace;
  const api = new Api({ ...settings.discovery, namespace }, options.context?.trim());
  const hasTargetOption = (options.namespace ?? options.selector ?? options.context) !== undefined;
  if (!hasTargetOption && (env.POD_NAME || env.KUBERNETES_SERVICE_HOST)) return { api, settings };
  const selector =
    options.selector === undefined
      ? settings.discovery.selector
      : parseValue("--selector", options.selector, selectorSchema);
  if (!selector) throw new InputError("Say which pods form the set, as in: status -l app=mongo");
  return { api, settings, selector };
}

export function statusReaderFor(env: Environment, options: StatusOptions): () => Promise<Status> {
  const { api, settings, selector } = targetOf(env, options);
  return () => (selector ? gatherOutsidePod(api, settings, selector) : gatherInPod(api, settings));
}

const survives = ({ health, next, set }: Status, failures: number): boolean =>
  health === "healthy" && next.reason === "steady" && (set?.tolerance ?? 0) >= failures;

export async function showStatus(gather: () => Promise<Status>, options: StatusOptions): Promise<number> {
  const { untilSurvives } = options;
  const watch = options.watch || untilSurvives !== undefined;
  const terminal = process.stdout.isTTY && !options.json;
  for (let shown = ""; ; await sleep(WATCH_INTERVAL_MS)) {
    const report = await gather();
    // Under --watch, each JSON document is printed on one line.
    const text = options.json
      ? JSON.stringify(report, undefined, watch ? undefined : 2)
      : formatStatus(report, terminal && process.stdout.hasColors());
    if (text !== shown) process.stdout.write(`${watch && terminal ? CLEAR_SCREEN : ""}${text}\n`);
    if (!watch || (untilSurvives !== undefined && survives(report, untilSurvives))) return EXIT_CODES[report.health];
    shown = text;
  }
}
