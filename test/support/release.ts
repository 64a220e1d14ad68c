// An earlier release, built from this repository's history.
import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";

/** The release that fixed format 1 of what the sidecar stores. */
export const FORMAT_1 = "a4f826c";

/** The release that fixed format 2. Its chart rendered its Secrets. */
export const FORMAT_2 = "d8e0e4a";

/** Gives the directory of its files. */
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

/** Gives the path of its dist/main.js. */
export function buildRelease(commit: string, parent: string) {
  const directory = unpackRelease(commit, parent);
  symlinkSync(resolve("node_modules"), join(directory, "node_modules"));
  execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: directory });
  return join(directory, "dist/main.js");
}
