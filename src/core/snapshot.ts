// What a decision is made from: everything that one pass has read, and the settings that bear on it.
import type { Declared } from "./declared.js";
import type { Mongod, Position } from "./mongod.js";
import type { Claims, Discovery } from "./pod.js";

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

/** A primary whose connection to this sidecar has just closed. */
export interface LostPrimary {
  readonly name: string;
  readonly term: number;
  readonly at: number;
  /** A write that it showed within its last half second. Absent if it was not heard that late. */
  readonly lastWrite?: Position;
}

/** "gone" is an answer: the name does not exist, the port refuses, or something else is there. */
export type OldAddress = "member" | "gone" | "unknown";

export interface Snapshot {
  readonly self: string;
  readonly cluster: Discovery;
  /** The mongod beside us, read on loopback. */
  readonly local: Mongod;
  readonly probes: ReadonlyMap<string, Probe>;
  /** Not read while the set is at rest. */
  readonly claims?: Claims;
  /** The oldest write in the local oplog, read only while a member is RECOVERING. */
  readonly oplogStart?: Position;
  readonly lostPrimary?: LostPrimary;
  /** By host: what is at the members' old addresses. Read only by a mongod that has lost its name, while there is no primary. */
  readonly oldAddresses?: ReadonlyMap<string, OldAddress>;
  /** The pods whose sidecars were asked, and are not at work. Absent when none was asked. */
  readonly idleSidecars?: readonly string[];
  readonly declared?: Declared;
}

/** What the pod's own mongod said in this pass, if it was asked. */
export function mongodOf(podName: string, { self, local, probes }: Snapshot): Mongod | undefined {
  return podName === self ? local : probes.get(podName)?.mongod;
}

export interface Rules {
  readonly sleepMs: number;
  readonly unhealthyMs: number;
  readonly deadMs: number;
  readonly stableMs: number;
  readonly bootstrap: "auto" | "eager" | "never";
  readonly recovery: "safe" | "manual" | "restore" | "available";
  readonly fastFailover: boolean;
  /** What CONFIG_SVR says, if it is set. */
  readonly configServer?: boolean;
}
