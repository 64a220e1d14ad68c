// `mongo-k8s-sidecar demo`: kills the primary's mongod, and shows that writes go on. Then simulates a dead node, and shows that the
// node's member is removed exactly once.
import { setTimeout as sleep } from "node:timers/promises";
import { styleText } from "node:util";
import { MongoClient } from "mongodb";
import { Application } from "./application.js";
import { startReplicaSet } from "./kit.js";
import type { LogLine } from "./types.js";

const WATCH_SECONDS = 15;
/**
 * Empty settings cancel the test kit's shortened timers, and restore MongoDB's default election and heartbeat timers, so that writes pause
 * for as long as in a real cluster.
 */
const SETTINGS = {
  MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "",
  MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS: "",
  MONGO_SIDECAR_HEARTBEAT_TIMEOUT_SECONDS: "",
  MONGO_SIDECAR_STABLE_SECONDS: "3",
};

/** Runs the demo, and returns the process's exit code. */
export async function demo(): Promise<number> {
  const startedAt = performance.now();
  const say = (who: string, text: string): void => {
    const line = `${((performance.now() - startedAt) / 1000).toFixed(1).padStart(5)} s  ${who.padEnd(8)} ${text}`;
    console.log(who === "demo" && process.stdout.isTTY ? styleText("bold", line) : line);
  };
  const onLog = ({ pod, outcome, reason, pauseSeconds, msg }: LogLine): void => {
    if (outcome === "applied" || pauseSeconds || reason === "stuck-terminating") say(pod, msg);
  };

  say("demo", "Starting three mongods and their sidecars. The sidecars' waits are shortened.");
  const set = await startReplicaSet({ settings: SETTINGS, onLog });
  const application = new Application(set.uri);
  const version = async (): Promise<number> => (await set.status()).set?.version ?? 0;
  try {
    await sleep(2000);
    const crashed = await set.primary();
    say("demo", `Three voters; ${crashed.name} is primary. The official driver is writing with w: "majority".`);
    say("demo", `The mongod of ${crashed.name} is killed. MongoDB alone would wait ten seconds for its heartbeat.`);
    const from = performance.now();
    await set.crashPrimary();
    say("demo", `The client's writes paused for ${(application.pauseMs(from) / 1000).toFixed(2)} s.`);

    const [victim, before] = [await set.primary(), await version()];
    say(
      "demo",
      `The mongod of the new primary, ${victim.name}, stops answering. Its pod stays Running and Terminating.`,
    );
    await victim.lose();
    say(
      "demo",
      `${(await set.primary()).name} was elected by MongoDB's own timer, since a stalled process may be about to go on.`,
    );
    say(
      "demo",
      `The pod is still listed as Running. This is where the original sidecar adds it back. Watching for ${WATCH_SECONDS} s.`,
    );
    await sleep(1000 * WATCH_SECONDS);
    const changes = (await version()) - before;
    say("demo", `Reconfigurations since it stopped: ${changes}.`);

    say("demo", `${victim.name} is replaced.`);
    await victim.restart();
    const client = await MongoClient.connect(set.uri);
    const lost = await application.missingFrom(client).finally(() => client.close());
    say(
      "demo",
      `Three voters again. ${lost.length} of ${application.acknowledged.length} acknowledged writes are lost.`,
    );
    return Number(changes !== 1 || lost.length > 0);
  } finally {
    application.stop();
    await set.stop();
  }
}
