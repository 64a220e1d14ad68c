// Checks that the simulated set is never stuck for good: while any volume holds the data, a person who follows the sidecars' advice
// gets a writable set.
import { faultsOf, recover } from "./faults.js";
import { ordinalOf } from "./kubernetes.js";
import { FOREIGN_INDEX } from "./promises.js";
import type { World } from "./world.js";

const ROUNDS = 4;

export async function followReport(world: World) {
  const { mongo, kubernetes, sidecars } = world;
  const holders = () =>
    mongo.servers.filter(({ log, index, member }) => log && index !== FOREIGN_INDEX && !member?.arbiter);
  for (let round = 0; !mongo.primary && holders().length > 0; round++) {
    const plans = sidecars.flatMap((each) => (each?.plan && !kubernetes.lostAt.has(each.pod.ordinal) ? each.plan : []));
    if (round === ROUNDS) throw new Error(`A dead end:\n${plans.map(({ message }) => message).join("\n")}`);
    const named = plans.map(({ recoverIn }) => recoverIn).find(Boolean);
    mongo.spreadFrom(mongo.servers[FOREIGN_INDEX]);
    const faults = faultsOf(world, 0);
    world.onlyPlannedChanges = false;
    if (kubernetes.pods.some((pod) => pod?.sidecarFault)) faults.mendSidecars();
    else if (named && !kubernetes.lostAt.has(ordinalOf(named)))
      await recover(world, ordinalOf(named), { giveUp: true });
    else {
      // No pod runs on a volume that has the data, so there is nowhere to run the `recover` command until those pods are back.
      world.note("a person brings back the pods of the volumes");
      faults.reviveNodes();
      kubernetes.scale(Math.max(kubernetes.replicas, holders().at(-1).index + 1));
    }
    world.promises.disturbed();
    await world.settle();
  }
}
