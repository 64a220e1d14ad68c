// Small replica sets for the backup tests, each with a backup store of its own.
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { sourceOf, uriOf } from "./backups.js";
import { backupsTo, testbed } from "./fixture.js";
import { preloadLibrary } from "./programs.js";

export const WITH_FAIL_POINTS = { mongodArgs: ["--setParameter=enableTestCommands=1"] };

/** A set of one member. Its base backups are taken from that member, so `start` and `takeBase` give --lock-voter. */
export async function setOfOne(options = {}, prepare = (_pod) => {}) {
  const bed = await testbed({ quickElections: false, ...options });
  prepare((await bed.declare(1))[0]);
  const [pod] = await bed.form(1);
  const store = join(bed.directory, "store");
  const backups = backupsTo(store, { MONGODB_URI: uriOf(bed), ...sourceOf(pod) });
  return {
    bed,
    pod,
    store,
    backups,
    uri: `--uri=${uriOf(bed)}`,
    shop: pod.client.db("shop"),
    takeBase: () => backups.takeBase("--lock-voter"),
    /** Starts `backup run`, and waits for its first restore check, so that no such check runs during the rest of the test. */
    start: async (...args: string[]) => {
      await backups.start("--lock-voter", "--slice-seconds=0.3", "--check-schedule=@yearly", ...args);
      await backups.covers("checked", 0);
    },
  };
}

export const filesIn = (store: string, folder: string) =>
  readdirSync(join(store, folder))
    .sort()
    .map((name) => join(store, folder, name));

export const many = (count: number, make = (_id: number): object => ({ _id })) =>
  Array.from({ length: count }, (_, index) => make(index));

export const fill = (pod, megabytes: number, name = "bulk") =>
  pod.client
    .db("shop")
    .collection(name)
    .insertMany(many(megabytes, () => ({ bytes: randomBytes(1e6) })));

export const refusal = (words: RegExp) => ({ code: 2, stdout: "", stderr: expect.stringMatching(words) });

export const isLocked = async (pod) => (await pod.run({ currentOp: 1, opid: -1 })).fsyncLock === true;

/** Restarts a set's only mongod with a clock that is 60 s fast, inserts one order, and restarts it with the true clock. */
export async function writeWithFastClock({ bed, pod }, mongod = process.env.MONGOMS_SYSTEM_BINARY) {
  const restartAs = async (binary: string) => {
    await pod.stopMongod("SIGTERM");
    pod.binary = binary;
    await pod.startMongod();
    await bed.primary();
  };
  await restartAs(`env LD_PRELOAD=${preloadLibrary("fast-clock")} ${mongod}`);
  await pod.client.db("shop").collection("orders").insertOne({ _id: "fast" });
  await restartAs(mongod);
}
