// npm run bench -- [--runs 3] [--kills 20] [--chart FILE] [parts]. The figures and the method are in docs/benchmarks.md.
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import startControlPlane from "../support/control-plane.js";
import prepare from "../support/global-setup.js";
import { versionOf } from "../support/programs.js";
import { arbiterFailover, arbiterStall, failover, standIn } from "./availability.js";
import { churn, passes, rest } from "./cost.js";
import { renewals, silentNode, underLoad } from "./declarations.js";
import { adding, forming, handover, pauses } from "./timing.js";

const PARTS = {
  failover,
  arbiterFailover,
  arbiterStall,
  standIn,
  silentNode,
  renewals,
  forming,
  adding,
  handover,
  pauses,
  rest,
  passes,
  churn,
  underLoad,
};
const { values, positionals } = parseArgs({
  options: {
    runs: { type: "string", default: "3" },
    kills: { type: "string", default: "20" },
    chart: { type: "string" },
  },
  allowPositionals: true,
});
const chosen =
  positionals.length > 0 ? positionals : Object.keys(PARTS).filter((part) => !["churn", "underLoad"].includes(part));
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
