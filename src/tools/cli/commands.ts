// The commands and options that the sidecar's own command line shares with the kubectl plugin.
import { Command } from "commander";
import type { KubectlOptions } from "../../io/kube/kubectl.js";
import { integer, parseValue } from "../../core/values.js";
import { dnsLabel } from "../../io/settings/settings.js";
import { runCheck } from "./check.js";
import { exitWith } from "./exit.js";

export const withNamespace = (command: Command): Command =>
  command
    .option("-n, --namespace <name>", "the namespace (default: the context's)", (text) =>
      parseValue("--namespace", text, dnsLabel),
    )
    .option("--context <name>", "the kubeconfig context");

export const withKubectl = (command: Command): Command =>
  withNamespace(command).option("--kubeconfig <file>", "as for kubectl");

export const statusCommand = (program: Command): Command =>
  program
    .command("status")
    .description(
      "show the pods and members, and what is wrong; exits 0 when healthy, 1 when degraded, 2 when it cannot tell",
    )
    .option("-l, --selector <labels>", "the pods of the set, from outside a pod")
    .option("--json", "print JSON, as /status serves it")
    .option("-w, --watch", "print again whenever it changes")
    .option(
      "--until-survives <failures>",
      "watch until the set is healthy, at rest, and survives so many failures",
      (text) => parseValue("--until-survives", text, integer(0, 3, "a number of failures")),
    );

export const historyCommand = (program: Command): Command =>
  program
    .command("history")
    .description("list the set's recent failovers, switchovers, membership changes, forces, fencings and rollbacks")
    .option("-l, --selector <labels>", "the pods of the set, from outside a pod")
    .option("--json", "print JSON");

export const switchoverCommand = (program: Command): Command =>
  program
    .command("switchover")
    .description("move the primary role to another member, and wait until the new primary takes writes")
    .option("--to <pod>", "the new primary (default: an eligible, caught-up member of the highest priority)");

export const recoverCommand = (program: Command): Command =>
  program
    .command("recover")
    .description("in the pod with the newest data, force a set that has lost its majority down to the survivors")
    .option("--yes", "act; without it, only show what would be dropped and may be lost")
    .option("--give-up <pods...>", "pods that may still be running, and are to be dropped all the same");

export function addCheck(program: Command): void {
  withKubectl(program.command("check"))
    .description(
      "say what in a manifest or a users file would break, what is missing, and what it cannot check; exits 1 if anything would break",
    )
    .argument("[sources...]", "files, directories, - for standard input, or statefulset/NAME")
    .option("-f, --filename <sources...>", "the same, as kubectl takes them")
    .action((sources: string[], options: KubectlOptions & { filename?: string[] }) =>
      exitWith(runCheck([...sources, ...(options.filename ?? [])], options)),
    );
}
