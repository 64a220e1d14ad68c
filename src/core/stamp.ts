// The identity stamp: a document in each volume that records which member of which replica set the volume belongs to. It is kept in
// mongod's `local` database, which is never replicated.
import type { Configuration } from "./configuration.js";

export const STAMP_COLLECTION = "mongo_k8s_sidecar";
export const STAMP_ID = "stamp";

export interface Stamp {
  /** The version of the identity stamp's format, so that a sidecar can recognise a document that a later release wrote. */
  readonly version: 1;
  /** A random id for the volume. A copy of the volume has the same id, until the copy has been a member in a pod of its own. */
  readonly volumeId: string;
  readonly setId: string;
  /** The `_id` of the member that last used the volume. An `_id` can be reused, so only `memberId` with `host` identifies a member. */
  readonly memberId: number;
  readonly host: string;
  readonly pod: string;
  readonly namespace: string;
  /**
   * The PersistentVolumeClaims that the pod mounted when the volume's identity stamp was written, as far as the sidecar could read
   * them.
   */
  readonly claims: readonly { readonly uid: string; readonly volume: string }[];
  /**
   * Shows whether there has been a forced reconfiguration since the volume was last a member. It is the version of the volume's last
   * configuration divided by 10,000, and each forced reconfiguration raises the version by at least that much.
   */
  readonly generation: number;
}

/**
 * MongoDB raises the configuration's version by at least this much in a forced reconfiguration, so the version shows whether one has
 * happened.
 */
export const FORCED_STEP = 10_000;

export const generationOf = ({ version }: Configuration): number => Math.floor(version / FORCED_STEP);
