// Statistics that are only reported to people, such as disk usage and the oplog window. They are read on request, and not in every pass of
// the reconcile loop.

export interface PodStatistics {
  /** The share of the pod's data volume that is in use, from 0 to 1. */
  readonly volumeUsed?: number;
  /** The pod's mongod has as many connections as it allows. */
  readonly atConnectionLimit?: boolean;
  /** The MongoDB version of the pod's mongod. */
  readonly server?: string;
  /** When the TLS certificate that the pod's mongod serves expires, by the wall clock. */
  readonly certificateExpiresAt?: number;
}

export interface OplogWindow {
  /** The time between the oldest and the newest write in the oplog. */
  readonly seconds: number;
  /** The oplog's size as a share of its maximum size. Until the share reaches 1, the oplog drops no writes. */
  readonly filled: number;
}

/** The statistics of the set and its pods. A figure that could not be read is absent. */
export interface Statistics {
  readonly pods: ReadonlyMap<string, PodStatistics>;
  readonly oplog?: OplogWindow;
  readonly featureVersion?: string;
  /** A restore from a backup into the set has begun, and has not finished. */
  readonly restoring?: boolean;
  /** Set when the configured administrator does not exist in MongoDB, or has another password than the configured one. */
  readonly admin?: { readonly name: string; readonly exists: boolean };
}

export const NO_STATISTICS: Statistics = { pods: new Map() };
