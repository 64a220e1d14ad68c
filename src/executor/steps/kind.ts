// StepKind declares everything about one kind of step: who may take it, its precondition, its invariants and its commands.
// The invariants read the raw snapshot, and share no logic with the planners.
import type { Cause } from "../../core/cause.js";
import type { Position } from "../../core/mongod.js";
import type { ClaimMarker, Outcome, Precondition } from "../../core/outcome.js";
import type { Cluster } from "../../core/pod.js";
import type { Policy, Snapshot } from "../../core/snapshot.js";
import type { MongodClient } from "../../io/mongo/client.js";

/** The inputs from which a step's invariants are checked. */
export interface InvariantInputs {
  readonly target: string;
  readonly precondition: Precondition;
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly policy: Policy;
}

/** The clients through which a step sends its commands. */
export interface StepClients {
  readonly target: MongodClient;
  readonly precondition: Precondition;
  /** The client for a pod's mongod. Undefined for a pod without an IP. */
  readonly reach: (podName: string) => MongodClient | undefined;
  readonly marker: ClaimMarker;
}

/** What the sidecar must remember about a step that it has sent. Planners and reports read these effects, and never a step's kind. */
export interface Effects {
  /** An election has begun. A planned step-down also names its successor, and says whether any other member can stand. */
  readonly election?: {
    readonly cause: Cause["kind"];
    readonly lastWrite?: Position;
    readonly successor?: string;
    readonly unopposed?: boolean;
  };
  /** The target mongod was asked to stand for election (replSetStepUp), and either answered or did not. */
  readonly candidate?: "answered" | "unanswered";
  /** The other voters were told to replicate from the primary ("told"), or were doing so already ("following"). */
  readonly followers?: "told" | "following";
  readonly heartbeatsHurried?: boolean;
  /**
   * Whether the sidecar began or ceased to keep its mongod from being primary. Recorded whatever the outcome: a replSetFreeze that
   * failed is sent again in a second, and a freeze that was not lifted expires.
   */
  readonly fence?: "set" | "lifted";
  readonly forced?: boolean;
  /** The identity stamp was written in the volume or, if `refusal` is set, the write was refused for that reason. */
  readonly stamp?: { readonly refusal?: string };
  /** The digest of the CA file and the revocation list that mongod has now loaded. */
  readonly trust?: string;
}

export interface StepKind<C> {
  /**
   * Who may take the step. "self": only the sidecar in the target's pod. "primary": also another pod's sidecar, while the primary's
   * sidecar is not working. "any": every sidecar. "person": a person's command, on the local mongod, even while the set is paused.
   */
  readonly authority: "self" | "primary" | "any" | "person";
  /** What the executor checks once more on the target mongod, just before it sends the step. */
  readonly precondition: Precondition["kind"];
  /** The step changes the configuration, so the current configuration must be committed first. */
  readonly needsCommit?: boolean;
  /** "earlier": the step may be planned from an earlier list of pods. "unknown": the step needs no list of pods at all. */
  readonly pods?: "earlier" | "unknown";
  /** The step only keeps up what an earlier step began, so pausing the sidecars does not stop it. */
  readonly whilePaused?: boolean;
  /** When the step may be repeated: after a delay that doubles with each failure, or after this many milliseconds whatever the outcome. */
  readonly retry: "back-off" | number;
  /**
   * How the step is reported. A "routine" step is repeated until it takes effect, so it makes no Kubernetes Event and is
   * logged at debug level. A "grave" step is logged as a warning, and makes a Warning Event.
   */
  readonly weight: "routine" | "normal" | "grave";
  /** The kind of entry that the step gets, once it is applied, in the sidecar's history of failovers and changes. */
  readonly history?: "membership" | "force" | "switchover" | "fencing";
  effects?(change: C, outcome: Outcome): Effects;
  /** The invariants that the change would break, each as a sentence. */
  violations(change: C, circumstances: InvariantInputs): string[];
  send(change: C, recipients: StepClients): Promise<Outcome>;
}

/** The time limit of a command that is not worth a long wait, such as one to a peer that may be down. */
export const QUICK_MS = 500;
export const COMMAND_MS = 5000;
