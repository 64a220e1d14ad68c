// Generates random histories (a setup and a sequence of faults), and plays them in the simulator.
import fc from "fast-check";
import { compareWithAlone, isComparable } from "./comparison.js";
import { followReport } from "./dead-ends.js";
import { World } from "./world.js";

export const CI_SEED = 1;
export const CI_HISTORIES = 2000;
export const CI_OVERLAPS = 400;

const pause = fc.oneof(fc.constantFrom(0, 0.25, 0.5, 1, 2), fc.nat(12), fc.nat(30));
const fault = (weight: number, name: string, amount = fc.nat(59)) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), amount, pause),
});

const SIDECAR_FAULTS = ["killSidecar", "hangSidecar", "cutSidecarFromApi", "blockHttp", "mendSidecars"].map((name) =>
  fault(1, name),
);
const PRIMARY_FAULTS = [
  fault(3, "crashPrimary"),
  fault(2, "crashBesideLag"),
  fault(2, "lag"),
  fault(1, "rejectOne"),
  fault(2, "silencePrimary"),
  fault(2, "cutOffPrimary"),
  fault(3, "hangDisk"),
  fault(1, "lockPrimary"),
  fault(1, "failTakeover"),
  fault(1, "failPrimaryProbe"),
  fault(2, "switchover"),
];
const ANYTHING = [
  ...SIDECAR_FAULTS,
  ...PRIMARY_FAULTS,
  fault(6, "restart"),
  fault(2, "restartAll"),
  fault(3, "rollout"),
  fault(8, "scale", fc.constantFrom(3, 1, 5, 1, 2, 3, 4, 0, 3, 1, 8)),
  fault(5, "killNode"),
  fault(2, "stopKubelet"),
  fault(3, "reviveNodes"),
  fault(1, "cordon"),
  fault(5, "crash"),
  fault(2, "failProbe"),
  fault(2, "failDns"),
  fault(2, "failLogin"),
  fault(6, "partition", fc.nat(1023)),
  fault(3, "oneWayPartition", fc.nat(1023)),
  fault(3, "heal"),
  fault(2, "apiDown"),
  fault(2, "silenceWatches"),
  fault(2, "restartSidecar"),
  fault(4, "wipe"),
  fault(2, "replaceFirstVolume", fc.nat(15)),
  fault(1, "eagerFirstPod"),
  fault(6, "recover"),
  fault(2, "setByHand"),
  fault(2, "addForeign"),
  fault(1, "silenceOldAddresses"),
  fault(1, "addStandalone"),
  fault(2, "renameService"),
  fault(2, "restore"),
  fault(2, "declare"),
];
/**
 * Simulated runs that have only planned changes, such as rollouts and scale-downs, which must never stop writes (a promise of
 * docs/safety.md). Fully random runs seldom have only such changes.
 */
const PLANNED_ONLY = [
  fault(4, "restart", fc.constantFrom(0, 0, 1, 2)),
  fault(4, "scale", fc.constantFrom(1, 1, 2, 3, 5)),
  fault(1, "rollout"),
  fault(1, "silenceWatches"),
];
const DISASTERS = [
  fault(4, "killNode"),
  fault(2, "partition", fc.nat(7)),
  fault(1, "stopKubelet"),
  fault(4, "recover"),
  fault(1, "returnAfterRecovery"),
  fault(1, "recoverFromLaggingPod"),
  fault(2, "reviveNodes"),
  fault(2, "restart"),
  fault(1, "wipe"),
];
const WITH_AN_ARBITER = [
  ...SIDECAR_FAULTS,
  ...PRIMARY_FAULTS,
  fault(4, "killNode"),
  fault(3, "reviveNodes"),
  fault(4, "crash"),
  fault(3, "restart"),
  fault(1, "wipe"),
  fault(1, "rollout"),
  fault(3, "partition", fc.nat(7)),
  fault(2, "heal"),
];
const OUTAGES = [
  fault(3, "crashPrimary"),
  fault(3, "crash"),
  fault(2, "silencePrimary"),
  fault(2, "cutOffPrimary"),
  fault(2, "killNode"),
  fault(2, "reviveNodes"),
  fault(5, "hangDisk"),
  fault(1, "lockPrimary"),
  fault(2, "lag"),
  fault(2, "wipe"),
  fault(2, "restart"),
  fault(4, "partition", fc.nat(31)),
  fault(3, "heal"),
  fault(1, "apiDown"),
];
const drawn = (weight, faults, maxLength) => ({
  weight,
  arbitrary: fc.array(fc.oneof(...faults), { minLength: 1, maxLength }),
});

/**
 * Random simulated runs of a set without an arbiter. Each fault is a name, a random number that picks the pod or size, and the seconds
 * until the next fault.
 */
