// A "fact" is a piece of information that the sidecar reads only on request, and not in every pass of its loop, such as whether mongod
// is under fsyncLock. The planning code asks for a fact when a decision needs it. Each fact is declared once, in LOCAL_FACTS or
// PEER_FACTS below.
import type { WriteConcern } from "./declared.js";
import type { Position } from "./mongod.js";
import type { Pod } from "./pod.js";
import type { Stamp } from "./stamp.js";

export type Fact<T> =
  | { readonly kind: "known"; readonly value: T }
  /**
   * The information could not be read from the mongod or the other sidecar. A failed read is never taken as evidence for or against a
   * change to the set.
   */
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
  /**
   * How many times mongod has flushed its journal. A working mongod flushes ten times a second, even with nothing to write, so a count
   * that stops rising suggests a hung disk.
   */
  readonly flushes: number;
  /** The number of operations that are writing on the mongod now. */
  readonly writers: number;
}

/**
 * Declares one piece of information that is read only on request (a "fact"). The result has no use at run time: it only carries the
 * TypeScript types of the value, and of the request for that value.
 */
const fact = <Value, Request = boolean>(): { types?: [Value, Request] } => ({});

/** What can be read from the local mongod on request. io/mongo/local-facts.ts has a function that reads each entry. */
const LOCAL_FACTS = {
  /** Whether the mongod is locked by the `fsync` command (fsyncLock). */
  fsyncLocked: fact<boolean>(),
  /** `fassertOnLockTimeoutForStepUpDown`: the seconds after which mongod aborts if it cannot step down. Zero means never. */
  abortLimit: fact<number>(),
  journal: fact<Journal>(),
  /** The `w` of MongoDB's default write concern, which applies to a write that names no write concern. */
  defaultWriteConcern: fact<WriteConcern>(),
  /** The oldest write in the oplog. */
  oplogStart: fact<Position>(),
  /**
   * The identity stamp: the document in the local volume that records which set and member the volume belongs to (see stamp.ts). Undefined
   * if there is no such document, or the sidecar's login may not read it.
   */
  stamp: fact<Stamp | undefined>(),
};

/**
 * What can be learnt from other pods on request, such as whether their disks work. runtime/peer-facts.ts has a function that reads
 * each entry.
 */
const PEER_FACTS = {
  /**
   * The pods, among the local pod and those that were asked, whose sidecars get no TCP handshake from the node of a primary that has
   * stopped answering.
   */
  silentTo: fact<readonly string[], { readonly primary: string; readonly pods: readonly Pod[] }>(),
  /**
   * Which of the requested pods have a mongod that has just completed a journaled test write. Unknown in a dry run, which writes
   * nothing.
   */
  workingDisks: fact<readonly string[], readonly Pod[]>(),
  /** Which of the requested pods have no working sidecar. Unknown to a CLI command or the library, which cannot ask sidecars. */
  idleSidecars: fact<readonly string[], readonly Pod[]>(),
  /** The data that the local mongod holds and the primary lacks. The request for this information names the primary's pod. */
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
