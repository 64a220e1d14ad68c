// The tools are in mongod's image, and Node is in ours. A backup pod gets both by copying this program, with Node, into a volume.
import { copyFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

/** Node brings its own loader and libraries, so it runs in any image that has sh. */
export function install(directory: string, program: string): void {
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  const libraries = sharedObjects.filter((path) => path.startsWith("/"));
  for (const path of [process.execPath, program, ...libraries]) copyFileSync(path, join(directory, basename(path)));
  const loader = libraries.map((path) => basename(path)).find((name) => name.startsWith("ld-"));
  const script = `#!/bin/sh\nhere=$(dirname "$0")\nexec "$here/${loader}" --library-path "$here" "$here/${basename(process.execPath)}" "$here/${basename(program)}" "$@"\n`;
  writeFileSync(join(directory, "mongo-k8s-sidecar"), script, { mode: 0o755 });
}
