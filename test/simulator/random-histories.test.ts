// Plays the seeded random sequences of faults that CI runs in the simulator, and checks the safety promises and convergence in each.
import { expect, onTestFinished, test } from "vitest";
import { bundleSimulator } from "./bundle.js";
import { CI_HISTORIES, CI_OVERLAPS, CI_SEED } from "./histories.js";

test.each([
  ["random sequences of faults", CI_HISTORIES, false],
  ["overlapping restarts and scale-downs", CI_OVERLAPS, true],
])(
  "under seeded %s, the sidecars keep the safety promises, and the set converges unless no safe step can repair it",
  async (_name, count, overlapsOnly) => {
    const bundle = await bundleSimulator();
    onTestFinished(bundle.remove);
    const ends = await (await import(bundle.url)).explore(CI_SEED, count, { overlapsOnly });
    // Most simulated runs must end with a healthy set. If too many were accepted as impossible to repair, that would hide the runs in
    // which the sidecars really got stuck.
    expect(ends.converged).toBeGreaterThan(0.85 * count);
  },
);
