// Tests that the chart and the examples override the GLIBC_TUNABLES of the official mongo image with a value under which mongod starts.
import { once } from "node:events";
import { expect, test } from "vitest";
import { freePort } from "../../src/tools/kit/ports.js";
import { testbed } from "../support/fixture.js";
import { end, launch } from "../support/processes.js";
import { mongodOfVersion } from "../support/programs.js";
import { objectsOf, objectsOfExample } from "./chart-release.js";

const IMAGE_ENVIRONMENT = { GLIBC_TUNABLES: "glibc.pthread.rseq=0" };
const WITH_BACKUPS = {
  backup: { enabled: true, claim: "backups" },
  restore: { time: "latest", claim: "old" },
  hidden: { replicas: 1 },
};

/** The GLIBC_TUNABLES of each container that runs mongod, mongos or a backup command (which starts a mongod). */
function tunablesIn(objects) {
  const containers = objects.flatMap(({ spec }) =>
    [spec?.template?.spec.containers ?? [], spec?.template?.spec.initContainers ?? []].flat(),
  );
  const startsServer = ({ command = [], args = [] }) =>
    ["mongod", "mongos", "/program/mongo-k8s-sidecar"].includes([...command, ...args][0]);
  return containers.filter(startsServer).map(({ env = [] }) => {
    const given = env.filter(({ name }) => name === "GLIBC_TUNABLES").map(({ value }) => value);
    return given.join(" and ") || IMAGE_ENVIRONMENT.GLIBC_TUNABLES;
  });
}

test("MongoDB 8.0 starts with the environment of each server container in the chart and the examples", async () => {
  const examples = ["basic", "secured", "hidden-member", "backups", "sharded", "original"].map(objectsOfExample);
  const rendered = await Promise.all([objectsOf(WITH_BACKUPS), ...examples]);
  const tunables = rendered.map(tunablesIn);
  expect(tunables.map(({ length }) => length)).toEqual([5, 1, 1, 2, 3, 4, 1]);
  expect(new Set(tunables.flat())).toEqual(new Set(["glibc.pthread.rseq=1"]));

  const { directory } = await testbed();
  const args = ["--dbpath", directory, "--port", String(await freePort()), "--nounixsocket"];
  const mongod = launch(mongodOfVersion("8.0"), args, { env: { GLIBC_TUNABLES: tunables[0][0] } });
  const listens = new Promise((resolve) =>
    mongod.stdout.on("data", (text) => String(text).includes("Waiting for connections") && resolve("listens")),
  );
  const result = await Promise.race([listens, once(mongod, "exit")]);
  await end(mongod);
  expect(result).toBe("listens");
});

test("GLIBC_TUNABLES in mongod.extraEnv replaces the chart's value, in the backup pods too", async () => {
  const extraEnv = [{ name: "GLIBC_TUNABLES", value: "glibc.pthread.rseq=0:glibc.malloc.arena_max=2" }];
  const tunables = tunablesIn(await objectsOf({ ...WITH_BACKUPS, mongod: { extraEnv } }));
  expect(tunables).toEqual(Array.from({ length: 5 }, () => extraEnv[0].value));
});
