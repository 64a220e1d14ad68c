import type { Claims, Discovery, Labels } from "../discovery/types.js";
import type { Reason } from "./reasons.js";

export interface Rules {
  readonly sleepMs: number;
  readonly unhealthyMs: number;
  readonly deadMs: number;
  readonly stableMs: number;
  readonly bootstrap: "auto" | "eager" | "never";
  readonly recovery: "safe" | "manual" | "available";
  /** What CONFIG_SVR says, if it is set. */
  readonly configServer?: boolean;
}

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
  /** Absent from a forced configuration. */
  readonly term?: number;
  readonly members: readonly Member[];
}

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
  /** It has a vote in the configuration that the server does not count yet (newlyAdded). */
  readonly uncounted?: boolean;
  /** It is shown as up, but has missed heartbeats. Only reports read this. */
  readonly overdue?: boolean;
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

export interface MemberMongod extends Holding {
  readonly kind: "member";
  readonly term: number;
  readonly statuses: readonly MemberStatus[];
  /** On a primary: the configuration is committed, and agrees with the status read beside it. */
  readonly committed: boolean;
  readonly initialSync: boolean;
  /** On a primary: an admin user is configured and the set has no users. */
  readonly needsAdmin?: boolean;
}

/** It has a stored configuration, and is still reading it (94) or is not in it (93). */
export interface DetachedMongod extends Holding {
  readonly kind: "loading" | "outside";
}

export interface FreshMongod {
  readonly kind: "fresh";
  /** From --replSet, if we may read the command line. */
  readonly setName?: string;
  readonly configServer: boolean;
}

/** It answers hello, but refuses our login or our role. A mongod without users does that too. */
export interface LockedMongod {
  readonly kind: "locked";
  readonly cause: "login" | "role";
  readonly detail: string;
  readonly setName?: string;
  /** Whether it is PRIMARY, SECONDARY or ARBITER. */
  readonly serving: boolean;
  readonly seesPrimary?: boolean;
  /** It has been given a configuration, and has no write yet. */
  readonly empty?: boolean;
}

export type Mongod =
  | { readonly kind: "silent"; readonly cause: Silence; readonly detail: string }
  | { readonly kind: "stopping" }
  | { readonly kind: "standalone" }
  | LockedMongod
  | FreshMongod
  | DetachedMongod
  | MemberMongod;

/** What a mongod holds that the set lacks, and would lose by joining. */
export type Surplus = { readonly kind: "none" } | { readonly kind: "some" | "unknown"; readonly detail: string };

/** A pod's mongod, read at the pod's IP. */
export interface Probe {
  readonly mongod: Mongod;
  /** Absent when it was not looked for. */
  readonly surplus?: Surplus;
  /** Whether the address to be written leads to this pod. Undefined while it is too early to ask DNS. */
  readonly resolves?: boolean;
}

export interface Snapshot {
  readonly self: string;
  readonly cluster: Discovery;
  /** The mongod beside us, read on loopback. */
  readonly local: Mongod;
  readonly probes: ReadonlyMap<string, Probe>;
  /** Read only to initiate, and for a pod that is not shown to be empty. */
  readonly claims?: Claims;
  /** The oldest write in the local oplog, read only while a member is RECOVERING. */
  readonly oplogStart?: Position;
}

export interface Reconfiguration {
  readonly kind: "add" | "remove" | "promote" | "demote" | "rename" | "update";
  readonly members: readonly Member[];
}

export interface Force {
  readonly kind: "force";
  readonly members: readonly Member[];
  /** The newest version that any survivor holds. */
  readonly version: number;
  /** Set when a person forces: the pods and hosts that they give up although these may be running. */
  readonly giveUp?: readonly string[];
}

export interface Handover {
  readonly kind: "handover";
  readonly successor: string;
  readonly freeze: readonly string[];
  /** How long the old primary must not stand again. */
  readonly abstainMs: number;
}

/** Has each follower that syncs from one of the leaving hosts sync from the primary. */
export interface Redirect {
  readonly kind: "redirect";
  readonly followers: readonly string[];
  readonly leavers: readonly string[];
  /** Names these pods' departure, for which it is done once. */
  readonly occasion: string;
}

export interface Initiation {
  readonly kind: "initiate";
  readonly setName: string;
  readonly member: Member;
}

export type Step = Reconfiguration | Force | Handover | Redirect | Initiation | { readonly kind: "create-admin" };

export interface Wait {
  readonly reason: Reason;
  /** One sentence, free of countdowns so that it changes only when the situation does. */
  readonly message: string;
  readonly dueInMs?: number;
}

export interface Proposal extends Wait {
  readonly step: Step;
  /** The pods, or failing that the hosts, that the step is about. */
  readonly subjects: readonly string[];
  readonly dueInMs: number;
  /** Not worth announcing yet: the condition is part of any restart. */
  readonly tentative?: boolean;
  /** What the step does to its subjects' wait on return: see hysteresis.ts. */
  readonly effect?: "strike" | "admit" | "excuse";
}

export type Outcome =
  | { readonly result: "applied" | "unneeded" }
  /** Stale: our check or the server's found that things had moved. Uncertain: it may have been applied. */
  | { readonly result: "stale" | "uncertain"; readonly detail: string }
  | { readonly result: "refused"; readonly detail: string; readonly reason: Reason };
