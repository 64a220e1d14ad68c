// Runs the `recover` and `switchover` commands against the simulator's models, as a person would run them in a pod.
import { execute } from "../../src/executor/execute.js";
import { commandPlanner } from "../../src/lifecycle/command-plan.js";
import { effectsOf } from "../../src/executor/table.js";
import { electionBegunBy } from "../../src/election/procedure.js";
import { askForRecovery, forceStep, planRecover } from "../../src/lifecycle/drop-voters.js";
import { BLANK_STATE, ELECTION_PROCEDURES } from "../../src/runtime/scheduler.js";
import { planSwitchover } from "../../src/lifecycle/switchover.js";
import { Observer } from "../../src/runtime/observer.js";
import { runPass } from "../../src/runtime/pass.js";
import { ModelledSource } from "./api.js";
import { nameOf } from "./kubernetes.js";
import { ModelledMongods } from "./mongods.js";
import type { Server } from "./replication.js";
import { POLICY } from "./sidecar.js";
import type { World } from "./world.js";

const observerIn = ({ mongo, api, kubernetes }: World, server: Server) =>
  new Observer(
    nameOf(server.index),
    new ModelledSource(api, { service: kubernetes.pods[server.index]?.service }),
    new ModelledMongods(mongo, server),
  );

const planned = async (observer: Observer, planner) =>
  observer.complete((await observer.begin("afresh")).snapshot, commandPlanner(planner));

async function checked(step, observation, observer: Observer) {
  const outcome = await execute(step, observation, POLICY, observer);
  if (outcome.reason === "check-failed") throw new Error(`The checker refused a command. ${outcome.detail}`);
  return outcome;
}

/**
 * Runs the `recover --yes` command in the server's pod. With `giveUp`, also passes --give-up for the pods that the command asks to have
 * confirmed. Returns the configuration's version that was forced, or false if nothing was forced.
 */
export async function recoverIn(world: World, server: Server, giveUp = false) {
  const observer = observerIn(world, server);
  const { observation, result: recovery } = await planned(
    observer,
    (view) => askForRecovery(view) ?? planRecover(view),
  );
  world.note(recovery?.refusal ?? "recover");
  if (!recovery?.change || (recovery.unconfirmed.length > 0 && !giveUp)) return false;
  const step = forceStep(observation.view, { ...recovery.change, kind: "recover", giveUp: recovery.unconfirmed });
  const { result, advice } = await checked(step, observation, observer);
  const { claims, mark } = step.change.marking;
  // When the `recover` command may not annotate the dropped pods' volume claims, it prints a kubectl command that annotates them. The
  // simulated person runs that command.
  if (advice)
    world.kubernetes.mark(
      claims.map(({ name }) => name),
      mark,
    );
  return result === "applied" && mark.before;
}

/** Runs the `switchover` command in the server's pod, and advances the clock until the switchover's election is over. */
export async function switchoverIn(world: World, server: Server, to?: string) {
  const observer = observerIn(world, server);
  const clock = () => world.mongo.now;
  const { observation, result } = await planned(observer, (view) => planSwitchover(view, to));
  world.note(result.refusal ?? result.message);
  if (!result.step) return;
  let state = {
    ...BLANK_STATE,
    election: electionBegunBy(
      result.step,
      effectsOf(result.step.change, await checked(result.step, observation, observer)),
      clock(),
    ),
  };
  while (state.election) {
    ({ state } = await runPass({ observer, policy: POLICY, clock, procedures: ELECTION_PROCEDURES }, state, false));
    await world.run(0.25);
  }
}
