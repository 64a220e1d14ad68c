// A property test on real mongods: whatever a set was doing, a restore to a time gives the state that the set itself had at that time.
// `npm run test:backups -- COUNT FIRST_SEED` runs more seeds, and longer ones. A seed fixes the operations, but not their timing.
import { join } from "node:path";
import { MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { applicationDatabases, stateOf, Workload } from "../support/backup-workload.js";
import { addBackupMember, uriOf } from "../support/backups.js";
import { backupsTo, testbed } from "../support/fixture.js";
import { until } from "../support/wait.js";

const { BACKUP_SEEDS, BACKUP_FIRST_SEED = 1 } = process.env;
const [COUNT, FIRST, OPERATIONS] = [Number(BACKUP_SEEDS ?? 2), Number(BACKUP_FIRST_SEED), BACKUP_SEEDS ? 40 : 20];
const SEEDS_PER_SET = 20;

async function backedUpSet() {
  const bed = await testbed();
  const voters = await bed.form(3);
  const { member, env } = await addBackupMember(bed);
  const backups = backupsTo(join(bed.directory, "store"), env);
  await backups.start("--slice-seconds=0.3", "--schedule=@yearly", "--check-schedule=@yearly");
  await backups.covers();
  const client = new MongoClient(uriOf(bed, "&w=majority"), { bsonRegExp: true, minHeartbeatFrequencyMS: 50 });
  onTestFinished(() => client.close());
  return { bed, voters, member, backups, client };
}

async function failOver({ bed, voters, member }, how: "kill" | "step down") {
  const old = await bed.primary(voters);
  if (how === "kill") await old.stopMongod().then(() => old.startMongod());
  else await until(() => old.run({ replSetStepDown: 5, secondaryCatchUpPeriodSecs: 4 }));
  await bed.settled([...voters, member], 3);
}

/** Returns the contents of the set that is being backed up, and a time that is after every write so far and before every later write. */
async function quietPoint({ client }) {
  // Wait until no index build is running, since an index build goes on after a failover from the primary that began it.
  await until(async () => {
    for (const name of await applicationDatabases(client))
      for (const collection of await client.db(name).listCollections({ type: "collection" }).toArray()) {
        const { cursor } = await client.db(name).command({ listIndexes: collection.name, includeBuildUUIDs: true });
        if (cursor.firstBatch.some(({ buildUUID }) => buildUUID)) return false;
      }
    return true;
  });
  await client.db("admin").command({ appendOplogNote: 1, data: {}, writeConcern: { w: "majority" } });
  const time = new Date();
  const state = await stateOf(client, "countDocuments");
  await until(() => Date.now() > time.getTime(), 1, 1);
  return { time: time.toISOString(), state };
}

async function runSeed(set, seed: number, accepted) {
  const { bed, voters, backups, client } = set;
  for (const name of await applicationDatabases(client))
    for (const command of ["dropAllUsersFromDatabase", "dropAllRolesFromDatabase", "dropDatabase"])
      await client.db(name).command({ [command]: 1 });
  const names = [`seed${seed}`, `seed${seed}other`];
  const [dice, ...clients] = [0, 1, 2].map((each) => new Workload(client, names, 3 * seed + each, accepted));
  await dice.prepare();

  // The slow events, such as failovers, are chosen by the seed's last digit, so that any ten seeds in a row have them all.
  const digit = seed % 10;
  const events = [
    (digit === 2 || dice.random() < 0.3) && (() => backups.takeBase()),
    digit === 1 && (() => failOver(set, "kill")),
    digit === 6 && (() => failOver(set, "step down")),
    digit === 2 && (() => dice.largeTransaction()),
  ].filter(Boolean);
  const moments = events.map(() => dice.below(OPERATIONS));
  const started = [];
  const first = async () => {
    for (let done = 0; done < OPERATIONS; done++) {
      started.push(...events.filter((_, index) => moments[index] === done).map((event) => event()));
      await clients[0].run(1);
    }
    await Promise.all(started);
  };
  await Promise.all([first(), clients[1].run(OPERATIONS)]);
  await Promise.all(clients.map((each) => each.run(dice.below(OPERATIONS))));
  const { time, state } = await quietPoint(set);
  // A restore that went past the time that was asked for would hold these writes.
  await client.db(names[0]).collection("later").insertOne({});
  await clients[0].run(5);
  await backups.coversIdle(await bed.primary(voters));

  const restored = await backups.restored(time, (copy) => stateOf(copy, "estimatedDocumentCount"));
  expect(restored).toEqual(state);
  if (digit === 2) expect(await backups.succeed(["verify"])).toContain("give the same data");
}

for (let from = FIRST; from < FIRST + COUNT; from += SEEDS_PER_SET) {
  const to = Math.min(from + SEEDS_PER_SET, FIRST + COUNT) - 1;
  test(
    `a restore to a time in a random workload has the same data as the backed-up set had at that time, for the seeds ${from} to ${to}`,
    { timeout: 120_000 + 60_000 * (to - from + 1) },
    async () => {
      const [set, accepted] = [await backedUpSet(), {}];
      for (let seed = from; seed <= to; seed++) {
        await runSeed(set, seed, accepted).catch((error) => {
          console.log(`Seed ${seed} failed. Run it alone with: npm run test:backups -- 1 ${seed}`, error);
          throw error;
        });
        if (BACKUP_SEEDS) console.log(`Seed ${seed} is exact.`);
      }
      if (BACKUP_SEEDS) console.log(`Operations that the server accepted: ${JSON.stringify(accepted)}`);
      expect((await set.backups.list()).spans).toHaveLength(1);
    },
  );
}
