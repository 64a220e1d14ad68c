// What a decision is made from: everything that one pass has read, and the settings that bear on it.
import type { Declared, SetSettings, WriteConcern } from "./declared.js";
import { NOT_READ, type Fact } from "./fact.js";
import type { Mongod, Position } from "./mongod.js";
import type { Claims, Discovery, Pod, VolumeClaim } from "./pod.js";
import { NO_STANDSTILL, type Progress } from "./progress.js";
import type { Stamp } from "./stamp.js";

/** What a mongod holds that the set lacks, and would lose by joining. */
export type Unreplicated =
  | { readonly kind: "none" }
  | { readonly kind: "some"; readonly detail: string; readonly onlyUsers?: boolean }
  /** `passing` when another attempt may tell. */
  | { readonly kind: "unknown"; readonly detail: string; readonly passing?: boolean };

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

export interface Journal {
  /** How often it has been flushed. That is ten times a second, also when there is nothing to write. */
  readonly flushes: number;
  /** The operations that are writing now. */
  readonly writers: number;
}

/** "gone" is an answer: the name does not exist, the port refuses, or something else is there. */
export type OldAddress = "member" | "gone" | "unknown";

/** In a map, what has not been read has no entry. */
export interface Snapshot {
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
  /** The pods, of those asked about and this one, whose sidecars get no TCP handshake from the lost primary's node. */
  readonly silentTo: Fact<readonly string[]>;
  /** Whether fsyncLock holds the local mongod. */
  readonly locked: Fact<boolean>;
  /** The seconds after which the local mongod aborts if it cannot step down. Zero is never. */
  readonly abortLimit: Fact<number>;
  /** The local mongod's. */
  readonly journal: Fact<Journal>;
  /** Those of the pods asked about whose mongods have just completed a journaled write. Unknown in a dry run. */
  readonly workingDisks: Fact<readonly string[]>;
  /** The `w` of a write that names none. */
  readonly defaultWriteConcern: Fact<WriteConcern>;
  readonly probes: ReadonlyMap<string, Probe>;
  /** The names that `claims` answers for. */
  readonly claimsAsked: readonly string[];
  readonly claims: Claims | typeof NOT_READ;
  /** By host. */
  readonly oldAddresses: ReadonlyMap<string, OldAddress>;
  /** The oldest write in the local oplog. */
  readonly oplogStart: Fact<Position>;
  /** The local volume's, if it has one. */
  readonly stamp: Fact<Stamp | undefined>;
  /** What the local mongod holds that the primary lacks. */
  readonly ownUnreplicated: Fact<Unreplicated>;
  /** Those of the pods asked about whose sidecars are not at work. Unknown to a command or the library, which cannot ask. */
  readonly idleSidecars: Fact<readonly string[]>;
  readonly declared: Fact<Declared>;
}

export const NOTHING_READ: Omit<Snapshot, "self" | "cluster" | "local"> = {
  remembered: false,
  lostPrimary: undefined,
  commitAlarm: false,
  progress: NO_STANDSTILL,
  formerPrimary: undefined,
  silentTo: NOT_READ,
  locked: NOT_READ,
  abortLimit: NOT_READ,
  journal: NOT_READ,
  workingDisks: NOT_READ,
  defaultWriteConcern: NOT_READ,
  probes: new Map(),
  claimsAsked: [],
  claims: NOT_READ,
  oldAddresses: new Map(),
  oplogStart: NOT_READ,
  stamp: NOT_READ,
  ownUnreplicated: NOT_READ,
  idleSidecars: NOT_READ,
  declared: NOT_READ,
};

/** What a planner wants read. Each field is named after the fact that it fills. */
export interface Wanted {
  readonly probes?: readonly Pod[];
  readonly claims?: readonly string[];
  readonly oldAddresses?: readonly string[];
  readonly oplogStart?: boolean;
  readonly stamp?: boolean;
  /** The primary's pod. */
  readonly ownUnreplicated?: Pod;
  readonly idleSidecars?: readonly Pod[];
  readonly silentTo?: { readonly primary: string; readonly pods: readonly Pod[] };
  readonly locked?: boolean;
  readonly abortLimit?: boolean;
  readonly journal?: boolean;
  readonly workingDisks?: readonly Pod[];
  readonly defaultWriteConcern?: boolean;
}

export interface Ask extends Wanted {
  readonly kind: "ask";
}

const some = <T>(all: readonly T[] = []): readonly T[] | undefined => (all.length > 0 ? all : undefined);

/** Asks for those of the facts that have not been read, if there are any. */
export function ask(snapshot: Snapshot, wanted: Wanted): Ask | undefined {
  const unread = <T>(fact: Fact<unknown>, want?: T): T | undefined => (fact.kind === "not-read" ? want : undefined);
  const missing: Wanted = {
    probes: some(wanted.probes?.filter(({ name, ips }) => ips.length > 0 && !snapshot.probes.has(name))),
    claims: some(wanted.claims?.filter((name) => !snapshot.claimsAsked.includes(name))),
    oldAddresses: some(wanted.oldAddresses?.filter((host) => !snapshot.oldAddresses.has(host))),
    oplogStart: unread(snapshot.oplogStart, wanted.oplogStart),
    stamp: unread(snapshot.stamp, wanted.stamp),
    ownUnreplicated: unread(snapshot.ownUnreplicated, wanted.ownUnreplicated),
    idleSidecars: unread(snapshot.idleSidecars, wanted.idleSidecars),
    silentTo: unread(snapshot.silentTo, wanted.silentTo),
    locked: unread(snapshot.locked, wanted.locked),
    abortLimit: unread(snapshot.abortLimit, wanted.abortLimit),
    journal: unread(snapshot.journal, wanted.journal),
    workingDisks: unread(snapshot.workingDisks, wanted.workingDisks),
    defaultWriteConcern: unread(snapshot.defaultWriteConcern, wanted.defaultWriteConcern),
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
