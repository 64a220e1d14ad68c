// Measures, under a real kubelet, how long the sidecar's startup probe delays a mongod on an empty volume. That mongod may start only
// once its vote cannot help elect a member that lacks writes. Also tests that no write is lost meanwhile.
import { expect, test } from "vitest";
import { until } from "../support/wait.js";
import { Namespace } from "./namespace.js";

/** For each pod, the seconds from the start of the sidecar's container to the start of mongod's. */
async function delaysIn(namespace: Namespace) {
  const { items } = JSON.parse(await namespace.kubectl("get", "pods", "-o=json"));
  const startOf = (statuses, name) => Date.parse(statuses.find((each) => each.name === name).state.running.startedAt);
  const delayOf = ({ containerStatuses, initContainerStatuses }) =>
    (startOf(containerStatuses, "mongod") - startOf(initContainerStatuses, "sidecar")) / 1000;
  const members = items.filter(({ metadata }) => /^mongo-\d$/.test(metadata.name));
  return Object.fromEntries(members.map(({ metadata, status }) => [metadata.name, delayOf(status)]));
}

test("the sidecar's delay of mongod's start on an empty volume does not block a first install, a rolling restart or the `resync` command, and no write is lost", async () => {
  const namespace = await Namespace.create("baseline");
  await namespace.install({ auth: { users: [{ name: "app", database: "app", roles: ["readWrite"] }] } });
  namespace.options = { auth: { username: "admin", password: await namespace.secret("mongo-auth", "password") } };
  const application = await namespace.startRequests(await namespace.secret("mongo-user-app", "uri"));
  const report = async (what: string) => {
    await namespace.settled(3);
    console.log(`${what}: a pause of ${await application.check()} ms; mongod started after`, await delaysIn(namespace));
  };
  await report("The first install");

  await namespace.kubectl("rollout", "restart", "statefulset/mongo");
  await namespace.kubectl("rollout", "status", "statefulset/mongo", "--timeout=10m");
  await report("A rollout");

  const pod = (await namespace.command({ hello: 1 })).primary.startsWith("mongo-1") ? "mongo-2" : "mongo-1";
  await until(async () => (await namespace.plugin("status")).startsWith("HEALTHY"), 60, 1000);
  expect(await namespace.plugin("resync", pod)).toContain("is a healthy member again");
  await report(`A resync of ${pod}`);
});
