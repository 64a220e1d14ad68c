// What the commands that act from inside a pod share.
import { KubernetesSource } from "../discovery/source.js";
import type { Observation } from "../identity/view.js";
import { Api } from "../kube/api.js";
import { describeTrouble } from "../procedures/diagnosis.js";
import { harmless } from "../report/text.js";
import type { Observer } from "../runtime/observer.js";
import { createObserver } from "../runtime/sidecar.js";
import type { Settings } from "../settings/settings.js";

export const say = (...lines: string[]): boolean =>
  process.stdout.write(lines.map((line) => `${harmless(line)}\n`).join(""));

/** Gives the exit code. */
export function refuse(reason: string): number {
  say(`Refused: ${reason}`);
  return 1;
}

export function observerFor(settings: Settings): Observer {
  return createObserver(settings, new KubernetesSource(new Api(settings.discovery), settings.discovery));
}

export function whyNoView({ cluster, local, self }: Observation): string {
  if (cluster.kind === "unknown") return cluster.message;
  return local.kind === "fresh" ? `${self} holds no set.` : describeTrouble(local, self).message;
}
