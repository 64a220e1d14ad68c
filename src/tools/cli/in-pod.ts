// Output and set-up that are shared by the commands that change the set, such as `switchover` and `recover`.
import type { Outcome } from "../../core/outcome.js";
import { KubernetesSource } from "../../io/kube/source.js";
import { Api } from "../../io/kube/api.js";
import { withoutControlCharacters } from "../../report/text.js";
import type { Observer } from "../../runtime/observer.js";
import { createObserver } from "../../runtime/sidecar.js";
import type { Settings } from "../../io/settings/settings.js";

export const say = (...lines: string[]): boolean =>
  process.stdout.write(lines.map((line) => `${withoutControlCharacters(line)}\n`).join(""));

/** Prints why the command refuses to act, and returns the exit code. */
export function refuse(reason: string): number {
  say(`Refused: ${reason}`);
  return 1;
}

/** Prints that a command's change to the set was refused, or may not have taken effect, and returns the exit code. */
export function notConfirmed(outcome: Outcome): number {
  const detail = outcome.result === "applied" || outcome.result === "unneeded" ? "" : `: ${outcome.detail}`;
  say(`Not confirmed (${outcome.result})${detail}. See status.`);
  return 1;
}

export function observerFor(settings: Settings): Observer {
  return createObserver(settings, new KubernetesSource(new Api(settings.discovery), settings.discovery));
}
