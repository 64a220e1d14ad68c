// The step that tells a mongod which is missing from its own configuration to fetch the newer configuration from the primary.
// It sends replSetHeartbeat in the primary's name, and so only brings forward the primary's next heartbeat.
import { APPLIED } from "../../core/outcome.js";
import { CODE } from "../../io/mongo/codes.js";
import { violatedAmong, isInState, podAt } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";

export interface Announcement {
  readonly kind: "announce";
  readonly setName: string;
  readonly version: number;
  readonly term: number;
  readonly primaryHost: string;
}

export const announce: StepKind<Announcement> = {
  authority: "any",
  precondition: "outside",
  retry: 250,
  weight: "routine",
  violations(change, { target, snapshot: { local, probes }, cluster }) {
    if (!isInState("primary", local)) return ["only the primary's sidecar announces a configuration"];
    const { members, setId } = local.config;
    const own = members.find(({ id }) => local.statuses.some((status) => status.self && status.id === id));
    const mongod = probes.get(target)?.mongod;
    return violatedAmong({
      "an announcement names the primary and its term": change.term === local.term && own?.host === change.primaryHost,
      "an announcement goes to a member's address": members.some((member) => podAt(member, cluster)?.name === target),
      "an announcement goes to a mongod that holds this set":
        mongod?.kind === "outside" && mongod.config.setId === setId,
    });
  },
  async send({ setName, version, term, primaryHost }, { target }) {
    const outcome = await target.run(
      { replSetHeartbeat: setName, configVersion: version, term, from: primaryHost },
      QUICK_MS,
    );
    if (outcome.result !== "refused") return outcome;
    // A mongod that is missing from its own configuration starts to fetch the newer one, and then answers InvalidReplicaSetConfig. So
    // that error counts as success. Any other refusal is harmless too: the mongod merely waits for the primary's next heartbeat.
    return outcome.code === CODE.invalidConfiguration ? APPLIED : { result: "unneeded" };
  },
};
