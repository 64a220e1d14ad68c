// The step that writes the identity stamp, which records in the local volume which member of which set the volume belongs to.
import { randomUUID } from "node:crypto";
import { STAMP_COLLECTION, STAMP_ID, type Stamp } from "../../core/stamp.js";
import { violatedAmong } from "./evidence.js";
import { COMMAND_MS, QUICK_MS, type StepKind } from "./kind.js";

export interface Stamping {
  readonly kind: "stamp";
  /**
   * The identity stamp (the record of which set and member the volume belongs to) that the step writes. A stamp without a `volumeId`
   * gets a new random one.
   */
  readonly stamp: Omit<Stamp, "volumeId"> & { readonly volumeId?: string };
}

export const stamp: StepKind<Stamping> = {
  authority: "self",
  precondition: "holds",
  retry: "back-off",
  weight: "routine",
  effects(_change, outcome) {
    if (outcome.result === "stale" || outcome.result === "uncertain") return {};
    return {
      stamp: { refusal: outcome.result === "refused" ? outcome.detail.replace(/ to execute.*/s, "") : undefined },
    };
  },
  violations({ stamp: { setId, memberId, host, pod } }, { snapshot: { self, local } }) {
    const isThatMember =
      local.kind === "member" &&
      local.config.setId === setId &&
      local.statuses.some((status) => status.self && status.id === memberId) &&
      local.config.members.some((member) => member.id === memberId && member.host === host);
    return violatedAmong({
      "a volume's identity stamp names the local member, and is written only after that member's initial sync":
        isThatMember && !local.initialSync && pod === self,
    });
  },
  async send({ stamp }, { target }) {
    const updates = [{ q: { _id: STAMP_ID }, u: { ...stamp, volumeId: stamp.volumeId ?? randomUUID() }, upsert: true }];
    const outcome = await target.run(
      { update: STAMP_COLLECTION, updates, writeConcern: { w: 1, j: true } },
      COMMAND_MS,
      "local",
    );
    // The journal does not hold a new collection, so a crash before the next checkpoint would lose the volume's first identity
    // stamp. `fsync` forces a checkpoint, and the sidecar waits for it only briefly.
    if (outcome.result === "applied" && !stamp.volumeId) await target.run({ fsync: 1 }, QUICK_MS);
    return outcome;
  },
};
