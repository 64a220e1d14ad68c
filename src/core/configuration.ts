// The replica set's configuration, and the member tags in which the sidecar keeps its state.
import { isIp, parseAddress } from "./addresses.js";
import type { SetSettings } from "./declared.js";
import type { Labels, Pod } from "./pod.js";

export interface Member {
  readonly id: number;
  readonly host: string;
  readonly votes: number;
  readonly priority: number;
  readonly arbiter: boolean;
  readonly hidden: boolean;
  readonly delay: number;
  readonly tags: Labels;
  readonly horizons: Labels;
}

export interface Configuration {
  readonly name: string;
  readonly setId: string;
  readonly version: number;
  /** The election term in which the configuration was written. A configuration that was written by a forced reconfiguration has no term. */
  readonly term?: number;
  readonly members: readonly Member[];
  readonly settings?: SetSettings;
}

export const POD_TAG = "sidecarPod";
export const PRIORITY_TAG = "sidecarPriority";
export const ZONE_TAG = "sidecarZone";
export const GIVEN_UP_TAG = "sidecarGivenUp";
export const MAX_VOTERS = 7;
export const MAX_MEMBERS = 50;
const MAX_MEMBER_ID = 255;

/** The `_id` for a new member. Ids count upwards, so that a departed member's id is not soon reused. */
export function unusedId(members: readonly Member[]): number {
  const ids = members.map(({ id }) => id);
  let id = (Math.max(...ids) + 1) % (MAX_MEMBER_ID + 1);
  while (ids.includes(id)) id = (id + 1) % (MAX_MEMBER_ID + 1);
  return id;
}

export function plainMember(id: number, host: string): Member {
  return { id, host, votes: 1, priority: 1, arbiter: false, hidden: false, delay: 0, tags: {}, horizons: {} };
}

function without(tags: Labels, ...names: string[]): Labels {
  return Object.fromEntries(Object.entries(tags).filter(([name]) => !names.includes(name)));
}

const sameLabels = (left: Labels, right: Labels): boolean =>
  Object.keys({ ...left, ...right }).every((name) => left[name] === right[name]);

export function sameMember(left: Member, right: Member): boolean {
  const fields = ["id", "host", "votes", "priority", "arbiter", "hidden", "delay"] as const;
  const labels = sameLabels(left.tags, right.tags) && sameLabels(left.horizons, right.horizons);
  return labels && fields.every((field) => left[field] === right[field]);
}

export const horizonNames = (horizons: Labels = {}): string => Object.keys(horizons).sort().join(", ");

/**
 * Whether the sidecar has taken away the member's vote, which the member's sidecarPriority tag records. A non-voter without that tag
 * is taken to be a person's choice, and is never given a vote.
 */
export const isWithheld = (member: Member): boolean => member.votes === 0 && PRIORITY_TAG in member.tags;

/** The member's priority or, while the sidecar has taken its vote away, the saved priority that the member gets back with the vote. */
export function priorityOf(member: Member): number {
  const saved = member.tags[PRIORITY_TAG];
  if (saved === undefined || member.priority > 0) return member.priority;
  if (member.hidden || member.delay > 0) return 0;
  return Number(saved) >= 0 && Number(saved) <= 1000 ? Number(saved) : 1;
}

export function withhold(member: Member): Member {
  return { ...member, votes: 0, priority: 0, tags: { ...member.tags, [PRIORITY_TAG]: String(priorityOf(member)) } };
}

export function withVote(member: Member): Member {
  return { ...member, votes: 1, priority: priorityOf(member), tags: without(member.tags, PRIORITY_TAG) };
}

/**
 * Gives the member a new `host`. A member that is addressed by IP also gets the sidecarPod tag, which names its pod. An
 * arbiter does not, because MongoDB allows no tags on an arbiter.
 */
export function withHost(member: Member, host: string, podName: string): Member {
  const tagged = isIp(parseAddress(host).name) && !member.arbiter;
  if (host === member.host && member.tags[POD_TAG] === (tagged ? podName : undefined)) return member;
  return { ...member, host, tags: tagged ? { ...member.tags, [POD_TAG]: podName } : without(member.tags, POD_TAG) };
}

/**
 * Updates a member with the options (priority, hidden and so on) and the zone that its pod's labels and annotations ask for. This may
 * take the member's vote away, but never gives a vote.
 */
