// Finds what would stop mongod from starting: its version, unknown or conflicting options, and missing or unreadable files.
import type { V1Container } from "@kubernetes/client-node";
import { breakingDefect, unchecked, type Defect } from "./defect.js";
import { nameOfVersion, readImage } from "./image.js";
import { isUnresolved, tlsModeOf, type MongodOptions } from "./mongod-options.js";
import {
  FLAG_BY_CONFIG_KEY,
  FILE_OPTIONS,
  NUMERIC_OPTIONS,
  REMOVED_IN,
  SWITCHES,
  WITH_VALUES,
} from "./mongod-table.js";
import { modeOf, SERVICE_ACCOUNT_PATH, mountedPathOf } from "./mounts.js";
import type { Workload } from "./workload.js";

const OLDEST_VERSION = 4.4;
const WILL_NOT_START = "mongod will not start";

export function checkVersion({ image = "(none)" }: V1Container): Defect[] {
  const { known, version } = readImage(image);
  if (version === undefined)
    return unchecked(
      `The server's version, which must be 4.4 or later: ${known ? `the tag of ${image} does not give it` : `${image} is not an image whose tags are known`}.`,
    );
  return version < OLDEST_VERSION
    ? breakingDefect(
        `${nameOfVersion(version)} is too old: this sidecar needs 4.4 or later. Upgrade the server first, as docs/migrating.md says.`,
      )
    : [];
}

function checkEachOption({ given, strayArguments }: MongodOptions, version?: number): Defect[] {
  const known = [...SWITCHES, ...WITH_VALUES];
  const seen = new Set<string>();
  const optionDefects = given.flatMap(({ written, name, value, inFile }): Defect[] => {
    if (name === undefined) {
      const [flag, ...rest] = written.split(/\s+/);
      if (rest.length > 0)
        return breakingDefect(
          `${WILL_NOT_START}: "${written}" is one argument.`,
          "Write it as:",
          `  - ${flag}=${rest.join(" ")}`,
        );
      const normalized = (text: string): string => text.replaceAll(/[-_]/g, "").toLowerCase();
      const meant = (inFile ? Object.keys(FLAG_BY_CONFIG_KEY) : known.map((each) => `--${each}`)).find(
        (each) => normalized(each) === normalized(written),
      );
      return meant
        ? breakingDefect(`${WILL_NOT_START}: it has no option ${written}. Write ${meant}.`)
        : unchecked(`Whether mongod takes ${written}.`);
    }
    const repeated = !inFile && seen.has(name) && name !== "setParameter" && name !== "verbose";
    seen.add(name);
    if (repeated) return breakingDefect(`${WILL_NOT_START}: ${written} is given twice.`);
    if (!inFile && name !== "verbose" && SWITCHES.includes(name) !== (value === undefined))
      return breakingDefect(`${WILL_NOT_START}: ${written} ${value === undefined ? "needs a" : "takes no"} value.`);
    if (value && NUMERIC_OPTIONS.includes(name) && !isUnresolved(value) && Number.isNaN(Number(value)))
      return breakingDefect(`${WILL_NOT_START}: ${written} takes a number, with no unit.`);
    if (name === "storageEngine" && value && !/^(wiredTiger|mmapv1)$/.test(value))
      return unchecked(`Whether this server has the storage engine ${value}.`);
    const removedIn = REMOVED_IN[name];
    // A server older than 4.4 must be upgraded first, so its options are judged as MongoDB 4.4 would judge them.
    if (removedIn === undefined || (version !== undefined && Math.max(version, OLDEST_VERSION) < removedIn)) return [];
    const fact = `MongoDB ${removedIn.toFixed(1)} and later have no ${written}`;
    return version === undefined && removedIn > OLDEST_VERSION
      ? unchecked(`Whether this server takes ${written}: ${fact}.`)
      : breakingDefect(`${WILL_NOT_START}: ${fact}. Remove it.`);
  });
  return [
    ...optionDefects,
    ...strayArguments.flatMap((word) => breakingDefect(`${WILL_NOT_START}: "${word}" belongs to no flag.`)),
  ];
}

