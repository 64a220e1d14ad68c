import { defineConfig } from "vitest/config";

// Loading the Kubernetes client anew for each file would take a tenth of the run.
const shared = { isolate: false, expect: { requireAssertions: true } };
/** The tests on real mongods that `npm test` runs. `npm run test:servers` has the others. */
const QUICK = ["bootstrap", "dead-node", "executor", "library", "partition", "rollout", "scaling", "stamps"].map(
  (name) => `test/mongod/${name}.test.ts`,
);
const onServers = {
  ...shared,
  globalSetup: ["test/support/global-setup.ts"],
  testTimeout: 300_000,
  hookTimeout: 180_000,
};

export default defineConfig({
  test: {
    // Tests on servers mostly wait for heartbeats, but more than this starves them on two cores.
    maxWorkers: 3,
    projects: [
      { test: { name: "unit", include: ["test/unit/**/*.test.ts"], testTimeout: 180_000, ...shared } },
      { test: { name: "simulator", include: ["test/simulator/*.test.ts"], testTimeout: 300_000, ...shared } },
      // After those, since the simulator would starve the servers of CPU.
      { test: { name: "quick", include: QUICK, ...onServers, sequence: { groupOrder: 1 } } },
      {
        test: {
          name: "mongod",
          include: ["test/mongod/*.test.ts"],
          exclude: QUICK,
          ...onServers,
          sequence: { groupOrder: 1 },
        },
      },
      {
        test: {
          name: "kube",
          include: ["test/kube/*.test.ts"],
          ...onServers,
          globalSetup: [...onServers.globalSetup, "test/support/control-plane.ts"],
          sequence: { groupOrder: 1 },
        },
      },
      { test: { name: "disks", include: ["test/disks/*.test.ts"], ...onServers, sequence: { groupOrder: 1 } } },
      { test: { name: "network", include: ["test/network/*.test.ts"], ...onServers, sequence: { groupOrder: 1 } } },
      {
        test: {
          name: "e2e",
          include: ["test/e2e/*.test.ts"],
          expect: shared.expect,
          testTimeout: 900_000,
          hookTimeout: 300_000,
          sequence: { groupOrder: 3 },
        },
      },
    ],
  },
});
