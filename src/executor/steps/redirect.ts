// Each follower that syncs from one of the leaving hosts is told to sync from the primary.
import { APPLIED } from "../../core/outcome.js";
import type { MongodClient } from "../../io/mongo/client.js";
import { onlyOn } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";

export interface Redirect {
  readonly kind: "redirect";
  readonly followers: readonly string[];
  readonly leavers: readonly string[];
  readonly primaryHost: string;
}

export const redirect: StepKind<Redirect> = {
  authority: "self",
  precondition: "primary",
  // It only spares writers a short stall, so one attempt is enough.
  retry: Infinity,
  weight: "normal",
  violations: (_change, circumstances) => onlyOn("primary", circumstances),
  async send({ followers, leavers, primaryHost }, { reach }) {
    const move = async (follower?: MongodClient): Promise<boolean> => {
      // The follower is asked itself: the primary learns whom a member syncs from a heartbeat late.
      const status = await follower?.query<{ syncSourceHost?: string }>({ replSetGetStatus: 1 }, QUICK_MS);
      if (!follower || !leavers.includes(status?.syncSourceHost ?? "")) return false;
      return (await follower.run({ replSetSyncFrom: primaryHost }, QUICK_MS)).result === "applied";
    };
    return (await Promise.all(followers.map(reach).map(move))).includes(true) ? APPLIED : { result: "unneeded" };
  },
};
