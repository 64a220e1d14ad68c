// Vitest fixtures: local test clusters ("testbeds") and backup services that are cleaned up when the test ends, and tests that only a
// full run includes.
import { onTestFinished, test } from "vitest";
import { Backups } from "./backups.js";
import { Testbed } from "./testbed.js";

/**
 * Creates a testbed (a local StatefulSet of real mongods and sidecars) that is closed when the test ends. If the test failed, the
 * sidecars' last log lines are printed.
 */
export async function testbed(options = {}) {
  const bed = await Testbed.create(options);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") {
      const entries = bed.lines.map((line) => (line.startsWith("{") ? JSON.parse(line) : { msg: line }));
      console.log(
        entries
          .filter(({ permission, version }) => !permission && !version)
          .slice(-40)
          .map(({ time = "", pod, msg, err }) => `${time.slice(14, 23)} ${pod}: ${msg} ${err?.stack ?? ""}`)
          .join("\n"),
      );
    }
    await bed.close();
  });
  return bed;
}

/** Forms a set of `replicas` members, and starts a client that keeps writing to the set with w: "majority". */
export async function runningSet(replicas: number, options = {}) {
  const bed = await testbed(options);
  const pods = await bed.form(replicas);
  await bed.startWriter();
  return { bed, pods, version: (await bed.config()).version };
}

/** Returns the given test cases only with FULL_RUN=true. For costly variants of a case that `.ci/run` already covers. */
export const inFullRun = <T>(...cases: T[]) => (process.env.FULL_RUN ? cases : []);

/** A costly test, which runs only with FULL_RUN=true. */
export const fullRunTest = (name: string, run: () => Promise<void>) =>
  inFullRun(run).forEach((each) => test(name, each));

/**
 * The `backup` commands for one backup store. The backup service is killed when the test ends, and its log is printed if the test failed.
 */
export function backupsTo(store: string, env = {}) {
  const backups = new Backups(store, env);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail")
      console.log(
        backups.log
          .slice(-10)
          .map(({ msg }) => msg)
          .join("\n"),
      );
    await backups.kill();
  });
  return backups;
}
