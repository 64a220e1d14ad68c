// What a mongod reports about itself and its replica set, as plain values, with functions that answer questions about those reports.
import { compareConfigurations, type Configuration } from "./configuration.js";
import type { Stamp } from "./stamp.js";

/** A position in the oplog: MongoDB's optime. */
export interface Position {
  readonly term: number;
  readonly seconds: number;
  readonly increment: number;
}

export const MEMBER_STATES = ["primary", "secondary", "arbiter", "syncing", "recovering", "starting", "down"] as const;
export type MemberState = (typeof MEMBER_STATES)[number];

/** One member as one mongod sees it: an entry of `members` in `replSetGetStatus`. */
export interface MemberStatus {
  readonly id: number;
  readonly state: MemberState;
  readonly self: boolean;
  readonly position?: Position;
  /** The member's newest write that is on disk (`optimeDurable`). */
  readonly durable?: Position;
  /** How long ago the member last answered a heartbeat (`lastHeartbeat`). Absent for the reporting mongod itself. */
  readonly reportAgeMs?: number;
  /** The member still calls itself primary, although another primary has been elected since. */
  readonly superseded?: boolean;
  /** The host that the member replicates from, or is trying to (`syncSourceHost`). */
  readonly syncSource?: string;
  /** The member has a vote in the configuration, but MongoDB does not count that vote yet (`newlyAdded`). */
  readonly uncounted?: boolean;
  /**
   * `replSetGetStatus` still shows the member as up, but has missed heartbeats. This is only reported to people, and no decision
   * depends on it.
   */
  readonly overdue?: boolean;
  /** How long ago the last heartbeat from the member arrived (`lastHeartbeatRecv`). Absent if none ever has. */
  readonly heardMsAgo?: number;
  readonly uptimeSeconds?: number;
  readonly keyRejected?: boolean;
  /** MongoDB's explanation of why the member is down or recovering (`lastHeartbeatMessage` or `infoMessage`). */
  readonly note?: string;
}

export type NoAnswerCause = "refused" | "unreachable" | "tls" | "too-old" | "secret";

interface StoredState {
  readonly config: Configuration;
  /** The mongod's newest write. Undefined when its oplog cannot be read. */
  readonly position?: Position | "empty";
}

/** How the primary was elected. Times are by the primary's wall clock. */
export interface ElectionDetails {
  /** MongoDB's name for the reason of the election. */
  readonly reason: string;
  readonly at: number;
  /** The newest write that the primary knew of when it was elected. Absent for the set's first primary. */
  readonly lastWrite?: Position;
  readonly writableAt?: number;
  /** When the new primary's first write after its election reached a majority of the members. */
  readonly majorityAt?: number;
}

export interface MemberMongod extends StoredState {
  readonly kind: "member";
  readonly term: number;
  readonly statuses: readonly MemberStatus[];
  /**
   * Only on a primary: a majority has committed the configuration, and that configuration agrees with the `replSetGetStatus` reply
   * that was read together with it.
   */
  readonly committed: boolean;
  /** Only on a primary: the catch-up phase after its election is over, so it accepts writes. */
  readonly writable: boolean;
  readonly initialSync: boolean;
  /** The mongod's newest write that is on disk. */
  readonly durable?: Position;
  /** How long ago the mongod's newest write was made. */
  readonly writeAgeMs?: number;
  /** The newest write that can be acknowledged with w: "majority". `commitAgeMs` is how long ago that write was made. */
  readonly commitPoint?: Position;
  readonly commitAgeMs?: number;
  /** Only on a primary: how it was elected. This is only reported to people, and no decision depends on it. */
  readonly elected?: ElectionDetails;
  /** During an initial sync: the share of the data that has been copied, and MongoDB's estimate of the time left. */
  readonly progress?: { readonly copied: number; readonly remainingSeconds?: number };
}

/**
 * A mongod that has a stored configuration, but does not act as a member. It is still loading the configuration ("loading",
 * error 94), or does not find its own address in the configuration ("outside", error 93).
 */
export interface DetachedMongod extends StoredState {
  readonly kind: "loading" | "outside";
  /**
   * The identity stamp: the document in the mongod's volume that records which set and member the volume belongs to. Absent if the volume
   * has no such document, or the sidecar's login may not read it.
   */
  readonly stamp?: Stamp;
}

export interface FreshMongod {
  readonly kind: "fresh";
  /** The set's name from --replSet. Absent if the sidecar may not read mongod's command line. */
  readonly setName?: string;
  readonly configServer: boolean;
}

/** A mongod that answers `hello`, but refuses the sidecar's login or role. A mongod that has no users yet also refuses the login. */
export interface UnauthorizedMongod {
  readonly kind: "unauthorized";
  readonly cause: "login" | "role";
  readonly detail: string;
  readonly setName?: string;
  /** Whether the mongod is PRIMARY, SECONDARY or ARBITER. */
  readonly serving: boolean;
  readonly arbiter?: boolean;
  readonly seesPrimary?: boolean;
  /** The mongod has been given a replica set configuration, but its oplog is still empty, as on a new or wiped volume. */
  readonly empty?: boolean;
  readonly position?: Position;
}

