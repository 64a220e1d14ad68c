import manifest from "../package.json" with { type: "json" };
import { runToExit } from "./cli/exit.js";
import { sidecarProgram } from "./cli/program.js";

void runToExit(sidecarProgram(manifest.version));
