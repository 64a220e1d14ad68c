// npm run chaos -- [--minutes 20] [--seed 1]: inflicts random faults on real mongods while a client writes with w: "majority".
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import prepare from "./support/global-setup.js";
import { end } from "./support/processes.js";
import { seededRandom } from "./support/random.js";
import { QUICK, Testbed } from "./support/testbed.js";
import { until } from "./support/wait.js";

const { values } = parseArgs({
  options: { minutes: { type: "string", default: "20" }, seed: { type: "string", default: "1" } },
});
const random = seededRandom(Number(values.seed));
const pick = (choices) => choices[Math.floor(random() * choices.length)];
const hold = () => sleep(2000 + random() * 16_000);

await prepare();
const bed = await Testbed.create({
  relayed: true,
  sidecarFirst: true,
  graceSeconds: 8,
  env: { ...QUICK, MONGO_SIDECAR_DEAD_SECONDS: "10" },
});
const live = () => bed.pods.filter(({ exists }) => exists);

async function replace(pod, change = () => {}) {
  await pod.destroy();
  change();
  await pod.start();
}

/** The faults to pick from. Each fault repairs what it broke before it returns. */
const FAULTS = {
  rollout: () => bed.rollout({ newIps: random() < 0.5 }),
  scale: () => bed.scale(pick([1, 2, 3, 4, 5].filter((size) => size !== live().length)), pick(["ordered", "parallel"])),
  async "dead node"(pod) {
    await pod.killNode();
    await pod.publish({ ready: false, terminating: random() < 0.5 });
    await hold();
    await replace(pod, () => random() < 0.5 && pod.moveToNewIp());
  },
  async "lost kubelet"(pod) {
    await pod.publish({ ready: false, terminating: true });
    await hold();
    await replace(pod);
  },
  async partition() {
    bed.isolated = live().filter(() => random() < 0.4);
    await hold();
    bed.isolated = [];
  },
  async crash(pod) {
    await pod.stopMongod();
    await hold();
    await pod.startMongod();
  },
  async "primary crash"() {
    const primary = await bed.primary();
    await primary.stopMongod();
    await sleep(random() * 5000);
    await primary.startMongod();
  },
  async "primary stall"() {
    const { mongod } = await bed.primary();
    mongod.kill("SIGSTOP");
    await sleep(random() * 4000);
    mongod.kill("SIGCONT");
  },
  async "primary not Ready"() {
    const primary = await bed.primary();
    await primary.publish({ ready: false });
    await hold();
    await primary.publish({ ready: true });
  },
  /**
   * While the primary's sidecar is not working, another pod's node dies, so that a secondary's sidecar must change the set in its
   * place.
   */
  async "primary's sidecar dead or hung"(pod) {
    const primary = await bed.primary();
    primary.sidecar.process.kill(pick(["SIGKILL", "SIGSTOP"]));
    await (pod === primary ? hold() : FAULTS["dead node"](pod));
    if (primary.sidecar.process.signalCode) primary.startSidecar();
    else primary.sidecar.process.kill("SIGCONT");
  },
  switchover: (pod) => pod.sidecar.exec("switchover", "--to", pick(live()).name),
  async "API outage"() {
    bed.api.fail(pick([500, 429, "hang"]));
    await hold();
    bed.api.fail(undefined);
  },
  async "sidecar restart"(pod) {
    await end(pod.sidecar.process);
    pod.startSidecar();
  },
  // Wipes one member's disk, but only in a set of at least three, where MongoDB itself survives that. mongo-0 is never wiped, because
  // its member has the tag that this run set by hand and checks at the end.
  wipe: (pod) => live().length >= 3 && pod.name !== "mongo-0" && replace(pod, () => pod.wipe()),
};
/**
 * Faults that restart or delete no pod. One of these can run at the same time as any other fault, provided that the other fault can
 * end while the network is partitioned.
 */
const BACKGROUND = ["API outage", "partition"];

try {
  await bed.form(3);
  await bed.reconfigure(({ members }) => (members[0].tags.byHand = "yes"));
  await bed.startWriter(50);
  const startedAt = performance.now();
  let rounds = 0;
  while (performance.now() - startedAt < Number(values.minutes) * 60_000) {
    const [fault, pod] = [pick(Object.keys(FAULTS)), pick(live())];
    const second =
      ["dead node", "crash", "primary crash", "lost kubelet"].includes(fault) && random() < 0.5
        ? pick(BACKGROUND)
        : undefined;
    console.log(
      `${Math.round((performance.now() - startedAt) / 1000)} s: ${fault}${second ? ` and ${second}` : ""} (${pod.name} of ${live().length})`,
    );
    await Promise.all([FAULTS[fault](pod), second && FAULTS[second]()]);

    await bed.settled(live());
    await bed.writable();
    assert.deepEqual(
      await until(async () => bed.writer.missingFrom((await bed.primary()).client)),
      [],
      "Promise 2: writes were lost",
    );
    const { version, members } = await bed.config();
    assert.equal(members[0].tags.byHand, "yes", "Promise 4: a hand-set tag was lost");
    await bed.letSidecarsRun(3);
    assert.equal((await bed.config()).version, version, "Promise 1: the configuration changed at rest");
    rounds++;
  }
  const count = (kind) => bed.steps().filter((step) => step.startsWith(kind)).length;
  assert.equal(count("initiate"), 1, "Promise 2: a second set was initiated");
  console.log(
    `${rounds} rounds, ${bed.steps().length} steps (${count("force")} forced, ${count("step-up")} failovers, ${bed.lines.filter((line) => line.includes("stands in")).length} by a stand-in), ${bed.writer.acknowledged.length} acknowledged writes, none lost.`,
  );
} catch (error) {
  console.log(bed.lines.slice(-60).join("\n"));
  throw error;
} finally {
  await bed.close();
}
