// The invariants, checked on every step before it is taken. This file imports no logic from the planner,
// so that one mistake cannot be in both.
import type { Cluster, Pod } from "../discovery/types.js";
import type { Force, Member, MemberMongod, Reconfiguration, Rules, Snapshot, Step } from "./types.js";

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

/** A name outside this namespace's services cannot be one of our pods. */
function isPlainlyForeign({ host }: Member, { naming }: Cluster): boolean {
  const namespace = host
    .toLowerCase()
    .replace(/\.?:\d+$/, "")
    .split(".")[2];
  return !looksLikeIp(host) && namespace !== undefined && namespace !== naming.namespace;
}

/** Everything about a member that a person may have chosen. A withheld vote and its priority are on loan. */
function choicesOf({ votes, priority, arbiter, hidden, delay, tags, horizons }: Member): string {
  const loan = tags.sidecarPriority;
  const own = Object.entries(tags).filter(([name]) => !["sidecarPod", "sidecarPriority", "sidecarZone"].includes(name));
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
    ];
  }
  const status = local.statuses.find(({ id }) => id === after.id);
  const lag =
    (local.statuses.find(({ self }) => self)?.position?.seconds ?? Infinity) - (status?.position?.seconds ?? 0);
  const declares = Object.values(pod?.options ?? {}).some((option) => option !== undefined);
  const moved = before.host !== after.host;
  return [
    [!isPlainlyForeign(before, cluster), "a foreign member is not changed"],
    [declares || choicesOf(before) === choicesOf(after), "options set by hand are kept"],
    [!moved || admissible, "a new address belongs to an eligible pod whose mongod answers"],
    [!moved || after.votes === 0 || after.arbiter || mongod?.kind !== "fresh", "a vote does not move to an empty disk"],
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
  const healthy = counted.filter(
    ({ id, host }) =>
      byId(before, id)?.host !== host ||
      local.statuses.some((status) => status.id === id && ["primary", "secondary", "arbiter"].includes(status.state)),
  );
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
    [
      before.every((member) => byId(members, member.id) || !isPlainlyForeign(member, cluster)),
      "a foreign member is not removed",
    ],
    ...changed.flatMap((member) => memberChange(byId(before, member.id), member, snapshot, cluster, local)),
  ];
}

function force({ members, version }: Force, { local, probes }: Snapshot, rules: Rules): Invariant[] {
  const setId = "config" in local ? local.config.setId : undefined;
  const holders = [...probes.values()].flatMap(({ mongod }) =>
    "config" in mongod && mongod.config.setId === setId ? [mongod] : [],
  );
  // Two primaries, one after the other, can each write the same version. The later term's is the one that counts.
  const rivals = holders.map(({ config }) => config).filter((config) => config.version === version);
  const [base] = rivals.sort((a, b) => (b.term ?? 0) - (a.term ?? 0));
  const ids = (all: readonly Member[] = []): string =>
    votersIn(all)
      .map(({ id }) => id)
      .join();
  const holding = rivals.filter(({ term }) => term === base?.term).length;
  const primarySeen = [local, ...holders].some(
    (mongod) => mongod.kind === "member" && mongod.statuses.some(({ state }) => state === "primary"),
  );
  const provable = ids(members) === ids(base?.members) && holding * 2 > votersIn(members).length;
  return [
    ...shape(members),
    [rules.recovery !== "manual", "nothing is forced in manual recovery"],
    [!primarySeen, "nothing is forced while a primary is in sight"],
    [
      provable || rules.recovery === "available",
      "a force keeps the voters, and a majority of them hold its configuration",
    ],
  ];
}

function invariantsOf(step: Step, snapshot: Snapshot, rules: Rules): Invariant[] {
  const { cluster, local, self, probes } = snapshot;
  if (cluster.kind === "unknown") return [[false, "nothing changes while the pods are unknown"]];
  const eligible = (podName: string): boolean =>
    cluster.pods.some(({ name, exclusion }) => name === podName && !exclusion);
  if (step.kind === "force") return force(step, snapshot, rules);
  if (step.kind === "initiate") {
    return [
      [local.kind === "fresh" && eligible(self), "only an eligible pod with a fresh mongod initiates"],
      [[...probes.values()].every(({ mongod }) => !("config" in mongod)), "no pod holds a configuration"],
      [rules.bootstrap !== "never", "bootstrap is allowed"],
    ];
  }
  if (local.kind !== "member" || !local.statuses.some((status) => status.self && status.state === "primary")) {
    return [[false, "only the primary's sidecar acts"]];
  }
  if (step.kind === "handover") return [[eligible(step.successor), "the successor is eligible"]];
  return "members" in step ? reconfiguration(step, snapshot, cluster, local) : [];
}

/** The invariants that the step would break. */
export function check(step: Step, snapshot: Snapshot, rules: Rules): string[] {
  return invariantsOf(step, snapshot, rules).flatMap(([holds, statement]) => (holds ? [] : [statement]));
}
