// The invariants, checked on every step before it is taken. This file imports no logic from the planner,
// so that one mistake cannot be in both.
import type { Cluster, Pod } from "../discovery/types.js";
import type {
  Configuration,
  Force,
  Member,
  MemberMongod,
  Mongod,
  Reconfiguration,
  Rules,
  Snapshot,
  Step,
} from "./types.js";

type Invariant = readonly [holds: boolean, statement: string];

const votersIn = (members: readonly Member[]): Member[] => members.filter(({ votes }) => votes > 0);
const byId = (members: readonly Member[], id: number): Member | undefined => members.find((member) => member.id === id);
const looksLikeIp = (host: string): boolean => /^(\[|[\d.]+:)/.test(host);

function podAt({ host }: Member, { pods }: Cluster): Pod | undefined {
  const label = host.toLowerCase().split(/[.:]/)[0];
  const at = (pod: Pod): boolean =>
    looksLikeIp(host)
      ? pod.ips.some((ip) => host === `${ip}:${pod.port}` || host === `[${ip}]:${pod.port}`)
      : pod.hostname === label;
  return pods.find((pod) => at(pod) && !pod.exclusion) ?? pods.find(at);
}

const familyOf = (podName: string): string => podName.replace(/-\d+$/, "");

/** The name of the pod of ours, present or not, that the member stands for. */
function podNameOf(member: Member, cluster: Cluster): string | undefined {
  const { pods, statefulSets, naming } = cluster;
  if (looksLikeIp(member.host)) return podAt(member, cluster)?.name ?? member.tags.sidecarPod;
  const [label = "", service, namespace = naming.namespace] = member.host
    .toLowerCase()
    .replace(/\.?:\d+$/, "")
    .split(".");
  if (service !== undefined && namespace !== naming.namespace) return undefined;
  const families = [...statefulSets.map(({ name }) => name), ...pods.map(({ name }) => familyOf(name))];
  return podAt(member, cluster)?.name ?? (families.includes(familyOf(label)) ? label : undefined);
}

const isForeign = (member: Member, cluster: Cluster): boolean =>
  !looksLikeIp(member.host) && member.host.includes(".") && podNameOf(member, cluster) === undefined;

/** Only what Kubernetes shows outright: a pod that exists and is not retired, or one in a StatefulSet's range. */
function isWanted(podName: string | undefined, { pods, statefulSets }: Cluster): boolean {
  if (podName === undefined) return false;
  const pod = pods.find(({ name }) => name === podName);
  const ordinal = Number(podName.slice(familyOf(podName).length + 1));
  const set = statefulSets.find(({ name }) => name === familyOf(podName));
  if (pod) return pod.exclusion !== "retired";
  return set !== undefined && ordinal >= set.firstOrdinal && ordinal < set.firstOrdinal + set.replicas;
}

const isUp = ({ statuses }: MemberMongod, memberId: number): boolean =>
  statuses.some(({ id, state }) => id === memberId && ["primary", "secondary", "arbiter"].includes(state));

/** Whether the member has an option that its pod does not declare. */
function isSetByHand(member: Member, pod?: Pod): boolean {
  const options = pod?.options ?? {};
  const loan = member.tags.sidecarPriority;
  const voting = member.votes > 0 || loan !== undefined;
  const priority = member.priority || Number(loan ?? 0);
  const passive = member.hidden || member.delay > 0 || !voting;
  return (
    member.arbiter ||
    (member.hidden && !options.hidden) ||
    (member.delay > 0 && !options.delay) ||
    (!voting && options.voting !== false) ||
    (!passive && priority !== (options.priority ?? 1)) ||
    Object.keys(member.tags).some((name) => !/^sidecar[A-Z]/.test(name) && options.tags?.[name] === undefined) ||
    Object.keys(member.horizons).some((name) => options.horizons?.[name] === undefined)
  );
}

function removal(member: Member, cluster: Cluster, local: MemberMongod): Invariant[] {
  const podName = podNameOf(member, cluster);
  const pod = cluster.pods.find(({ name }) => name === podName);
  const wanted = isWanted(podName, cluster);
  const up = isUp(local, member.id);
  return [
    [!isForeign(member, cluster) && (podName !== undefined || !up), "a foreign member is not removed"],
    [!(up && wanted && !pod?.exclusion), "a healthy, wanted member is not removed"],
    [
      !((wanted || podName === undefined) && isSetByHand(member, pod)),
      "a member with options set by hand is not removed",
    ],
  ];
}

function losesNothing(pod: Pod, { probes, claims }: Snapshot, { members }: Configuration): boolean {
  const { mongod, surplus } = probes.get(pod.name) ?? {};
  if (surplus?.kind === "none" || pod.options.arbiter) return true;
  if (mongod && "config" in mongod) {
    const givenUp = members.some(({ tags }) => tags.sidecarGivenUp?.split(",").includes(pod.name));
    return surplus?.kind !== "some" && (!givenUp || pod.options.discardData === true);
  }
  const found = claims?.kind === "known" ? claims.found : [];
  const made = found.filter((claim) => claim.provisioned && !claim.restored && pod.createdAt - claim.createdAt <= 2000);
  const isNew = pod.claims.length > 0 && pod.claims.every((name) => made.some((claim) => claim.name === name));
  return isNew || pod.options.discardData === true;
}

/** Everything about a member that a person may have chosen. A withheld vote and its priority are on loan. */
function choicesOf({ votes, priority, arbiter, hidden, delay, tags, horizons }: Member): string {
  const loan = tags.sidecarPriority;
  const own = Object.entries(tags).filter(([name]) => !/^sidecar[A-Z]/.test(name));
  const chosenPriority = hidden || delay > 0 ? 0 : priority || Number(loan ?? 0);
  return JSON.stringify([votes > 0 || loan !== undefined, chosenPriority, arbiter, hidden, delay, own, horizons]);
}

function shape(members: readonly Member[]): Invariant[] {
  const voters = votersIn(members).length;
  return [
    [members.length <= 50, "a set has at most 50 members"],
    [voters >= 1 && voters <= 7, "a set has one to seven voters"],
    [new Set(members.map(({ id }) => id)).size === members.length, "ids are distinct"],
    [new Set(members.map(({ host }) => host)).size === members.length, "hosts are distinct"],
    [members.every(({ votes, priority }) => votes > 0 || priority === 0), "a non-voter has priority 0"],
  ];
}

function memberChange(
  before: Member | undefined,
  after: Member,
  snapshot: Snapshot,
  cluster: Cluster,
  local: MemberMongod,
): Invariant[] {
  const pod = podAt(after, cluster);
  const eligible = pod !== undefined && !pod.exclusion;
  const probe = pod && snapshot.probes.get(pod.name);
  const mongod = probe?.mongod;
  const answers =
    probe?.resolves === true && mongod !== undefined && !["silent", "stopping", "standalone"].includes(mongod.kind);
  const admissible = eligible && answers && !("config" in mongod && mongod.config.setId !== local.config.setId);
  if (!before) {
    return [
      [admissible, "a new member is an eligible pod whose mongod answers and shows no other set"],
      [after.votes === 0 || after.arbiter, "a new member has no vote"],
      [!pod || losesNothing(pod, snapshot, local.config), "joining erases no data"],
    ];
  }
  const status = local.statuses.find(({ id }) => id === after.id);
  const lag =
    (local.statuses.find(({ self }) => self)?.position?.seconds ?? Infinity) - (status?.position?.seconds ?? 0);
  const declares = Object.values(pod?.options ?? {}).some((option) => option !== undefined);
  const moved = before.host !== after.host;
  const holdsData =
    mongod !== undefined &&
    ("config" in mongod ? mongod.position !== "empty" : mongod.kind === "locked" && mongod.serving);
  return [
    [!isForeign(before, cluster), "a foreign member is not changed"],
    [declares || choicesOf(before) === choicesOf(after), "options set by hand are kept"],
    [!moved || admissible, "a new address belongs to an eligible pod whose mongod answers"],
    [!moved || after.votes === 0 || after.arbiter || holdsData, "a vote does not move to an empty disk"],
    [
      after.votes <= before.votes || (eligible && status?.state === "secondary" && lag <= 2),
      "only an eligible, caught-up secondary gains a vote",
    ],
  ];
}

function reconfiguration(
  { members }: Reconfiguration,
  snapshot: Snapshot,
  cluster: Cluster,
  local: MemberMongod,
): Invariant[] {
  const before = local.config.members;
  const voterKeys = (all: readonly Member[]): string[] => votersIn(all).map(({ id, host }) => `${id} ${host}`);
  const [oldKeys, newKeys] = [voterKeys(before), voterKeys(members)];
  const differing = [
    ...oldKeys.filter((key) => !newKeys.includes(key)),
    ...newKeys.filter((key) => !oldKeys.includes(key)),
  ];
  const counted = votersIn(members).filter(
    ({ id }) => !local.statuses.some((status) => status.id === id && status.uncounted),
  );
  const healthy = counted.filter(({ id, host }) => byId(before, id)?.host !== host || isUp(local, id));
  const primary = byId(members, local.statuses.find(({ self }) => self)?.id ?? -1);
  const changed = members.filter((member) => JSON.stringify(member) !== JSON.stringify(byId(before, member.id)));
  return [
    ...shape(members),
    [local.committed, "the current configuration is committed"],
    [new Set(differing.map((key) => key.split(" ")[0])).size <= 1, "at most one voter changes"],
    [healthy.length * 2 > counted.length, "the new voters have a healthy majority"],
    [
      primary !== undefined && primary.votes > 0 && primary.priority > 0,
      "the primary keeps its seat, vote and priority",
    ],
    ...before.filter(({ id }) => !byId(members, id)).flatMap((member) => removal(member, cluster, local)),
    ...changed.flatMap((member) => memberChange(byId(before, member.id), member, snapshot, cluster, local)),
  ];
}

const seesPrimary = (mongod: Mongod): boolean =>
  mongod.kind === "member"
    ? mongod.statuses.some(({ state }) => state === "primary")
    : mongod.kind === "locked" && mongod.seesPrimary === true;

/** By term, then version. A forced configuration has no term, and goes by its version alone. */
const isNewer = (left: Configuration, right: Configuration): boolean =>
  ((left.term !== undefined && right.term !== undefined && left.term - right.term) || left.version - right.version) > 0;

function force(
  { members, version, giveUp }: Force,
  { local, probes }: Snapshot,
  cluster: Cluster,
  rules: Rules,
): Invariant[] {
  if (!("config" in local)) return [[false, "only a pod that holds the set forces"]];
  const holders = [...probes].flatMap(([name, { mongod }]) =>
    "config" in mongod && mongod.config.setId === local.config.setId ? [{ name, mongod }] : [],
  );
  const newest = holders.reduce(
    (base, { mongod }) => (isNewer(mongod.config, base) ? mongod.config : base),
    local.config,
  );
  const voters = votersIn(members);
  const backers = voters.filter((voter) =>
    holders.some(
      ({ name, mongod }) =>
        name === podNameOf(voter, cluster) &&
        !isNewer(newest, mongod.config) &&
        (voter.arbiter || typeof mongod.position === "object"),
    ),
  );
  const sameVoters =
    voters.map(({ id }) => id).join() ===
    votersIn(newest.members)
      .map(({ id }) => id)
      .join();
  const provable = sameVoters && backers.length * 2 > voters.length;
  const locked = [...probes.values()].flatMap(({ mongod }) =>
    mongod.kind === "locked" && mongod.setName === newest.name ? [mongod] : [],
  );
  const unheard = cluster.pods.filter(({ name, alive }) => {
    const mongod = probes.get(name)?.mongod;
    const mute =
      !mongod || mongod.kind === "silent" || mongod.kind === "stopping" || (mongod.kind === "locked" && !mongod.empty);
    return alive && mute && !members.some((member) => podNameOf(member, cluster) === name);
  });
  return [
    ...shape(members),
    [giveUp !== undefined || rules.recovery !== "manual", "nothing is forced in manual recovery"],
    [
      ![local, ...locked, ...holders.map(({ mongod }) => mongod)].some(seesPrimary),
      "nothing is forced while a primary is in sight",
    ],
    [version === newest.version, "a force builds on the newest configuration"],
    [
      provable || giveUp !== undefined || rules.recovery === "available",
      "a force keeps the voters, and a majority of them hold its configuration",
    ],
    [
      provable || unheard.every(({ name }) => giveUp?.includes(name)),
      "a pod that may be running is given up only by name",
    ],
  ];
}

function initiation({ local, self, probes, claims }: Snapshot, { pods }: Cluster, rules: Rules): Invariant[] {
  const isFresh = ({ name }: Pod): boolean => probes.get(name)?.mongod.kind === "fresh";
  const unseen = (claims?.kind === "known" ? claims.found : []).filter((claim) => {
    const users = pods.filter((pod) => pod.claims.includes(claim.name) || claim.name.endsWith(`-${pod.name}`));
    const unused =
      !claim.restored && (!claim.bound || users.some((pod) => !pod.started && pod.createdAt - claim.createdAt <= 2000));
    return !unused && !users.some(isFresh);
  });
  const unread = claims ? claims.kind === "unknown" : pods.some((pod) => pod.claims.length > 0);
  return [
    [
      local.kind === "fresh" && pods.some(({ name, exclusion }) => name === self && !exclusion),
      "only an eligible pod with a fresh mongod initiates",
    ],
    [[...probes.values()].every(({ mongod }) => !("config" in mongod)), "no pod holds a configuration"],
    [
      pods.every((pod) => isFresh(pod) || !(rules.bootstrap === "eager" ? pod.running : pod.started)),
      "every pod that has started shows a fresh mongod",
    ],
    [unseen.length === 0 && !unread, "every volume claim is accounted for"],
    [rules.bootstrap !== "never", "bootstrap is allowed"],
  ];
}

function invariantsOf(step: Step, snapshot: Snapshot, rules: Rules): Invariant[] {
  const { cluster, local, self } = snapshot;
  if (cluster.kind === "unknown") return [[false, "nothing changes while the pods are unknown"]];
  // Pausing stops the sidecar, not a person's command.
  if (step.kind === "force" && step.giveUp) return force(step, snapshot, cluster, rules);
  const { statefulSets, pods } = cluster;
  if (statefulSets.some(({ pause }) => pause)) return [[false, "nothing changes while paused"]];
  if (statefulSets.length > 0 && statefulSets.every(({ replicas }) => replicas === 0)) {
    return [[false, "nothing changes while every StatefulSet is at zero"]];
  }
  if (step.kind === "force") return force(step, snapshot, cluster, rules);
  if (step.kind === "initiate") return initiation(snapshot, cluster, rules);
  if (local.kind !== "member" || !local.statuses.some((status) => status.self && status.state === "primary")) {
    return [[false, "only the primary's sidecar acts"]];
  }
  if (step.kind === "handover") {
    const successor = pods.find(({ name }) => name === step.successor);
    const fits =
      successor !== undefined &&
      (!successor.exclusion || (isWanted(successor.name, cluster) && !isWanted(self, cluster)));
    return [[fits, "the successor is eligible, or outlasts a retired primary"]];
  }
  return "members" in step ? reconfiguration(step, snapshot, cluster, local) : [];
}

/** The invariants that the step would break. */
export function check(step: Step, snapshot: Snapshot, rules: Rules): string[] {
  return invariantsOf(step, snapshot, rules).flatMap(([holds, statement]) => (holds ? [] : [statement]));
}
