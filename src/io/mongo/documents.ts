// Converts MongoDB's documents (`replSetGetConfig`, `replSetGetStatus`, the volume's identity stamp) to the sidecar's plain values, and
// builds the documents for `replSetReconfig`. Replies are parsed once, here.
import type { ObjectId, Timestamp } from "mongodb";
import * as z from "zod/mini";
import type { Configuration, Member } from "../../core/configuration.js";
import type { SetSettings } from "../../core/declared.js";
import {
  comparePositions,
  type ElectionDetails,
  type MemberMongod,
  type MemberState,
  type MemberStatus,
  type Position,
} from "../../core/mongod.js";
import type { Labels } from "../../core/pod.js";
import type { Stamp } from "../../core/stamp.js";

export interface MemberDocument {
  readonly _id: number;
  readonly host: string;
  readonly votes?: number;
  readonly priority?: number;
  readonly arbiterOnly?: boolean;
  readonly hidden?: boolean;
  readonly secondaryDelaySecs?: number;
  /** MongoDB 4.4's name for `secondaryDelaySecs`. */
  readonly slaveDelay?: number;
  readonly tags?: Labels;
  readonly horizons?: Labels;
}

export interface ConfigDocument {
  readonly _id: string;
  readonly version: number;
  readonly term?: number;
  readonly members: readonly MemberDocument[];
  readonly settings?: SetSettings & { readonly replicaSetId?: ObjectId };
}

export interface OpTime {
  readonly ts?: Timestamp;
  readonly t?: number;
}

export interface StatusDocument {
  readonly date?: Date;
  readonly heartbeatIntervalMillis?: number;
  readonly term?: number;
  readonly votingMembersCount?: number;
  readonly syncSourceHost?: string;
  readonly optimes?: {
    readonly durableOpTime?: OpTime;
    /** `writtenOpTime` is reported only by MongoDB 8.0 and later. */
    readonly writtenOpTime?: OpTime;
    readonly lastDurableWallTime?: Date;
    readonly lastCommittedOpTime?: OpTime;
    readonly lastAppliedWallTime?: Date;
    readonly lastCommittedWallTime?: Date;
  };
  readonly electionCandidateMetrics?: {
    readonly lastElectionReason: string;
    readonly lastElectionDate: Date;
    readonly lastSeenOpTimeAtElection?: OpTime;
    readonly newTermStartDate?: Date;
    readonly wMajorityWriteAvailabilityDate?: Date;
  };
  readonly initialSyncStatus?: {
    readonly approxTotalDataSize?: number;
    readonly approxTotalBytesCopied?: number;
    readonly remainingInitialSyncEstimatedMillis?: number;
  };
  readonly members: readonly {
    readonly _id: number;
    readonly state: number;
    readonly health?: number;
    readonly self?: boolean;
    readonly uptime?: number;
    readonly lastHeartbeat?: Date;
    /** `lastHeartbeatRecv` is a date in 1970 if no heartbeat has arrived from the member. */
    readonly lastHeartbeatRecv?: Date;
    readonly optime?: OpTime;
    /** In `replSetGetStatus`, `optimeDurable` is missing from the answering mongod's own entry in `members`. */
    readonly optimeDurable?: OpTime;
    readonly syncSourceHost?: string;
    /** `electionTime` is present only for a member that is shown as primary. */
    readonly electionTime?: Timestamp;
    readonly configVersion?: number;
    readonly authenticated?: boolean;
    readonly lastHeartbeatMessage?: string;
    readonly infoMessage?: string;
  }[];
}

const STATES: Readonly<Record<number, MemberState>> = {
  0: "starting",
  1: "primary",
  2: "secondary",
  3: "recovering",
  5: "syncing",
  7: "arbiter",
  9: "recovering",
  10: "starting",
};

function parseMember(document: MemberDocument): Member {
  return {
    id: document._id,
    host: document.host,
    votes: document.votes ?? 1,
    priority: document.priority ?? 1,
    arbiter: document.arbiterOnly ?? false,
    hidden: document.hidden ?? false,
    delay: document.secondaryDelaySecs ?? document.slaveDelay ?? 0,
    tags: document.tags ?? {},
    horizons: document.horizons ?? {},
  };
}

