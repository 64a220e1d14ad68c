// A step is a change, the pod whose mongod gets it, and what must still be true there.
import type { Configuration, Member } from "./configuration.js";
import type { SetSettings, User, WriteConcern } from "./declared.js";
import type { Position } from "./mongod.js";
import type { Mark } from "./pod.js";
import type { Reason, Wait } from "./reasons.js";

export interface Reconfiguration {
  readonly kind: "add" | "remove" | "promote" | "demote" | "rename" | "update";
  readonly members: readonly Member[];
}

export interface Force {
  readonly kind: "force";
  readonly members: readonly Member[];
  /** The newest version that any surviving member holds. */
  readonly version: number;
  /** Numbers it above any force that another pod may have made from the same version. */
  readonly outranks?: boolean;
  /** Set when a person forces: the pods and hosts that they give up although these may be running. */
  readonly giveUp?: readonly string[];
  /** Set when volumes are given up. These claims get the mark first, and the force takes its version from it. */
  readonly marking?: { readonly claims: readonly string[]; readonly mark: Mark };
}

/** Steps the local mongod down, and keeps it from standing for a while. */
export interface Fence {
  readonly kind: "fence";
  readonly renews: boolean;
}

/** Ends the freeze, if there was one, and takes the mark off these claims. */
export interface Unfence {
  readonly kind: "unfence";
  readonly frozen: boolean;
  readonly claims: readonly string[];
}

export interface Handover {
  readonly kind: "handover";
  readonly successor: string;
  /** The pods that must not win the election. */
  readonly freeze: readonly string[];
  /** With those frozen, nobody but the successor can stand. */
  readonly unopposed: boolean;
  /** How long the old primary must not stand again. */
  readonly abstainMs: number;
}

/** A step-up in place of a primary whose mongod has gone. */
export interface Failover {
  readonly kind: "failover";
  readonly former: string;
  /** Every candidate has refused, so a freeze may be all that keeps the set from a primary. */
  readonly unfreeze: boolean;
  /** The former primary's last known write, which the candidate has. */
  readonly lastWrite: Position;
}

/** Each follower that syncs from one of the leaving hosts is told to sync from the primary. */
export interface Redirect {
  readonly kind: "redirect";
  readonly followers: readonly string[];
  readonly leavers: readonly string[];
  readonly primaryHost: string;
  /** The uids of the leaving pods. It is done once for each such group. */
  readonly occasion: string;
}

/** Tells a mongod that is not in its own configuration where to fetch a newer one, as a heartbeat from the primary would. */
export interface Announcement {
  readonly kind: "announce";
  readonly setName: string;
  readonly version: number;
  readonly term: number;
  readonly primaryHost: string;
}

export interface Initiation {
  readonly kind: "initiate";
  readonly setName: string;
  readonly member: Member;
}

export interface UserChange {
  readonly kind: "create-user" | "update-user";
  readonly user: User;
  /** False when only its roles change. */
  readonly withPassword: boolean;
}

export interface CertificateReload {
  readonly kind: "reload-certificate";
  /** Of the certificate that mongod must serve afterwards. */
  readonly fingerprint: string;
  readonly trust: string;
  /** The sidecar can no longer verify the certificate that is being replaced. */
  readonly unverified: boolean;
}

/** A change to something declared. It is made on the local mongod, when membership has nothing to do. */
export type Upkeep =
  | UserChange
  | CertificateReload
  | { readonly kind: "set-settings"; readonly settings: SetSettings }
  | { readonly kind: "set-write-concern"; readonly w: WriteConcern };

export type Change =
  | Upkeep
  | Reconfiguration
  | Force
  | Fence
  | Unfence
  | Handover
  | Failover
  | Redirect
  | Announcement
  | Initiation
  | { readonly kind: "create-admin" }
  | { readonly kind: "step-up" }
  | { readonly kind: "end-catch-up" };

export type Precondition =
  | { readonly kind: "fresh" }
  /** It serves the certificate with this fingerprint. */
  | { readonly kind: "serves"; readonly fingerprint: string }
  /** The writable primary, in this term and at this version. For a reconfiguration, that version is committed too. */
  | { readonly kind: "primary"; readonly setId: string; readonly term: number; readonly version: number }
  /** It holds this set's configuration; and if "outside", is not in it. */
  | { readonly kind: "holds" | "outside"; readonly setId: string }
  /** It sees no primary, and holds this configuration. */
  | { readonly kind: "no-primary"; readonly config: Configuration }
  /** It is in this state, and there has been no election after this term. */
  | { readonly kind: "state"; readonly state: "primary" | "secondary"; readonly setId: string; readonly term: number };

export interface Step {
  readonly target: string;
  readonly precondition: Precondition;
  readonly change: Change;
}

export interface Proposal extends Wait {
  readonly step: Step;
  /** The pods, or failing that the hosts, that the step is about. */
  readonly subjects: readonly string[];
  readonly dueInMs: number;
  /** Not worth announcing yet, since the condition is part of any restart. */
  readonly tentative?: boolean;
  /** "strike" makes its subjects wait when they return, "admit" ends that wait, and "excuse" adds none. */
  readonly effect?: "strike" | "admit" | "excuse";
}

export type Outcome =
  /** `advice` is what a person must still do. */
  | { readonly result: "applied" | "unneeded"; readonly advice?: string }
  /** Stale: our check or the server's found that things had changed. Uncertain: it may have been applied. */
  | { readonly result: "stale" | "uncertain"; readonly detail: string }
  | { readonly result: "refused"; readonly detail: string; readonly reason: Reason };

export const APPLIED: Outcome = { result: "applied" };

/** These advance an election. They need no new list of pods, and are repeated without back-off. */
export const isElectionStep = ({ change: { kind } }: Step): boolean =>
  kind === "failover" || kind === "step-up" || kind === "end-catch-up";

export const isUpkeep = ({ change: { kind } }: Step): boolean =>
  ["create-user", "update-user", "reload-certificate", "set-settings", "set-write-concern"].includes(kind);

/** These are repeated until they take effect, so they make no Event, and are logged only for debugging. */
export const isRoutine = (step: Step): boolean =>
  isElectionStep(step) || step.change.kind === "announce" || (step.change.kind === "fence" && step.change.renews);

/** These are logged as warnings. */
export const isGrave = ({ change: { kind } }: Step): boolean => kind === "force" || kind === "fence";

export function propose(
  step: Step,
  reason: Reason,
  message: string,
  subjects: readonly string[],
  dueInMs = 0,
): Proposal {
  return { step, reason, message, subjects, dueInMs };
}
