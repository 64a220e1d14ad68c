// The `demo` command. It is a program of its own in the npm package, so the sidecar's image does not carry it.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { InputError } from "../../core/values.js";

export async function runDemo(): Promise<number> {
  const program = fileURLToPath(new URL("library.cjs", import.meta.url));
  if (!existsSync(program))
    throw new InputError(
      "The demo starts mongods, which this image lacks. Run it from the npm package: npx mongo-k8s-sidecar demo",
    );
  return spawnSync(process.execPath, [program, "demo"], { stdio: "inherit" }).status ?? 1;
}
