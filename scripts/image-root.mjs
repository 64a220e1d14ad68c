// Copies the image's files into the given directory: Node, the shared libraries that Node has loaded, and the bundles. The image has no
// shell and no npm.
import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const [root] = process.argv.slice(2);

/** Where a path of the image is in the output directory. Creates the parent directories. */
function outputPath(path) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  return join(root, path);
}

const libraries = process.report.getReport().sharedObjects.filter((path) => path.startsWith("/"));
for (const path of [process.execPath, ...libraries]) copyFileSync(path, outputPath(path));

for (const program of ["dist/main.js", "dist/secrets.js", "dist/backup.mjs"]) {
  const bundle = readFileSync(program, "utf8").replace(/^#!.*/, `#!${process.execPath}`);
  writeFileSync(outputPath(`/app/${program}`), bundle, { mode: 0o755 });
}
symlinkSync("/app/dist/secrets.js", outputPath("/usr/local/bin/mongo-k8s-secrets"));
writeFileSync(outputPath("/app/package.json"), '{ "type": "module" }\n');
for (const notice of ["LICENSE", "dist/THIRD-PARTY-LICENSES"]) copyFileSync(notice, outputPath(`/app/${notice}`));
// The bill of materials is made by scanning the image, and the scanner takes the bundles' contents from this file.
copyFileSync("dist/image.cdx.json", outputPath("/app/sbom.cdx.json"));
// npm is also a link to the sidecar, because manifests for the original sidecar may run `npm start`.
for (const name of ["mongo-k8s-sidecar", "npm"]) symlinkSync("/app/dist/main.js", outputPath(`/usr/local/bin/${name}`));

// Where the official Node image keeps the licences of Node and its shared libraries. With REQUIRE_NOTICES, which the release workflow
// sets, a missing licence fails the build.
const NOTICES = {
  node: "/usr/local/LICENSE",
  glibc: "/usr/share/doc/libc6/copyright",
  gcc: "/usr/share/doc/libstdc++6/copyright",
};
for (const [name, path] of Object.entries(NOTICES)) {
  if (existsSync(path)) copyFileSync(path, outputPath(`/app/licenses/${name}`));
  else if (process.env.REQUIRE_NOTICES) throw new Error(`The base image lacks ${path}.`);
  else console.warn(`The base image lacks ${path}, so this image must not be published.`);
}
