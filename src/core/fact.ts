// A fact is something that the sidecar reads in a pass only when a planner asks for it, such as whether mongod is under
// fsyncLock. Each fact is declared once, in LOCAL_FACTS or PEER_FACTS below.
import type { WriteConcern } from "./declared.js";
import type { Position } from "./mongod.js";
import type { Pod } from "./pod.js";
import type { Stamp } from "./stamp.js";

export type Fact<T> =
  | { readonly kind: "known"; readonly value: T }
  /** Reading the fact failed. A failed read is never taken as evidence for or against a change to the set. */
  | { readonly kind: "unknown"; readonly detail: string }
  | { readonly kind: "not-read" };

export const NOT_READ = { kind: "not-read" } as const;

export const known = <T>(value: T): Fact<T> => ({ kind: "known", value });

export const unknown = (detail: string): Fact<never> => ({ kind: "unknown", detail });

export const ifKnown = <T>(fact: Fact<T>): T | undefined => (fact.kind === "known" ? fact.value : undefined);

/** The data that a mongod holds and the replica set lacks, which the mongod would lose by joining the set. */
export type Unreplicated =
  | { readonly kind: "none" }
  | { readonly kind: "some"; readonly detail: string; readonly onlyUsers?: boolean }
  /** The mongod's data could not be read. `temporary` means that the failure may be temporary, so another attempt may succeed. */
  | { readonly kind: "unknown"; readonly detail: string; readonly temporary?: boolean };

export interface Journal {
  /** How many times mongod has flushed its journal. It flushes ten times a second, even when there is nothing to write. */
  readonly flushes: number;
  /** The number of operations that are writing now. */
  readonly writers: number;
}

/** Declares one fact. The result only carries two types: the fact's value, and the request with which a planner asks for it. */
const fact = <Value, Request = boolean>(): { types?: [Value, Request] } => ({});

/** Facts about the local mongod. io/mongo/local-facts.ts has a reader for each. */
const LOCAL_FACTS = {
  /** Whether the mongod is locked by the `fsync` command (fsyncLock). */
  fsyncLocked: fact<boolean>(),
  /** `fassertOnLockTimeoutForStepUpDown`: the seconds after which mongod aborts if it cannot step down. Zero means never. */
  abortLimit: fact<number>(),
  journal: fact<Journal>(),
  /** The `w` that applies to a write that names no write concern. */
  defaultWriteConcern: fact<WriteConcern>(),
  /** The oldest write in the oplog. */
  oplogStart: fact<Position>(),
  /** The identity stamp in the local volume (see stamp.ts). Undefined if there is none, or the sidecar's login may not read it. */
  stamp: fact<Stamp | undefined>(),
};

/** Facts that the sidecar must ask other pods for, such as whether their disks work. runtime/peer-facts.ts has a reader for each. */
const PEER_FACTS = {
  /** Which pods, among the local pod and those in the request, get no TCP handshake from the node of the lost primary. */
  silentTo: fact<readonly string[], { readonly primary: string; readonly pods: readonly Pod[] }>(),
  /** Which of the requested pods have a mongod that has just completed a journaled test write. Unknown in a dry run. */
  workingDisks: fact<readonly string[], readonly Pod[]>(),
  /** Which of the requested pods have no working sidecar. Unknown to a CLI command or the library, which cannot ask sidecars. */
  idleSidecars: fact<readonly string[], readonly Pod[]>(),
  /** The data that the local mongod holds and the primary lacks. The request is the primary's pod. */
  ownUnreplicated: fact<Unreplicated, Pod>(),
};

type Table = typeof LOCAL_FACTS & typeof PEER_FACTS;
export type LocalFactName = keyof typeof LOCAL_FACTS;
export type PeerFactName = keyof typeof PEER_FACTS;
export type FactName = keyof Table;
export type ValueOf<Name extends FactName> = NonNullable<Table[Name]["types"]>[0];
export type RequestOf<Name extends FactName> = NonNullable<Table[Name]["types"]>[1];

export type Facts = { readonly [Name in FactName]: Fact<ValueOf<Name>> };
export type FactRequests = { readonly [Name in FactName]?: RequestOf<Name> };

export const FACT_NAMES = Object.keys({ ...LOCAL_FACTS, ...PEER_FACTS }) as FactName[];
export const isLocalFact = (name: FactName): name is LocalFactName => name in LOCAL_FACTS;
export const NO_FACTS = Object.fromEntries(FACT_NAMES.map((name) => [name, NOT_READ])) as Facts;
