// Makes the entries that a pass of the reconcile loop adds to the history of failovers and changes. Here, `now` is wall-clock time.
import type { Configuration } from "../../core/configuration.js";
import type { HistoryEntry, Note } from "./entries.js";
import { configurationOf, isPrimary, type Mongod } from "../../core/mongod.js";
import { FORCED_STEP, generationOf } from "../../core/stamp.js";
import type { Observation } from "../../core/view.js";
import type { Rollback } from "./store.js";
import type { Pass } from "../../runtime/pass.js";
import { effectsOf, kindOf } from "../../executor/table.js";
import { formatMembers, withoutControlCharacters, quoted } from "../text.js";

/**
 * The id of an election in the history of failovers. It is built from the term before the election, which both the sidecar that called
 * the election and the winner's sidecar know, so their two records merge into one.
 */
const electionId = (setId: string, formerTerm: number): string => `${setId} after term ${formerTerm}`;
const forceId = (before: Configuration): string => `${before.setId} after generation ${generationOf(before)}`;
const changeId = (setId: string, version: number): string => `${setId} version ${version}`;

/** Writes can wait this long for a hung disk before the primary's sidecar notices. */
const UNSEEN_MS = 2000;

/**
 * The entry in the history of failovers and changes for a change that this sidecar has made. `startedAt` is when the command was sent, or
 * else when the pass of the reconcile loop began.
 */
function noteOfStep(
  { plan: { proposal, state }, outcome, observation, sentAt = 0 }: Pass,
  now: number,
  startedAt: number,
): Note | undefined {
  const { view, local, self } = observation;
  if (!proposal || outcome?.result !== "applied" || !view) return undefined;
  const { step, message } = proposal;
  const { change, precondition } = step;
  const { setId, version } = view.config;
  const term = precondition.kind === "primary" ? precondition.term : 0;
  const kind = kindOf(change).history;
  if (kind) {
    const id = {
      membership: changeId(setId, version + 1),
      force: forceId(view.config),
      switchover: electionId(setId, term),
      fencing: `${setId} ${change.kind} ${self} ${version}`,
    }[kind];
    return { id, kind, at: kind === "switchover" ? startedAt : now, message };
  }
  if (effectsOf(change, outcome).election?.cause !== "hung-disk" || local.kind !== "member") return undefined;
  // In the history of failovers, a failover for a hung disk begins at the last majority commit. In a quiet set that commit may be long
  // before the hang, so the time is never earlier than shortly before writes were seen to wait.
  const seenForMs = sentAt - (state.disk.blocked?.since ?? sentAt);
  const at = Math.round(startedAt - Math.min(local.commitAgeMs ?? 0, seenForMs + UNSEEN_MS));
  return {
    id: electionId(setId, local.term),
    kind: "failover",
    at,
    message: `The disk of the primary, ${self}, hung.`,
  };
}

/**
 * The entry in the history of failovers and changes for a reconfiguration that a person, a command or another sidecar made since the
 * reconcile loop's last pass.
 */
function noteOfConfigurationChange(before: Mongod | undefined, local: Mongod, at: number): Note | undefined {
  const [old, config] = [configurationOf(before), configurationOf(local)];
  if (!old || old.setId !== config?.setId || old.version === config.version) return undefined;
  const members = formatMembers(config.members);
  if (generationOf(old) !== generationOf(config) && config.version - old.version >= FORCED_STEP)
    return {
      id: forceId(old),
      kind: "force",
      at,
      message: `The configuration was forced: ${members}.`,
      inferred: true,
    };
  if (!isPrimary(local) || !isPrimary(before) || formatMembers(old.members) === members) return undefined;
  const message = `The members were changed: ${members}.`;
  return { id: changeId(config.setId, old.version + 1), kind: "membership", at, message, inferred: true };
}

const PRIMARY_END_MESSAGES = {
  closed: (name: string) => `The primary's mongod in ${name} stopped.`,
  silent: (name: string) => `The node of the primary, ${name}, went silent.`,
  "stepped-down": (name: string) => `The primary, ${name}, stepped down.`,
};

/**
 * The entry in the history of failovers and changes for an election that the local mongod has won. Only the winner's sidecar knows when
 * writes resumed. `toWallClock` converts the monotonic time at which this sidecar saw the old primary stop, step down or become
 * unreachable.
 */
