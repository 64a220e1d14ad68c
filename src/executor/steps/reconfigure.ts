// The step that changes the set's members, by replSetReconfig on the primary and without force, and the invariants of that step.
import type { Member } from "../../core/configuration.js";
import type { MemberMongod } from "../../core/mongod.js";
import type { Outcome, Precondition } from "../../core/outcome.js";
import type { Cluster, DeclaredOptions, Labels, Pod } from "../../core/pod.js";
import type { Probe, Policy, Snapshot } from "../../core/snapshot.js";
import { replSetReconfig, type Reconfigure } from "../repl-set-reconfig.js";
import {
  violatedAmong,
  checkMemberList,
  hasStalled,
  hasConfiguration,
  isErasable,
  isForeign,
  isWanted,
  requireState,
  podAt,
  podNameOf,
  votersIn,
} from "./evidence.js";
import type { StepClients, StepKind } from "./kind.js";

export interface Reconfiguration {
  readonly kind: "add" | "remove" | "promote" | "demote" | "rename" | "update";
  readonly members: readonly Member[];
}

interface Inputs {
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly policy: Policy;
  readonly primary: MemberMongod;
}

const byId = <T extends { id: number }>(all: readonly T[], id?: number): T | undefined =>
  all.find((each) => each.id === id);

const isUp = ({ statuses }: MemberMongod, id: number): boolean =>
  ["primary", "secondary", "arbiter"].includes(String(byId(statuses, id)?.state));

/**
 * The options that a person may have chosen for a member. A member whose vote the sidecar took away is treated as a voter, with its
 * saved priority.
 */
function optionsOf({
  votes,
  priority,
  arbiter,
  hidden,
  delay,
  tags,
  horizons,
}: Member): Required<Omit<DeclaredOptions, "discardData">> {
  const voting = votes > 0 || "sidecarPriority" in tags;
  const chosen = hidden || delay > 0 ? 0 : priority || Number(tags.sidecarPriority ?? 0);
  const own = Object.fromEntries(Object.entries(tags).filter(([name]) => !/^sidecar[A-Z]/.test(name)));
  return { voting, priority: chosen, arbiter, hidden, delay, tags: own, horizons };
}

/**
 * Whether the member has an option, such as a priority or a tag, that its pod's annotations do not ask for, and that a person must
 * therefore have set by hand.
 */
function isSetByHand(member: Member, declared: DeclaredOptions = {}): boolean {
  const { voting, priority, arbiter, hidden, delay, tags, horizons } = optionsOf(member);
  const undeclared = (held: Labels, given: Labels = {}): boolean => Object.keys(held).some((name) => !(name in given));
  if (arbiter || undeclared(tags, declared.tags) || undeclared(horizons, declared.horizons)) return true;
  if ((hidden && !declared.hidden) || (delay > 0 && !declared.delay) || (!voting && declared.voting !== false))
    return true;
  return voting && !hidden && delay === 0 && priority !== (declared.priority ?? 1);
}

function checkRemoval(member: Member, { cluster, primary }: Inputs): string[] {
  const podName = podNameOf(member, cluster);
  const pod = cluster.pods.find(({ name }) => name === podName);
  const wanted = podName === undefined || isWanted(podName, cluster);
  const up = isUp(primary, member.id);
  if (isForeign(member, cluster) || (podName === undefined && up))
    return ["a foreign member (one that runs outside the set's pods) is not removed"];
  return violatedAmong({
    "a healthy, wanted member is not removed": !(up && wanted && !pod?.exclusion),
    "a member with options set by hand is not removed": !(wanted && isSetByHand(member, pod?.options)),
  });
}

function joiningLosesNoData(pod: Pod, { mongod, unreplicated }: Probe, { snapshot, primary }: Inputs): boolean {
  const { arbiter, discardData = false } = pod.options;
  if (unreplicated?.kind === "none" || arbiter) return true;
  const givenUp = primary.config.members.some(({ tags }) => tags.sidecarGivenUp?.split(",").includes(pod.name));
  if (givenUp && mongod.kind !== "fresh" && !discardData) return false;
  return hasConfiguration(mongod) ? unreplicated?.kind !== "some" : isErasable(pod, snapshot);
}

/** The safety rules for adding a member, or for giving a member a new address. */
function checkAddress(member: Member, isNew: boolean, inputs: Inputs): string[] {
  const pod = podAt(member, inputs.cluster);
  const probe = pod && inputs.snapshot.probes.get(pod.name);
  if (!probe?.resolves || pod?.exclusion || ["silent", "stopping", "standalone"].includes(probe.mongod.kind)) {
    return ["a new address belongs to an eligible pod whose mongod answers"];
  }
  const { mongod } = probe;
  const holdsData = hasConfiguration(mongod)
    ? mongod.position !== "empty"
    : mongod.kind === "unauthorized" && mongod.serving;
  const voting = member.votes > 0 && !member.arbiter;
  return violatedAmong({
    "a member holds no other set": !hasConfiguration(mongod) || mongod.config.setId === inputs.primary.config.setId,
    "a new member has no vote": !(isNew && voting),
    "joining erases no data":
      (!isNew && (holdsData || member.arbiter)) || joiningLosesNoData(pod as Pod, probe, inputs),
    "a vote does not move to an empty disk": isNew || !voting || holdsData,
  });
}

