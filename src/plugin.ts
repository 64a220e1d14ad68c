// `kubectl mongo-sidecar`
import type { Command } from "commander";
import manifest from "../package.json" with { type: "json" };
import {
  addCheck,
  exitWith,
  historyCommand,
  newProgram,
  recoverCommand,
  runToExit,
  statusCommand,
  switchoverCommand,
  withKubectl,
} from "./cli/commands.js";
import { showHistory, type HistoryOptions } from "./cli/history.js";
import type { RecoverOptions } from "./cli/recover.js";
import { RemoteSet, type Aim } from "./cli/remote.js";
import { showStatus, type StatusOptions } from "./cli/status.js";
import type { SwitchoverOptions } from "./cli/switchover.js";

function onSet<Options>(command: Command, act: (set: RemoteSet, options: Options) => Promise<number>): void {
  withKubectl(command)
    .argument("[statefulset]", "the set (default: the only one in the namespace)")
    .action(async (name: string | undefined, options: Options & Aim) =>
      exitWith(act(await RemoteSet.find(name, options), options)),
    );
}

const program = newProgram("kubectl mongo-sidecar", manifest.version).description(
  "Looks after a replica set that mongo-k8s-sidecar keeps.",
);
onSet<StatusOptions>(statusCommand(program), (set, options) => showStatus(() => set.status(), options));
onSet<HistoryOptions>(historyCommand(program), (set, options) => showHistory(set.notes(), options));
onSet<SwitchoverOptions>(switchoverCommand(program), (set, { to }) =>
  set.run(["switchover", ...(to === undefined ? [] : [`--to=${to}`])]),
);
onSet<RecoverOptions & { pod?: string }>(
  recoverCommand(program).option("--pod <name>", "where to run it (default: the pod that status names)"),
  (set, { yes, giveUp = [], pod }) =>
    set.run(["recover", ...(yes ? ["--yes"] : []), ...giveUp.map((name) => `--give-up=${name}`)], pod),
);
addCheck(program);
void runToExit(program);
