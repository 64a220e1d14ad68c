// Whether a set whose mongods have lost their names is the same set on the same volumes, or a copy of it.
import { isIp, parseAddress } from "../core/addresses.js";
import { POD_TAG, sameMember, type Member } from "../core/configuration.js";
import { positionOf } from "../core/mongod.js";
import { splitOrdinal, wantedNames } from "../core/names.js";
import { foundClaims } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { CLAIMS_RULE, unseenClaims } from "../identity/claims.js";
import { isLost, labelOf } from "../identity/renamed.js";

const lastRunOf = ({ mongod }: MemberView): string | undefined =>
  mongod?.kind === "outside" ? mongod.lastRun : undefined;

/** What shows that the volumes are copies. Forcing then starts a new line of history, which a person must choose. */
export function whyCopied({ members, snapshot }: ReplicaSetView): string | undefined {
  const { oldAddresses } = snapshot;
  const [running] = [...oldAddresses].find(([, state]) => state === "member") ?? [];
  if (running) return `${running} still answers as a member`;
  for (const member of members) {
    const twin = members.find(
      (other) => other !== member && lastRunOf(other) && lastRunOf(other) === lastRunOf(member),
    );
    if (twin) return `${member.name} and ${twin.name} hold copies of one volume`;
    const writtenAt = 1000 * (positionOf(member.mongod)?.seconds ?? Infinity);
    const restored = foundClaims(snapshot).find(
      (claim) => claim.restored && claim.createdAt >= writtenAt && member.pod?.claims.includes(claim.name),
    );
    if (restored) return `the claim ${restored.name} was restored from a snapshot or another volume`;
  }
  return undefined;
}

function whyUnaccounted(member: MemberView, { snapshot, config }: ReplicaSetView): string | undefined {
  const { name, entry, pod, mongod, data, outdated, moved } = member;
  const holds = isLost(mongod, config) || (mongod?.kind === "member" && mongod.config.setId === config.setId);
  // A volume keeps its ordinal. One at another may be a former member's, which also holds the newest configuration.
  const [was, is] = [labelOf(entry), name].map((each) => splitOrdinal(each)?.ordinal);
  const mistaken = moved === "elimination" && was !== undefined && was !== is;
  if (!pod || pod.terminating || !holds || mistaken || (!entry.arbiter && data !== "present"))
    return `no running pod shows the volume of ${entry.host}`;
  if (!outdated) return undefined;
  if (!snapshot.probes.get(name)?.resolves) return `the new name of ${name} does not resolve yet`;
  if (!entry.arbiter && !lastRunOf(member)) return `${name} is not shown to have been restarted under a new name`;
  // A pod's old IP seldom answers at all.
  const state = snapshot.oldAddresses.get(entry.host);
  return state === "gone" || isIp(parseAddress(entry.host).name) ? undefined : `${entry.host} may still be running`;
}

/** An untagged IP does not say whose volume it was. This one may be a removed member's, and the member's own have no pod. */
function whyOtherVolumes({ members, cluster, snapshot }: ReplicaSetView): string | undefined {
  const { claims } = snapshot;
  const own = members.flatMap(({ pod }) => pod?.claims ?? []);
  if (claims.kind === "forbidden" && members.length === 1 && own.length > 0)
    return `another volume may hold newer data, and the Role may not read claims to see (its rules need ${CLAIMS_RULE})`;
  const others = foundClaims(snapshot).filter(({ name }) => !own.includes(name));
  const unseen = unseenClaims(others, cluster, snapshot);
  return unseen.length > 0 ? `the claims ${unseen.join(", ")} may hold newer data` : undefined;
}

/** Why it is not proved that every member has only moved, with its own volume. */
export function whyNotRenamed(view: ReplicaSetView): string | undefined {
  const { members, outsiders, cluster, config, snapshot } = view;
  const doubt = members.map((member) => whyUnaccounted(member, view)).find(Boolean);
  if (doubt) return doubt;

  const guessed = members.filter(({ moved }) => moved === "elimination").map(({ entry }) => entry);
  const [first] = guessed;
  if (!first) return undefined;
  const anonymous = (entry: Member): Member => ({ ...entry, id: 0, host: "", tags: { ...entry.tags, [POD_TAG]: "" } });
  if (!guessed.every((entry) => sameMember(anonymous(entry), anonymous(first))))
    return "the members differ, and nothing shows which volume was whose";
  // The pod that was left over might be a former member, and the member's own volume be on another.
  const unseen = [...outsiders.map(({ name }) => name), ...cluster.statefulSets.flatMap(wantedNames)].find(
    (name) => !members.some((member) => member.name === name) && snapshot.probes.get(name)?.mongod.kind !== "fresh",
  );
  if (unseen) return `${unseen} may also hold a volume of ${config.name}`;
  return guessed.some((entry) => labelOf(entry) === "") ? whyOtherVolumes(view) : undefined;
}

/** No member is at an address of its pod, so no mongod here is in touch with the set that wrote the volumes. */
export const isUnderNewNames = ({ members }: ReplicaSetView): boolean =>
  members.every(({ pod, outdated, data }) => !pod || outdated || data === "empty");
