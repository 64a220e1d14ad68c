// Lays out the image: Node, the libraries that it has loaded, and the bundles. There is no shell and no npm.
import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const [root] = process.argv.slice(2);

function place(path) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  return join(root, path);
}

const libraries = process.report.getReport().sharedObjects.filter((path) => path.startsWith("/"));
for (const path of [process.execPath, ...libraries]) copyFileSync(path, place(path));

for (const program of ["dist/main.js", "dist/secrets.js", "dist/backup.mjs"]) {
  const bundle = readFileSync(program, "utf8").replace(/^#!.*/, `#!${process.execPath}`);
  writeFileSync(place(`/app/${program}`), bundle, { mode: 0o755 });
}
symlinkSync("/app/dist/secrets.js", place("/usr/local/bin/mongo-k8s-secrets"));
writeFileSync(place("/app/package.json"), '{ "type": "module" }\n');
for (const notice of ["LICENSE", "dist/THIRD-PARTY-LICENSES"]) copyFileSync(notice, place(`/app/${notice}`));
// The bill of materials is made by scanning the image, and the scanner takes the bundles' contents from this file.
copyFileSync("dist/image.cdx.json", place("/app/sbom.cdx.json"));
// The original's manifests may run `npm start`.
for (const name of ["mongo-k8s-sidecar", "npm"]) symlinkSync("/app/dist/main.js", place(`/usr/local/bin/${name}`));

// Where the official Node image keeps the notices of Node and of those libraries. The release workflow insists on them.
const NOTICES = {
  node: "/usr/local/LICENSE",
  glibc: "/usr/share/doc/libc6/copyright",
  gcc: "/usr/share/doc/libstdc++6/copyright",
};
for (const [name, path] of Object.entries(NOTICES)) {
  if (existsSync(path)) copyFileSync(path, place(`/app/licenses/${name}`));
  else if (process.env.REQUIRE_NOTICES) throw new Error(`The base image lacks ${path}.`);
  else console.warn(`The base image lacks ${path}, so this image must not be published.`);
}
