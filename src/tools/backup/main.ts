// The entry point of the `backup` commands. They are bundled as a separate program, dist/backup.mjs, which the sidecar never loads.
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import manifest from "../../../package.json" with { type: "json" };
import { newProgram, runToExit } from "../cli/exit.js";
import { addChartCommands } from "./commands/chart.js";
import { addListingCommands } from "./commands/list.js";
import { addRestoreCommand } from "./commands/restore.js";
import { addTakingCommands } from "./commands/take.js";
import { undoAllAndExit } from "./exit-tasks.js";

// The AWS SDK warns that its later versions will need a newer Node. The SDK is bundled, so a user can do nothing about that.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
// On a machine with much memory, V8 lets the heap grow to four times its live data before it collects garbage.
setFlagsFromString("--heap-growing-percent=50");

const program = newProgram("mongo-k8s-sidecar", manifest.version);
const backup = program.command("backup").description("Backs up a replica set, and restores it to a time.");
addTakingCommands(backup);
addListingCommands(backup);
addRestoreCommand(backup);
addChartCommands(backup, fileURLToPath(import.meta.url));

for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"] as const) process.on(signal, () => void undoAllAndExit());
await runToExit(program);
