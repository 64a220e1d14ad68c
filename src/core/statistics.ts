// Figures that only reports read. They are fetched when somebody asks, and not in every pass.

export interface PodStatistics {
  /** The share of its data volume that is in use, from 0 to 1. */
  readonly volumeUsed?: number;
  /** Its mongod has as many connections as it allows. */
  readonly atConnectionLimit?: boolean;
  /** Its mongod's version. */
  readonly server?: string;
  /** Of the certificate that its mongod serves, by the wall clock. */
  readonly certificateExpiresAt?: number;
}

export interface OplogWindow {
  /** From its oldest write to its newest. */
  readonly seconds: number;
  /** The share of its largest size that it has reached. Until that is 1, it drops nothing. */
  readonly filled: number;
}

/** A figure that could not be read is absent. */
export interface Statistics {
  readonly pods: ReadonlyMap<string, PodStatistics>;
  readonly oplog?: OplogWindow;
  readonly featureVersion?: string;
  /** A restore into the set has begun, and has not finished. */
  readonly restoring?: boolean;
  /** Set when the server does not have the configured administrator with the configured password. */
  readonly admin?: { readonly name: string; readonly exists: boolean };
}

export const NO_STATISTICS: Statistics = { pods: new Map() };
