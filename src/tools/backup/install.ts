// Copies the backup program and Node into a volume. mongodump and mongorestore are in mongod's image, and Node is in the sidecar's image,
// so a backup pod runs mongod's image with that volume mounted.
import { copyFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

/** Node is copied with its dynamic loader and shared libraries, so the copy runs in any image that has sh. */
export function install(directory: string, program: string): void {
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  const libraries = sharedObjects.filter((path) => path.startsWith("/"));
  for (const path of [process.execPath, program, ...libraries]) copyFileSync(path, join(directory, basename(path)));
  const loader = libraries.map((path) => basename(path)).find((name) => name.startsWith("ld-"));
  const script = `#!/bin/sh\nhere=$(dirname "$0")\nexec "$here/${loader}" --library-path "$here" "$here/${basename(process.execPath)}" "$here/${basename(program)}" "$@"\n`;
  writeFileSync(join(directory, "mongo-k8s-sidecar"), script, { mode: 0o755 });
}
