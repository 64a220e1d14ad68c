// A member whose pod has a new address keeps its id and its options.
import { addressOf, isOutdated } from "../../model/addresses.js";
import { whyNotAdmissible } from "../../model/admission.js";
import { replace, withHost } from "../../model/configuration.js";
import { isEligible } from "../../model/fitness.js";
import { onPrimary } from "../../model/proposals.js";
import { propose, type Proposal } from "../../model/step.js";
import type { Context } from "../conditions.js";

export function renames({ view }: Context): Proposal[] {
  const { members, naming, config } = view;
  return members.flatMap((member): Proposal[] => {
    const { pod, entry, name } = member;
    if (!member.ours || !pod || !isEligible(member) || !isOutdated(entry.host, pod) || whyNotAdmissible(pod, view))
      return [];
    // An empty disk loses its vote first: see emptyVoters.
    if (member.data === "empty" && entry.votes > 0 && !entry.arbiter) return [];
    const host = addressOf(pod, naming);
    if (host === undefined || config.members.some((other) => other.host === host)) return [];
    const step = onPrimary(view, { kind: "rename", members: replace(config.members, withHost(entry, host, name)) });
    const message = `Change the host of ${name} from ${entry.host} to ${host}.`;
    return [propose(step, "address-changed", message, [name])];
  });
}
