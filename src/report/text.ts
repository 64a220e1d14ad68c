import type { Member } from "../core/configuration.js";
import type { HistoryEntry } from "./history/entries.js";

const LONGEST = 1000;

/** Other people's words, made unable to move a cursor, reorder a line or flood a log. */
export function withoutControlCharacters(text: string): string {
  const flat = text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, " ").trim();
  return flat.length > LONGEST ? `${flat.slice(0, LONGEST).toWellFormed()}…` : flat;
}

/** Other people's words, short enough to leave room for our remedy after them. */
export function quoted(text: string): string {
  const flat = withoutControlCharacters(text).replace(/\.$/, "");
  return flat.length > 400 ? `${flat.slice(0, 400).toWellFormed()}…` : flat;
}

/** A configuration on one line, as logs and tests write it: `0=a:27017 1=b:27017(no vote)`. */
export function formatMembers(members: readonly Member[]): string {
  const marks = ({ arbiter, votes }: Member): string => (arbiter ? "(arbiter)" : votes === 0 ? "(no vote)" : "");
  return members.map((member) => `${member.id}=${member.host}${marks(member)}`).join(" ");
}

export const formatTime = (time: string): string => time.replace(/\.\d+Z$/, "Z");

export function formatPause({ pauseSeconds, pauseAtMost }: HistoryEntry): string | undefined {
  return pauseSeconds === undefined ? undefined : `${pauseAtMost ? "up to " : ""}${pauseSeconds.toFixed(2)} s`;
}

/** With `pause`, it also says how long writes waited. */
export function describeEntry(entry: HistoryEntry, pause?: string): string {
  if (!entry.primary) return entry.message;
  return `${entry.message} ${entry.primary} took ${pause ? `writes ${pause} later` : "over"}.`;
}

export function formatDuration(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