/**
 * Whether a member whose host matches no pod is really this pod, named under a Service that it had before. That is so if the member is
 * down, its host has the pod's hostname and namespace, and the pod's mongod has that host in its configuration.
 */
function isOursUnderOldService(before: Member, pod: Pod | undefined, { snapshot, cluster, primary }: Inputs): boolean {
  const [label, , namespace = cluster.naming.namespace] = before.host.toLowerCase().replace(/:\d+$/, "").split(".");
  const mongod = pod && snapshot.probes.get(pod.name)?.mongod;
  const hasOldHost = mongod?.kind === "outside" && mongod.config.members.some(({ host }) => host === before.host);
  return hasOldHost && label === pod?.hostname && namespace === cluster.naming.namespace && !isUp(primary, before.id);
}

function checkMember(member: Member, inputs: Inputs): string[] {
  const { config, statuses } = inputs.primary;
  const before = byId(config.members, member.id);
  if (!before) return checkAddress(member, true, inputs);
  if (JSON.stringify(before) === JSON.stringify(member)) return [];
  const pod = podAt(member, inputs.cluster);
  const [primaryStatus, memberStatus] = [statuses.find(({ self }) => self), byId(statuses, member.id)];
  const caughtUp =
    memberStatus?.state === "secondary" &&
    Number(primaryStatus?.position?.seconds) - Number(memberStatus.position?.seconds) <= 2;
  const declares = Object.values({ ...pod?.options, discardData: undefined }).some((option) => option !== undefined);
  const mayGainVote = pod !== undefined && !pod.exclusion && caughtUp;
  return violatedAmong({
    "a foreign member (one that runs outside the set's pods) is not changed":
      !isForeign(before, inputs.cluster) || isOursUnderOldService(before, pod, inputs),
    "options set by hand are kept": declares || JSON.stringify(optionsOf(before)) === JSON.stringify(optionsOf(member)),
    "only an eligible, caught-up secondary gains a vote": member.votes <= before.votes || mayGainVote,
  }).concat(before.host === member.host ? [] : checkAddress(member, false, inputs));
}

/**
 * Whether the change leaves a set with an arbiter only one data-bearing voter, although the member that loses its vote has neither
 * been scaled away nor been declared a non-voter.
 */
function losesSecondCopy(members: readonly Member[], { primary, cluster }: Inputs): boolean {
  const withData = (all: readonly Member[]): Member[] => votersIn(all).filter(({ arbiter }) => !arbiter);
  const losesVoteByChoice = (member: Member): boolean =>
    !isWanted(podNameOf(member, cluster) ?? "", cluster) || podAt(member, cluster)?.options.voting === false;
  const lost = withData(primary.config.members).filter(({ id }) => !byId(withData(members), id));
  return members.some(({ arbiter }) => arbiter) && withData(members).length === 1 && !lost.every(losesVoteByChoice);
}

function checkReconfiguration(members: readonly Member[], inputs: Inputs): string[] {
  const { primary } = inputs;
  const before = primary.config.members;
  const [oldVoters, newVoters] = [votersIn(before), votersIn(members)];
  const differing = [...oldVoters, ...newVoters].filter(
    ({ id }) => byId(oldVoters, id)?.host !== byId(newVoters, id)?.host,
  );
  const counted = newVoters.filter(({ id }) => !byId(primary.statuses, id)?.uncounted);
  const isHealthy = ({ id, arbiter }: Member): boolean =>
    isUp(primary, id) &&
    !hasStalled(id, inputs.snapshot) &&
    (!arbiter || Number(byId(primary.statuses, id)?.heardMsAgo) <= 2500);
  const healthy = counted.filter((member) => byId(before, member.id)?.host !== member.host || isHealthy(member));
  return [
    ...checkMemberList(members),
    ...violatedAmong({
      "the current configuration is committed": primary.committed,
      "at most one voter changes": new Set(differing.map(({ id }) => id)).size <= 1,
      "the new voters have a healthy majority": healthy.length * 2 > counted.length,
      "a majority write is on one member only by a person's choice":
        inputs.policy.oneCopyWrites === true || !losesSecondCopy(members, inputs),
      "the primary keeps its vote and priority": members.some(
        ({ id, priority }) => byId(primary.statuses, id)?.self && priority > 0,
      ),
    }),
    ...before.filter(({ id }) => !byId(members, id)).flatMap((member) => checkRemoval(member, inputs)),
    ...members.flatMap((member) => checkMember(member, inputs)),
  ];
}

/** The server accepts any larger version, so only the planned version plus one is a compare-and-swap. */
export function compareAndSwap(
  change: Pick<Reconfigure, "members" | "settings">,
  { target, precondition }: StepClients,
): Promise<Outcome> {
  const { version } = precondition as Extract<Precondition, { kind: "primary" }>;
  return replSetReconfig(target, { ...change, version: version + 1, force: false });
}

export const reconfiguration: StepKind<Reconfiguration> = {
  authority: "primary",
  precondition: "primary",
  needsCommit: true,
  retry: "back-off",
  weight: "normal",
  history: "membership",
  violations: ({ members }, circumstances) =>
    requireState("primary", circumstances, (primary) => {
      const { precondition } = circumstances;
      const current = precondition.kind === "primary" && precondition.version === primary.config.version;
      return current
        ? checkReconfiguration(members, { ...circumstances, primary })
        : ["a reconfiguration builds on the primary's version"];
    }),
  send: ({ members }, recipients) => compareAndSwap({ members }, recipients),
};
