// The inputs of every decision: the `Snapshot`, which is everything that one pass of the sidecar's loop has read, and the `Policy`, which
// is the settings that affect decisions.
import type { Declared, SetSettings } from "./declared.js";
import {
  NO_FACTS,
  NOT_READ,
  type Fact,
  type FactName,
  type FactRequests,
  type Facts,
  type Unreplicated,
} from "./fact.js";
import type { Mongod, Position } from "./mongod.js";
import type { Claims, Discovery, Pod, VolumeClaim } from "./pod.js";
import { NO_STANDSTILL, type Progress } from "./progress.js";

/** The result of reading one pod's mongod at the pod's IP. */
export interface Probe {
  readonly mongod: Mongod;
  /** The data that the mongod holds and the set lacks. Absent when the sidecar did not look for such data. */
  readonly unreplicated?: Unreplicated;
  /**
   * Whether the address that the pod would get as a member resolves to the pod. Undefined for a pod that has only just become Ready,
   * since an early lookup would make DNS cache the missing name.
   */
  readonly resolves?: boolean;
}

/**
 * How the primary of one election term stopped being primary (it stepped down, closed the connection or went silent), as seen on this
 * sidecar's connection to that primary.
 */
export interface FormerPrimary {
  readonly name: string;
  readonly term: number;
  readonly how: "closed" | "silent" | "stepped-down";
  /** When the sidecar noticed that the primary was gone. */
  readonly at: number;
  /** The primary's last two reports of its newest write, newest first. */
  readonly reports: readonly { readonly position: Position; readonly at: number }[];
}

/**
 * What answers now at the address that a member had before its pod got a new name. "gone" means that the member is proved not to be
 * there: the name does not exist, the port refuses connections, or something other than that member answers.
 */
export type OldAddress = "member" | "gone" | "unknown";

/** Everything that one pass of the sidecar's loop has read. In the maps, a pod or host that has not been read has no entry. */
export interface Snapshot extends Facts {
  readonly self: string;
  readonly cluster: Discovery;
  /**
   * True when this pass of the reconcile loop reuses the last list of pods instead of a current one. The sidecar does that during an
   * election, so as not to wait for the Kubernetes API.
   */
  readonly usesEarlierPodList: boolean;
  /** The mongod in the sidecar's own pod, read over loopback. */
  readonly local: Mongod;
  /**
   * Details of the primary that has just been lost. Set only in the first pass of the loop after the connection to that primary has
   * closed, or its node has stopped answering.
   */
  readonly lostPrimary: FormerPrimary | undefined;
  /** A first sign of a hung disk: the local mongod is primary, has had writes waiting for a second, and has committed none of them. */
  readonly commitAlarm: boolean;
  readonly progress: Progress;
  readonly formerPrimary: FormerPrimary | undefined;
  readonly probes: ReadonlyMap<string, Probe>;
  /** The names of the PersistentVolumeClaims that were looked up in this pass of the loop. `claims` has those that exist. */
  readonly claimsAsked: readonly string[];
  readonly claims: Claims | typeof NOT_READ;
  /** For members whose pods have new names: whether anything still answers at each member's old address, by host. */
  readonly oldAddresses: ReadonlyMap<string, OldAddress>;
  readonly declared: Fact<Declared>;
}

export const EMPTY_SNAPSHOT: Omit<Snapshot, "self" | "cluster" | "local"> = {
  ...NO_FACTS,
  usesEarlierPodList: false,
  lostPrimary: undefined,
  commitAlarm: false,
  progress: NO_STANDSTILL,
  formerPrimary: undefined,
  probes: new Map(),
  claimsAsked: [],
  claims: NOT_READ,
  oldAddresses: new Map(),
  declared: NOT_READ,
};

/**
 * What the planning code wants the sidecar to read before it decides, such as other pods' mongods or volume claims. Each field is named
 * after the field of the `Snapshot` that gets the result.
 */
export interface WantedReads extends FactRequests {
  readonly probes?: readonly Pod[];
  readonly claims?: readonly string[];
  readonly oldAddresses?: readonly string[];
}

export interface ReadRequest extends WantedReads {
  readonly kind: "read-request";
}

const unlessEmpty = <T>(all: readonly T[] = []): readonly T[] | undefined => (all.length > 0 ? all : undefined);

/**
 * Builds a request to read whatever is in `wanted` and has not been read yet in this pass of the loop. Undefined if everything has
 * been read, so that planning can go on.
 */
export function askToRead(snapshot: Snapshot, wanted: WantedReads): ReadRequest | undefined {
  const unread = (Object.entries(wanted) as [FactName, unknown][]).filter(
    ([name]) => name in NO_FACTS && snapshot[name].kind === "not-read",
  );
  const missing: WantedReads = {
    probes: unlessEmpty(wanted.probes?.filter(({ name, ips }) => ips.length > 0 && !snapshot.probes.has(name))),
    claims: unlessEmpty(wanted.claims?.filter((name) => !snapshot.claimsAsked.includes(name))),
    oldAddresses: unlessEmpty(wanted.oldAddresses?.filter((host) => !snapshot.oldAddresses.has(host))),
    ...Object.fromEntries(unread),
  };
  return Object.values(missing).some(Boolean) ? { kind: "read-request", ...missing } : undefined;
}

export const foundClaims = ({ claims }: Snapshot): readonly VolumeClaim[] =>
  claims.kind === "known" ? claims.found : [];

/** What the pod's own mongod reported in this pass of the reconcile loop. Undefined if that mongod was not read. */
export function mongodOf(podName: string, { self, local, probes }: Snapshot): Mongod | undefined {
  return podName === self ? local : probes.get(podName)?.mongod;
}

export interface Policy {
  readonly sleepMs: number;
  readonly unhealthyMs: number;
  readonly deadMs: number;
  readonly stableMs: number;
  /**
   * How long a primary that has stopped answering must have sent no `hello` reply before the sidecar asks another member to stand for
   * election.
   */
  readonly silentMs: number;
  readonly bootstrap: "auto" | "eager" | "never";
  readonly recovery: "safe" | "manual" | "restore" | "available";
  readonly fastFailover: boolean;
  /**
   * If true, a primary that does not answer is replaced even under a default write concern of `w: 1`. The person who sets this accepts
   * that the old primary's last acknowledged writes may be rolled back.
   */
  readonly failoverWithW1?: boolean;
  /**
   * If true, a set with an arbiter may drop the vote of its only secondary to keep taking writes. The person who sets this accepts
   * that a majority write is then stored on one member only.
   */
  readonly oneCopyWrites?: boolean;
  /** Whether a set that still has MongoDB's default election and heartbeat timers gets shorter ones. */
  readonly shortTimers?: boolean;
  readonly settingsOfNewSet?: SetSettings;
  /** The value of the CONFIG_SVR setting, which says whether the set is a sharded cluster's config server. Undefined if it is not set. */
  readonly configServer?: boolean;
}
