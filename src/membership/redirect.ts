// Plans `replSetSyncFrom` for the voters that may sync from a leaving pod, to make them sync from the primary. Majority writes
// stall for up to 2 s when a voter loses its sync source.
import type { PrimaryView } from "../core/view.js";
import { isLeaving, whyNotVoter } from "./eligibility.js";
import { onPrimary, propose, type Proposal } from "../executor/step.js";

/**
 * When pods are terminating or scaled away, proposes to send `replSetSyncFrom` to the voters that may sync from them. The attempt is
 * recorded under those pods' uids, so that it is not repeated for the same pods.
 */
export function planRedirect(view: PrimaryView): Proposal[] {
  // A secondary's sidecar cannot tell whether the primary's sidecar has already sent `replSetSyncFrom`, so it never sends that command.
  if (view.source !== view.snapshot.local) return [];
  const secondaries = view.members.filter(({ pod, status }) => pod && status.state === "secondary");
  const leaving = secondaries.filter(isLeaving);
  const followers = secondaries
    .filter((member) => !whyNotVoter(member) && leaving.some((other) => other !== member))
    .map(({ name }) => name);
  const attemptKey = leaving.map(({ pod }) => pod?.uid).join();
  if (followers.length === 0) return [];
  const leavers = leaving.map(({ entry }) => entry.host);
  const change = { kind: "redirect", followers, leavers, primaryHost: view.primary.entry.host } as const;
  const subjects = leaving.map(({ name }) => name);
  const message = `Have members that sync from ${subjects.join(", ")} sync from the primary.`;
  return [{ ...propose(onPrimary(view, change), "sync-source-leaving", message, subjects), attemptKey }];
}
