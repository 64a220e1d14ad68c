// npm run demo: finds or installs mongod, builds the package, and runs its `demo` command.
import { spawnSync } from "node:child_process";
import prepare from "./support/global-setup.js";

await prepare();
process.exitCode = spawnSync(process.execPath, ["dist/main.js", "demo"], { stdio: "inherit" }).status ?? 1;
