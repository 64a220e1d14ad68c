// What a mongod says about itself, and questions about that.
import { compareConfigurations, type Configuration } from "./configuration.js";
import type { Stamp } from "./stamp.js";

/** A place in the oplog. */
export interface Position {
  readonly term: number;
  readonly seconds: number;
  readonly increment: number;
}

export const MEMBER_STATES = ["primary", "secondary", "arbiter", "syncing", "recovering", "starting", "down"] as const;
export type MemberState = (typeof MEMBER_STATES)[number];

/** A member as one mongod sees it. */
export interface MemberStatus {
  readonly id: number;
  readonly state: MemberState;
  readonly self: boolean;
  readonly position?: Position;
  /** Its newest write that is on disk. */
  readonly durable?: Position;
  /** How long ago it last answered a heartbeat. Absent for the mongod itself. */
  readonly reportAgeMs?: number;
  /** It still calls itself primary, although a later one has been elected. */
  readonly superseded?: boolean;
  /** The member that it fetches from, or is trying to. */
  readonly syncSource?: string;
  /** It has a vote in the configuration that the server does not count yet (newlyAdded). */
  readonly uncounted?: boolean;
  /** It is shown as up, but has missed heartbeats. Only reports read this. */
  readonly overdue?: boolean;
  /** How long ago its last heartbeat arrived. Absent if none ever has. */
  readonly heardMsAgo?: number;
  readonly uptimeSeconds?: number;
  readonly keyRejected?: boolean;
  /** The server's words on why it is down or recovering. */
  readonly note?: string;
}

export type Silence = "refused" | "unreachable" | "tls" | "too-old" | "secret";

interface Holding {
  readonly config: Configuration;
  /** Undefined when the oplog cannot be read. */
  readonly position?: Position | "empty";
}

/** How a primary came to be one. Times are by its wall clock. */
export interface Elected {
  /** The server's word for it. */
  readonly reason: string;
  readonly at: number;
  /** The newest write that it knew of then. The set's first primary knew none. */
  readonly lastWrite?: Position;
  readonly writableAt?: number;
  /** When its first write was on a majority. */
  readonly majorityAt?: number;
}

export interface MemberMongod extends Holding {
  readonly kind: "member";
  readonly term: number;
  readonly statuses: readonly MemberStatus[];
  /** On a primary: the configuration is committed, and agrees with the status read beside it. */
  readonly committed: boolean;
  /** On a primary: it has finished catching up after its election. */
  readonly writable: boolean;
  readonly initialSync: boolean;
  /** Its newest write that is on disk. */
  readonly durable?: Position;
  /** How long ago its newest write was made. */
  readonly writeAgeMs?: number;
  /** The newest write that can be acknowledged as on a majority, and how long ago that was made. */
  readonly commitPoint?: Position;
  readonly commitAgeMs?: number;
  /** On a primary. Only reports read this. */
  readonly elected?: Elected;
  /** During an initial sync: the share of the data that is copied, and the server's estimate for the rest. */
  readonly progress?: { readonly copied: number; readonly remainingSeconds?: number };
}

/** It has a stored configuration, and is still reading it (94) or is not in it (93). */
export interface DetachedMongod extends Holding {
  readonly kind: "loading" | "outside";
  /** Absent if its volume has none, or the login may not read it. */
  readonly stamp?: Stamp;
}

export interface FreshMongod {
  readonly kind: "fresh";
  /** From --replSet, if we may read the command line. */
  readonly setName?: string;
  readonly configServer: boolean;
}

/** It answers hello, but refuses our login or our role. A mongod without users does that too. */
export interface UnauthorizedMongod {
  readonly kind: "unauthorized";
  readonly cause: "login" | "role";
  readonly detail: string;
  readonly setName?: string;
  /** Whether it is PRIMARY, SECONDARY or ARBITER. */
  readonly serving: boolean;
  readonly arbiter?: boolean;
  readonly seesPrimary?: boolean;
  /** It has been given a configuration, and has no write yet. */
  readonly empty?: boolean;
  readonly position?: Position;
}

export type Mongod =
  /** `emptyVolume` is its sidecar's word that it has not started yet, and that its data directory is empty. */
  | { readonly kind: "silent"; readonly cause: Silence; readonly detail: string; readonly emptyVolume?: boolean }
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

/** The host under which the mongod finds itself in its configuration. */
export function ownHost(mongod?: Mongod): string | undefined {
  const id = ownStatus(mongod)?.id;
  return configurationOf(mongod)?.members.find((member) => member.id === id)?.host;
}

export const isPrimary = (mongod?: Mongod): boolean => ownStatus(mongod)?.state === "primary";

export function seesPrimary(mongod?: Mongod): boolean {
  if (mongod?.kind === "unauthorized") return mongod.seesPrimary === true;
  return mongod?.kind === "member" && mongod.statuses.some(({ state }) => state === "primary");
}

/** Nothing listens on its port. Unlike a time-out, that is an answer. */
export const refuses = (mongod?: Mongod): boolean => mongod?.kind === "silent" && mongod.cause === "refused";

export const hasEmptyVolume = (mongod?: Mongod): boolean => mongod?.kind === "silent" && mongod.emptyVolume === true;

export type Data = "present" | "empty" | "unknown";

/** Whether the mongod holds the data of a set. */
export function dataOf(mongod?: Mongod): Data {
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

/** PRIMARY, SECONDARY, ARBITER, or waiting to be admitted. */
export function isReady(mongod: Mongod): boolean {
  if (mongod.kind === "unauthorized") return mongod.serving || mongod.setName === undefined;
  if (mongod.kind === "fresh" || mongod.kind === "outside") return true;
  const state = ownStatus(mongod)?.state;
  return state === "primary" || state === "secondary" || state === "arbiter";
}

export function comparePositions(left: Position, right: Position): number {
  return left.term - right.term || left.seconds - right.seconds || left.increment - right.increment;
}

/** The primary learns only by its next heartbeat, up to 2 s later, that a member has synced. The member itself can say so at once. */
export function withSyncsEnded(local: Mongod, peers: readonly Mongod[]): Mongod {
  if (local.kind !== "member" || !isPrimary(local)) return local;
  const ownWords = peers.flatMap((peer) =>
    peer.kind === "member" &&
    peer.config.setId === local.config.setId &&
    compareConfigurations(peer.config, local.config) === 0
      ? peer.statuses.filter(({ self, state }) => self && state === "secondary")
      : [],
  );
  const statuses = local.statuses.map((status) => {
    const own = ownWords.find(({ id }) => id === status.id);
    const awaited = status.state === "starting" || status.state === "syncing";
    return own && awaited ? { ...status, state: own.state, position: own.position } : status;
  });
  return { ...local, statuses };
}

/** Differs between two readings when the mongod sees the set otherwise. */
export const membershipDigestOf = (mongod: Mongod): string =>
  mongod.kind === "member" ? mongod.statuses.reduce((text, { state }) => text + state, `${mongod.term}`) : mongod.kind;

/** An arbiter has no users, so it refuses every password. That is no fault. */
export const isUnauthorizedArbiter = (mongod?: Mongod): boolean =>
  mongod?.kind === "unauthorized" && mongod.arbiter === true;
