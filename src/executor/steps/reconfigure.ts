// The step that changes the set's members, by replSetReconfig on the primary and without force, and the invariants of that step.
import type { Member } from "../../core/configuration.js";
import type { MemberMongod } from "../../core/mongod.js";
import type { Outcome, Precondition } from "../../core/outcome.js";
import type { Cluster, DeclaredOptions, Labels, Pod } from "../../core/pod.js";
import type { Probe, Rules, Snapshot } from "../../core/snapshot.js";
import { replSetReconfig, type Reconfigure } from "../repl-set-reconfig.js";
import {
  violatedAmong,
  checkShape,
  hasStalled,
  holds,
  isErasable,
  isForeign,
  isWanted,
  onlyOn,
  podAt,
  podNameOf,
  votersIn,
} from "./evidence.js";
import type { Recipients, StepKind } from "./kind.js";

export interface Reconfiguration {
  readonly kind: "add" | "remove" | "promote" | "demote" | "rename" | "update";
  readonly members: readonly Member[];
}

interface Facts {
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly rules: Rules;
  readonly primary: MemberMongod;
}

const byId = <T extends { id: number }>(all: readonly T[], id?: number): T | undefined =>
  all.find((each) => each.id === id);

const isUp = ({ statuses }: MemberMongod, id: number): boolean =>
  ["primary", "secondary", "arbiter"].includes(String(byId(statuses, id)?.state));

