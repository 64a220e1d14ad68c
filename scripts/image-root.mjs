// Lays out the image: Node, the libraries that it has loaded, and the bundle. There is no shell and no npm.
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const [root] = process.argv.slice(2);

function place(path) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  return join(root, path);
}

const libraries = process.report.getReport().sharedObjects.filter((path) => path.startsWith("/"));
for (const path of [process.execPath, ...libraries]) copyFileSync(path, place(path));

const bundle = readFileSync("dist/main.js", "utf8").replace(/^#!.*/, `#!${process.execPath}`);
writeFileSync(place("/app/dist/main.js"), bundle, { mode: 0o755 });
writeFileSync(place("/app/package.json"), '{ "type": "module" }\n');
for (const notice of ["LICENSE", "dist/THIRD-PARTY-LICENSES"]) copyFileSync(notice, place(`/app/${notice}`));
symlinkSync("/app/dist/main.js", place("/usr/local/bin/mongo-k8s-sidecar"));
