// A fact is something that a pass reads only when a planner asks for it. Each is declared once, in one of the two tables here.
import type { WriteConcern } from "./declared.js";
import type { Position } from "./mongod.js";
import type { Pod } from "./pod.js";
import type { Stamp } from "./stamp.js";

export type Fact<T> =
  | { readonly kind: "known"; readonly value: T }
  /** It could not be read, which is evidence of nothing. */
  | { readonly kind: "unknown"; readonly detail: string }
  | { readonly kind: "not-read" };

export const NOT_READ = { kind: "not-read" } as const;

export const known = <T>(value: T): Fact<T> => ({ kind: "known", value });

export const unknown = (detail: string): Fact<never> => ({ kind: "unknown", detail });

export const ifKnown = <T>(fact: Fact<T>): T | undefined => (fact.kind === "known" ? fact.value : undefined);

/** What a mongod holds that the set lacks, and would lose by joining. */
export type Unreplicated =
  | { readonly kind: "none" }
  | { readonly kind: "some"; readonly detail: string; readonly onlyUsers?: boolean }
  /** `passing` when another attempt may tell. */
  | { readonly kind: "unknown"; readonly detail: string; readonly passing?: boolean };

export interface Journal {
  /** How often the journal has been flushed. That is ten times a second, also when there is nothing to write. */
  readonly flushes: number;
  /** The number of operations that are writing now. */
  readonly writers: number;
}

/** A row of the tables. It only carries two types: the fact's value, and what a planner gives when it asks. */
const fact = <Value, Request = boolean>(): { types?: [Value, Request] } => ({});

/** Facts of the local mongod. io/mongo/local-facts.ts has a reader for each. */
const LOCAL_FACTS = {
  /** Whether fsyncLock holds the mongod. */
  fsyncLocked: fact<boolean>(),
  /** The seconds after which the mongod aborts if it cannot step down. Zero is never. */
  abortLimit: fact<number>(),
  journal: fact<Journal>(),
  /** The `w` of a write that names none. */
  defaultWriteConcern: fact<WriteConcern>(),
  /** The oldest write in the oplog. */
  oplogStart: fact<Position>(),
  /** The volume's stamp. A login that may not read it finds none. */
  stamp: fact<Stamp | undefined>(),
};

/** Facts that involve other pods. runtime/peer-facts.ts has a reader for each. */
const PEER_FACTS = {
  /** The pods, of those asked about and this one, whose sidecars get no TCP handshake from the lost primary's node. */
  silentTo: fact<readonly string[], { readonly primary: string; readonly pods: readonly Pod[] }>(),
  /** The pods, of those asked about, whose mongods have just completed a journaled write. Unknown in a dry run. */
  workingDisks: fact<readonly string[], readonly Pod[]>(),
  /** The pods, of those asked about, whose sidecars are not at work. Unknown to a command or the library, which cannot ask. */
  idleSidecars: fact<readonly string[], readonly Pod[]>(),
  /** What the local mongod holds that the primary lacks. The request is the primary's pod. */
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
