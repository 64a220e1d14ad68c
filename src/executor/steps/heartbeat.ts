// Builds a replSetHeartbeat that makes a mongod send its own next heartbeats at once. If mongod requires a login, the sidecar
// needs the set's keyfile to send this command.

export interface Heartbeat {
  readonly setName: string;
  readonly version: number;
  readonly term: number;
  readonly primaryHost: string;
  /** A member `_id` that no member of the set has. */
  readonly strangerId: number;
}

/**
 * A mongod sends its heartbeats early when a sender that it does not know as primary claims to be primary. A sender with an
 * unknown id changes nothing else. Announcing a newer configuration would work too, but each time starts one more series of
 * heartbeats, which never ends.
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
