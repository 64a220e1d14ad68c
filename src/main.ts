// The entry point of the `mongo-k8s-sidecar` command, which runs the sidecar or one of its subcommands.
import manifest from "../package.json" with { type: "json" };
import { runToExit } from "./tools/cli/exit.js";
import { sidecarProgram } from "./tools/cli/program.js";

void runToExit(sidecarProgram(manifest.version));
