// Measures how soon a test can write to a new set of three members: with this package's `startReplicaSet`, and with MongoMemoryReplSet.
import { MongoClient } from "mongodb";
import { MongoMemoryReplSet } from "mongodb-memory-server";
import { seconds } from "./timing.js";
import { median, report } from "./usage.js";

async function untilFirstWrite(start: () => Promise<{ uri: string; stop(): Promise<unknown> }>) {
  let [set, client] = [undefined, undefined];
  const taken = await seconds(async () => {
    set = await start();
    client = await MongoClient.connect(set.uri);
    await client
      .db("app")
      .collection("notes")
      .insertOne({}, { writeConcern: { w: "majority" } });
  });
  await client.close();
  await set.stop();
  return taken;
}

export async function kit(_runs: number, { samples }) {
  const { startReplicaSet } = await import("../../dist/index.js");
  const theirs = () =>
    MongoMemoryReplSet.create({ replSet: { count: 3 } }).then((set) => ({ uri: set.getUri(), stop: () => set.stop() }));
  const times = { kit: [], theirs: [] };
  for (let sample = 0; sample < Number(samples); sample++) {
    times.kit.push(await untilFirstWrite(() => startReplicaSet({ members: 3 })));
    times.theirs.push(await untilFirstWrite(theirs));
  }
  report("To the first majority write, with the kit", times.kit, "s");
  report("With MongoMemoryReplSet", times.theirs, "s");
  report("Their ratio", [median(times.kit) / median(times.theirs)], "times");
}
