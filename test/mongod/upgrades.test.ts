// Tests on real mongods of upgrades from one MongoDB release to the next.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { fullRunTest } from "../support/fixture.js";
import { rolesOf, securedBed } from "../support/login.js";
import { mongodOfVersion } from "../support/programs.js";
import { until } from "../support/wait.js";

async function setOf(replicas: number, version: string) {
  const bed = await securedBed();
  const declare = (text: string) => bed.file("feature-version", text);
  Object.assign(bed.env, {
    MONGO_SIDECAR_KEYFILE: bed.options.keyFile,
    MONGO_SIDECAR_FEATURE_VERSION_FILE: declare(""),
  });
  const pods = await bed.declare(replicas);
  for (const pod of pods) pod.binary = mongodOfVersion(version);
  await bed.form(replicas);
  const upgrade = async (pod, to: string) => {
    await pod.delete();
    pod.binary = mongodOfVersion(to);
    await pod.start();
  };
  const held = async () =>
    (await (await bed.primary()).run({ getParameter: 1, featureCompatibilityVersion: 1 })).featureCompatibilityVersion
      .version;
  return { bed, pods, declare, upgrade, held };
}

test("the feature compatibility version is raised only when a person has asked for it in the sidecar's settings, and once every member runs the new server", async () => {
  const { bed, pods, declare, upgrade, held } = await setOf(3, "7.0");
  const status = async () => (await bed.primary()).sidecar.status();
  const says = (words: RegExp) => until(async () => words.test(JSON.stringify(await status())));
  await bed.startWriter();
  declare(" 8\n");
  await says(/every member runs MongoDB 7.0/);
  for (const pod of [pods[2], pods[1]]) await upgrade(pod, "8.0");
  await bed.makePrimary(pods[1]);
  await until(async () => (await status()).members.map(({ server }) => server?.slice(0, 3)).join() === "7.0,8.0,8.0");
  await bed.letSidecarsRun(1);
  expect(await held()).toBe("7.0");

  declare("");
  await upgrade(pods[0], "8.0");
  await says(/feature-version-behind/);
  expect([await held(), (await status()).set.featureCompatibilityVersion]).toEqual(["7.0", "7.0"]);
  declare("8.0");
  await until(async () => (await held()) === "8.0");
  declare("7.0");
  await says(/never lowered/);
  expect(await held()).toBe("8.0");
  await bed.assertSafe();
});

fullRunTest(
  "MongoDB 8.0 exits with code 62 on data whose feature compatibility version is 6.0, and the older server still runs on that data",
  async () => {
    const {
      bed,
      pods: [pod],
      upgrade,
      held,
    } = await setOf(1, "6.0");
    await pod.run({ createUser: "app", pwd: "app", roles: [] });
    // Try MongoDB 8.0 first straight after 6.0, and then after 7.0 has run without raising the feature compatibility version.
    for (let round = 0; round < 2; round++) {
      await pod.delete();
      const args = [
        "--dbpath",
        pod.volume,
        "--replSet=rs0",
        "--bind_ip=127.0.0.1",
        "--nounixsocket",
        `--port=${pod.port}`,
      ];
      expect(spawnSync(mongodOfVersion("8.0"), args, { timeout: 60_000, stdio: "ignore" }).status).toBe(62);
      await pod.start();
      await upgrade(pod, "7.0");
      await bed.settled([pod]);
      expect([await held(), await rolesOf(pod, "app", "app")]).toEqual(["6.0", []]);
    }
  },
);
