// The command that makes a mongod send its next heartbeats at once. It needs the key where there is a login.

export interface Heartbeat {
  readonly setName: string;
  readonly version: number;
  readonly term: number;
  readonly primaryHost: string;
  /** An id that no member has. */
  readonly strangerId: number;
}

/**
 * A mongod brings its heartbeats forward when a sender that it does not know as primary says that it is. An unknown sender changes
 * nothing else. Word of a newer configuration works too, but starts one more series of heartbeats each time, which never ends.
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
