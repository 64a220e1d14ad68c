// What a volume is, written down in it. It is kept in mongod's `local` database, which is never replicated.
import type { Configuration } from "./configuration.js";

export const STAMP_COLLECTION = "mongo_k8s_sidecar";
export const STAMP_ID = "stamp";

export interface Stamp {
  /** Of this format. */
  readonly version: 1;
  /** Random. Only a copy of the volume has the same, until it has been a member in a pod of its own. */
  readonly volumeId: string;
  readonly setId: string;
  /** The member that it last was. An id can be given out again, so the host belongs to it. */
  readonly memberId: number;
  readonly host: string;
  readonly pod: string;
  readonly namespace: string;
  /** Those of the pod's claims that could be read. */
  readonly claims: readonly { readonly uid: string; readonly volume: string }[];
  /** Of the configuration in which it last was a member. */
  readonly generation: number;
}

/** The server raises the version by at least this much in a force, so each force begins a new generation. */
export const FORCED_STEP = 10_000;

export const generationOf = ({ version }: Configuration): number => Math.floor(version / FORCED_STEP);
