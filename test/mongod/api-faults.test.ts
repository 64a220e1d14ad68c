// Tests on real mongods of what the sidecars do while the Kubernetes API fails.
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { runningSet } from "../support/fixture.js";
import { QUICK } from "../support/testbed.js";
import { until } from "../support/wait.js";

test("while the Kubernetes API fails, no member is removed and the status names the error, and the sidecar resumes work afterwards", async () => {
  const { bed, pods, version } = await runningSet(3, { env: { ...QUICK, MONGO_SIDECAR_DEAD_SECONDS: "2" } });
  const { sidecar } = pods[0];
  await bed.makePrimary(pods[0]);
  const connections = promisify(bed.api.server.getConnections.bind(bed.api.server));
  const atRest = await connections();

  for (const [fault, words] of [
    [500, /500/],
    [403, /RBAC.*verbs: \[list/],
    [410, /410/],
    [429, /429/],
    ["hang", /no answer within/],
  ]) {
    bed.api.fail(fault);
    await until(async () => words.test((await sidecar.status()).next.message));
    await pods[2].stopMongod();
    expect(await sidecar.metric("is_primary")).toBe(1);
    expect(await connections()).toBeLessThanOrEqual(atRest + pods.length);
    for (const route of ["/healthz", "/readyz"]) expect((await sidecar.get(route)).status).toBe(200);
  }
  expect((await bed.config()).version).toBe(version);

  bed.api.fail(undefined);
  await bed.settled(pods.slice(0, 2));
  await until(async () => (await connections()) <= atRest);
  await bed.assertSafe();
});
