import { execFileSync } from "node:child_process";
import { findMongod } from "./programs.js";

/** Tests on real servers run dist/main.js, so it must be current. */
export default async function setup() {
  process.env.MONGOMS_SYSTEM_BINARY = await findMongod();
  process.env.MONGOMS_SYSTEM_BINARY_VERSION_CHECK = "false";
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" });
}
