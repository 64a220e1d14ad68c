// The command line of `mongo-k8s-sidecar`: runs the sidecar, or one of its commands.
import type { Command } from "commander";
import {
  addCheck,
  historyCommand,
  recoverCommand,
  statusCommand,
  switchoverCommand,
  withNamespace,
} from "./commands.js";
import { runDemo } from "./demo.js";
import { exitWith, newProgram } from "./exit.js";
import { gatherNotes, showHistory } from "./history.js";
import { recover, type RecoverOptions } from "./recover.js";
import { run } from "./run.js";
import { targetOf, statusReaderFor, showStatus, type StatusOptions } from "./status.js";
import { switchover, type SwitchoverOptions } from "./switchover.js";

export function sidecarProgram(version: string): Command {
  const { env } = process;
  const start = (): Promise<void> => exitWith(run(env, version));
  const program = newProgram("mongo-k8s-sidecar", version)
    .description(
      "Keeps a MongoDB replica set's members in step with its pods.\nWithout a command it runs the sidecar, with settings from the environment.",
    )
    .action(start);
  withNamespace(statusCommand(program)).action((options: StatusOptions) =>
    exitWith(showStatus(statusReaderFor(env, options), options)),
  );
  withNamespace(historyCommand(program)).action((options: StatusOptions) => {
    const { api, settings, selector } = targetOf(env, options);
    return exitWith(showHistory(gatherNotes(api, settings, selector), options));
  });
  switchoverCommand(program).action((options: SwitchoverOptions) => exitWith(switchover(env, options)));
  recoverCommand(program).action((options: RecoverOptions) => exitWith(recover(env, options)));
  addCheck(program);
  program
    .command("backup")
    .description("take, list, check and restore backups")
    .helpOption(false)
    .allowUnknownOption()
    .argument("[command...]")
    // The backup program parses the command line again by itself, and ends the process.
    .action(() => import(new URL("backup.mjs", import.meta.url).href));
  program
    .command("demo")
    .description("crash a primary and lose a node, on three mongods on this machine")
    .action(() => exitWith(runDemo()));
  // Manifests for the original sidecar may say `npm start`, as args or as the command. In the image, npm is a link to this program.
  const npm = program.command("npm", { hidden: true });
  for (const parent of [program, npm, ...[program, npm].map((each) => each.command("run", { hidden: true }))])
    parent.command("start", { hidden: true }).action(start);
  return program;
}