const withoutArbiter = fc.record({
  setup: fc.record({
    seed: fc.nat(),
    replicas: fc.constantFrom(3, 3, 3, 3, 3, 3, 3, 3, 1, 2, 2, 4, 5, 5, 5, 9),
    dns: fc.boolean(),
    ordered: fc.boolean(),
    hook: fc.boolean(),
    hold: fc.boolean(),
    listOnly: fc.constantFrom(false, false, true),
    stamps: fc.constantFrom(true, true, true, true, false),
    standalone: fc.constantFrom(undefined, undefined, 0, 1),
    mayPatch: fc.constantFrom(true, true, false),
    quiesce: fc.constantFrom(3, 3, 10),
    revive: fc.constantFrom(true, true, false),
  }),
  /** If set, the faults begin this many seconds after the install, while the set is still forming. */
  forming: fc.constantFrom(undefined, undefined, undefined, undefined, undefined, undefined, 3, 8),
  faults: fc.oneof(drawn(8, ANYTHING, 8), drawn(1, PLANNED_ONLY, 4), drawn(1, DISASTERS, 8)),
});

const withArbiter = fc.record({
  setup: fc.record({
    seed: fc.nat(),
    arbiter: fc.constant(true),
    listOnly: fc.constantFrom(false, false, true),
    hook: fc.boolean(),
    hold: fc.boolean(),
    acceptsLoss: fc.boolean(),
    revive: fc.boolean(),
  }),
  faults: drawn(1, WITH_AN_ARBITER, 8).arbitrary,
});

/**
 * Overlapping restarts and scale-downs. With the preStop hook and a Role that reads the StatefulSet, these must never leave the
 * set unwritable.
 */
const overlaps = fc.record({
  setup: fc.record({
    seed: fc.nat(),
    replicas: fc.constantFrom(2, 3, 3, 5),
    dns: fc.boolean(),
    ordered: fc.boolean(),
    hook: fc.constant(true),
    listOnly: fc.constant(false),
  }),
  faults: fc.array(
    fc.oneof(
      fc.tuple(fc.constant("restart"), fc.nat(1), fc.constantFrom(0, 0.25, 1, 3)),
      fc.tuple(fc.constant("scale"), fc.constantFrom(1, 1, 2), fc.constantFrom(0, 0.25, 1, 3)),
    ),
    { minLength: 2, maxLength: 3 },
  ),
});
/**
 * Random simulated runs whose faults can also be replayed on MongoDB without sidecars, for comparison. Most use the chart's preStop
 * hook and startup probe. Few of the other random runs can be replayed.
 */
const outages = fc.record({
  setup: fc.record({
    seed: fc.nat(),
    replicas: fc.constantFrom(3, 3, 5, 5),
    hook: fc.constantFrom(true, true, true, false),
    hold: fc.constantFrom(true, true, true, false),
  }),
  faults: fc.oneof(
    drawn(5, OUTAGES, 6),
    // Two members are cut off for long enough to lose their votes. Soon after they return, two other members are cut off.
    {
      weight: 1,
      arbitrary: fc.tuple(fc.nat(12), fc.nat(8)).map(([away, back]) => [
        ["partition", 0b11000, 8 + away],
        ["heal", 0, back],
        ["partition", 0b00110, 20],
      ]),
    },
    // One voter lags, another voter's volume is wiped, and then the primary crashes.
    {
      weight: 1,
      arbitrary: fc.tuple(fc.nat(59), fc.nat(59), pause, pause).map(([one, other, first, second]) => [
        ["lag", one, first],
        ["wipe", other, second],
        ["crashPrimary", 59, 20],
      ]),
    },
  ),
});
const histories = fc.oneof(
  { weight: 8, arbitrary: outages },
  { weight: 24, arbitrary: withoutArbiter },
  { weight: 2, arbitrary: withArbiter },
  { weight: 2, arbitrary: overlaps },
);

/**
 * Plays one simulated run (a "history"). Throws, with the run's trace, when a promise of docs/safety.md is broken, or the set stays
 * broken although a safe step could repair it. With `toTheEnd`, a simulated person then follows the sidecars' advice until the set has
 * a primary.
 */
export async function play({ setup = {}, forming, faults }, toTheEnd = false) {
  const world = new World(setup);
  if (isComparable({ setup, forming, faults })) world.moments = [];
  try {
    await (forming ? world.run(forming) : world.formed(setup.primary ?? world.setup.seed).run(1));
    for (const [name, amount, seconds] of faults) {
      await world.inflict(name, amount);
      await world.run(seconds);
    }
    await world.inflict("heal");
    if (world.setup.revive) await world.inflict("reviveNodes");
    const end = await world.settle();
    const compared = world.moments ? await compareWithAlone(world) : [];
    world.moments = undefined;
    if (toTheEnd) await followReport(world);
    return { world, end, compared };
  } catch (error) {
    error.message += `\n${world.trace.slice(-40).join("\n")}`;
    throw error;
  }
}

/**
 * Plays random simulated runs ("histories"). Counts how they ended, and counts by cause the histories that lost a write or started a
 * second set. With `shrink`, a failing history is cut down to the fewest faults that still fail.
 */
export async function explore(seed: number, numRuns: number, { shrink = true, overlapsOnly = false, ends = {} } = {}) {
  const property = fc.asyncProperty(overlapsOnly ? overlaps : histories, async (history) => {
    const { world, end, compared } = await play(history, true);
    for (const each of [end, ...compared, ...world.promises.losses]) ends[each] = (ends[each] ?? 0) + 1;
  });
  await fc.assert(property, { seed, numRuns, unbiased: true, endOnFailure: !shrink, includeErrorInReport: true });
  return ends;
}
