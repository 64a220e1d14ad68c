// Early warnings of problems that have not happened yet. A warning changes neither the set's health nor an exit code.
import { priorityOf } from "../core/configuration.js";
import { compareReleases, releaseOf, type FeatureVersionState } from "../core/declared.js";
import { ifKnown } from "../core/fact.js";
import { PREFIX } from "../core/names.js";
import type { Wait } from "../core/reasons.js";
import { STAMP_COLLECTION } from "../core/stamp.js";
import type { OplogWindow, PodStatistics, Statistics } from "../core/statistics.js";
import type { MemberView, Observation, ReplicaSetView } from "../core/view.js";
import { isTooStale } from "../membership/eligibility.js";
import { crowdingWarning } from "./placement.js";
import { formatDuration } from "./text.js";

const NEARLY_FULL = 0.85;
const EXPIRY_WARNING_MS = 14 * 86_400_000;

type Warning = Wait & { readonly pod: string };

/** For a member that is down: the seconds since that member was last heard from. */
export const absentSecondsOf = ({ down, status }: MemberView): number | undefined =>
  down && status.heardMsAgo !== undefined ? Math.floor(status.heardMsAgo / 1000) : undefined;

function warnOfUndeclaredPriority({ name, entry, pod }: MemberView): Wait | undefined {
  const priority = priorityOf(entry);
  const mustBeZero = entry.arbiter || entry.hidden || entry.delay > 0 || (entry.votes === 0 && priority === 0);
  if (!pod || pod.optionsError || pod.options.priority !== undefined || priority === 1 || mustBeZero) return undefined;
  const message =
    `${name} has priority ${priority}, which does not come from its pod: it was set by hand, or by an annotation that has been removed. ` +
    `It stays, and MongoDB moves the primary to the highest priority. To undo it, annotate the pod with ${PREFIX}priority=1.`;
  return { reason: "priority-undeclared", message };
}

function warnOfOplogWindow(member: MemberView, oplog?: OplogWindow): Wait | undefined {
  const { name, entry, down, status, lagSeconds } = member;
  const behind = down ? absentSecondsOf(member) : lagSeconds;
  if (!oplog?.seconds || !behind || entry.arbiter || status.state === "syncing") return undefined;
  // An oplog that is not full yet will reach further back than it does now, so its window is extrapolated to that of a full oplog.
  const reach = oplog.seconds / oplog.filled;
  if (behind < reach / 2) return undefined;
  const message =
    `${name} ${down ? "has been away for" : "lags by"} ${formatDuration(behind)}, and the oplog reaches back ${formatDuration(reach)}. ` +
    "Beyond that it needs a full initial sync. Repair it soon, or grow the oplog with replSetResizeOplog.";
  return { reason: "oplog-window", message };
}

function warnOfFullVolume(name: string, { volumeUsed = 0 }: PodStatistics): Wait | undefined {
  if (volumeUsed < NEARLY_FULL) return undefined;
  const message = `The volume of ${name} is ${Math.floor(100 * volumeUsed)}% full, and mongod stops when it has no room. Grow the volume, or delete data.`;
  return { reason: "volume-filling", message };
}

function warnOfCertificateExpiry(
  name: string,
  { certificateExpiresAt = Infinity }: PodStatistics,
  now: number,
): Wait | undefined {
  if (certificateExpiresAt - now > EXPIRY_WARNING_MS) return undefined;
  const when = `${certificateExpiresAt < now ? "expired" : "expires"} at ${new Date(certificateExpiresAt).toISOString()}`;
  return { reason: "certificate-expiring", message: `The certificate that ${name} serves ${when}. Renew its Secret.` };
}

function warnOfAdminMismatch({ name, exists }: NonNullable<Statistics["admin"]>): Wait {
  const message = exists
    ? `The Secret and the server disagree: ${name} does not have the password in MONGODB_PASSWORD. ` +
      "With MONGO_SIDECAR_SYNC_ADMIN_PASSWORD=true, which the chart sets, the server gets that password, unless the user is declared with another."
    : `The Secret and the server disagree: there is no user ${name}, and it is not created in a set that has other users. ` +
      "Name the real administrator in MONGODB_USERNAME, or in the chart's auth.existingSecret.";
  return { reason: "password-differs", message };
}

