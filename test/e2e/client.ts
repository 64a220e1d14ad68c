// Runs in a pod of the cluster, piped into `node -`, since a contributor's machine may not reach pod IPs.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { MongoClient, MongoServerSelectionError } from "mongodb";
import { Application } from "../../src/tools/kit/application.js";

const { uri = process.env.MONGODB_URI, options, database, command, requests } = JSON.parse(process.argv[2]);
const caFile = `/dev/shm/ca-${process.pid}.crt`;
const connect = () =>
  new MongoClient(uri, {
    serverSelectionTimeoutMS: 5000,
    socketTimeoutMS: 10_000,
    minHeartbeatFrequencyMS: 100,
    ...options,
  });

/** Prints each acknowledged write and its time, until nobody listens. */
async function write() {
  let client = connect();
  for (let count = 0; ; count++, await sleep(20)) {
    const _id = `${process.env.HOSTNAME}-${process.pid}-${count}`;
    try {
      await client
        .db("app")
        .collection("writes")
        .insertOne({ _id }, { writeConcern: { w: "majority" } });
      console.log(_id, Date.now());
    } catch (error) {
      // A Service sends only new connections to the new primary, and a driver whose members have all moved never asks its seed again.
      if (!options.directConnection && !(error instanceof MongoServerSelectionError)) continue;
      void client.close();
      client = connect();
    }
  }
}

async function run() {
  process.stdout.write(JSON.stringify(await connect().db(database).command(command)), () => process.exit());
}

if (requests && options.ca) writeFileSync(caFile, options.ca);
if (requests)
  new Application(options.ca ? `${uri}&tlsCAFile=${caFile}` : uri, 100, (id) => console.log(id, Date.now()));
else void (command ? run() : write());
