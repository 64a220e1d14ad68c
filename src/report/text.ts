// Formats text for the log and the terminal, and makes text from outside the sidecar safe to print.
import type { Member } from "../core/configuration.js";
import type { HistoryEntry } from "./history/entries.js";

const MAX_LENGTH = 1000;

/** Cleans and shortens text from outside the sidecar, so that it cannot move a terminal's cursor, reorder a line or flood a log. */
export function withoutControlCharacters(text: string): string {
  const flat = text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, " ").trim();
  return flat.length > MAX_LENGTH ? `${flat.slice(0, MAX_LENGTH).toWellFormed()}…` : flat;
}

/** Cleans text from Kubernetes or MongoDB for quoting, and shortens it enough to leave room for the sidecar's remedy after it. */
export function quoted(text: string): string {
  const flat = withoutControlCharacters(text).replace(/\.$/, "");
  return flat.length > 400 ? `${flat.slice(0, 400).toWellFormed()}…` : flat;
}

/** Formats a configuration's members on one line, as logs and tests write them: `0=a:27017 1=b:27017(no vote)`. */
export function formatMembers(members: readonly Member[]): string {
  const marks = ({ arbiter, votes }: Member): string => (arbiter ? "(arbiter)" : votes === 0 ? "(no vote)" : "");
  return members.map((member) => `${member.id}=${member.host}${marks(member)}`).join(" ");
}

export const formatTime = (time: string): string => time.replace(/\.\d+Z$/, "Z");

export function formatPause({ pauseSeconds, pauseAtMost }: HistoryEntry): string | undefined {
  return pauseSeconds === undefined ? undefined : `${pauseAtMost ? "up to " : ""}${pauseSeconds.toFixed(2)} s`;
}

/**
 * Describes an entry in the history of failovers and changes, and names the new primary if there is one. With `pause`, the text also says
 * how long writes waited.
 */
export function describeEntry(entry: HistoryEntry, pause?: string): string {
  if (!entry.primary) return entry.message;
  return `${entry.message} ${entry.primary} took ${pause ? `writes ${pause} later` : "over"}.`;
}

export function formatDuration(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
