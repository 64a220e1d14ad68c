// Setup for the tests on real servers: finds a mongod, and builds the sidecar.
import { execFileSync } from "node:child_process";
import { findMongod } from "./programs.js";

/** The tests on real servers run dist/main.js, so it is rebuilt before they start. */
export default async function setup() {
  process.env.MONGOMS_SYSTEM_BINARY = await findMongod();
  process.env.MONGOMS_SYSTEM_BINARY_VERSION_CHECK = "false";
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" });
}
