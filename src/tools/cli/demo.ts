// The `demo` command. The demo is a separate program in the npm package, so that the sidecar's image does not have to carry it.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { InputError } from "../../core/values.js";

export async function runDemo(): Promise<number> {
  const program = fileURLToPath(new URL("library.cjs", import.meta.url));
  if (!existsSync(program))
    throw new InputError(
      "The demo starts mongods, which this image lacks. Run it in a checkout of the repository: npm ci && npm run demo",
    );
  return spawnSync(process.execPath, [program, "demo"], { stdio: "inherit" }).status ?? 1;
}
