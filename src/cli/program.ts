import { Command, CommanderError } from "commander";
import { InputError } from "../values.js";
import { recover, type RecoverOptions } from "./recover.js";
import { run } from "./run.js";
import { EXIT_CODES, status, type StatusOptions } from "./status.js";
import { switchover, type SwitchoverOptions } from "./switchover.js";

/** Resolves to the exit code. Whatever keeps a command from starting exits with 2, so that it is never taken for "degraded". */
export async function runProgram(version: string): Promise<number> {
  const { env } = process;
  let exitCode = 0;
  const program = new Command("mongo-k8s-sidecar")
    .description(
      "Keeps a MongoDB replica set's members in step with its pods.\nWithout a command it runs the sidecar, with settings from the environment.",
    )
    .version(version)
    .exitOverride()
    .showHelpAfterError("See --help.")
    .helpCommand(true)
    .action(async () => void (exitCode = await run(env, version)));
  program
    .command("status")
    .description(
      "show the pods and members, and what is wrong; exits 0 when healthy, 1 when degraded, 2 when it cannot tell",
    )
    .option("-n, --namespace <name>", "the namespace (default: the context's)")
    .option("-l, --selector <labels>", "the pods of the set, from outside a pod")
    .option("--context <name>", "the kubeconfig context")
    .option("--json", "print JSON, as /status serves it")
    .option("-w, --watch", "print again whenever it changes")
    .action(async (options: StatusOptions) => void (exitCode = await status(env, options)));
  program
    .command("switchover")
    .description("in any pod, move the primary role to another member, and wait until that takes writes")
    .option("--to <pod>", "the new primary (default: an eligible, caught-up member of the highest priority)")
    .action(async (options: SwitchoverOptions) => void (exitCode = await switchover(env, options)));
  program
    .command("recover")
    .description("in the pod with the newest data, force a set that has lost its majority down to the survivors")
    .option("--yes", "act; without it, only show what would be dropped and may be lost")
    .option("--give-up <pods...>", "pods that may still be running, and are to be dropped all the same")
    .action(async (options: RecoverOptions) => void (exitCode = await recover(env, options)));

  try {
    await program.parseAsync();
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_CODES.unknown;
    console.error(error instanceof InputError ? error.message : error);
    return EXIT_CODES.unknown;
  }
}
