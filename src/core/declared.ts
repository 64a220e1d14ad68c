// What a person can ask the sidecar to manage besides the members (users, replica set settings, the default write concern, the feature
// compatibility version and the TLS certificate), and what the mongod now has for each.

export interface Role {
  readonly role: string;
  readonly db: string;
}

export interface User {
  readonly name: string;
  readonly database: string;
  readonly roles: readonly Role[];
  /** The password is behind a function, so that it is left out of anything that is logged or serialised. */
  readonly password: () => string;
}

/**
 * The sidecar's marker: what the sidecar stores in the `customData` of each declared user, so that it can tell a user that has left the
 * users file from a user that somebody else made.
 */
export interface UserMark {
  readonly version: 1;
  /**
   * The namespace and StatefulSet whose users file listed the user. A set that is restored under another name does not drop the user, since
   * its own users file never listed that user.
   */
  readonly keeper: string;
  /** The wall-clock time (`asOf`) of the version of the users file that listed the user. */
  readonly listedAt: number;
}

export const USER_MARK_FIELD = "mongoK8sSidecar";

export type UserName = Pick<User, "name" | "database">;
export type MarkedUser = UserName & { readonly mark: UserMark };

/** The names of the MongoDB users in the sidecar's users file. There is such a list only if every entry of the file could be read. */
export interface UserList {
  /**
   * Every MongoDB user that the sidecar must not drop, as `name@database`: those in the users file, and the sidecar's own login or
   * administrator.
   */
  readonly names: ReadonlySet<string>;
  /** The content of the users file is known to be no older than this time, by the wall clock. */
  readonly asOf: number;
}

/** The change that a user's `connectionSecret` needs, because some of that Secret's keys do not hold the user's current password yet. */
export interface SecretUpdate {
  readonly name: string;
  readonly resourceVersion: string;
  /** The new value of each key of the Secret that must change. The values are behind a function, since they hold the password. */
  readonly data: () => Readonly<Record<string, string>>;
}

/** The user as it already exists in MongoDB, if one has the name of a user in the sidecar's users file. */
export interface Account {
  readonly roles: readonly Role[];
  readonly samePassword: boolean;
  readonly mark?: UserMark;
  /**
   * The MongoDB user's whole `customData`. `updateUser` replaces all of it, so the other fields must be sent again when the sidecar adds
   * its marker.
   */
  readonly customData?: () => object;
}

export interface UserState {
  readonly user: User;
  readonly account?: Account;
  /** The roles that the users file gives to this user, but that do not exist in MongoDB. */
  readonly unknownRoles: readonly Role[];
  readonly secretUpdate?: SecretUpdate;
}

/** Fields of `settings` in the replica set's configuration, under MongoDB's names. */
export interface SetSettings {
  readonly electionTimeoutMillis?: number;
  readonly heartbeatIntervalMillis?: number;
  readonly heartbeatTimeoutSecs?: number;
  readonly chainingAllowed?: boolean;
}

export type WriteConcern = string | number;

export interface Certificate {
  readonly fingerprint: string;
  /** The certificate's subject and alternative names, which stay the same when the certificate is renewed. */
  readonly identity: string;
  /** When the certificate expires, by the wall clock. */
  readonly expiresAt: number;
  /** The OIDs of the certificate's extended key usages. Absent when the certificate lists none, which allows every usage. */
  readonly usages?: readonly string[];
}

const KEY_USAGES = { serverAuth: "1.3.6.1.5.5.7.3.1", clientAuth: "1.3.6.1.5.5.7.3.2" };

/** Which of the extended key usages serverAuth and clientAuth the old certificate allows, and the renewed certificate does not. */
export function lostUsages(old: Certificate["usages"], renewed: Certificate["usages"]): string[] {
  const allows = (usages: Certificate["usages"], oid: string): boolean => usages?.includes(oid) ?? true;
  return Object.entries(KEY_USAGES).flatMap(([name, oid]) => (allows(old, oid) && !allows(renewed, oid) ? name : []));
}

export interface CertificateState {
  readonly served: Certificate;
  readonly inFile: Certificate;
  /** A hash of the CA file and the certificate revocation list, by which the sidecar notices that either file has changed. */
  readonly trust: string;
}

