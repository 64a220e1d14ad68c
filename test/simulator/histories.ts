import fc from "fast-check";
import { World } from "./world.js";

const fault = (weight: number, name: string, amount = fc.nat(59)) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), amount, pause),
});
const pause = fc.oneof(fc.nat(2), fc.nat(12), fc.nat(30));

/** Each fault is its name, an amount that picks its pod or size, and the seconds until the next. */
export const histories = fc.record({
  setup: fc.record({
    seed: fc.nat(),
    replicas: fc.constantFrom(3, 3, 3, 3, 1, 2, 4, 5, 5, 9),
    dns: fc.boolean(),
    ordered: fc.boolean(),
    hook: fc.boolean(),
    listOnly: fc.constantFrom(false, false, true),
    quiesce: fc.constantFrom(3, 3, 10),
    revive: fc.constantFrom(true, true, false),
  }),
  /** Faults may begin while the set is still forming. */
  calmSeconds: fc.constantFrom(30, 30, 30, 3, 8),
  faults: fc.array(
    fc.oneof(
      fault(3, "restart"),
      fault(1, "restartAll"),
      fault(2, "rollout"),
      fault(4, "scale", fc.constantFrom(3, 1, 5, 1, 2, 3, 4, 0, 8)),
      fault(3, "killNode"),
      fault(1, "stopKubelet"),
      fault(2, "reviveNodes"),
      fault(3, "crash"),
      fault(1, "failProbe"),
      fault(4, "partition", fc.nat(1023)),
      fault(2, "heal"),
      fault(1, "apiDown"),
      fault(1, "apiStale"),
      fault(1, "restartSidecar"),
      fault(3, "wipe"),
      fault(1, "setByHand"),
      fault(1, "addForeign"),
    ),
    { minLength: 1, maxLength: 8 },
  ),
});

/** Throws, with the trace, when a promise is broken. */
export function play({ setup = {}, calmSeconds = 30, faults }, brain?) {
  const world = new World(setup, brain);
  try {
    world.run(calmSeconds);
    for (const [name, amount, seconds] of faults) world.inflict(name, amount).run(seconds);
    world.inflict("heal");
    if (world.setup.revive) world.inflict("reviveNodes");
    return { world, end: world.settle() };
  } catch (error) {
    error.message += `\n${world.trace.slice(-40).join("\n")}`;
    throw error;
  }
}

export function explore(seed: number, numRuns: number) {
  const ends = { converged: 0, "needs-recover": 0 };
  fc.assert(
    fc.property(histories, (history) => {
      ends[play(history).end]++;
    }),
    { seed, numRuns, includeErrorInReport: true },
  );
  return ends;
}
