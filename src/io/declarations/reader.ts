// Reads what is declared, and what the local mongod has of it. With nothing declared, it sends no command.
import type { BadDeclaration, Declared, User } from "../../core/declared.js";
import { isPrimary, type MemberMongod, type Mongod } from "../../core/mongod.js";
import { adminUser } from "../mongo/access.js";
import { Accounts } from "../mongo/accounts.js";
import { ifAllowed, whyForbidden } from "../mongo/errors.js";
import type { DriverMongods } from "../mongo/mongods.js";
import { readWriteConcern } from "../mongo/read.js";
import { readFeatureVersion, readReleases } from "../mongo/versions.js";
import { within } from "../deadline.js";
import { messageOf } from "../../core/values.js";
import type { Settings } from "../settings/settings.js";
import { CertificateFiles } from "./certificate-files.js";
import { PasswordSecrets, type SecretReader } from "./password-secrets.js";
import { settingsFor } from "../../core/declared.js";
import { readUsersFile } from "./users-file.js";

/** Enough for a few users, so that most sidecars plan from a reading of the same pass. */
const PATIENCE_MS = 20;

/** A minute, by default. */
const PASSES_PER_SECRET_READ = 12;

const fault = (message: string): BadDeclaration => ({ reason: "bad-declaration", message });

function readerOf(
  { declarations, access, rules }: Settings,
  mongods: DriverMongods,
  readSecret?: SecretReader,
): (local: Mongod) => Promise<Declared> {
  const { usersFile, serverCertificate, writeConcern: wanted } = declarations;
  const certificates = new CertificateFiles(serverCertificate, access.tls, () => mongods.local.certificate());
  const accounts = new Accounts();
  const secrets = new PasswordSecrets(readSecret, PASSES_PER_SECRET_READ * rules.sleepMs);
  /** The set and term in which it is known to have users. A failover may roll the first one back. */
  let withUsers: string | undefined;

  /** A set with any user at all is somebody's, and gets no superuser from us. */
  const firstUserOf = async ({ config, term }: MemberMongod): Promise<User | undefined> => {
    const admin = adminUser(access);
    if (!admin || withUsers === `${config.setId} ${term}`) return undefined;
    const reply = await ifAllowed(mongods.localConnection.read({ usersInfo: { forAllDBs: true } }));
    if (reply?.users.length === 0) return admin;
    withUsers = `${config.setId} ${term}`;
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
    const { certificate, faults: found } = await certificates.read();
    const isInCharge = local.kind === "member" && isPrimary(local) && local.writable;
    // Another primary may set a newer password meanwhile.
    if (!isInCharge) secrets.forget();
    const passwordIn = isInCharge ? (name: string) => secrets.get(name) : undefined;
    const file = usersFile === undefined ? undefined : await readUsersFile(usersFile, passwordIn);
    const faults = [...found, ...[declarations.fault ?? [], file?.faults ?? []].flat().map(fault)];
    if (!isInCharge) return { certificate, faults };

    const settings = settingsFor(local.config, declarations.settings, rules);

    // Any other failure passes, or is the mongod's and reported as such.
    const unlessForbidden = <T>(what: string, read: Promise<T>): Promise<T | undefined> =>
      read.catch((error: unknown) => {
        const why = whyForbidden(error);
        if (why) faults.push(fault(`The sidecar cannot read ${what}, which it must to keep them as declared: ${why}.`));
        return undefined;
      });
    const connection = mongods.localConnection;
    // Another user, made first, would keep the set from ever getting its administrator.
    const first = await firstUserOf(local).then(
      (firstUser) => ({ firstUser }),
      () => undefined,
    );
    if (!first || first.firstUser) return { certificate, settings, faults, ...first };
    const users = file && (await unlessForbidden("the users", accounts.compare(connection, file.users)));
    const writeConcern =
      wanted === undefined
        ? undefined
        : await unlessForbidden(
            "the write concern's defaults",
            readWriteConcern(connection).then((held) => ({ wanted, held: held?.w })),
          );
    const featureVersion = await unlessForbidden("the versions", featureVersionOf(local, faults));
    return { certificate, users, settings, writeConcern, featureVersion, faults };
  };
}

/** One reading runs at a time. If it is slow, passes go on with the one before, and its end wakes the loop. */
export function declaredReader(
  settings: Settings,
  mongods: DriverMongods,
  wake?: () => void,
  readSecret?: SecretReader,
): (local: Mongod) => Promise<Declared> {
  const read = readerOf(settings, mongods, readSecret);
  let latest: Declared = { faults: [] };
  let state: "idle" | "reading" | "late" = "idle";

  return async (local) => {
    // The pass that a late reading wakes begins no other, or the loop would never rest.
    if (state === "late") state = "idle";
    else if (state === "idle") {
      state = "reading";
      const readAt = performance.now();
      const reading = read(local)
        .catch((error: unknown) => ({ faults: [fault(`What is declared could not be read (${messageOf(error)}).`)] }))
        .then((declared) => (latest = { ...declared, readAt }));
      await within(PATIENCE_MS, () => reading).then(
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
