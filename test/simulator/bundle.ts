// Bundles the simulator into one file. The bundle runs faster than the separate sources, and a test can plant bugs in it.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

/** Each of `edits` plants a bug: a source file, a pattern that must match in that file, and the text that replaces the match. */
export async function bundleSimulator(edits: [string, RegExp, string][] = []) {
  const unused = new Set(edits);
  const plant = ({ path }) => {
    let contents = readFileSync(path, "utf8");
    for (const edit of edits.filter(([file, pattern]) => file === relative(".", path) && pattern.test(contents))) {
      contents = contents.replace(edit[1], edit[2]);
      unused.delete(edit);
    }
    return { contents, loader: "ts" };
  };
  const directory = mkdtempSync(join(tmpdir(), "simulator-"));
  const outfile = join(directory, "simulator.mjs");
  const plugins = [{ name: "plant", setup: (bundler) => bundler.onLoad({ filter: /src.*\.ts$/ }, plant) }];
  await build({
    entryPoints: ["test/simulator/histories.ts"],
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    plugins,
  });
  if (unused.size > 0) throw new Error(`No longer in the source: ${[...unused].join("; ")}`);
  return { url: pathToFileURL(outfile).href, remove: () => rmSync(directory, { recursive: true }) };
}
