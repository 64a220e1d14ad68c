// The safety rules for a forced reconfiguration (replSetReconfig with force: true).
import type { Configuration, Member } from "../../core/configuration.js";
import type { Mongod } from "../../core/mongod.js";
import type { Cluster, GivenUpMark, VolumeClaim } from "../../core/pod.js";
import type { Snapshot } from "../../core/snapshot.js";
import type { Stamp } from "../../core/stamp.js";
import {
  violatedAmong,
  checkMemberList,
  claimsIn,
  hasConfiguration,
  looksLikeIp,
  markedVersions,
  podAt,
  podNameOf,
  votersIn,
} from "./evidence.js";
import type { InvariantInputs } from "./kind.js";

export interface Force<Kind> {
  readonly kind: Kind;
  readonly members: readonly Member[];
  /** The newest configuration version that any surviving member holds. */
  readonly version: number;
  /**
   * If true, the forced configuration gets a version above any that another pod's sidecar may have forced from the same starting
   * version, so that this configuration wins.
   */
  readonly outranks?: boolean;
  /**
   * Set when the forced reconfiguration drops pods from the set. Their volume claims first get an annotation that marks them as dropped
   * (the given-up annotation), and the new configuration's version is taken from that annotation.
   */
  readonly marking?: {
    readonly namespace: string;
    readonly claims: readonly VolumeClaim[];
    readonly mark: GivenUpMark;
    /**
     * The pods in which a person could run a second `recover` command at the same time. If this command fails, their mongods are
     * checked for a configuration that the other command has forced.
     */
    readonly survivors: readonly string[];
  };
}

function showsPrimary(mongod: Mongod): boolean {
  if (mongod.kind === "unauthorized") return mongod.seesPrimary === true;
  return mongod.kind === "member" && mongod.statuses.some(({ state }) => state === "primary");
}

/** Compares configurations by term, then by version. A forced configuration has no term, and is compared by version alone. */
const isNewer = (left: Configuration, right: Configuration): boolean =>
  ((left.term !== undefined && right.term !== undefined && left.term - right.term) || left.version - right.version) > 0;

const voterIdsOf = (members: readonly Member[]): string =>
  votersIn(members)
    .map(({ id }) => id)
    .join();

const hasUnknownData = (mongod?: Mongod): boolean =>
  !mongod ||
  (mongod.kind === "silent" && !mongod.emptyVolume) ||
  mongod.kind === "stopping" ||
  (mongod.kind === "unauthorized" && !mongod.empty);

const stampOn = (mongod?: Mongod): Stamp | undefined => (mongod?.kind === "outside" ? mongod.stamp : undefined);

/**
 * Whether the volumes are copies: a member's old address still answers as a member, or the identity stamps in two volumes have the
 * same volume id.
 */
function areCopies({ probes, oldAddresses }: Snapshot): boolean {
  const ids = [...probes.values()].flatMap(({ mongod }) => stampOn(mongod)?.volumeId ?? []);
  return new Set(ids).size < ids.length || [...oldAddresses.values()].includes("member");
}

/**
 * Whether the pod at a member's new address has that member's volume. The proof is the volume's identity stamp, which records its set
 * and member. A volume without a stamp is accepted only in a set with one member, one pod and no other volume.
 */
function hasOwnVolume(old: Member, members: readonly Member[], snapshot: Snapshot, cluster: Cluster): boolean {
  const pod = members.flatMap((member) => (member.id === old.id ? (podAt(member, cluster) ?? []) : []))[0];
  const stamp = stampOn(snapshot.probes.get(pod?.name ?? "")?.mongod);
  if (old.arbiter || !pod || stamp) return old.arbiter || (stamp?.memberId === old.id && stamp.host === old.host);
  const onlyClaim = claimsIn(snapshot).every(({ name, bound }) => !bound || pod.claims.includes(name));
  const allSeen = pod.claims.length > 0 ? snapshot.claims.kind === "known" && onlyClaim : !pod.unclaimedStorage;
  return members.length === 1 && cluster.pods.length === 1 && allSeen;
}

/**
 * The safety rules that the forced reconfiguration would break. `giveUp` lists the pods that a person agrees to drop from the set, and
 * is passed only by the `recover` command.
 */
