// Bundles the programs into dist/. Each bundle holds all of its dependencies, so the npm package installs nothing else.
// The image holds dist/main.js, dist/backup.mjs, and dist/secrets.js for the chart's Job. dist/plugin.js is the kubectl plugin.
// dist/index.cjs is the npm package's entry point, which loads or runs dist/library.cjs when a sidecar or a replica set is started.
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { build } from "esbuild";

const common = { bundle: true, platform: "node", format: "esm", target: "node20", logLevel: "warning" };

const banner = `#!/usr/bin/env node
const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);`;

const unusedCode = {
  name: "unused-code",
  setup(bundler) {
    // The Kubernetes client does not declare its 700 modules free of side effects, so esbuild would bundle them all.
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const file = resolve(resolveDir, path);
      return /client-node[\\/]dist[\\/]/.test(file) ? { path: file, sideEffects: false } : undefined;
    });
    // node-fetch uses this polyfill only where Node has no URL. Loading it prints a deprecation warning into the log.
    bundler.onResolve({ filter: /^whatwg-url$/ }, ({ importer }) =>
      importer.includes("node-fetch") ? { path: "node:url", external: true } : undefined,
    );
  },
};

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  ...common,
  entryPoints: { main: "src/main.ts", plugin: "src/plugin.ts", secrets: "src/tools/secrets/main.ts" },
  outdir: "dist",
  banner: { js: banner },
  // Minifying saves memory, because V8 keeps the source. Identifiers are not minified: stack traces and the driver's errors need them.
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
  plugins: [unusedCode],
});

for (const program of Object.keys(metafile.outputs)) chmodSync(program, 0o755);

// It is also copied out of the image, away from package.json.
const backup = await build({
  ...common,
  entryPoints: ["src/tools/backup/main.ts"],
  outfile: "dist/backup.mjs",
  banner: { js: banner },
  mainFields: ["module", "main"],
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
  plugins: [unusedCode],
});

const library = await build({
  ...common,
  format: "cjs",
  entryPoints: { index: "src/index.ts", library: "src/tools/kit/library-entry.ts" },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  minifyWhitespace: true,
  metafile: true,
});
writeFileSync("dist/index.js", 'export { startReplicaSet, startSidecar } from "./index.cjs";\n');

/** The directories of the npm packages that have code in the given bundles. */
function packagesIn(...files) {
  const outputs = { ...metafile.outputs, ...backup.metafile.outputs, ...library.metafile.outputs };
  const paths = files.flatMap((file) =>
    Object.keys(outputs[file].inputs).filter((path) => outputs[file].inputs[path].bytesInOutput > 0),
  );
  return [...new Set(paths.flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []))].sort();
}

const IN_IMAGE = ["dist/main.js", "dist/secrets.js", "dist/backup.mjs"];
const notices = packagesIn(...IN_IMAGE, "dist/plugin.js", "dist/library.cjs").flatMap((directory) =>
  readdirSync(directory)
    .filter((name) => /^(licen[cs]e|notice)/i.test(name))
    .map((name) => `${directory.replace(/.*node_modules\//, "")}\n\n${readFileSync(`${directory}/${name}`, "utf8")}`),
);
writeFileSync("dist/THIRD-PARTY-LICENSES", notices.join("\n\n"));

// A vulnerability scanner cannot see into a bundle, so the image carries a bill of materials that lists the bundled packages.
const components = ["."].concat(packagesIn(...IN_IMAGE)).map((directory) => {
  const { name, version, license } = JSON.parse(readFileSync(`${directory}/package.json`, "utf8"));
  // This project gets no package URL, because its unscoped name would identify an unrelated package on npm.
  const purl = directory === "." ? undefined : `pkg:npm/${name.replace("@", "%40")}@${version}`;
  return { type: "library", name, version, purl, licenses: license ? [{ expression: license }] : [] };
});
writeFileSync(
  "dist/image.cdx.json",
  JSON.stringify({ bomFormat: "CycloneDX", specVersion: "1.5", version: 1, components }),
);

// Emits the type declarations of src/index.ts. They are marked as CommonJS, so that they work with both `import` and `require`.
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--project", "scripts/tsconfig.types.json"], {
  stdio: "inherit",
});
writeFileSync("dist/types/package.json", '{ "type": "commonjs" }\n');
