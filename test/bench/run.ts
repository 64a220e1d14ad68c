// Runs the benchmarks. The figures and the method are in docs/benchmarks.md. Usage:
// npm run bench -- [--runs 3] [--samples 10] [--faults crash,hung] [--only sidecar] [--minutes 30] [--megabytes 1000]
//   [--chart FILE] [--beside MAIN] [parts]
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import startControlPlane from "../support/control-plane.js";
import prepare from "../support/global-setup.js";
import { versionOf } from "../support/programs.js";
import { arbiterFailover, arbiterStall, standIn } from "./availability.js";
import { backups, backupsGridFs, backupsHistory, backupsLarge } from "./backups.js";
import { churn, passes, rest } from "./cost.js";
import { renewals } from "./declarations.js";
import { kit } from "./kit.js";
import { disturbances, failover, freezes } from "./failover.js";
import { adding, forming, handover, pauses } from "./timing.js";

const PARTS = {
  failover,
  freezes,
  arbiterFailover,
  arbiterStall,
  standIn,
  renewals,
  backups,
  backupsLarge,
  backupsGridFs,
  backupsHistory,
  kit,
  forming,
  adding,
  handover,
  pauses,
  rest,
  passes,
  churn,
  disturbances,
};
const { values, positionals } = parseArgs({
  options: {
    runs: { type: "string", default: "3" },
    samples: { type: "string", default: "10" },
    faults: { type: "string" },
    only: { type: "string" },
    minutes: { type: "string", default: "30" },
    megabytes: { type: "string", default: "1000" },
    chart: { type: "string" },
    beside: { type: "string" },
  },
  allowPositionals: true,
});
const chosen =
  positionals.length > 0
    ? positionals
    : Object.keys(PARTS).filter((part) => !["churn", "disturbances", "backupsLarge"].includes(part));
if (!chosen.every((part) => part in PARTS)) throw new Error(`The parts are ${Object.keys(PARTS).join(", ")}.`);

await prepare();
console.log(
  `Node ${process.version}, MongoDB ${versionOf(process.env.MONGOMS_SYSTEM_BINARY)}, ${cpus().length} × ${cpus()[0].model}. Medians, then each sample.`,
);
const stopControlPlane = await startControlPlane();
try {
  for (const part of chosen) await PARTS[part](Number(values.runs), values);
} finally {
  await stopControlPlane();
}
