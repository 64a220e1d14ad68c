import { onTestFinished, test } from "vitest";
import { Backups } from "./backups.js";
import { Testbed } from "./testbed.js";

/** A testbed that ends with the test, and prints its sidecars' logs if that failed. */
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

/** A set of so many members, with a majority writer at work. */
export async function runningSet(replicas: number, options = {}) {
  const bed = await testbed(options);
  const pods = await bed.form(replicas);
  await bed.startWriter();
  return { bed, pods, version: (await bed.config()).version };
}

/** Costly variants of a case that `.ci/run` already has. They run with FULL_RUN=true. */
export const inFullRun = <T>(...cases: T[]) => (process.env.FULL_RUN ? cases : []);

/** A costly test, which runs only with FULL_RUN=true. */
export const fullRunTest = (name: string, run: () => Promise<void>) =>
  inFullRun(run).forEach((each) => test(name, each));

/** Backups whose service ends with the test. */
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
