import { expect, onTestFinished, test } from "vitest";
import { bundleSimulator } from "./bundle.js";
import { CI_HISTORIES, CI_OVERLAPS, CI_SEED } from "./histories.js";

test.each([
  ["random histories", CI_HISTORIES, false],
  ["restarts and scale-downs that overlap", CI_OVERLAPS, true],
])("seeded %s keep the promises, and converge unless the model excuses them", async (_name, count, overlapsOnly) => {
  const bundle = await bundleSimulator();
  onTestFinished(bundle.remove);
  const ends = await (await import(bundle.url)).explore(CI_SEED, count, { overlapsOnly });
  // An excuse that grew too wide would hide stalls.
  expect(ends.converged).toBeGreaterThan(0.85 * count);
});
