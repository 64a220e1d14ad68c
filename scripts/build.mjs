// dist/main.js is one self-contained file: the image holds nothing else. dist/index.js is the library entry.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { build } from "esbuild";

const common = { bundle: true, platform: "node", format: "esm", target: "node20", logLevel: "warning" };

// V8 sizes its heap for throughput. A sidecar is idle, and wants the opposite.
const V8_FLAGS = "--semi-space-growth-factor=1 --optimize-for-size";
const banner = `#!/usr/bin/env node
const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);
require("node:v8").setFlagsFromString("${V8_FLAGS}");`;

rmSync("dist", { recursive: true, force: true });
await build({
  ...common,
  entryPoints: ["src/main.ts"],
  outfile: "dist/main.js",
  banner: { js: banner },
  // V8 keeps the source in memory. Names stay, for stack traces and for the driver's error classes.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "external",
});
await build({ ...common, entryPoints: ["src/index.ts"], outfile: "dist/index.js", packages: "external" });
execFileSync(
  process.execPath,
  [
    "node_modules/typescript/bin/tsc",
    "--noEmit",
    "false",
    "--declaration",
    "--emitDeclarationOnly",
    "--rootDir",
    "src",
    "--outDir",
    "dist/types",
  ],
  { stdio: "inherit" },
);
