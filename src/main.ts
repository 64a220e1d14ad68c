import manifest from "../package.json" with { type: "json" };
import { runProgram } from "./cli/program.js";

// The process is ended by hand, once its output is flushed: closing a connection to a frozen peer can hang.
void runProgram(manifest.version).then((exitCode) => process.stdout.write("", () => process.exit(exitCode)));
