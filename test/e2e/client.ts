// The MongoDB client of the end-to-end tests. It runs in a pod, piped into `node -`, since a contributor's machine may not reach pod IPs.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { MongoClient, MongoServerSelectionError } from "mongodb";
import { Application } from "../../src/tools/kit/application.js";

const { uri = process.env.MONGODB_URI, options, database, command, requests, variables } = JSON.parse(process.argv[2]);
const caFile = `/dev/shm/ca-${process.pid}.crt`;
const connect = () =>
  new MongoClient(uri, {
    serverSelectionTimeoutMS: 5000,
    socketTimeoutMS: 10_000,
    minHeartbeatFrequencyMS: 100,
    ...options,
  });

/** Makes majority writes, and prints the id and time of each acknowledged write, until the test stops reading the output. */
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
      // The client reconnects in two cases. A Service sends only new connections to the new primary. And a driver never goes back to
      // its seed address, even when every member that it knows has moved to a new IP.
      if (!options.directConnection && !(error instanceof MongoServerSelectionError)) continue;
      void client.close();
      client = connect();
    }
  }
}

async function run() {
  process.stdout.write(JSON.stringify(await connect().db(database).command(command)), () => process.exit());
}

/** Writes through the connection string in each of the pod's `variables`, and prints each application's counts every second. */
function report() {
  const applications = variables.map((name) => new Application(process.env[name], 100));
  const counts = () => applications.map(({ acknowledged, errors }) => ({ writes: acknowledged.length, errors }));
  setInterval(() => console.log(JSON.stringify(counts())), 1000);
}

if (requests && options.ca) writeFileSync(caFile, options.ca);
if (variables) report();
else if (requests)
  new Application(options.ca ? `${uri}&tlsCAFile=${caFile}` : uri, 100, (id) => console.log(id, Date.now()));
else void (command ? run() : write());
