// The entry point of the kubectl plugin, `kubectl mongo-sidecar`. It declares the plugin's subcommands.
import type { Command } from "commander";
import manifest from "../package.json" with { type: "json" };
import {
  addCheck,
  historyCommand,
  recoverCommand,
  statusCommand,
  switchoverCommand,
  withKubectl,
} from "./tools/cli/commands.js";
import { exitWith, newProgram, runToExit } from "./tools/cli/exit.js";
import { grow, parseSize } from "./tools/cli/grow.js";
import { showHistory, type HistoryOptions } from "./tools/cli/history.js";
import type { RecoverOptions } from "./tools/cli/recover.js";
import { RemoteSet, type SetReference } from "./tools/cli/remote.js";
import { resync } from "./tools/cli/resync.js";
import { showStatus, type StatusOptions } from "./tools/cli/status.js";
import type { SwitchoverOptions } from "./tools/cli/switchover.js";
import { parseValue } from "./core/values.js";
import { dnsLabel } from "./io/settings/settings.js";

/** Gives a subcommand kubectl's flags, an optional StatefulSet argument, and an action that runs on that replica set. */
function addSetAction<Options>(command: Command, act: (set: RemoteSet, options: Options) => Promise<number>): void {
  withKubectl(command)
    .argument("[statefulset]", "the set (default: the only one in the namespace)")
    .action(async (name: string | undefined, options: Options & SetReference) =>
      exitWith(act(await RemoteSet.find(name, options), options)),
    );
}

const program = newProgram("kubectl mongo-sidecar", manifest.version).description(
  "Looks after a replica set that mongo-k8s-sidecar keeps.",
);
addSetAction<StatusOptions>(statusCommand(program), (set, options) => showStatus(() => set.status(), options));
addSetAction<HistoryOptions>(historyCommand(program), (set, options) => showHistory(set.notes(), options));
addSetAction<SwitchoverOptions>(switchoverCommand(program), (set, { to }) =>
  set.run(["switchover", ...(to === undefined ? [] : [`--to=${to}`])]),
);
addSetAction<RecoverOptions & { pod?: string }>(
  recoverCommand(program).option(
    "--pod <name>",
    "the pod in which to run the recovery (default: the pod that status names)",
  ),
  (set, { yes, giveUp = [], pod }) =>
    set.run(["recover", ...(yes ? ["--yes"] : []), ...giveUp.map((name) => `--give-up=${name}`)], pod),
);
withKubectl(program.command("resync"))
  .description("delete a member's claim and pod, so that it copies the set's data afresh")
  .argument("<pod>")
  .option("--discard", "resync even if the member may hold the only copy of some writes")
  .action(async (typed: string, options: SetReference & { discard?: boolean }) => {
    const pod = parseValue("The pod", typed.trim().replace(/^pods?\//i, ""), dnsLabel);
    await exitWith(resync(await RemoteSet.find(pod.replace(/-\d+$/, ""), options), pod, options.discard));
  });
addSetAction<{ size?: string }>(
  program
    .command("grow")
    .description("grow the set's claims and their template, without a restart")
    .option("--size <size>", "such as 20Gi (default: the chart's storage.size)", parseSize),
  (set, { size }) => grow(set, size),
);
withKubectl(program.command("backup"))
  .description("list, find, restore or take backups, in the set's backup member: see `backup help`")
  .argument("<command...>")
  .option("--set <statefulset>", "the set (default: the only one in the namespace)")
  .allowUnknownOption()
  .action(async (args: string[], options: SetReference & { set?: string }) =>
    exitWith((await RemoteSet.find(options.set, options)).runBackup(args)),
  );
addCheck(program);
void runToExit(program);
