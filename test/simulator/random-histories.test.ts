import { expect, onTestFinished, test } from "vitest";
import { bundleSimulator } from "./bundle.js";
import { CI_HISTORIES, CI_OVERLAPS, CI_SEED } from "./histories.js";

test("seeded random histories keep the promises, and converge unless the model excuses them", async () => {
  const bundle = await bundleSimulator();
  onTestFinished(bundle.remove);
  const ends = await (await import(bundle.url)).explore(CI_SEED, CI_HISTORIES);
  // An excuse that grew too wide would hide stalls.
  expect(ends.converged).toBeGreaterThan(0.85 * CI_HISTORIES);
});

test("so do restarts and scale-downs that overlap", async () => {
  const bundle = await bundleSimulator();
  onTestFinished(bundle.remove);
  const ends = await (await import(bundle.url)).explore(CI_SEED, CI_OVERLAPS, { overlapsOnly: true });
  expect(ends.converged).toBeGreaterThan(0.85 * CI_OVERLAPS);
});
