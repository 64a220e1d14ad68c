// Reads what a person has declared (users, replica set settings, default write concern, feature compatibility version, certificate),
// and the local mongod's current values for those things. With nothing declared, no command is sent to mongod.
import type { BadDeclaration, Declared, User } from "../../core/declared.js";
import { isPrimary, type MemberMongod, type Mongod } from "../../core/mongod.js";
import { adminUser } from "../mongo/access.js";
import { ifAllowed, lastingRefusalOf } from "../mongo/errors.js";
import type { DriverMongods } from "../mongo/mongods.js";
import { readWriteConcern } from "../mongo/read.js";
import { readFeatureVersion, readReleases } from "../mongo/versions.js";
import { withDeadline } from "../deadline.js";
import { messageOf } from "../../core/values.js";
import type { Settings } from "../settings/settings.js";
import { CertificateFiles } from "./certificate-files.js";
import { PasswordSecrets, type SecretReader } from "./password-secrets.js";
import { settingsFor } from "../../core/declared.js";
import { UserReader } from "./user-reader.js";
import { readUsersFile } from "./users-file.js";

/**
 * How long a pass of the reconcile loop waits for the declared users, settings and certificate to be read and compared with mongod's. That
 * is enough for a few users, so most passes plan from a fresh reading.
 */
const READ_WAIT_MS = 20;

/** A password Secret is read again after this many intervals between passes of the reconcile loop, which is 30 s by default. */
const PASSES_PER_SECRET_READ = 6;

const fault = (message: string): BadDeclaration => ({ reason: "bad-declaration", message });

function createReader(
  { declarations, access, policy }: Settings,
  mongods: DriverMongods,
  readSecret?: SecretReader,
): (local: Mongod) => Promise<Declared> {
  const { usersFile, serverCertificate, writeConcern: wanted } = declarations;
  const certificates = new CertificateFiles(serverCertificate, access.tls, () => mongods.local.certificate());
  const secrets = new PasswordSecrets(readSecret, PASSES_PER_SECRET_READ * policy.sleepMs);
  const userReader = new UserReader(access, secrets);
  /**
   * The replica set id and term in which the set is known to have users. The term counts because a failover may roll back the first
   * user.
   */
  let hasUsersInTerm: string | undefined;

  /**
   * The administrator to create, if the replica set has no users at all. A set with any user is somebody's, and gets no superuser from
   * the sidecar.
   */
  const firstUserToCreate = async ({ config, term }: MemberMongod): Promise<User | undefined> => {
    const admin = adminUser(access);
    if (!admin || hasUsersInTerm === `${config.setId} ${term}`) return undefined;
    const reply = await ifAllowed(mongods.localConnection.read({ usersInfo: { forAllDBs: true } }));
    if (reply?.users.length === 0) return admin;
    hasUsersInTerm = `${config.setId} ${term}`;
    return undefined;
  };

  const featureVersionOf = async (
    { config }: MemberMongod,
    faults: BadDeclaration[],
  ): Promise<Declared["featureVersion"]> => {
    let wanted: string | undefined;
    try {
      wanted = declarations.featureVersion?.();
    } catch (error) {
      faults.push(fault(`The declared feature compatibility version is not used: ${messageOf(error)}`));
    }
    if (wanted === undefined) return undefined;
    const held = await readFeatureVersion(mongods.localConnection);
    return { wanted, held, servers: held === wanted ? new Map() : await readReleases(config, mongods.localConnection) };
  };

  return async (local) => {
    const { certificate, faults: certificateFaults } = await certificates.read();
    const isWritablePrimary = local.kind === "member" && isPrimary(local) && local.writable;
    // Drop the cached passwords: while this mongod is not primary, another primary's sidecar may set a newer password.
    if (!isWritablePrimary) secrets.forget();
    const readSecretPassword = isWritablePrimary ? (name: string, key: string) => secrets.get(name, key) : undefined;
    const file = usersFile === undefined ? undefined : await readUsersFile(usersFile, readSecretPassword);
    const faults = [...certificateFaults, ...[declarations.fault ?? [], file?.faults ?? []].flat().map(fault)];
    if (!isWritablePrimary) return { certificate, faults };

    const settings = settingsFor(local.config, declarations.settings, policy);

    // Only a refusal that mongod will keep repeating, such as for a missing privilege, is reported as a problem with the declared users or
    // settings. Any other failure is temporary, or is reported as mongod's failure.
    const reportIfRefused = <T>(what: string, read: Promise<T>): Promise<T | undefined> =>
      read.catch((error: unknown) => {
        const why = lastingRefusalOf(error);
        if (why) faults.push(fault(`The sidecar cannot read ${what}, so it cannot keep them as declared: ${why}.`));
        return undefined;
      });
    const connection = mongods.localConnection;
    // No user from the users file is created until the set is known to need no administrator. A set that has any user never gets the
    // administrator, so creating another user first would keep the administrator out for good.
    const first = await firstUserToCreate(local).then(
      (firstUser) => ({ firstUser }),
      () => undefined,
    );
    if (!first || first.firstUser) return { certificate, settings, faults, ...first };
    const users = file && (await reportIfRefused("the users", userReader.read(connection, file)));
    faults.push(...(users?.faults ?? []).map(fault));
    const outdatedAdmin = declarations.syncsAdminPassword
      ? await reportIfRefused("the administrator", userReader.outdatedAdmin(connection, file))
      : undefined;
    const writeConcern =
      wanted === undefined
        ? undefined
        : await reportIfRefused(
            "the write concern's defaults",
            readWriteConcern(connection).then((held) => ({ wanted, held: held?.w })),
          );
    const featureVersion = await reportIfRefused("the versions", featureVersionOf(local, faults));
    return { ...users, certificate, outdatedAdmin, settings, writeConcern, featureVersion, faults };
  };
}

/**
 * Returns the function with which a pass of the reconcile loop reads the declared users, settings and certificate. Only one reading runs at
 * a time. While a reading is slow, passes use the previous result, and the end of the slow reading wakes the loop.
 */
export function declaredReader(
  settings: Settings,
  mongods: DriverMongods,
  wake?: () => void,
  readSecret?: SecretReader,
): (local: Mongod) => Promise<Declared> {
  const read = createReader(settings, mongods, readSecret);
  let latest: Declared = { faults: [] };
  let state: "idle" | "reading" | "late" = "idle";

  return async (local) => {
    // When a slow reading of the declared users and settings ends, it wakes the reconcile loop. The pass that follows starts no new
    // reading. Otherwise slow readings would keep the loop running without a pause.
    if (state === "late") state = "idle";
    else if (state === "idle") {
      state = "reading";
      const readAt = performance.now();
      const reading = read(local)
        .catch((error: unknown) => ({
          faults: [fault(`The declared users, settings and certificate could not be read (${messageOf(error)}).`)],
        }))
        .then((declared) => (latest = { ...declared, readAt }));
      await withDeadline(READ_WAIT_MS, () => reading).then(
        () => (state = "idle"),
        () =>
          void reading.then(() => {
            state = "late";
            wake?.();
          }),
      );
    }
    return latest;
  };
}
