// Unpacks and builds earlier releases of the sidecar from this repository's git history.
import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

/**
 * The commit of an earlier release of the sidecar, which defined the first format of the data that the sidecar stores in member tags
 * and annotations.
 */
export const FORMAT_1 = "a4f826c";

/**
 * The commit of an earlier release of the sidecar, which defined the second format of the data that the sidecar stores. That release's
 * chart rendered its Secrets as templates.
 */
export const FORMAT_2 = "d8e0e4a";

/**
 * The commit of the earlier release of the sidecar that also stored an identity stamp in each volume, the history of failovers, and the
 * annotations that the `recover` command puts on volume claims.
 */
export const FORMAT_3 = "8672e97";

/** Unpacks the files of a commit under `parent`, and returns their directory. */
export function unpackRelease(commit: string, parent: string) {
  const directory = join(parent, commit);
  mkdirSync(directory);
  try {
    execFileSync("git", ["archive", "--output", join(directory, "source.tar"), commit], { stdio: "pipe" });
  } catch (cause) {
    throw new Error(`This test needs commit ${commit}. In a shallow clone, run: git fetch --unshallow`, { cause });
  }
  execFileSync("tar", ["-xf", "source.tar"], { cwd: directory });
  return directory;
}

/** Unpacks and builds a commit, and returns the path of its dist/main.js. */
export function buildRelease(commit: string, parent: string) {
  const directory = unpackRelease(commit, parent);
  symlinkSync(resolve("node_modules"), join(directory, "node_modules"));
  // An earlier release's backup program needs a library that this release no longer installs, and no test runs that program.
  writeFileSync(join(directory, "src/cli/backup.ts"), "");
  execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: directory });
  return join(directory, "dist/main.js");
}