export function parseConfiguration({ _id, version, term = -1, members, settings }: ConfigDocument): Configuration {
  const setId = settings?.replicaSetId?.toHexString() ?? "";
  const { electionTimeoutMillis, heartbeatIntervalMillis, heartbeatTimeoutSecs, chainingAllowed } = settings ?? {};
  return {
    name: _id,
    setId,
    version,
    term: term < 0 ? undefined : term,
    members: members.map(parseMember),
    settings: { electionTimeoutMillis, heartbeatIntervalMillis, heartbeatTimeoutSecs, chainingAllowed },
  };
}

export function parseProgress({ initialSyncStatus: sync }: StatusDocument): MemberMongod["progress"] {
  if (!sync?.approxTotalDataSize) return undefined;
  const remainingMs = sync.remainingInitialSyncEstimatedMillis;
  return {
    copied: Math.min(1, (sync.approxTotalBytesCopied ?? 0) / sync.approxTotalDataSize),
    remainingSeconds: remainingMs === undefined ? undefined : Math.max(0, Math.ceil(remainingMs / 1000)),
  };
}

export function parsePosition({ ts, t = 0 }: OpTime = {}): Position | undefined {
  return ts?.t ? { term: t, seconds: ts.t, increment: ts.i } : undefined;
}

export function parseElected({ electionCandidateMetrics: metrics }: StatusDocument): ElectionDetails | undefined {
  if (!metrics) return undefined;
  const lastWrite = parsePosition(metrics.lastSeenOpTimeAtElection);
  return {
    reason: metrics.lastElectionReason,
    at: Number(metrics.lastElectionDate),
    lastWrite: lastWrite && lastWrite.term > 0 ? lastWrite : undefined,
    writableAt: metrics.newTermStartDate?.getTime(),
    majorityAt: metrics.wMajorityWriteAvailabilityDate?.getTime(),
  };
}

/** The milliseconds from `time` to the date of the `replSetGetStatus` reply. Undefined for 1970, which is how mongod says "never". */
export function ageOf(time: Date | undefined, { date }: StatusDocument): number | undefined {
  return Number(time) > 0 ? Number(date) - Number(time) : undefined;
}

/**
 * Whether a member is shown as primary although a later primary has been elected. `replSetGetStatus` shows a silent primary beside its
 * successor until a heartbeat to the silent primary times out. A primary whose disk hangs cannot step down at all.
 */
function isSuperseded(
  { self, state, electionTime }: StatusDocument["members"][number],
  { members, term = 0 }: StatusDocument,
): boolean {
  if (self) return state === 1 && members.some((other) => other.state === 1 && (other.optime?.t ?? 0) > term);
  return electionTime !== undefined && members.some((other) => other.electionTime?.greaterThan(electionTime));
}

const HEARTBEAT_MARGIN_MS = 3000;

/**
 * Whether a member's heartbeat reply is overdue: older than the heartbeat interval plus a margin. mongod shows a silent member as up until a
 * heartbeat has timed out and been retried.
 */
function isOverdue(
  { lastHeartbeat }: StatusDocument["members"][number],
  { date, heartbeatIntervalMillis = 2000 }: StatusDocument,
): boolean {
  return Number(date) - Number(lastHeartbeat) > heartbeatIntervalMillis + HEARTBEAT_MARGIN_MS;
}

/**
 * Parses each member's entry in `replSetGetStatus`. `agreed` is false when that reply and the `replSetGetConfig` reply disagree,
 * because the configuration changed between the two commands.
 */
