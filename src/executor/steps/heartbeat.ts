// Builds a replSetHeartbeat that makes a mongod send its own next heartbeats at once. If mongod requires a login, the sidecar must be
// logged in with the set's keyfile to send this command.

export interface Heartbeat {
  readonly setName: string;
  readonly version: number;
  readonly term: number;
  readonly primaryHost: string;
  /** A member `_id` that no member of the set has, used as the sender of the sidecar's own replSetHeartbeat. */
  readonly strangerId: number;
}

/**
 * The heartbeat claims to come from a primary that the mongod does not know, which makes the mongod send its own heartbeats early.
 * Since the sender's id is unknown, nothing else changes. Claiming a newer configuration would work too, but each such claim starts
 * one more series of heartbeats, which never ends.
 */
export const heartbeatNow = ({ setName, version, term, primaryHost, strangerId }: Heartbeat): object => ({
  replSetHeartbeat: setName,
  configVersion: version,
  configTerm: term,
  term,
  from: primaryHost,
  fromId: strangerId,
  primaryId: strangerId,
});
