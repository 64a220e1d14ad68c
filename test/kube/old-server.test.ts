// Tests the sidecar beside a MongoDB release that it does not support.
import { expect, onTestFinished, test } from "vitest";
import { testbed } from "../support/fixture.js";
import { end, launch } from "../support/processes.js";
import { mongodOfVersion } from "../support/programs.js";
import { until } from "../support/wait.js";

test("a sidecar beside MongoDB 4.2 logs once that it needs MongoDB 4.4 or later", async () => {
  const bed = await testbed();
  const [pod] = await bed.declare(1);
  const flags = ["--port", String(pod.port), "--dbpath", bed.directory, "--replSet", "rs0", "--nounixsocket"];
  const mongod = launch(mongodOfVersion("4.2"), flags, { stdio: "ignore" });
  onTestFinished(() => end(mongod));
  await pod.publish({ ready: true });
  pod.startSidecar();
  await until(async () => (await pod.sidecar.status()).next.reason === "server-too-old");
  await bed.letSidecarsRun(4);
  expect(pod.sidecar.log.filter(({ reason }) => reason === "server-too-old").map(({ msg }) => msg)).toEqual([
    expect.stringContaining("needs MongoDB 4.4 or later"),
  ]);
});
