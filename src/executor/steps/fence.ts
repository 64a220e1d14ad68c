// The steps that fence the local mongod (keep it from being primary): it steps down if it is primary, and replSetFreeze keeps it
// from standing for election.
import type { MemberMongod } from "../../core/mongod.js";
import type { Outcome } from "../../core/outcome.js";
import { CODE } from "../../io/mongo/codes.js";
import { violatedAmong, hasConfiguration, markedVersions, votersIn } from "./evidence.js";
import { COMMAND_MS, type StepClients, type StepKind } from "./kind.js";

/**
 * The replSetFreeze lasts long enough to outlast a restart of the sidecar, or a pass of the reconcile loop that waits for the Kubernetes
 * API.
 */
const FENCE_SECONDS = 60;

async function freeze(_change: unknown, { target }: StepClients): Promise<Outcome> {
  const outcome = await target.run({ replSetFreeze: FENCE_SECONDS }, COMMAND_MS);
  // Only a primary refuses replSetFreeze with NotSecondary. So that mongod gets a forced replSetStepDown, which waits for no
  // secondary, and also freezes mongod.
  const isPrimary = outcome.result === "refused" && outcome.code === CODE.notSecondary;
  return isPrimary ? target.run({ replSetStepDown: FENCE_SECONDS, force: true }, COMMAND_MS) : outcome;
}

export const fence: StepKind<{ readonly kind: "fence" }> = {
  authority: "self",
  precondition: "holds",
  retry: 1000,
  weight: "grave",
  history: "fencing",
  effects: () => ({ fence: "set" }),
  violations(_change, { snapshot }) {
    const { local, self, probes } = snapshot;
    if (!hasConfiguration(local)) return ["only a mongod that holds a set is fenced (kept from being primary)"];
    const { setId, name, version, members } = local.config;
    const marks = markedVersions(setId, snapshot);
    // A mongod that the `recover` command dropped from the set may fetch the recovered set's configuration. It is still not a member then,
    // since it does not find itself in that configuration.
    const isLeftOut =
      local.kind !== "member" && members.some(({ tags }) => tags.sidecarGivenUp?.split(",").includes(self));
    const givenUp = marks.some((before) => version < before || isLeftOut);
    const otherSetMembers = [...probes.values()]
      .map(({ mongod }) => mongod)
      .filter(
        (mongod): mongod is MemberMongod =>
          mongod.kind === "member" && mongod.config.name === name && mongod.config.setId !== setId,
      );
    const canTakeWrites = ({ config, statuses }: MemberMongod): boolean => {
      const isPresent = (id: number): boolean =>
        otherSetMembers.some(
          (each) =>
            each.config.setId === config.setId && each.statuses.some((status) => status.self && status.id === id),
        );
      const voters = votersIn(config.members);
      return (
        statuses.some(({ state }) => state === "primary") ||
        voters.filter(({ id }) => isPresent(id)).length * 2 > voters.length
      );
    };
    const heldConfigurations = [...probes.values()].flatMap(({ mongod }) =>
      hasConfiguration(mongod) ? mongod.config : [],
    );
    const otherSetCanTakeWrites = otherSetMembers.some((otherMember) =>
      heldConfigurations.some(
        (config) => config.setId === otherMember.config.setId && canTakeWrites({ ...otherMember, config }),
      ),
    );
    return violatedAmong({
      "a mongod is kept from being primary only for a claim's given-up annotation that voids its configuration, or another set that can take writes":
        givenUp || otherSetCanTakeWrites,
    });
  },
  send: freeze,
};

/**
 * Repeats replSetFreeze, since a freeze ends when mongod restarts, and nothing shows whether one is in force. This command needs no list of
 * pods, because the reason to keep a mongod from being primary still holds when the sidecar can no longer read that reason.
 */
export const renewFence: StepKind<{ readonly kind: "renew-fence" }> = {
  authority: "self",
  precondition: "holds",
  pods: "unknown",
  whilePaused: true,
  retry: 1000,
  weight: "routine",
  violations: (_change, { snapshot }) =>
    violatedAmong({
      "only a mongod that holds a set is fenced (kept from being primary)": hasConfiguration(snapshot.local),
    }),
  send: freeze,
};
