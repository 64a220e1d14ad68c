// Reads the settings that declare something other than membership, such as users and replica set timers. An invalid value among these
// is reported, and does not stop the sidecar.
import * as z from "zod/mini";
import type { SetSettings, WriteConcern } from "../../core/declared.js";
import { LIMITS } from "../input/limits.js";
import { readText } from "../input/text-file.js";
import { decimal, flag, InputError, integer, matching, messageOf } from "../../core/values.js";
import { givenNames, readSetting, type Environment, type Setting } from "./environment.js";

export interface Declarations {
  readonly usersFile?: string;
  /** If true, the sidecar changes the administrator's password in MongoDB whenever it differs from MONGODB_PASSWORD. */
  readonly syncsAdminPassword?: boolean;
  readonly serverCertificate?: string;
  readonly settings?: SetSettings;
  readonly writeConcern?: WriteConcern;
  /**
   * Returns the declared feature compatibility version, and throws if that is invalid. This is a function because the version may be
   * in a file that changes. Absent if no version is declared.
   */
  readonly featureVersion?: () => string | undefined;
  /**
   * The error message if one of the replica set's timers, chaining or default write concern has an invalid value. When present,
   * neither the replica set's settings nor the write concern is applied.
   */
  readonly fault?: string;
}

const writeConcern = z.pipe(
  matching(/^(majority|[1-9]|[1-4]\d|50)$/, "majority, or a number of members from 1 to 50"),
  z.transform((text: string) => Number(text) || text),
);

/** The replica set's timers, chaining and default write concern work together, so one invalid value voids them all. */
function readSetSettings(env: Environment): Pick<Declarations, "settings" | "writeConcern" | "fault"> {
  const milliseconds = (setting: Setting, minimum: number): number | undefined => {
    const seconds = readSetting(env, setting, decimal(minimum, 86_400, "a number of seconds"));
    return seconds && Math.round(1000 * seconds);
  };
  try {
    const given = Object.entries({
      electionTimeoutMillis: milliseconds("MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS", 0.5),
      heartbeatIntervalMillis: milliseconds("MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS", 0.1),
      heartbeatTimeoutSecs: readSetting(
        env,
        "MONGO_SIDECAR_HEARTBEAT_TIMEOUT_SECONDS",
        integer(1, 86_400, "a whole number of seconds"),
      ),
      chainingAllowed: readSetting(env, "MONGO_SIDECAR_CHAINING", flag),
    } satisfies SetSettings).filter(([, value]) => value !== undefined);
    return {
      settings: given.length > 0 ? Object.fromEntries(given) : undefined,
      writeConcern: readSetting(env, "MONGO_SIDECAR_DEFAULT_WRITE_CONCERN", writeConcern),
    };
  } catch (error) {
    return { fault: `${messageOf(error)} No setting of the set is changed.` };
  }
}

/** A MongoDB release. "8" is accepted for "8.0", because YAML turns an unquoted 8.0 into 8. */
const release = z.pipe(
  matching(/^[1-9]\d?(\.\d)?$/, "a release of MongoDB, such as 8.0"),
  z.transform((text: string) => (text.includes(".") ? text : `${text}.0`)),
);

const FEATURE_VERSION = ["MONGO_SIDECAR_FEATURE_VERSION", "MONGO_SIDECAR_FEATURE_VERSION_FILE"] as const;

function declaredFeatureVersion(env: Environment): string | undefined {
  const [setting, file] = FEATURE_VERSION;
  const path = readSetting(env, file, z.string());
  const text = path === undefined ? "" : readText(path, LIMITS.fileBytes).trim();
  const { data, error } = text ? release.safeParse(text) : {};
  // The message does not quote the file's content, in case the path leads to a secret.
  if (error) throw new InputError(`${file} does not hold ${error.issues[0]?.message}.`);
  return readSetting(env, setting, release) ?? data;
}

export const readDeclarations = (env: Environment): Declarations => ({
  featureVersion: givenNames(env, ...FEATURE_VERSION).length > 0 ? () => declaredFeatureVersion(env) : undefined,
  usersFile: readSetting(env, "MONGO_SIDECAR_USERS_FILE", z.string()),
  syncsAdminPassword: readSetting(env, "MONGO_SIDECAR_SYNC_ADMIN_PASSWORD", flag),
  serverCertificate: readSetting(env, "MONGO_SIDECAR_SERVER_CERT", z.string()),
  ...readSetSettings(env),
});
