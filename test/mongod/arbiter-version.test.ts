// Tests raising the feature compatibility version in a set with an arbiter. The driver never logs in to an arbiter, and MongoDB
// 8.3 gives its version only after a login.
import { expect, test } from "vitest";
import { securedBed } from "../support/login.js";
import { mongodOfVersion } from "../support/programs.js";

test("a declared feature compatibility version is raised although the set's arbiter does not give its server version", async () => {
  // In these tests every connection comes from loopback, so turn off the localhost exception, which would let the arbiter answer
  // without a login.
  const bed = await securedBed({ mongodArgs: ["--setParameter", "enableLocalhostAuthBypass=0"] });
  bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
  for (const pod of await bed.declare(3)) pod.binary = mongodOfVersion("8.3");
  await bed.formWithArbiter();
  const primary = await bed.primary();
  const held = async () =>
    (await primary.run({ getParameter: 1, featureCompatibilityVersion: 1 })).featureCompatibilityVersion.version;
  await primary.run({ setFeatureCompatibilityVersion: "8.0", confirm: true });
  expect(await held()).toBe("8.0");

  primary.env.MONGO_SIDECAR_FEATURE_VERSION = "8.3";
  await primary.restartSidecar();
  await expect.poll(held, { timeout: 15_000, interval: 200 }).toBe("8.3");
});
