// npm run demo: a primary's mongod is killed, and writes go on. Then a node dies, and its member leaves exactly once.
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
  quickElections: false,
  env: { ...QUICK, MONGO_SIDECAR_STABLE_SECONDS: "3" },
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void bed.close().then(() => process.exit(1)));
bed.onLine = ({ pod, outcome, reason, pauseSeconds, msg }) =>
  (outcome === "applied" || pauseSeconds || reason === "stuck-terminating") && say(pod, msg);

try {
  say(
    "demo",
    "Starting three mongods, their sidecars, and a stand-in for the pods API. The sidecars' waits are shortened.",
  );
  const pods = await bed.form(3);
  await bed.startWriter(10);
  await bed.watchFor(2);
  const crashed = await bed.primary();
  say("demo", `Three voters; ${crashed.name} is primary. A client is writing with w: "majority".`);

  const from = performance.now() - 200;
  say("demo", `The mongod of ${crashed.name} is killed. MongoDB alone would wait ten seconds for its heartbeat.`);
  await crashed.stopMongod();
  await bed.writable();
  say("demo", `The client's writes paused for ${(bed.writer.longestPauseMs(from) / 1000).toFixed(2)} s.`);
  await crashed.startMongod();
  await bed.settled(pods);

  const victim = await bed.primary();
  const survivors = pods.filter((pod) => pod !== victim);
  const { version } = await bed.config();
  await victim.killNode();
  await victim.publish({ terminating: true });
  say("demo", `The node of the new primary, ${victim.name}, goes silent. Its pod stays Running and Terminating.`);
  say("demo", `${(await bed.primary(survivors)).name} is elected, by MongoDB's own timer: silence proves nothing.`);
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
