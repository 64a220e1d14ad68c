// Runs the command of the chart's init Job with the real mongosh, against a real replica set.
import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { uriOf } from "../support/backups.js";
import { fullRunTest, testbed } from "../support/fixture.js";
import { runToEnd } from "../support/processes.js";
import { findMongosh } from "../support/programs.js";
import { find, objectsOf } from "./chart-release.js";

const note = (name: string) => `db.getSiblingDB("shop").runs.insertOne({ name: "${name}" });`;
const initScripts = { "2-b.js": note("b"), "1-a.js": note("a") };

/** Returns the pod of a new set, and a function that runs the init Job of the given values on that set. */
async function newSet() {
  const bed = await testbed();
  const [pod] = await bed.form(1);
  await pod.run({ createUser: "root", pwd: "p@ss word", roles: ["root"] });
  mkdirSync(`${bed.directory}/scripts`);
  const run = async (values, moreEnv = {}) => {
    const objects = await objectsOf(values);
    for (const [name, text] of Object.entries(find(objects, "ConfigMap", "db-mongo-init").data))
      bed.file(`scripts/${name}`, text);
    const job = objects.find(({ metadata }) => metadata.name.startsWith("db-mongo-init-"));
    const [container] = job.spec.template.spec.containers;
    const env = {
      ...Object.fromEntries(container.env.map(({ name, value }) => [name, value])),
      PATH: process.env.PATH,
      HOME: bed.directory,
      MONGODB_URI: uriOf(bed),
      SCRIPTS: `${bed.directory}/scripts`,
      MONGODB_USERNAME_FILE: bed.file("user", "root\n"),
      MONGODB_PASSWORD_FILE: bed.file("password", "p@ss word\n"),
      MONGOSH_FORCE_DISABLE_TELEMETRY_FOR_TESTING: "1",
      ...moreEnv,
    };
    const { code, stdout, stderr } = await runToEnd(findMongosh(), container.command.slice(1), { env });
    const runs = await pod.client.db("shop").collection("runs").find().toArray();
    return { code, output: stdout + stderr, runs: runs.map(({ name }) => name) };
  };
  return { pod, run };
}

test("the chart's init scripts run in a new set that an application has written to first, and their Job fails in an older set that has data", async () => {
  const { pod, run } = await newSet();
  await pod.client.db("shop").collection("orders").insertOne({ early: true });
  expect(await run({ initScripts }, { NEW_SET_SECONDS: "0" })).toMatchObject({
    code: 1,
    runs: [],
    output: expect.stringContaining("it has the database shop"),
  });
  expect(await run({ initScripts })).toMatchObject({ code: 0, runs: ["a", "b"] });
});

fullRunTest(
  "the chart's init scripts run once and in order, and a later run resumes at the script that failed",
  async () => {
    const { run } = await newSet();
    expect(await run({ initScripts: { ...initScripts, "2-b.js": "throw new Error('a mistake')" } })).toMatchObject({
      code: 1,
      runs: ["a"],
      output: expect.stringContaining("a mistake"),
    });
    expect(await run({ initScripts })).toMatchObject({ code: 0, runs: ["a", "b"] });
    expect(await run({ initScripts: { ...initScripts, "3-c.js": note("c") } })).toMatchObject({
      code: 0,
      runs: ["a", "b"],
    });
  },
);

fullRunTest(
  "the chart's init scripts do not run in a restored set, even once the restore values are removed",
  async () => {
    const { pod, run } = await newSet();
    await pod.client.db("shop").collection("orders").insertOne({ restored: true });
    expect(await run({ initScripts, restore: { snapshots: ["monday"] } })).toMatchObject({ code: 0, runs: [] });
    expect(await run({ initScripts })).toMatchObject({ code: 0, runs: [] });
  },
);