export function withDeclared(member: Member, { options, zone }: Pod): Member {
  const hasRegainedVote = member.votes > 0 && PRIORITY_TAG in member.tags;
  if (!hasRegainedVote && zone === undefined && Object.keys(options).length === 0) return member;
  const horizons = options.horizons ?? member.horizons;
  if (member.arbiter) return { ...member, horizons };
  const hidden = options.hidden ?? member.hidden;
  const delay = options.delay ?? member.delay;
  const voting = options.voting ?? (member.votes > 0 || isWithheld(member));
  const priority = hidden || delay > 0 || !voting ? 0 : (options.priority ?? priorityOf(member));
  const ownTags = PRIORITY_TAG in member.tags ? without(member.tags, PRIORITY_TAG) : member.tags;
  const tags = options.tags || zone ? { ...ownTags, ...options.tags, ...(zone && { [ZONE_TAG]: zone }) } : ownTags;
  const declared = { ...member, hidden, delay, priority, tags, horizons, votes: voting ? 1 : 0 };
  return voting && member.votes === 0 ? withhold(declared) : declared;
}

export function memberFor(pod: Pod, id: number, host: string): Member {
  const plain = plainMember(id, host);
  const member = pod.options.arbiter ? { ...plain, arbiter: true, priority: 0 } : plain;
  return withDeclared(withHost(member, host, pod.name), pod);
}

/**
 * Whether a person has set options of the member, such as its priority or tags, directly in MongoDB and not by pod annotations.
 * Removing the member and adding its pod again would lose those options.
 */
export function isHandSet(member: Member, pod?: Pod): boolean {
  if (member.arbiter) return true;
  const withoutSidecarState = (each: Member): Member => {
    const restored = PRIORITY_TAG in each.tags ? withVote(each) : each;
    return { ...restored, tags: without(restored.tags, POD_TAG, ZONE_TAG, GIVEN_UP_TAG) };
  };
  const expected = pod ? memberFor(pod, member.id, member.host) : plainMember(member.id, member.host);
  return !sameMember(withoutSidecarState(member), withoutSidecarState(expected));
}

/**
 * The pods that a forced reconfiguration dropped from the set, as the `recover` command does, and that have not been added since. They may
 * hold writes that the set lacks.
 */
export function givenUpIn(members: readonly Member[]): string[] {
  return [...new Set(members.flatMap(({ tags }) => tags[GIVEN_UP_TAG]?.split(",") ?? []))];
}

/**
 * Writes the list of pods that the `recover` command dropped into the sidecarGivenUp tag of every member, so that the list outlasts the
 * removal of any one member. Arbiters, and members that run outside the set's pods, get no tag.
 */
export function withGivenUp(members: readonly Member[], names: string[], foreignIds: number[]): Member[] {
  return members.map((member) => {
    if (member.arbiter || foreignIds.includes(member.id)) return member;
    const tags = without(member.tags, GIVEN_UP_TAG);
    return { ...member, tags: names.length > 0 ? { ...tags, [GIVEN_UP_TAG]: names.join() } : tags };
  });
}

export function replace(members: readonly Member[], changed: Member): Member[] {
  return members.map((member) => (member.id === changed.id ? changed : member));
}

/** Orders configurations as MongoDB does: by term, then by version; by version alone if either was forced. */
export function compareConfigurations(left: Configuration, right: Configuration): number {
  const terms = left.term === undefined || right.term === undefined ? 0 : left.term - right.term;
  return terms || left.version - right.version;
}

/**
 * Whether MongoDB's implicit default write concern is w: 1 for these members. That is so when the set has an arbiter, and the
 * data-bearing voters are no more than a majority of all voters.
 */
export function defaultsToW1(members: readonly Member[]): boolean {
  const voters = members.filter(({ votes }) => votes > 0);
  const withData = voters.filter(({ arbiter }) => !arbiter).length;
  return withData < voters.length && withData <= Math.floor(voters.length / 2) + 1;
}

/**
 * Whether the member is hidden and has no vote. No client reads from such a member or waits for it, so the backup service can lock it with
 * `fsync` to copy its files.
 */
export const mayBeLockedForBackup = ({ hidden, votes }: Member): boolean => hidden && votes === 0;
