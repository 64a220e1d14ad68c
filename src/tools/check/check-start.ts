// What stops mongod from starting.
import type { V1Container } from "@kubernetes/client-node";
import { breaks, unchecked, type Defect } from "./defect.js";
import { nameOfVersion, readImage } from "./image.js";
import { isHidden, tlsModeOf, type MongodOptions } from "./mongod-options.js";
import { FILE_KEYS, FILES, NUMBERS, REMOVED_IN, SWITCHES, WITH_VALUES } from "./mongod-table.js";
import { modeOf, OF_THE_ACCOUNT, placeOf } from "./mounts.js";
import type { Workload } from "./workload.js";

const OLDEST = 4.4;
const WILL_NOT_START = "mongod will not start";

export function checkVersion({ image = "(none)" }: V1Container): Defect[] {
  const { known, version } = readImage(image);
  if (version === undefined)
    return unchecked(
      `The server's version, which must be 4.4 or later: ${known ? `the tag of ${image} does not give it` : `${image} is not an image whose tags are known`}.`,
    );
  return version < OLDEST
    ? breaks(
        `${nameOfVersion(version)} is too old: this sidecar needs 4.4 or later. Upgrade the server first, as docs/migrating.md says.`,
      )
    : [];
}

function checkNames({ given, strays }: MongodOptions, version?: number): Defect[] {
  const known = [...SWITCHES, ...WITH_VALUES];
  const seen = new Set<string>();
  const ofEach = given.flatMap(({ written, name, value, inFile }): Defect[] => {
    if (name === undefined) {
      const [flag, ...rest] = written.split(/\s+/);
      if (rest.length > 0)
        return breaks(
          `${WILL_NOT_START}: "${written}" is one argument.`,
          "Write it as:",
          `  - ${flag}=${rest.join(" ")}`,
        );
      const plain = (text: string): string => text.replaceAll(/[-_]/g, "").toLowerCase();
      const meant = (inFile ? Object.keys(FILE_KEYS) : known.map((each) => `--${each}`)).find(
        (each) => plain(each) === plain(written),
      );
      return meant
        ? breaks(`${WILL_NOT_START}: it has no option ${written}. Write ${meant}.`)
        : unchecked(`Whether mongod takes ${written}.`);
    }
    const repeated = !inFile && seen.has(name) && name !== "setParameter" && name !== "verbose";
    seen.add(name);
    if (repeated) return breaks(`${WILL_NOT_START}: ${written} is given twice.`);
    if (!inFile && name !== "verbose" && SWITCHES.includes(name) !== (value === undefined))
      return breaks(`${WILL_NOT_START}: ${written} ${value === undefined ? "needs a" : "takes no"} value.`);
    if (value && NUMBERS.includes(name) && !isHidden(value) && Number.isNaN(Number(value)))
      return breaks(`${WILL_NOT_START}: ${written} takes a number, with no unit.`);
    if (name === "storageEngine" && value && !/^(wiredTiger|mmapv1)$/.test(value))
      return unchecked(`Whether this server has the storage engine ${value}.`);
    const removedIn = REMOVED_IN[name];
    // A server that is too old must be upgraded, so what stops the oldest usable one counts.
    if (removedIn === undefined || (version !== undefined && Math.max(version, OLDEST) < removedIn)) return [];
    const fact = `MongoDB ${removedIn.toFixed(1)} and later have no ${written}`;
    return version === undefined && removedIn > OLDEST
      ? unchecked(`Whether this server takes it: ${fact}.`)
      : breaks(`${WILL_NOT_START}: ${fact}. Remove it.`);
  });
  return [...ofEach, ...strays.flatMap((word) => breaks(`${WILL_NOT_START}: "${word}" belongs to no flag.`))];
}

