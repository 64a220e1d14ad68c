// What a person declares beside membership, and what the mongod has of it.

export interface Role {
  readonly role: string;
  readonly db: string;
}

export interface User {
  readonly name: string;
  readonly database: string;
  readonly roles: readonly Role[];
  /** A function, so that it is left out of anything that is logged or sent. */
  readonly password: () => string;
}

/** What the server has under a user's name. */
export interface Account {
  readonly roles: readonly Role[];
  readonly samePassword: boolean;
}

export interface UserState {
  readonly user: User;
  readonly account?: Account;
  /** Those of its declared roles that the server does not have. */
  readonly unknownRoles: readonly Role[];
}

/** Under the server's names for them. */
export interface SetSettings {
  readonly electionTimeoutMillis?: number;
  readonly heartbeatIntervalMillis?: number;
  readonly heartbeatTimeoutSecs?: number;
  readonly chainingAllowed?: boolean;
}

export type WriteConcern = string | number;

export interface Certificate {
  readonly fingerprint: string;
  /** Its subject and other names, which a renewal keeps. */
  readonly identity: string;
  /** By the wall clock. */
  readonly expiresAt: number;
  /** The OIDs of its extended key usages. Absent when it names none, which allows all. */
  readonly usages?: readonly string[];
}

const KEY_USAGES = { serverAuth: "1.3.6.1.5.5.7.3.1", clientAuth: "1.3.6.1.5.5.7.3.2" };

/** Those of the extended key usages serverAuth and clientAuth that the old certificate allows, and the renewed one does not. */
export function lostUsages(old: Certificate["usages"], renewed: Certificate["usages"]): string[] {
  const allows = (usages: Certificate["usages"], oid: string): boolean => usages?.includes(oid) ?? true;
  return Object.entries(KEY_USAGES).flatMap(([name, oid]) => (allows(old, oid) && !allows(renewed, oid) ? name : []));
}

export interface CertificateState {
  readonly served: Certificate;
  readonly inFile: Certificate;
  /** A digest of the CA and the revocation list. */
  readonly trust: string;
}

/** Each is a release, such as "8.0". */
export interface FeatureVersionState {
  readonly wanted: string;
  readonly held: string;
  /** What each member runs, by its host. It is read only while the two differ, and lacks a member that did not answer. */
  readonly servers: ReadonlyMap<string, string>;
}

export const releaseOf = (version: string): string => version.split(".").slice(0, 2).join(".");
export const compareReleases = (a: string, b: string): number => {
  const [[majorA = 0, minorA = 0], [majorB = 0, minorB = 0]] = [a.split(".").map(Number), b.split(".").map(Number)];
  return majorA - majorB || minorA - minorB;
};

/** A declaration that cannot be used. */
export interface BadDeclaration {
  readonly reason: "bad-declaration" | "certificate-not-loaded";
  readonly message: string;
}

/** A part is absent when nothing of it is declared, or this mongod is not the one to change. */
export interface Declared {
  /** When the reading began. It cannot show what came of a later step. */
  readonly readAt?: number;
  /** The configured administrator, while the set has no users at all. */
  readonly firstUser?: User;
  readonly users?: readonly UserState[];
  readonly settings?: SetSettings;
  /** `held` is absent while the server goes by its implicit default. */
  readonly writeConcern?: { readonly wanted: WriteConcern; readonly held?: WriteConcern };
  readonly featureVersion?: FeatureVersionState;
  readonly certificate?: CertificateState;
  readonly faults: readonly BadDeclaration[];
}

export const nameOfUser = ({ name, database }: Pick<User, "name" | "database">): string => `${name}@${database}`;
export const nameOfRole = ({ role, db }: Role): string => `${role}@${db}`;

export const MONGODB_TIMERS = {
  electionTimeoutMillis: 10_000,
  heartbeatIntervalMillis: 2000,
  heartbeatTimeoutSecs: 10,
};

/** A secondary gives up on a silent sync source after half the election timeout. With these heartbeats, a stall of 3 s calls no election. */
export const SHORT_TIMERS = { electionTimeoutMillis: 5000, heartbeatIntervalMillis: 1000, heartbeatTimeoutSecs: 5 };

/** The short timers replace only MongoDB's own. A set in which any of them differs is as a person wants it. */
export function settingsFor(
  { settings: held = {} }: { readonly settings?: SetSettings },
  declared: SetSettings | undefined,
  { shortTimers }: { readonly shortTimers?: boolean },
): SetSettings | undefined {
  const untouched = Object.entries(MONGODB_TIMERS).every(([name, value]) => held[name as keyof SetSettings] === value);
  return shortTimers && untouched ? { ...SHORT_TIMERS, ...declared } : declared;
}