/** Finds options that conflict or are incomplete. Each string in the result completes the sentence "mongod will not start: …". */
function conflictsIn({ values, startedByScript }: MongodOptions, version = 0): (string | false)[] {
  const { auth, keyFile, transitionToAuth, replSet, clusterAuthMode = "", storageEngine = "wiredTiger" } = values;
  const mode = tlsModeOf(values);
  const x509 = /x509/i.test(String(clusterAuthMode));
  const hasKey = Boolean(keyFile) || x509;
  const hasCertificate = Boolean(values.tlsCertificateKeyFile ?? values.sslPEMKeyFile);
  const hasTrust = Boolean(values.tlsCAFile ?? values.sslCAFile) || /tlsUseSystemCA/.test(String(values.setParameter));
  const usesTls = mode !== "disabled";
  const has = (...names: string[]): boolean => names.every((name) => values[name]);
  return [
    Boolean(auth && replSet) && !hasKey && "a member that requires a login needs --keyFile, or X.509",
    Boolean(transitionToAuth) && !hasKey && "--transitionToAuth needs --keyFile, or X.509",
    has("noauth") && Boolean(auth || keyFile) && "--noauth does not go with --auth or --keyFile",
    x509 && !usesTls && "X.509 between the members needs TLS",
    !isUnresolved(mode) &&
      !["disabled", "allow", "prefer", "require"].includes(mode) &&
      "--tlsMode is disabled, allowTLS, preferTLS or requireTLS",
    usesTls && !hasCertificate && "TLS needs --tlsCertificateKeyFile",
    !usesTls && hasCertificate && "a certificate needs --tlsMode",
    usesTls && hasCertificate && !hasTrust && version >= 7 && "TLS needs --tlsCAFile, or the parameter tlsUseSystemCA",
    has("configsvr", "shardsvr") && "--configsvr does not go with --shardsvr",
    has("repair", "replSet") && "--repair does not go with --replSet",
    has("nojournal", "replSet") && version < 6.1 && "a member needs its journal",
    storageEngine === "mmapv1" &&
      "the only storage engine is wiredTiger, and data of mmapv1 must be synced or restored into it",
    Number(values.wiredTigerCacheSizeGB ?? 1) < 0.25 && "--wiredTigerCacheSizeGB must be at least 0.25",
    !isUnresolved(values.port) && !(Number(values.port ?? 0) <= 65_535) && "--port takes a number up to 65535",
    has("fork") && !startedByScript && "with --fork its container ends at once",
  ];
}

/**
 * mongod refuses a keyfile that its group or others may read. Files from a Secret belong to root, and `fsGroup` opens them to the group.
 */
function checkKeyFile(
  { values: { keyFile }, usesOfficialEntrypoint }: MongodOptions,
  mongod: V1Container,
  workload: Workload,
): Defect[] {
  if (!keyFile || isUnresolved(keyFile)) return [];
  const mounted = mountedPathOf(String(keyFile), mongod, workload);
  const mode = mounted && modeOf(mounted);
  if (mode === undefined) return [];
  const runAsUser = mongod.securityContext?.runAsUser ?? workload.pod.securityContext?.runAsUser;
  const othersMayRead = (mode & 0o077) !== 0 || workload.pod.securityContext?.fsGroup !== undefined;
  // The official mongo image's entrypoint switches from root to the user mongodb, who cannot read a keyfile that only root may read.
  if (!othersMayRead && !usesOfficialEntrypoint && !runAsUser) return [];
  const why = othersMayRead
    ? "users other than its owner may read it"
    : "it belongs to root, and mongod runs as another user";
  return breakingDefect(
    `${WILL_NOT_START} with the key in ${keyFile}: ${why}. Copy it in an init container, as k8s-examples/secured does.`,
  );
}

/** Finds probes that run the old `mongo` shell, which the image has not included since 6.0. */
function checkProbes({ livenessProbe, readinessProbe, startupProbe }: V1Container, version = 0): Defect[] {
  const runsOldShell = [livenessProbe, readinessProbe, startupProbe].some((probe) => {
    const line = probe?.exec?.command?.join(" ") ?? "";
    return /^(\S*sh -\w+ )?(\S*\/)?mongo\s/.test(line) && !line.includes("mongosh");
  });
  return runsOldShell && version >= 6
    ? breakingDefect(`A probe of mongod never passes: ${nameOfVersion(version)} has no program mongo. Write mongosh.`)
    : [];
}

function checkSocket({ values }: MongodOptions, mongod: V1Container, workload: Workload): Defect[] {
  const usesTmp = (values.nounixsocket ?? values.unixSocketPrefix ?? values.config) === undefined;
  return usesTmp && mongod.securityContext?.readOnlyRootFilesystem && !mountedPathOf("/tmp", mongod, workload)
    ? breakingDefect(`${WILL_NOT_START}: its socket goes in /tmp, which is read-only. Add --nounixsocket.`)
    : [];
}

/**
 * Checks that a keyfile or certificate is on a mounted volume. If a script or an unknown image starts mongod, a missing file is only
 * reported as not checked, since those may supply the file in another way.
 */
function checkFileExists(
  path: unknown,
  { startedByScript }: MongodOptions,
  mongod: V1Container,
  workload: Workload,
): Defect[] {
  if (typeof path !== "string" || isUnresolved(path) || mountedPathOf(path, mongod, workload)) return [];
  if (SERVICE_ACCOUNT_PATH.test(path) || path.startsWith("/etc/ssl/certs/ca-")) return [];
  return startedByScript || !readImage(mongod.image).known
    ? unchecked(`Whether ${path} exists.`)
    : breakingDefect(`${WILL_NOT_START}: ${path} is on no volume that it mounts.`);
}

export function checkStart(options: MongodOptions, mongod: V1Container, workload: Workload): Defect[] {
  const { version } = readImage(mongod.image);
  return [
    ...checkEachOption(options, version),
    ...conflictsIn(options, version).flatMap((why) => (why ? breakingDefect(`${WILL_NOT_START}: ${why}.`) : [])),
    ...[...new Set(FILE_OPTIONS.map((name) => options.values[name]))].flatMap((path) =>
      checkFileExists(path, options, mongod, workload),
    ),
    ...checkKeyFile(options, mongod, workload),
    ...checkSocket(options, mongod, workload),
    ...checkProbes(mongod, version),
  ];
}