function noteOfElection(
  { local, self, formerPrimary, view }: Observation,
  toWallClock: (at: number) => number,
): Note | undefined {
  if (local.kind !== "member" || !local.elected?.lastWrite || !local.writable) return undefined;
  const { reason, at: electedAt, lastWrite, writableAt, majorityAt } = local.elected;
  // In a set with an arbiter, a majority write may have to wait for the old primary, so writes count as resumed once the winner is writable.
  const resumedAt = majorityAt ?? (local.config.members.some(({ arbiter }) => arbiter) ? writableAt : undefined);
  const won = { id: electionId(local.config.setId, lastWrite.term), inferred: true, primary: self, resumedAt };
  if (reason === "priorityTakeover")
    return { ...won, kind: "switchover", at: electedAt, message: `${self} has a higher priority, and took the role.` };
  const former = formerPrimary?.term === lastWrite.term ? formerPrimary : undefined;
  const formerPrimaryHangs =
    former?.how === "stepped-down" &&
    view?.members.some(({ name, status }) => name === former.name && status.superseded);
  // After `replSetStepDown`, the chosen successor skips the election's dry run. So an election without a dry run is recorded as
  // planned, and not as a failover.
  const planned =
    reason === "stepUpRequestSkipDryRun" ||
    (former?.how === "stepped-down" && reason === "stepUpRequest" && !formerPrimaryHangs);
  // The sidecar of a primary whose disk hangs records the same failover too, with the cause and the time at which writes began to wait.
  if (formerPrimaryHangs && !planned)
    return {
      ...won,
      kind: "failover",
      at: 1000 * lastWrite.seconds,
      rough: true,
      message: `The primary, ${former.name}, could not step down.`,
    };
  const kind = planned ? "switchover" : "failover";
  if (former) {
    const endedAt = (former.how === "silent" ? former.reports[0]?.at : undefined) ?? former.at;
    return {
      ...won,
      kind,
      at: Math.min(electedAt, toWallClock(endedAt)),
      message: PRIMARY_END_MESSAGES[former.how](former.name),
    };
  }
  const message = planned ? "The primary stepped down." : "The set had no primary.";
  return { ...won, kind, at: 1000 * lastWrite.seconds, rough: true, message };
}

export function notesOf(
  pass: Pass,
  before: Pass | undefined,
  toWallClock: (at: number) => number,
  now: number,
): Note[] {
  return [
    noteOfStep(pass, now, toWallClock(pass.sentAt ?? pass.startedAt)),
    noteOfConfigurationChange(before?.observation.local, pass.observation.local, now),
    noteOfElection(pass.observation, toWallClock),
  ].flatMap((note) => (note ? { ...note, message: withoutControlCharacters(note.message) } : []));
}

/**
 * The entry in the history of failovers and changes for a rollback. Returns undefined if the rollback undid nothing but the server's own
 * no-op oplog entries.
 */
export function noteOfRollback(
  { number, summary }: Rollback,
  podName: string,
  setId: string,
  now: number,
): Note | undefined {
  if (summary?.writes === 0 && !summary.directory) return undefined;
  const what = summary ? `${summary.writes} write(s) to ${quoted(summary.namespaces.join(", "))}` : "writes";
  const where =
    summary && !summary.directory
      ? "MongoDB saved no documents."
      : `The documents are in the removed.*.bson files under ${summary?.directory ?? "rollback/ in the data directory"} in that pod.`;
  const message = withoutControlCharacters(
    `${podName} rolled back ${what} that the new primary did not have. ${where}`,
  );
  return { id: `${setId} rollback ${podName} ${number}`, kind: "rollback", at: summary?.at ?? now, message };
}

export function entryOf({ at, kind, message, primary, resumedAt, rough }: Note): HistoryEntry {
  const pauseSeconds = resumedAt === undefined ? undefined : Math.max(0, Math.round(resumedAt - at)) / 1000;
  const pauseAtMost = pauseSeconds !== undefined && rough ? true : undefined;
  return { time: new Date(at).toISOString(), kind, message, primary, pauseSeconds, pauseAtMost };
}

/**
 * The newest unplanned event in the history of failovers and changes: a failover, a forced reconfiguration, a rollback, or fencing (barring
 * a primary).
 */
export function lastIncidentIn(notes: readonly Note[]): HistoryEntry | undefined {
  const incident = notes.findLast(({ kind }) => kind !== "switchover" && kind !== "membership");
  return incident && entryOf(incident);
}
