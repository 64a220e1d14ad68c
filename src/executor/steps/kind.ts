// All that the sidecar knows about one kind of step. Its invariants read the raw snapshot, and share no logic with the planners.
import type { Cause } from "../../core/cause.js";
import type { Position } from "../../core/mongod.js";
import type { ClaimMarker, Outcome, Precondition } from "../../core/outcome.js";
import type { Cluster } from "../../core/pod.js";
import type { Rules, Snapshot } from "../../core/snapshot.js";
import type { MongodClient } from "../../io/mongo/client.js";

/** What an invariant is judged from. The pods are known. */
export interface Circumstances {
  readonly target: string;
  readonly precondition: Precondition;
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly rules: Rules;
}

/** What a step can be sent to. */
export interface Recipients {
  readonly target: MongodClient;
  readonly precondition: Precondition;
  /** Undefined for a pod without an address. */
  readonly reach: (podName: string) => MongodClient | undefined;
  readonly marker: ClaimMarker;
}

/** What the sidecar must remember of a step that it has sent. Planners and reports read these, and never a step's kind. */
export interface Effects {
  /** An election has begun. A handover names its successor, and whether anybody else can stand. */
  readonly election?: {
    readonly cause: Cause["kind"];
    readonly lastWrite?: Position;
    readonly successor?: string;
    readonly unopposed?: boolean;
  };
  /** The target was asked to stand. */
  readonly candidate?: "answered" | "unanswered";
  /** The other voters were told to fetch from the primary, or did so already. */
  readonly followers?: "told" | "following";
  readonly heartbeatsHurried?: boolean;
  /** Whatever the outcome: a freeze that failed is sent again in a second, and one that was not lifted runs out. */
  readonly fence?: "set" | "lifted";
  readonly forced?: boolean;
  /** The stamp was written, or refused for this reason. */
  readonly stamp?: { readonly refusal?: string };
  /** The digest of the CA and the revocation list that mongod has now loaded. */
  readonly trust?: string;
}

export interface StepKind<C> {
  /**
   * Who takes it: "self" is the target's own sidecar, "primary" also one that stands in for it, and "any" every sidecar.
   * A step of a "person" is taken on the local mongod, also while the set is paused.
   */
  readonly authority: "self" | "primary" | "any" | "person";
  /** What the executor asks the target once more, just before it sends the step. */
  readonly precondition: Precondition["kind"];
  /** It changes the configuration, so the last change must be committed. */
  readonly needsCommit?: boolean;
  /** It needs no new list of pods; and if "unknown", no list at all. */
  readonly pods?: "remembered" | "unknown";
  /** It only keeps up what an earlier step began, so a pause does not stop it. */
  readonly whilePaused?: boolean;
  /** How long until it may be taken again: ever longer after each failure, or this many milliseconds whatever came of it. */
  readonly retry: "back-off" | number;
  /** A "routine" step is repeated until it takes effect, so it makes no Event and is logged only for debugging. */
  readonly weight: "routine" | "normal" | "grave";
  /** The kind of entry that it gets in the history, once it is applied. */
  readonly history?: "membership" | "force" | "switchover" | "fencing";
  effects?(change: C, outcome: Outcome): Effects;
  /** The invariants that it would break. */
  violations(change: C, circumstances: Circumstances): string[];
  send(change: C, recipients: Recipients): Promise<Outcome>;
}

/** For a peer that is not worth waiting for. */
export const QUICK_MS = 500;
export const COMMAND_MS = 5000;