export type Mongod =
  /** The mongod does not answer. `emptyVolume`: its own sidecar reports that mongod has not started, and has an empty data directory. */
  | { readonly kind: "silent"; readonly cause: NoAnswerCause; readonly detail: string; readonly emptyVolume?: boolean }
  | { readonly kind: "stopping" }
  | { readonly kind: "standalone" }
  | UnauthorizedMongod
  | FreshMongod
  | DetachedMongod
  | MemberMongod;

export type HoldingMongod = MemberMongod | DetachedMongod;

export function holdsConfiguration(mongod?: Mongod): mongod is HoldingMongod {
  return mongod?.kind === "member" || mongod?.kind === "outside" || mongod?.kind === "loading";
}

export const configurationOf = (mongod?: Mongod): Configuration | undefined =>
  holdsConfiguration(mongod) ? mongod.config : undefined;

export function ownStatus(mongod?: Mongod): MemberStatus | undefined {
  return mongod?.kind === "member" ? mongod.statuses.find(({ self }) => self) : undefined;
}

/** The `host` of the mongod's own entry in its configuration. */
export function ownHost(mongod?: Mongod): string | undefined {
  const id = ownStatus(mongod)?.id;
  return configurationOf(mongod)?.members.find((member) => member.id === id)?.host;
}

export const isPrimary = (mongod?: Mongod): boolean => ownStatus(mongod)?.state === "primary";

export function seesPrimary(mongod?: Mongod): boolean {
  if (mongod?.kind === "unauthorized") return mongod.seesPrimary === true;
  return mongod?.kind === "member" && mongod.statuses.some(({ state }) => state === "primary");
}

/** Whether the mongod's port refuses connections. Unlike a timeout, a refusal proves that nothing is listening. */
export const refusesConnections = (mongod?: Mongod): boolean => mongod?.kind === "silent" && mongod.cause === "refused";

export const hasEmptyVolume = (mongod?: Mongod): boolean => mongod?.kind === "silent" && mongod.emptyVolume === true;

export type DataPresence = "present" | "empty" | "unknown";

/** Whether the mongod holds a replica set's data. A mongod in initial sync counts as empty. */
export function dataOf(mongod?: Mongod): DataPresence {
  if (mongod?.kind === "fresh" || hasEmptyVolume(mongod) || (mongod?.kind === "member" && mongod.initialSync))
    return "empty";
  if (mongod?.kind === "unauthorized") return mongod.empty ? "empty" : mongod.serving ? "present" : "unknown";
  if (!holdsConfiguration(mongod) || mongod.position === undefined) return "unknown";
  return mongod.position === "empty" ? "empty" : "present";
}

export function positionOf(mongod?: Mongod): Position | undefined {
  const holds = holdsConfiguration(mongod) || mongod?.kind === "unauthorized";
  return holds && mongod.position !== "empty" ? mongod.position : undefined;
}

/** Whether the mongod is PRIMARY, SECONDARY or ARBITER, or is waiting to be added to the set. */
export function isReady(mongod: Mongod): boolean {
  if (mongod.kind === "unauthorized") return mongod.serving || mongod.setName === undefined;
  if (mongod.kind === "fresh" || mongod.kind === "outside") return true;
  const state = ownStatus(mongod)?.state;
  return state === "primary" || state === "secondary" || state === "arbiter";
}

export function comparePositions(left: Position, right: Position): number {
  return left.term - right.term || left.seconds - right.seconds || left.increment - right.increment;
}

/**
 * Updates the primary's status with the members that themselves report having become SECONDARY. The primary would learn that
 * a member has finished its initial sync only from the next heartbeat, up to 2 s later.
 */
export function withSyncsEnded(local: Mongod, peers: readonly Mongod[]): Mongod {
  if (local.kind !== "member" || !isPrimary(local)) return local;
  const selfReports = peers.flatMap((peer) =>
    peer.kind === "member" &&
    peer.config.setId === local.config.setId &&
    compareConfigurations(peer.config, local.config) === 0
      ? peer.statuses.filter(({ self, state }) => self && state === "secondary")
      : [],
  );
  const statuses = local.statuses.map((status) => {
    const own = selfReports.find(({ id }) => id === status.id);
    const shownAsSyncing = status.state === "starting" || status.state === "syncing";
    return own && shownAsSyncing ? { ...status, state: own.state, position: own.position } : status;
  });
  return { ...local, statuses };
}

/** A string that changes whenever the mongod reports another term, or another state for itself or any member. */
export const membershipDigestOf = (mongod: Mongod): string =>
  mongod.kind === "member" ? mongod.statuses.reduce((text, { state }) => text + state, `${mongod.term}`) : mongod.kind;

/** Whether the mongod is an arbiter that refuses the login. An arbiter stores no users, so that refusal is not a fault. */
export const isUnauthorizedArbiter = (mongod?: Mongod): boolean =>
  mongod?.kind === "unauthorized" && mongod.arbiter === true;