function warnOfOldFeatureVersion({ featureVersion, pods }: Statistics, { members }: ReplicaSetView): Wait | undefined {
  const [release, ...others] = new Set(members.map(({ name }) => releaseOf(pods.get(name)?.server ?? "")));
  if (!featureVersion || !release || others.length > 0 || release === featureVersion) return undefined;
  const message =
    `Every member runs MongoDB ${release}, and the feature compatibility version is still ${featureVersion}. The next release will not start until it is raised. ` +
    `Once you no longer need a way back, declare ${release} in MONGO_SIDECAR_FEATURE_VERSION, or the chart's mongod.featureCompatibilityVersion.`;
  return { reason: "feature-version-behind", message };
}

/**
 * Warns that the feature compatibility version that a person asked for cannot be set until every member is upgraded. There is no such
 * warning once every member runs the same release: the version is then either set, or reported as an invalid setting.
 */
function warnOfUnfinishedUpgrade(
  { wanted, held, servers }: FeatureVersionState,
  { members }: ReplicaSetView,
): Wait | undefined {
  const releases = new Set(members.map(({ entry }) => servers.get(entry.host)));
  if (compareReleases(wanted, held) <= 0 || (releases.size === 1 && !releases.has(undefined))) return undefined;
  const awaited = members.flatMap(({ name, entry: { host } }) => {
    const release = servers.get(host);
    return release === wanted ? [] : `${name} (which ${release ? `runs ${release}` : `does not answer at ${host}`})`;
  });
  const message =
    `The feature compatibility version stays at ${held} until every member runs MongoDB ${wanted}. It waits for ${awaited.join(", ")}. ` +
    "Finish the rollout of every StatefulSet, which `kubectl get statefulsets -o wide` shows, and bring back any member that is down.";
  return { reason: "feature-version-behind", message };
}

function warnOfMissingStamp(name: string, refusal: string): Wait {
  const message =
    `The volume of ${name} has no identity stamp, so under new names the set would need the recover command. ${refusal}. ` +
    `Set MONGO_SIDECAR_KEYFILE, or let the login find, insert and update in local.${STAMP_COLLECTION}.`;
  return { reason: "unstamped", message };
}

/** All current warnings about the set and its pods. `now` is wall-clock time. */
export function warningsOf(
  { view, self, declared }: Observation,
  statistics: Statistics,
  now: number,
  stampRefusal?: string,
): Warning[] {
  const about = (pod: string, ...found: (Wait | undefined)[]): Warning[] =>
    found.flatMap((wait) => (wait ? { pod, ...wait } : []));
  const featureVersion = ifKnown(declared)?.featureVersion;
  const crowded = view && crowdingWarning(view);
  const hasUsers = view?.primary?.name === self && !ifKnown(declared)?.firstUser;
  return [
    ...(view?.members ?? []).flatMap((each) =>
      about(
        each.name,
        warnOfUndeclaredPriority(each),
        view && !isTooStale(each, view) ? warnOfOplogWindow(each, statistics.oplog) : undefined,
      ),
    ),
    ...about(self, stampRefusal === undefined ? undefined : warnOfMissingStamp(self, stampRefusal)),
    ...[...statistics.pods].flatMap(([name, each]) =>
      about(name, warnOfFullVolume(name, each), warnOfCertificateExpiry(name, each, now)),
    ),
    ...(crowded ? [crowded] : []),
    ...about(
      view?.primary?.name ?? self,
      view &&
        ((featureVersion && warnOfUnfinishedUpgrade(featureVersion, view)) ??
          warnOfOldFeatureVersion(statistics, view)),
      hasUsers ? statistics.admin && warnOfAdminMismatch(statistics.admin) : undefined,
    ),
  ];
}
