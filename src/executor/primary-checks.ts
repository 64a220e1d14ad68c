// The primary checks that guard replSetReconfig, and the preconditions of the sidecar's other commands. Each check reads the target mongod
// again, just before the command is sent.
import { compareConfigurations } from "../core/configuration.js";
import { configurationOf, ownStatus, seesPrimary, type Mongod } from "../core/mongod.js";
import type { Precondition } from "../core/outcome.js";
import type { MongodClient } from "../io/mongo/client.js";
import type { Step } from "./step.js";
import { kindOf } from "./table.js";

type PreconditionOf<Kind extends Precondition["kind"]> = Extract<Precondition, { kind: Kind }>;

async function primaryChecks(
  target: MongodClient,
  planned: PreconditionOf<"primary">,
  mustBeCommitted: boolean,
): Promise<string | undefined> {
  const mongod = (await target.isWritablePrimary()) ? await target.read() : undefined;
  if (mongod?.kind !== "member") return "this mongod is not the writable primary";
  if (mongod.term !== planned.term) return "there has been an election";
  if (mongod.config.setId !== planned.setId || mongod.config.version !== planned.version)
    return "the configuration has changed";
  return mustBeCommitted && !mongod.committed ? "the configuration is not committed" : undefined;
}

function noPrimaryChecks(mongod: Mongod, planned: PreconditionOf<"no-primary">): string | undefined {
  if (seesPrimary(mongod)) return "a primary has appeared";
  const config = configurationOf(mongod);
  const same = config?.setId === planned.config.setId && compareConfigurations(config, planned.config) === 0;
  return same ? undefined : "the configuration has changed";
}

function stateChecks(mongod: Mongod, { state, setId, term }: PreconditionOf<"state">): string | undefined {
  if (mongod.kind !== "member" || mongod.config.setId !== setId || ownStatus(mongod)?.state !== state)
    return `this mongod is not a ${state} of the set`;
  return mongod.term > term ? "there has been an election" : undefined;
}

/**
 * Says what has changed on the target mongod since the step (a command such as a reconfiguration) was planned. Undefined if the step's
 * precondition still holds.
 */
export async function whyPreconditionFails(
  { precondition, change }: Step,
  target: MongodClient,
): Promise<string | undefined> {
  switch (precondition.kind) {
    case "primary":
      return primaryChecks(target, precondition, kindOf(change).needsCommit === true);
    case "no-primary":
      return noPrimaryChecks(await target.read(), precondition);
    case "state":
      return stateChecks(await target.read(), precondition);
    case "holds":
    case "outside": {
      const mongod = await target.read();
      const same =
        configurationOf(mongod)?.setId === precondition.setId && ["holds", mongod.kind].includes(precondition.kind);
      return same ? undefined : "this mongod has a new configuration";
    }
    case "serves":
      return (await target.certificate())?.fingerprint === precondition.fingerprint
        ? undefined
        : "this mongod serves another certificate";
    case "fresh":
      return (await target.read()).kind === "fresh"
        ? undefined
        : "this mongod has since been given a configuration, or can no longer be read";
  }
}
