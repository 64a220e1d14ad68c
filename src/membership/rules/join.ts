// The rule that adds members. A pod is added only when it is Running and Ready, and its mongod can be a member.
import { addressOf } from "../../core/addresses.js";
import {
  givenUpIn,
  horizonNames,
  isWithheld,
  MAX_MEMBERS,
  memberFor,
  unusedId,
  withGivenUp,
  withhold,
} from "../../core/configuration.js";
import { holdsConfiguration } from "../../core/mongod.js";
import type { Pod } from "../../core/pod.js";
import { votersOf } from "../../core/quorum.js";
import { mongodOf } from "../../core/snapshot.js";
import { foreignIds, type PrimaryView } from "../../core/view.js";
import { hasRoomFor } from "../../identity/admission.js";
import { onPrimary, propose, type Proposal } from "../../executor/step.js";
import type { Context } from "../conditions.js";
import { isEligible } from "../eligibility.js";
import { returnDelay } from "../hysteresis.js";

function addition(view: PrimaryView, pods: readonly Pod[], dueInMs: number): Proposal {
  const entries = [...view.config.members];
  const horizons = horizonNames(entries[0]?.horizons) !== "";
  for (const pod of pods) {
    const declared = memberFor(pod, unusedId(entries), addressOf(pod, view.naming) ?? "");
    const entry = horizons ? declared : { ...declared, horizons: {} };
    entries.push(entry.votes > 0 && !entry.arbiter ? withhold(entry) : entry);
  }
  const subjects = pods.map(({ name }) => name);
  const givenUp = givenUpIn(entries).filter((name) => !subjects.includes(name));
  const step = onPrimary(view, { kind: "add", members: withGivenUp(entries, givenUp, foreignIds(view)) });
  const how = pods[0]?.options.arbiter ? "as an arbiter" : "without a vote";
  const message = `Add ${subjects.join(", ")} ${how}: the pod is eligible, its mongod answers, and joining erases nothing that is wanted.`;
  return { ...propose(step, "new-pod", message, subjects, dueInMs), effect: "end-wait" };
}

export function additions({ view, memory, policy, joiners }: Context): Proposal[] {
  const { snapshot, members, primary } = view;
  if (joiners.length === 0) return [];
  // New members could not reach a primary whose host is still a bare hostname, so the primary's host is changed first.
  if (primary.ours && isEligible(primary) && primary.outdated) return [];
  const delayOf = ({ name }: Pod): number =>
    returnDelay(memory, policy, name, holdsConfiguration(mongodOf(name, snapshot)));
  const withRoom = joiners.filter((pod) => hasRoomFor(pod, view));
  const withData = withRoom.filter(({ options }) => !options.arbiter);
  const batch = withData.filter((pod) => delayOf(pod) === 0).slice(0, MAX_MEMBERS - members.length);
  // An arbiter joins only after the members with data have their votes. Once there is an arbiter, one more vote often does not let the
  // set survive more failures, and so would not be given.
  const spareIsSyncing = members.some(({ entry, pod, healthy }) => isWithheld(entry) && pod?.running && !healthy);
  const arbitersMayJoin = batch.length === 0 && !spareIsSyncing && votersOf(members).length >= 2;
  // Each pod is also proposed alone, so that a pod that `replSetReconfig` refuses does not keep the other pods out.
  return [
    ...(batch.length > 1 ? [addition(view, batch, 0)] : []),
    ...(arbitersMayJoin ? withRoom : withData).map((pod) => addition(view, [pod], delayOf(pod))),
  ];
}
