// npm run demo: a node dies under a three-member set, and its member leaves exactly once.
import assert from "node:assert/strict";
import { styleText } from "node:util";
import prepare from "./support/global-setup.js";
import { QUICK, Testbed } from "./support/testbed.js";

await prepare();
const startedAt = performance.now();
function say(who: string, text: string) {
  const line = `${((performance.now() - startedAt) / 1000).toFixed(1).padStart(5)} s  ${who.padEnd(8)} ${text}`;
  console.log(who === "demo" && process.stdout.isTTY ? styleText("bold", line) : line);
}

const bed = await Testbed.create({
  ip: "127.0.0.1",
  graceSeconds: 3,
  env: { ...QUICK, MONGO_SIDECAR_STABLE_SECONDS: "3" },
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void bed.close().then(() => process.exit(1)));
bed.onLine = ({ pod, outcome, reason, msg }) =>
  (outcome === "applied" || reason === "stuck-terminating") && say(pod, msg);

try {
  say("demo", "Starting three mongods, their sidecars, and a stand-in for the pods API. All waits are shortened.");
  const pods = await bed.form(3);
  await bed.startWriter();
  const victim = await bed.primary();
  const survivors = pods.filter((pod) => pod !== victim);
  const { version } = await bed.config();
  say("demo", `Three voters; ${victim.name} is primary. A client is writing with w: "majority".`);

  await victim.killNode();
  await victim.publish({ terminating: true });
  say("demo", `The node of ${victim.name} dies. Its pod stays Running and Terminating.`);
  say("demo", `${(await bed.primary(survivors)).name} is elected.`);
  await bed.settled(survivors);
  say(
    "demo",
    "The pod is still listed as Running. This is where the original sidecar adds it back. Watching for 15 s.",
  );
  await bed.watchFor(15);
  const changes = (await bed.config(survivors)).version - version;
  assert.equal(changes, 1);
  say("demo", `Reconfigurations since the node died: ${changes}.`);

  say("demo", `The node returns, and ${victim.name} is replaced.`);
  await victim.destroy();
  await victim.start();
  await bed.settled(pods);
  await bed.assertSafe();
  say("demo", `Three voters again. All ${bed.writer.acknowledged.length} acknowledged writes are present.`);
} finally {
  await bed.close();
}