export function parseStatuses(
  status: StatusDocument,
  config: Configuration,
): { statuses: MemberStatus[]; agreed: boolean } {
  const statuses = status.members.map((member): MemberStatus => {
    const note = member.lastHeartbeatMessage || member.infoMessage || undefined;
    const superseded = isSuperseded(member, status);
    const stateIfSuperseded = member.self ? "recovering" : "down";
    return {
      id: member._id,
      state: member.health === 0 ? "down" : superseded ? stateIfSuperseded : (STATES[member.state] ?? "down"),
      self: member.self === true,
      position: parsePosition(member.optime),
      overdue: isOverdue(member, status),
      durable: parsePosition(member.self ? status.optimes?.durableOpTime : member.optimeDurable),
      reportAgeMs: ageOf(member.lastHeartbeat, status),
      superseded: superseded || undefined,
      syncSource: member.syncSourceHost || undefined,
      heardMsAgo: ageOf(member.lastHeartbeatRecv, status),
      uptimeSeconds: member.uptime,
      keyRejected: member.authenticated === false,
      note,
    };
  });
  // `replSetGetConfig` does not show which voters are `newlyAdded`, and so have a vote that MongoDB does not count yet. Their number
  // is worked out from `votingMembersCount` in `replSetGetStatus`. Only a voter that has never been healthy is `newlyAdded`, so the
  // sidecar assumes that they are the unhealthy voters with the highest ids.
  const voters = config.members.filter(({ votes }) => votes > 0);
  const newlyAddedCount = voters.length - (status.votingMembersCount ?? voters.length);
  const uncounted = statuses
    .filter(
      ({ id, state }) => ["down", "starting", "syncing"].includes(state) && voters.some((voter) => voter.id === id),
    )
    .sort((a, b) => b.id - a.id)
    .slice(0, Math.max(0, newlyAddedCount));
  const sameVersion = status.members.some(({ self, configVersion }) => self && configVersion === config.version);
  return {
    statuses: statuses.map((each) => (uncounted.includes(each) ? { ...each, uncounted: true } : each)),
    agreed: sameVersion && uncounted.length === newlyAddedCount,
  };
}

/** Builds a member's document on top of the document that the member was read from, so that fields unknown to the sidecar are kept. */
export function memberDocument(member: Member, read: readonly MemberDocument[] = []): MemberDocument {
  const original = read.find(({ _id }) => _id === member.id);
  // mongod refuses an empty `horizons` field, so the field is written only when the member has horizons.
  const { horizons: _horizons, ...kept } = original ?? {};
  const delayField = read.some((document) => "slaveDelay" in document) ? "slaveDelay" : "secondaryDelaySecs";
  return {
    ...kept,
    _id: member.id,
    host: member.host,
    votes: member.votes,
    priority: member.priority,
    arbiterOnly: member.arbiter,
    hidden: member.hidden,
    tags: member.tags,
    ...((original || member.delay > 0) && { [delayField]: member.delay }),
    ...(Object.keys(member.horizons).length > 0 && { horizons: member.horizons }),
  };
}

export function nextDocument(
  { term: _term, ...read }: ConfigDocument,
  {
    version,
    members,
    settings,
  }: { readonly version: number; readonly members?: readonly Member[]; readonly settings?: SetSettings },
): ConfigDocument {
  return {
    ...read,
    version,
    ...(members && { members: members.map((member) => memberDocument(member, read.members)) }),
    ...(settings && { settings: { ...read.settings, ...settings } }),
  };
}

const stampSchema = z.object({
  version: z.literal(1),
  volumeId: z.string(),
  setId: z.string(),
  memberId: z.number(),
  host: z.string(),
  pod: z.string(),
  namespace: z.string(),
  claims: z.array(z.object({ uid: z.string(), volume: z.string() })),
  generation: z.number(),
});

/**
 * Parses the identity stamp, the document in which a volume records its set and member. A document in any other format counts as no stamp.
 */
export const parseStamp = (document: unknown): Stamp | undefined => stampSchema.safeParse(document).data;

/**
 * The newest write that clients can see acknowledged by a majority, and its age. Before MongoDB 8.0 a majority write also waits for
 * the primary's own journal, although the secondaries alone can move `lastCommittedOpTime`.
 */
export function parseCommitPoint(status: StatusDocument): Pick<MemberMongod, "commitPoint" | "commitAgeMs"> {
  const { optimes = {}, members } = status;
  const [committed, durable] = [parsePosition(optimes.lastCommittedOpTime), parsePosition(optimes.durableOpTime)];
  const waitsForJournal = !optimes.writtenOpTime && members.some(({ self, state }) => self && state === 1);
  return waitsForJournal && committed && durable && comparePositions(durable, committed) < 0
    ? { commitPoint: durable, commitAgeMs: ageOf(optimes.lastDurableWallTime, status) }
    : { commitPoint: committed, commitAgeMs: ageOf(optimes.lastCommittedWallTime, status) };
}
