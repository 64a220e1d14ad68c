// Tests of which pods may join a set. Initial sync erases a mongod's own data, so a pod joins only when it is shown to have no data.
import { expect, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { setWithLeastRole } from "../support/login.js";
import { until } from "../support/wait.js";

const insertInto = (database, collection) => (client) => client.db(database).collection(collection).insertOne({});
const KINDS_OF_DATA = [
  [/1 time-series/, (client) => client.db("metrics").createCollection("cpu", { timeseries: { timeField: "at" } })],
  [/1 view/, (client) => client.db("reports").createCollection("recent", { viewOn: "orders", pipeline: [] })],
  [/1 user/, (client) => client.db("shop").command({ createUser: "shop", pwd: "shop", roles: [] })],
  [/in admin or config/, insertInto("admin", "notes")],
  [/1 collection/, insertInto("shop", "orders")],
];

test("a pod whose volume has any kind of standalone data is not added to the set until a person annotates the pod with discard-data", async () => {
  const bed = await testbed();
  const [first] = await bed.form(1);
  for (const name of ["a", "b", "c"]) await insertInto("app", name)(first.client);
  const [, ...laden] = await bed.declare(1 + KINDS_OF_DATA.length);
  await Promise.all(laden.map((pod, index) => pod.fillAsStandalone(KINDS_OF_DATA[index][1])));
  await Promise.all(laden.map((pod) => pod.startMongod()));
  for (const pod of laden) await pod.publish({ ready: true });

  await bed.letSidecarsRun(3);
  expect((await bed.config([first])).members).toHaveLength(1);
  for (const [index, [words]] of KINDS_OF_DATA.entries()) {
    const expected = { reason: "holds-data", message: expect.stringMatching(words) };
    await until(async () => expect(await first.sidecar.finding(laden[index].name)).toMatchObject(expected) ?? true);
  }
  await laden[0].publish({ annotations: { "mongo-k8s-sidecar/discard-data": " True" } });
  await bed.settled([first, laden[0]]);
});

test("a pod is not added when its mongod refuses the sidecar's login, since its volume may hold data", async () => {
  const { bed, pods } = await setWithLeastRole(1);
  const [, locked] = await bed.declare(2);
  await locked.fillAsStandalone(async (client) => {
    await insertInto("shop", "orders")(client);
    await client.db("admin").command({ createUser: "owner", pwd: "theirs", roles: ["root"] });
  });
  await locked.start();
  await bed.letSidecarsRun(3);
  expect((await bed.config(pods)).members).toHaveLength(1);
  expect(await pods[0].sidecar.finding(locked.name)).toMatchObject({
    reason: "data-unknown",
    message: expect.stringMatching(/refuses the sidecar's login.*discard-data/),
  });
  expect((await locked.run({ dataSize: "shop.orders" })).numObjects).toBe(1);
});