/**
 * The feature compatibility version that a person has asked for (`wanted`), and the one that the set has now (`held`). Each is a
 * MongoDB release, such as "8.0".
 */
export interface FeatureVersionState {
  readonly wanted: string;
  readonly held: string;
  /**
   * The MongoDB release that each member runs, by host. It is read only while the set's feature compatibility version differs from the
   * wanted one. A member that does not answer has no entry.
   */
  readonly servers: ReadonlyMap<string, string>;
}

export const releaseOf = (version: string): string => version.split(".").slice(0, 2).join(".");
export const compareReleases = (a: string, b: string): number => {
  const [[majorA = 0, minorA = 0], [majorB = 0, minorB = 0]] = [a.split(".").map(Number), b.split(".").map(Number)];
  return majorA - majorB || minorA - minorB;
};

/** A user, setting or certificate that a person has asked for but the sidecar cannot apply, with a message that says why. */
export interface BadDeclaration {
  readonly reason: "bad-declaration" | "certificate-not-loaded";
  readonly message: string;
}

/**
 * The users, replica set settings and TLS certificate that a person has asked the sidecar to manage. A field is absent when the person
 * has asked for no such thing, or when it is not applied through this mongod, as users are not on a secondary.
 */
export interface Declared {
  /**
   * When the sidecar began to read mongod's current users, settings and certificate. The result of a command that was sent after this
   * time may be missing from what was read.
   */
  readonly readAt?: number;
  /**
   * The administrator account from the sidecar's settings, to be created as the first user. Present only while the set has no users at
   * all.
   */
  readonly firstUser?: User;
  /**
   * The administrator account from the sidecar's settings. Present only while MongoDB has another password for that account, and
   * MONGO_SIDECAR_SYNC_ADMIN_PASSWORD tells the sidecar to set the configured password.
   */
  readonly outdatedAdmin?: User;
  readonly users?: readonly UserState[];
  /**
   * The users that the users file lists. Absent unless the whole file could be read. Without this list no user is dropped, or gets the
   * sidecar's marker in its `customData`.
   */
  readonly userList?: UserList;
  /** The MongoDB users that have the sidecar's marker in their `customData`, and that the users file (`userList`) does not list. */
  readonly unlistedUsers?: readonly MarkedUser[];
  readonly settings?: SetSettings;
  /**
   * The default write concern that a person has asked for, and the one that the set has now (`held`). `held` is absent while MongoDB
   * uses its implicit default.
   */
  readonly writeConcern?: { readonly wanted: WriteConcern; readonly held?: WriteConcern };
  readonly featureVersion?: FeatureVersionState;
  readonly certificate?: CertificateState;
  readonly faults: readonly BadDeclaration[];
}

export const nameOfUser = ({ name, database }: UserName): string => `${name}@${database}`;
export const nameOfRole = ({ role, db }: Role): string => `${role}@${db}`;

export const MONGODB_TIMERS = {
  electionTimeoutMillis: 10_000,
  heartbeatIntervalMillis: 2000,
  heartbeatTimeoutSecs: 10,
};

/**
 * The shorter election and heartbeat timers that the sidecar uses in place of MongoDB's defaults. A secondary gives up on a sync
 * source that does not answer after half the election timeout. With these heartbeats, a primary that stalls for 3 s causes no
 * election.
 */
export const SHORT_TIMERS = { electionTimeoutMillis: 5000, heartbeatIntervalMillis: 1000, heartbeatTimeoutSecs: 5 };

/**
 * The `settings` that the replica set's configuration should have. The sidecar shortens the election and heartbeat timers only while
 * all of them have MongoDB's defaults. If any timer differs from its default, the sidecar assumes that a person chose the timers, and
 * leaves them alone.
 */
export function settingsFor(
  { settings: held = {} }: { readonly settings?: SetSettings },
  declared: SetSettings | undefined,
  { shortTimers }: { readonly shortTimers?: boolean },
): SetSettings | undefined {
  const untouched = Object.entries(MONGODB_TIMERS).every(([name, value]) => held[name as keyof SetSettings] === value);
  return shortTimers && untouched ? { ...SHORT_TIMERS, ...declared } : declared;
}