/** Each completes "mongod will not start: …". */
function conflictsIn({ values, scripted }: MongodOptions, version = 0): (string | false)[] {
  const { auth, keyFile, transitionToAuth, replSet, clusterAuthMode = "", storageEngine = "wiredTiger" } = values;
  const mode = tlsModeOf(values);
  const x509 = /x509/i.test(String(clusterAuthMode));
  const hasKey = Boolean(keyFile) || x509;
  const hasCertificate = Boolean(values.tlsCertificateKeyFile ?? values.sslPEMKeyFile);
  const hasTrust = Boolean(values.tlsCAFile ?? values.sslCAFile) || /tlsUseSystemCA/.test(String(values.setParameter));
  const secured = mode !== "disabled";
  const has = (...names: string[]): boolean => names.every((name) => values[name]);
  return [
    Boolean(auth && replSet) && !hasKey && "a member that requires a login needs --keyFile, or X.509",
    Boolean(transitionToAuth) && !hasKey && "--transitionToAuth needs --keyFile, or X.509",
    has("noauth") && Boolean(auth || keyFile) && "--noauth does not go with --auth or --keyFile",
    x509 && !secured && "X.509 between the members needs TLS",
    !isHidden(mode) &&
      !["disabled", "allow", "prefer", "require"].includes(mode) &&
      "--tlsMode is disabled, allowTLS, preferTLS or requireTLS",
    secured && !hasCertificate && "TLS needs --tlsCertificateKeyFile",
    !secured && hasCertificate && "a certificate needs --tlsMode",
    secured && hasCertificate && !hasTrust && version >= 7 && "TLS needs --tlsCAFile, or the parameter tlsUseSystemCA",
    has("configsvr", "shardsvr") && "--configsvr does not go with --shardsvr",
    has("repair", "replSet") && "--repair does not go with --replSet",
    has("nojournal", "replSet") && version < 6.1 && "a member needs its journal",
    storageEngine === "mmapv1" &&
      "the only storage engine is wiredTiger, and data of mmapv1 must be synced or restored into it",
    Number(values.wiredTigerCacheSizeGB ?? 1) < 0.25 && "the least cache is 0.25 GB",
    !isHidden(values.port) && !(Number(values.port ?? 0) <= 65_535) && "--port takes a number up to 65535",
    has("fork") && !scripted && "with --fork its container ends at once",
  ];
}

/** mongod refuses a key that the group or others may read. The kubelet's files are root's, and fsGroup opens them to the group. */
function checkKey(
  { values: { keyFile }, entrypoint }: MongodOptions,
  mongod: V1Container,
  workload: Workload,
): Defect[] {
  if (!keyFile || isHidden(keyFile)) return [];
  const place = placeOf(String(keyFile), mongod, workload);
  const mode = place && modeOf(place);
  if (mode === undefined) return [];
  const runAsUser = mongod.securityContext?.runAsUser ?? workload.pod.securityContext?.runAsUser;
  const open = (mode & 0o077) !== 0 || workload.pod.securityContext?.fsGroup !== undefined;
  // The entrypoint leaves root for the user mongodb.
  if (!open && !entrypoint && !runAsUser) return [];
  const why = open ? "others than its owner may read it" : "it belongs to root, and mongod runs as another user";
  return breaks(
    `${WILL_NOT_START} with the key in ${keyFile}: ${why}. Copy it in an init container, as k8s-examples/secured does.`,
  );
}

/** The image lost the old shell in 6.0. */
function checkProbes({ livenessProbe, readinessProbe, startupProbe }: V1Container, version = 0): Defect[] {
  const runsOldShell = [livenessProbe, readinessProbe, startupProbe].some((probe) => {
    const line = probe?.exec?.command?.join(" ") ?? "";
    return /^(\S*sh -\w+ )?(\S*\/)?mongo\s/.test(line) && !line.includes("mongosh");
  });
  return runsOldShell && version >= 6
    ? breaks(`A probe of mongod never passes: ${nameOfVersion(version)} has no program mongo. Write mongosh.`)
    : [];
}

function checkSocket({ values }: MongodOptions, mongod: V1Container, workload: Workload): Defect[] {
  const usesTmp = (values.nounixsocket ?? values.unixSocketPrefix ?? values.config) === undefined;
  return usesTmp && mongod.securityContext?.readOnlyRootFilesystem && !placeOf("/tmp", mongod, workload)
    ? breaks(`${WILL_NOT_START}: its socket goes in /tmp, which is read-only. Add --nounixsocket.`)
    : [];
}

/** Of the key and the certificates. A script or another maker's image may supply them. */
function checkExists(path: unknown, { scripted }: MongodOptions, mongod: V1Container, workload: Workload): Defect[] {
  if (typeof path !== "string" || isHidden(path) || placeOf(path, mongod, workload)) return [];
  if (OF_THE_ACCOUNT.test(path) || path.startsWith("/etc/ssl/certs/ca-")) return [];
  return scripted || !readImage(mongod.image).known
    ? unchecked(`Whether ${path} exists.`)
    : breaks(`${WILL_NOT_START}: ${path} is on no volume that it mounts.`);
}

export function checkStart(options: MongodOptions, mongod: V1Container, workload: Workload): Defect[] {
  const { version } = readImage(mongod.image);
  return [
    ...checkNames(options, version),
    ...conflictsIn(options, version).flatMap((why) => (why ? breaks(`${WILL_NOT_START}: ${why}.`) : [])),
    ...[...new Set(FILES.map((name) => options.values[name]))].flatMap((path) =>
      checkExists(path, options, mongod, workload),
    ),
    ...checkKey(options, mongod, workload),
    ...checkSocket(options, mongod, workload),
    ...checkProbes(mongod, version),
  ];
}