export function checkForce(
  change: Force<string>,
  { snapshot, cluster, policy }: InvariantInputs,
  giveUp?: readonly string[],
): string[] {
  const { local, probes, self, oldAddresses } = snapshot;
  const { members, version } = change;
  if (!hasConfiguration(local)) return ["only a pod that holds the set forces a configuration"];
  const { setId, name: setName } = local.config;
  const ofThisSet = [...probes].filter(([, { mongod }]) =>
    hasConfiguration(mongod)
      ? mongod.config.setId === setId
      : mongod.kind === "unauthorized" && mongod.setName === setName,
  );
  let newest = local.config;
  for (const [, { mongod }] of ofThisSet)
    if (hasConfiguration(mongod) && isNewer(mongod.config, newest)) newest = mongod.config;
  const heldBy = (voter: Member): Configuration | undefined => {
    const mongod = ofThisSet.find(([name]) => name === podNameOf(voter, cluster))?.[1].mongod;
    if (!hasConfiguration(mongod)) return undefined;
    return voter.arbiter || typeof mongod.position === "object" ? mongod.config : undefined;
  };
  const holdsSameVoters = (voter: Member): boolean => {
    const held = heldBy(voter);
    return held !== undefined && voterIdsOf(held.members) === voterIdsOf(newest.members);
  };
  const voters = votersIn(members);
  const movedMembers = newest.members.filter(({ id, host }) =>
    members.some((each) => each.id === id && each.host !== host),
  );
  const byMajority =
    movedMembers.every((old) => old.arbiter || podNameOf(old, cluster)) &&
    voters.filter(holdsSameVoters).length * 2 > voters.length;
  const byAll =
    voters.every(heldBy) &&
    movedMembers.every((old) => hasOwnVolume(old, members, snapshot, cluster)) &&
    movedMembers.every((old) => looksLikeIp(old.host) || oldAddresses.get(old.host) === "gone");
  const keepsVotersSafely = voterIdsOf(members) === voterIdsOf(newest.members) && (byMajority || byAll);
  const kept = members.map((member) => podNameOf(member, cluster));
  const droppedWhileRunning = cluster.pods.filter(
    ({ name, alive }) => alive && hasUnknownData(probes.get(name)?.mongod) && !kept.includes(name),
  );
  const primarySeen = showsPrimary(local) || ofThisSet.some(([, { mongod }]) => showsPrimary(mongod));
  const voterPods = voters.flatMap((voter) => podNameOf(voter, cluster) ?? []);
  const noOtherForceCanWin =
    (change.outranks === true && voterPods[0] === self) ||
    !voterPods.some((name) => hasUnknownData(probes.get(name)?.mongod));
  const isRestore =
    policy.recovery === "restore" &&
    ofThisSet.every(([, { mongod }]) => mongod.kind === "outside") &&
    members.every(({ host }) => newest.members.every((old) => old.host !== host));
  const mayLoseWrites = giveUp !== undefined || policy.recovery === "available" || isRestore;
  const marks = markedVersions(setId, snapshot);
  const forcedVersion = change.marking?.mark.before ?? version;
  return checkMemberList(members).concat(
    violatedAmong({
      "a forced reconfiguration does not revive a configuration that was given up by the recover command":
        marks.every((before) => forcedVersion >= before) && snapshot.claims.kind !== "unknown",
      "nothing is forced in manual recovery": giveUp !== undefined || policy.recovery !== "manual",
      "nothing is forced while a primary is in sight": !primarySeen,
      "a forced reconfiguration builds on the newest configuration": version === newest.version,
      "a forced reconfiguration keeps the voters, and a majority of them hold a configuration with those same voters":
        keepsVotersSafely || mayLoseWrites,
      "only a person starts a set from copies of its volumes": !areCopies(snapshot) || mayLoseWrites,
      "the set that was copied is not told of a forced reconfiguration": members.every(
        ({ host }) => oldAddresses.get(host) !== "member",
      ),
      "while a voter is silent, only the first voter forces, with a version above any that the silent voter may hold":
        noOtherForceCanWin || mayLoseWrites,
      "a running pod is given up only by name, in the recover command":
        keepsVotersSafely || droppedWhileRunning.every(({ name }) => giveUp?.includes(name)),
    }),
  );
}