/** The options that a person may have chosen for a member. A vote that the sidecar withholds counts as a vote, with its saved priority. */
function choicesOf({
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

/** Whether the member has an option that its pod does not declare. */
function isSetByHand(member: Member, declared: DeclaredOptions = {}): boolean {
  const { voting, priority, arbiter, hidden, delay, tags, horizons } = choicesOf(member);
  const undeclared = (held: Labels, given: Labels = {}): boolean => Object.keys(held).some((name) => !(name in given));
  if (arbiter || undeclared(tags, declared.tags) || undeclared(horizons, declared.horizons)) return true;
  if ((hidden && !declared.hidden) || (delay > 0 && !declared.delay) || (!voting && declared.voting !== false))
    return true;
  return voting && !hidden && delay === 0 && priority !== (declared.priority ?? 1);
}

function checkRemoval(member: Member, { cluster, primary }: Facts): string[] {
  const podName = podNameOf(member, cluster);
  const pod = cluster.pods.find(({ name }) => name === podName);
  const wanted = podName === undefined || isWanted(podName, cluster);
  const up = isUp(primary, member.id);
  if (isForeign(member, cluster) || (podName === undefined && up)) return ["a foreign member is not removed"];
  return violatedAmong({
    "a healthy, wanted member is not removed": !(up && wanted && !pod?.exclusion),
    "a member with options set by hand is not removed": !(wanted && isSetByHand(member, pod?.options)),
  });
}

function losesNothing(pod: Pod, { mongod, unreplicated }: Probe, { snapshot, primary }: Facts): boolean {
  const { arbiter, discardData = false } = pod.options;
  if (unreplicated?.kind === "none" || arbiter) return true;
  const givenUp = primary.config.members.some(({ tags }) => tags.sidecarGivenUp?.split(",").includes(pod.name));
  if (givenUp && mongod.kind !== "fresh" && !discardData) return false;
  return holds(mongod) ? unreplicated?.kind !== "some" : isErasable(pod, snapshot);
}

/** The invariants for a new member, or for a member that gets a new address. */
function checkAddress(member: Member, isNew: boolean, facts: Facts): string[] {
  const pod = podAt(member, facts.cluster);
  const probe = pod && facts.snapshot.probes.get(pod.name);
  if (!probe?.resolves || pod?.exclusion || ["silent", "stopping", "standalone"].includes(probe.mongod.kind)) {
    return ["a new address belongs to an eligible pod whose mongod answers"];
  }
  const { mongod } = probe;
  const holdsData = holds(mongod) ? mongod.position !== "empty" : mongod.kind === "unauthorized" && mongod.serving;
  const voting = member.votes > 0 && !member.arbiter;
  return violatedAmong({
    "a member holds no other set": !holds(mongod) || mongod.config.setId === facts.primary.config.setId,
    "a new member has no vote": !(isNew && voting),
    "joining erases no data": (!isNew && (holdsData || member.arbiter)) || losesNothing(pod as Pod, probe, facts),
    "a vote does not move to an empty disk": isNew || !voting || holdsData,
  });
}

/**
 * Whether a member that looks foreign is really this pod under an old Service: the member is down, its host has the pod's
 * hostname and namespace, and the pod's mongod has that host in its configuration.
 */
function hasLostItsName(before: Member, pod: Pod | undefined, { snapshot, cluster, primary }: Facts): boolean {
  const [label, , namespace = cluster.naming.namespace] = before.host.toLowerCase().replace(/:\d+$/, "").split(".");
  const mongod = pod && snapshot.probes.get(pod.name)?.mongod;
  const knowsIt = mongod?.kind === "outside" && mongod.config.members.some(({ host }) => host === before.host);
  return knowsIt && label === pod?.hostname && namespace === cluster.naming.namespace && !isUp(primary, before.id);
}

function checkMember(member: Member, facts: Facts): string[] {
  const { config, statuses } = facts.primary;
  const before = byId(config.members, member.id);
  if (!before) return checkAddress(member, true, facts);
  if (JSON.stringify(before) === JSON.stringify(member)) return [];
  const pod = podAt(member, facts.cluster);
  const [own, its] = [statuses.find(({ self }) => self), byId(statuses, member.id)];
  const caughtUp = its?.state === "secondary" && Number(own?.position?.seconds) - Number(its.position?.seconds) <= 2;
  const declares = Object.values({ ...pod?.options, discardData: undefined }).some((option) => option !== undefined);
  const fit = pod !== undefined && !pod.exclusion && caughtUp;
  return violatedAmong({
    "a foreign member is not changed": !isForeign(before, facts.cluster) || hasLostItsName(before, pod, facts),
    "options set by hand are kept": declares || JSON.stringify(choicesOf(before)) === JSON.stringify(choicesOf(member)),
    "only an eligible, caught-up secondary gains a vote": member.votes <= before.votes || fit,
  }).concat(before.host === member.host ? [] : checkAddress(member, false, facts));
}

/**
 * Whether the change leaves a set with an arbiter only one data-bearing voter, although the member that loses its vote is
 * still wanted as a voter.
 */
function losesSecondCopy(members: readonly Member[], { primary, cluster }: Facts): boolean {
  const withData = (all: readonly Member[]): Member[] => votersIn(all).filter(({ arbiter }) => !arbiter);
  const isChosen = (member: Member): boolean =>
    !isWanted(podNameOf(member, cluster) ?? "", cluster) || podAt(member, cluster)?.options.voting === false;
  const lost = withData(primary.config.members).filter(({ id }) => !byId(withData(members), id));
  return members.some(({ arbiter }) => arbiter) && withData(members).length === 1 && !lost.every(isChosen);
}

function checkReconfiguration(members: readonly Member[], facts: Facts): string[] {
  const { primary } = facts;
  const before = primary.config.members;
  const [oldVoters, newVoters] = [votersIn(before), votersIn(members)];
  const differing = [...oldVoters, ...newVoters].filter(
    ({ id }) => byId(oldVoters, id)?.host !== byId(newVoters, id)?.host,
  );
  const counted = newVoters.filter(({ id }) => !byId(primary.statuses, id)?.uncounted);
  const follows = ({ id, arbiter }: Member): boolean =>
    isUp(primary, id) &&
    !hasStalled(id, facts.snapshot) &&
    (!arbiter || Number(byId(primary.statuses, id)?.heardMsAgo) <= 2500);
  const healthy = counted.filter((member) => byId(before, member.id)?.host !== member.host || follows(member));
  return [
    ...checkShape(members),
    ...violatedAmong({
      "the current configuration is committed": primary.committed,
      "at most one voter changes": new Set(differing.map(({ id }) => id)).size <= 1,
      "the new voters have a healthy majority": healthy.length * 2 > counted.length,
      "a majority write is on one member only by a person's choice":
        facts.rules.oneCopyWrites === true || !losesSecondCopy(members, facts),
      "the primary keeps its vote and priority": members.some(
        ({ id, priority }) => byId(primary.statuses, id)?.self && priority > 0,
      ),
    }),
    ...before.filter(({ id }) => !byId(members, id)).flatMap((member) => checkRemoval(member, facts)),
    ...members.flatMap((member) => checkMember(member, facts)),
  ];
}

/** The server accepts any larger version, so only the planned version plus one is a compare-and-swap. */
export function compareAndSwap(
  change: Pick<Reconfigure, "members" | "settings">,
  { target, precondition }: Recipients,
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
    onlyOn("primary", circumstances, (primary) => {
      const { precondition } = circumstances;
      const current = precondition.kind === "primary" && precondition.version === primary.config.version;
      return current
        ? checkReconfiguration(members, { ...circumstances, primary })
        : ["a reconfiguration builds on the primary's version"];
    }),
  send: ({ members }, recipients) => compareAndSwap({ members }, recipients),
};
