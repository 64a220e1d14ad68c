// What a decision is made from: everything that one pass has read, and the settings that bear on it.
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

/** A pod's mongod, read at the pod's IP. */
export interface Probe {
  readonly mongod: Mongod;
  /** Absent when it was not looked for. */
  readonly unreplicated?: Unreplicated;
  /** Whether the address to be written leads to this pod. Undefined while it is too early to ask DNS. */
  readonly resolves?: boolean;
}

/** How the primary of a term came to its end, as this sidecar's connection to it showed. */
export interface FormerPrimary {
  readonly name: string;
  readonly term: number;
  readonly how: "closed" | "silent" | "stepped-down";
  /** When that was noticed. */
  readonly at: number;
  /** Its last two reports of its newest write, newest first. */
  readonly reports: readonly { readonly position: Position; readonly at: number }[];
}

/** "gone" is an answer: the name does not exist, the port refuses, or something else is there. */
export type OldAddress = "member" | "gone" | "unknown";

/** In a map, what has not been read has no entry. */
export interface Snapshot extends Facts {
  readonly self: string;
  readonly cluster: Discovery;
  /** The pods are those of an earlier list, since an election does not wait for the API. */
  readonly remembered: boolean;
  /** The mongod beside us, read on loopback. */
  readonly local: Mongod;
  /** Set in the one pass after its connection has closed, or its node has gone silent. */
  readonly lostPrimary: FormerPrimary | undefined;
  /** The local primary has had writes waiting for a second, and has committed none. */
  readonly commitAlarm: boolean;
  readonly progress: Progress;
  readonly formerPrimary: FormerPrimary | undefined;
  readonly probes: ReadonlyMap<string, Probe>;
  /** The names that `claims` answers for. */
  readonly claimsAsked: readonly string[];
  readonly claims: Claims | typeof NOT_READ;
  /** By host. */
  readonly oldAddresses: ReadonlyMap<string, OldAddress>;
  readonly declared: Fact<Declared>;
}

export const EMPTY_SNAPSHOT: Omit<Snapshot, "self" | "cluster" | "local"> = {
  ...NO_FACTS,
  remembered: false,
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

/** What a planner wants read. Each field is named after the fact that it fills. */
export interface Wanted extends FactRequests {
  readonly probes?: readonly Pod[];
  readonly claims?: readonly string[];
  readonly oldAddresses?: readonly string[];
}

export interface Ask extends Wanted {
  readonly kind: "ask";
}

const some = <T>(all: readonly T[] = []): readonly T[] | undefined => (all.length > 0 ? all : undefined);

/** Asks for those of the facts that have not been read, if there are any. */
export function ask(snapshot: Snapshot, wanted: Wanted): Ask | undefined {
  const unread = (Object.entries(wanted) as [FactName, unknown][]).filter(
    ([name]) => name in NO_FACTS && snapshot[name].kind === "not-read",
  );
  const missing: Wanted = {
    probes: some(wanted.probes?.filter(({ name, ips }) => ips.length > 0 && !snapshot.probes.has(name))),
    claims: some(wanted.claims?.filter((name) => !snapshot.claimsAsked.includes(name))),
    oldAddresses: some(wanted.oldAddresses?.filter((host) => !snapshot.oldAddresses.has(host))),
    ...Object.fromEntries(unread),
  };
  return Object.values(missing).some(Boolean) ? { kind: "ask", ...missing } : undefined;
}

export const foundClaims = ({ claims }: Snapshot): readonly VolumeClaim[] =>
  claims.kind === "known" ? claims.found : [];

/** What the pod's own mongod said in this pass, if it was asked. */
export function mongodOf(podName: string, { self, local, probes }: Snapshot): Mongod | undefined {
  return podName === self ? local : probes.get(podName)?.mongod;
}

export interface Rules {
  readonly sleepMs: number;
  readonly unhealthyMs: number;
  readonly deadMs: number;
  readonly stableMs: number;
  /** From a silent primary's last report until a member is asked to stand. */
  readonly silentMs: number;
  readonly bootstrap: "auto" | "eager" | "never";
  readonly recovery: "safe" | "manual" | "restore" | "available";
  readonly fastFailover: boolean;
  /** A person accepts that replacing a silent primary rolls back the writes that it acknowledged with a default of `w: 1`. */
  readonly failoverWithW1?: boolean;
  /** A person accepts that, beside an arbiter, a majority write may be on one member only. */
  readonly oneCopyWrites?: boolean;
  /** Whether a set that has MongoDB's own timers gets shorter ones. */
  readonly shortTimers?: boolean;
  readonly settingsOfNewSet?: SetSettings;
  /** What CONFIG_SVR says, if it is set. */
  readonly configServer?: boolean;
}
