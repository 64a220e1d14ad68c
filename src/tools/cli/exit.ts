// How each of the programs starts and ends.
import { Command, CommanderError } from "commander";
import { ApiError } from "../../io/kube/error.js";
import { InputError } from "../../core/values.js";

export const EXIT_CODES = { healthy: 0, degraded: 1, unknown: 2 } as const;

export const newProgram = (name: string, version: string): Command =>
  new Command(name).version(version).exitOverride().showHelpAfterError("See --help.").helpCommand(true);

export async function exitWith(exitCode: Promise<number>): Promise<void> {
  process.exitCode = await exitCode;
}

/** Whatever keeps a command from starting exits with 2, so that it is never taken for "degraded". */
export async function runToExit(program: Command): Promise<void> {
  try {
    await program.parseAsync();
  } catch (error) {
    if (!(error instanceof CommanderError))
      console.error(error instanceof InputError || error instanceof ApiError ? error.message : error);
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : EXIT_CODES.unknown;
  }
  // The process is ended by hand, once its output is flushed: closing a connection to a frozen peer can hang.
  process.stdout.write("", () => process.exit());
}
