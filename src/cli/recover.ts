// The `recover` command: shows what forcing would lose, and forces only with --yes.
import { readSettings } from "../config.js";
import { Api } from "../discovery/api.js";
import { KubernetesSource } from "../discovery/source.js";
import type { Environment } from "../environment.js";
import { check } from "../membership/check.js";
import { holdsConfiguration } from "../membership/mongods.js";
import { givenUpIn } from "../membership/members.js";
import { planRecover, positionOf } from "../membership/recover.js";
import { readRemains, type Remains } from "../membership/survivors.js";
import { describeTrouble } from "../membership/trouble.js";
import type { Member, Position } from "../membership/types.js";
import { formatMembers } from "../report/notation.js";
import { harmless } from "../report/text.js";
import { apply } from "../sidecar/apply.js";
import { Observer } from "../sidecar/observer.js";
import { look } from "./look.js";
import { alignColumns } from "./table.js";

const say = (...lines: string[]): boolean => process.stdout.write(lines.map((line) => `${harmless(line)}\n`).join(""));

function formatPosition(position?: Position): string {
  return position
    ? `${new Date(position.seconds * 1000).toISOString()} #${position.increment}, term ${position.term}`
    : "unknown";
}

function describeSurvivors({ survivors }: Remains): string[] {
  const rows = survivors.map((survivor) => [
    survivor.pod.name,
    `version ${survivor.mongod.config.version}`,
    formatPosition(positionOf(survivor)),
  ]);
  return alignColumns([["SURVIVOR", "CONFIGURATION", "LAST WRITE"], ...rows]);
}

function describeLoss(dropped: readonly Member[], position?: Position): string[] {
  if (dropped.length === 0) return ["No member would be dropped: only addresses change."];
  const hosts = dropped.map(({ host, tags }) => (tags.sidecarPod ? `${tags.sidecarPod} (${host})` : host)).join(", ");
  return [
    `Would drop, with their options: ${hosts}.`,
    `May be lost: every write after ${formatPosition(position)} that only they hold, acknowledged ones included.`,
    `The old volumes of ${hosts} must not come back: together they can elect a second primary. Make sure that they are stopped, and delete those volumes.`,
  ];
}

function refuse(reason: string): number {
  say(`Refused: ${reason}`);
  return 1;
}

export interface RecoverOptions {
  readonly yes?: boolean;
  readonly giveUp?: readonly string[];
}

export async function recover(env: Environment, { yes, giveUp: typed = [] }: RecoverOptions): Promise<number> {
  const settings = readSettings(env);
  const observer = new Observer(
    settings,
    new KubernetesSource(new Api(settings.discovery.namespace), settings.discovery),
  );
  const snapshot = await look(observer);
  const { cluster, local, self } = snapshot;
  if (cluster.kind === "unknown") return refuse(cluster.message);
  if (!holdsConfiguration(local))
    return refuse(local.kind === "fresh" ? `${self} holds no set.` : describeTrouble(local, self).message);

  const remains = readRemains(snapshot, cluster, local);
  if (remains.survivors.length > 0) process.stdout.write(`${describeSurvivors(remains).join("\n")}\n\n`);
  const recovery = planRecover(self, local, remains);
  if ("refusal" in recovery) return refuse(recovery.refusal);
  const position = local.position === "empty" ? undefined : local.position;
  say(...describeLoss(recovery.dropped, position), `New configuration: ${formatMembers(recovery.step.members)}`, "");
  const giveUp = typed.flatMap((text) => text.toLowerCase().split(/[\s,]+/)).filter(Boolean);
  const droppable = [...recovery.unconfirmed, ...givenUpIn(recovery.step.members)].map((name) => name.toLowerCase());
  const stray = giveUp.filter((name) => !droppable.includes(name));
  if (stray.length > 0) return refuse(`--give-up names ${stray.join(", ")}, which would not be dropped.`);
  const unnamed = recovery.unconfirmed.filter((name) => !giveUp.includes(name.toLowerCase()));
  if (unnamed.length > 0) {
    const warning =
      `${unnamed.join(", ")} cannot be reached from here, but Kubernetes does not say that they are gone. If this pod is the one that is cut off, ` +
      "they may have a primary, and forcing loses every write that it has taken. Run status in one of them first. " +
      `To drop them all the same, use --yes --give-up ${recovery.unconfirmed.join(",")}`;
    if (yes) return refuse(warning);
    say(warning, "Nothing was changed.");
    return 0;
  }
  if (!yes) {
    say("Nothing was changed. To force this configuration, run the command again with --yes.");
    return 0;
  }
  const step = { ...recovery.step, giveUp };
  const broken = check(step, snapshot, settings.rules);
  if (broken.length > 0) return refuse(`It would break the rule that ${broken.join(", and that ")}.`);
  if (settings.dryRun) return refuse("MONGO_SIDECAR_DRY_RUN is set.");

  const outcome = await apply(step, snapshot, observer.connections);
  say(
    "detail" in outcome
      ? `Not confirmed (${outcome.result}): ${outcome.detail}. See status.`
      : "Forced. The survivors now elect a primary.",
  );
  return outcome.result === "applied" ? 0 : 1;
}
