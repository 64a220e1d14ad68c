// Starts and ends the child processes of tests.
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";

const children = new Set<ChildProcess>();
process.on("exit", () => children.forEach((child) => child.kill("SIGKILL")));

/** Spawns a child process, which is killed when the test process exits. */
export function launch(command: string, args: string[], options = {}) {
  const child = spawn(command, args, options);
  children.add(child);
  child.on("exit", () => children.delete(child));
  return child;
}

export const isRunning = (child?: ChildProcess) =>
  child !== undefined && child.exitCode === null && child.signalCode === null;

export async function end(child: ChildProcess | undefined, signal: NodeJS.Signals = "SIGKILL") {
  if (!isRunning(child)) return;
  const exited = once(child, "exit");
  child.kill(signal);
  await exited;
}

export async function runToEnd(command: string, args: string[], options = {}) {
  const child = launch(command, args, options);
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) child[stream].on("data", (chunk) => (output[stream] += chunk));
  const [code] = await once(child, "close");
  return { code, ...output };
}
