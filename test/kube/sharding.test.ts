// Tests that sets which the sidecars form can be the config servers and a shard of a sharded cluster.
import { MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { freePort } from "../../src/tools/kit/ports.js";
import { end, launch } from "../support/processes.js";
import { mongosBeside } from "../support/programs.js";
import { until } from "../support/wait.js";

test("a mongos accepts a config server set and a shard that sidecars formed", async () => {
  const config = await testbed({ replSet: "cfg", mongodArgs: ["--configsvr"], quickElections: false });
  const shard = await testbed({ replSet: "shard", mongodArgs: ["--shardsvr"], quickElections: false });
  const seeds = async (bed) => `${bed.options.replSet}/${(await bed.form(2)).map(({ host }) => host).join()}`;
  const [configSeeds, shardSeeds] = await Promise.all([seeds(config), seeds(shard)]);

  const port = await freePort();
  const mongos = launch(
    mongosBeside(process.env.MONGOMS_SYSTEM_BINARY),
    ["--configdb", configSeeds, "--port", String(port), "--nounixsocket"],
    { stdio: "ignore" },
  );
  const client = new MongoClient(`mongodb://127.0.0.1:${port}`);
  onTestFinished(() => client.close().then(() => end(mongos)));
  expect(await until(() => client.db("admin").command({ addShard: shardSeeds }))).toMatchObject({
    shardAdded: "shard",
  });
  await client
    .db("app")
    .collection("routed")
    .insertOne({ _id: 1 }, { writeConcern: { w: "majority" } });
  expect(await (await shard.primary()).client.db("app").collection("routed").findOne()).toEqual({ _id: 1 });
});
