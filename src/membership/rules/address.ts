// The rules for a member whose pod has a new address. The member's host changes, and it keeps its `_id` and its options.
import { addressOf, isIp, parseAddress } from "../../core/addresses.js";
import { replace, withHost } from "../../core/configuration.js";
import { startOf } from "../../core/timers.js";
import { holdsOtherSet, whyNotAdmissible } from "../../identity/admission.js";
import { onPrimary, propose, type Proposal } from "../../executor/step.js";
import type { Context } from "../conditions.js";
import { isEligible } from "../eligibility.js";

const ANNOUNCE_FOR_MS = 10_000;

export function renames({ view }: Context): Proposal[] {
  const { members, naming, config } = view;
  return members.flatMap((member): Proposal[] => {
    const { pod, entry, name } = member;
    if (!member.ours || !pod || !isEligible(member) || !member.outdated || whyNotAdmissible(pod, view)) return [];
    // A voter with an empty volume must lose its vote before its host is changed to its pod's new address: see `emptiedVoterDemotions`.
    if (member.data === "empty" && entry.votes > 0 && !entry.arbiter) return [];
    const host = addressOf(pod, naming);
    if (host === undefined || config.members.some((other) => other.host === host)) return [];
    const step = onPrimary(view, { kind: "rename", members: replace(config.members, withHost(entry, host, name)) });
    const message = `Change the host of ${name} from ${entry.host} to ${host}.`;
    return [propose(step, "address-changed", message, [name])];
  });
}

/**
 * Tells a mongod at a new IP to fetch the configuration from the primary. Left alone, the mongod fetches it from whichever
 * member sends the next heartbeat. If that member is shutting down the fetch fails, and the mongod spends seconds looking for
 * itself at its old IP. A rollout without readiness probes deletes the next pod meanwhile.
 */
export function announcements({ view, memory: { timers } }: Context): Proposal[] {
  const { members, config, source, primary, snapshot } = view;
  if (source !== snapshot.local || !members.some(({ pod }) => pod?.terminating)) return [];
  return members.flatMap(({ name, entry, mongod }): Proposal[] => {
    const recent = timers.now - (startOf(timers, "behind", name) ?? -Infinity) < ANNOUNCE_FOR_MS;
    if (!recent || !isIp(parseAddress(entry.host).name) || holdsOtherSet(mongod, config)) return [];
    const { name: setName, version, setId } = config;
    const change = { kind: "announce", setName, version, term: source.term, primaryHost: primary.entry.host } as const;
    const step = { target: name, precondition: { kind: "outside", setId }, change } as const;
    const message = `Have ${name} fetch the configuration from the primary now.`;
    return [{ ...propose(step, "address-changed", message, [name]), notYetAnnounced: true }];
  });
}
