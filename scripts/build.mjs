// The image holds two self-contained files: dist/main.js, and dist/secrets.js for the chart's Job. dist/plugin.js is the kubectl
// plugin, and dist/index.js the library entry.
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
    // The Kubernetes client does not declare its 700 modules free of side effects, so all would be kept.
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
  entryPoints: { main: "src/main.ts", plugin: "src/plugin.ts", secrets: "src/secrets/main.ts" },
  outdir: "dist",
  banner: { js: banner },
  // V8 keeps the source in memory. Names stay, for stack traces and for the driver's error classes.
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
  plugins: [unusedCode],
});

for (const program of Object.keys(metafile.outputs)) chmodSync(program, 0o755);

const bundled = ["dist/main.js", "dist/secrets.js"]
  .flatMap((program) => Object.keys(metafile.outputs[program].inputs))
  .map((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0]);
const notices = [...new Set(bundled)].filter(Boolean).flatMap((directory) =>
  readdirSync(directory)
    .filter((name) => /^(licen[cs]e|notice)/i.test(name))
    .map((name) => `${directory.replace(/.*node_modules\//, "")}\n\n${readFileSync(`${directory}/${name}`, "utf8")}`),
);
writeFileSync("dist/THIRD-PARTY-LICENSES", notices.join("\n\n"));

await build({ ...common, entryPoints: ["src/index.ts"], outfile: "dist/index.js", packages: "external" });
execFileSync(
  process.execPath,
  [
    "node_modules/typescript/bin/tsc",
    "--noEmit",
    "false",
    "--emitDeclarationOnly",
    "--rootDir",
    "src",
    "--outDir",
    "dist/types",
  ],
  { stdio: "inherit" },
);
