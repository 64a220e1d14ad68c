// StepKind declares everything about one type of step, such as adding a member or calling an election: who may take it, its
// precondition, its invariants and its commands. The invariants are safety rules. They read the raw state of the pods and mongods, and
// share no logic with the code that plans the step.
import type { Cause } from "../../core/cause.js";
import type { Position } from "../../core/mongod.js";
import type { ClaimMarker, Outcome, Precondition, SecretWriter } from "../../core/outcome.js";
import type { Cluster } from "../../core/pod.js";
import type { Policy, Snapshot } from "../../core/snapshot.js";
import type { MongodClient } from "../../io/mongo/client.js";

/**
 * What the safety checker is given to decide whether a step is safe: the step's target and precondition, the state of the pods and
 * mongods, and the settings.
 */
export interface InvariantInputs {
  readonly target: string;
  readonly precondition: Precondition;
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly policy: Policy;
}

/** The clients for the mongods and the Kubernetes API, through which a step such as a reconfiguration sends its commands. */
export interface StepClients {
  readonly target: MongodClient;
  readonly precondition: Precondition;
  /** The client for a pod's mongod. Undefined for a pod without an IP. */
  readonly reach: (podName: string) => MongodClient | undefined;
  readonly marker: ClaimMarker;
  readonly secrets: SecretWriter;
}

/**
 * What the sidecar must remember about a step (a command such as a reconfiguration) that it has sent. The planning and reporting code reads
 * only these effects, so it need not know each type of step.
 */
export interface Effects {
  /**
   * Set when the sidecar's command has begun an election. A planned step-down also names its successor, and says whether any other member
   * can stand.
   */
  readonly election?: {
    readonly cause: Cause["kind"];
    readonly lastWrite?: Position;
    readonly successor?: string;
    readonly unopposed?: boolean;
  };
  /** Set when the sidecar sent replSetStepUp. It says whether the candidate answered. */
  readonly candidate?: "answered" | "unanswered";
  /** The other voters were told to replicate from the primary ("told"), or were doing so already ("following"). */
  readonly followers?: "told" | "following";
  readonly heartbeatsHurried?: boolean;
  /**
   * Whether the sidecar's command began or ended fencing, in which the sidecar keeps its mongod from being primary. This is recorded even
   * if the command failed: a failed replSetFreeze is sent again in a second, and a freeze that could not be lifted expires.
   */
  readonly fence?: "set" | "lifted";
  readonly forced?: boolean;
  /**
   * Set when the sidecar tried to write the volume's identity stamp (the record of its set and member). `refusal` says why mongod refused
   * the write, if it did.
   */
  readonly stamp?: { readonly refusal?: string };
  /** The digest of the CA file and the revocation list that mongod has now loaded. */
  readonly trust?: string;
}

export interface StepKind<C> {
  /**
   * Who may take this type of step (a command such as a reconfiguration). "self": only the sidecar in the target's pod. "primary": also
   * another pod's sidecar, while the primary's sidecar is not working. "any": every sidecar. "person": a person's command, on the local
   * mongod, even while the set is paused.
   */
  readonly authority: "self" | "primary" | "any" | "person";
  /** What the sidecar checks once more on the target mongod, just before it sends a command such as replSetReconfig. */
  readonly precondition: Precondition["kind"];
  /**
   * True for a step that changes the replica set's configuration. Such a step is sent only once a majority has committed the current
   * configuration.
   */
  readonly needsCommit?: boolean;
  /**
   * Whether a command may be sent without a current list of pods. "earlier": it may be planned from an earlier list. "unknown": it needs no
   * list of pods at all.
   */
  readonly pods?: "earlier" | "unknown";
  /**
   * True for a step that only maintains what an earlier step began, such as renewing a replSetFreeze. Such a step is taken even while
   * the sidecars are paused.
   */
  readonly whilePaused?: boolean;
  /**
   * When the step (a command such as a reconfiguration) may be repeated: after a delay that doubles with each failure, or after this many
   * milliseconds whatever the outcome.
   */
  readonly retry: "back-off" | number;
  /**
   * How the step (a command such as a reconfiguration) is reported. A "routine" step is repeated until it takes effect, so it makes no
   * Kubernetes Event and is logged at debug level. A "grave" step is logged as a warning, and makes a Warning Event.
   */
  readonly weight: "routine" | "normal" | "grave";
  /**
   * Whether the step (a command such as a reconfiguration), once applied, is recorded in the sidecar's history of failovers and changes,
   * and as which type of event.
   */
  readonly history?: "membership" | "force" | "switchover" | "fencing";
  effects?(change: C, outcome: Outcome): Effects;
  /** The safety rules (invariants) that the change would break, each as a sentence. */
  violations(change: C, circumstances: InvariantInputs): string[];
  send(change: C, recipients: StepClients): Promise<Outcome>;
}

/** The time limit of a command that is not worth a long wait, such as one to a peer that may be down. */
export const QUICK_MS = 500;
export const COMMAND_MS = 5000;
