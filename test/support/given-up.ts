// Scenarios for unit tests, in which the `recover` command has dropped pods from the set, and has annotated their volume claims as dropped
// ("given up").
import { given } from "./given.js";

export const isReady = (set) => set.plan.state.fence.fencing.ready;

export const mark = { setId: "ours", before: 1000 };
/**
 * A scenario in which pods 1 and 2 are back on the volumes that the `recover` command dropped from the set, while pod 0, which `recover`
 * kept, is absent.
 */
export const returned = (claims = { 1: { mark }, 2: { mark } }, more = "") =>
  given(`0:down 1:secondary 2:secondary${more}`).from(1).claims(claims).pod(0, "absent");
/** Brings pod 0 back into the scenario, as the primary and only member of the recovered set. */
export function besideSurvivor(set = returned()) {
  const members = [{ ...set.members[0], tags: { sidecarGivenUp: "mongo-1,mongo-2" } }];
  const { local } = given("0:primary").with({ members, version: 1000, term: 2 }).snapshot;
  return set.pod(0, "ready").mongod(0, { ...local, config: { ...local.config, term: undefined } });
}
