// How each command-line program is set up, and how it turns its result or error into an exit code.
import { Command, CommanderError } from "commander";
import { ApiError } from "../../io/kube/error.js";
import { InputError } from "../../core/values.js";

export const EXIT_CODES = { healthy: 0, degraded: 1, unknown: 2 } as const;

export const newProgram = (name: string, version: string): Command =>
  new Command(name).version(version).exitOverride().showHelpAfterError("See --help.").helpCommand(true);

export async function exitWith(exitCode: Promise<number>): Promise<void> {
  process.exitCode = await exitCode;
}

/** An error that keeps a command from running gives exit code 2, so that the error is never taken for a degraded set (exit code 1). */
export async function runToExit(program: Command): Promise<void> {
  try {
    await program.parseAsync();
  } catch (error) {
    if (!(error instanceof CommanderError))
      console.error(error instanceof InputError || error instanceof ApiError ? error.message : error);
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : EXIT_CODES.unknown;
  }
  // The process exits explicitly once its output is flushed, because closing a connection to a frozen peer can hang.
  process.stdout.write("", () => process.exit());
}
