// Parses what people give to the backup commands: a moment to restore, a cron schedule and a member.
import { Cron } from "croner";
import { DateTime, IANAZone } from "luxon";
import { InputError } from "../../core/values.js";
import type { Moment } from "./decisions/position.js";

const MAX_TIME_LENGTH = 100;
const MAX_OFFSET_HOURS = 14;
const CLOCK = /\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M\b)?/i;
/** Matches a UTC offset or an IANA zone name. An abbreviation such as CST or IST is not accepted, because it names several zones. */
const ZONE = /^(?:Z|UTC|GMT|(?:UTC|GMT)? ?([+-]\d\d?):?(\d\d)?(?: UTC)?|([A-Z_]+(?:\/[\w+-]+)+))$/i;
const DATE_FORMATS = ["yyyy-M-d", "yyyy/M/d", "d MMM yyyy", "d MMMM yyyy", "MMM d yyyy", "MMMM d yyyy"];
const CLOCK_FORMATS = ["H:mm", "H:mm:ss", "H:mm:ss.u"].flatMap((format) => [format, `${format.replace("H", "h")}a`]);

/** Parses "latest", an oplog position such as 1772373900:5, or a date and time with its zone. */
export function parseMoment(typed: string): Moment {
  const text = typed.replace(/\s+/g, " ").trim().slice(0, MAX_TIME_LENGTH);
  if (text.toLowerCase() === "latest") return { kind: "latest" };
  const [, seconds, increment] = /^(\d{9,10}) ?: ?(\d{1,10})$/.exec(text) ?? [];
  if (seconds) return { kind: "position", timestamp: { seconds: Number(seconds), increment: Number(increment) } };
  const refusal = (why: string): InputError =>
    new InputError(
      `The time ${JSON.stringify(text)} ${why}. Write it as 2026-03-01T14:05:00Z, "2026-03-01 15:05 +01:00" or "1 March 2026 15:05 Europe/Berlin", or say latest.`,
    );
  const clock = CLOCK.exec(text);
  if (!clock) throw refusal("has no time of day");
  // The `date` command prints the year last, after the zone.
  const [, after = "", year = ""] = /^ ?(.*?)((?: \d{4})?)$/.exec(text.slice(clock.index + clock[0].length)) ?? [];
  if (after === "") throw refusal("has no zone");
  const [matched, hours = "+0", minutes = "00", zoneName] = ZONE.exec(after) ?? [];
  const isKnown = zoneName ? IANAZone.isValidZone(zoneName) : Math.abs(+hours) <= MAX_OFFSET_HOURS && +minutes < 60;
  if (!matched || !isKnown) throw refusal(`has the zone ${after}, which is unknown or may mean several`);
  const day = (text.slice(0, clock.index).replace(/(?<=\d)T$/i, "") + year)
    .replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*/i, "")
    .replace(/[, ]+/g, " ")
    .trim();
  const whole = `${day} ${clock[0].replace(",", ".").replace(" ", "")}`;
  const options = { zone: zoneName ?? `UTC${hours}:${minutes}`, locale: "en-US" };
  const formats = DATE_FORMATS.flatMap((format) => CLOCK_FORMATS.map((each) => `${format} ${each}`));
  const time = formats.map((format) => DateTime.fromFormat(whole, format, options)).find(({ isValid }) => isValid);
  if (!time) throw refusal("is not a date that can be read in only one way");
  if (!formats.some((format) => DateTime.fromFormat(whole, format, { ...options, zone: "UTC" }).hour === time.hour))
    throw refusal("does not happen in that zone, as the clocks go forward");
  if (time.getPossibleOffsets().length > 1)
    throw refusal("happens twice in that zone, as the clocks go back, so it needs an offset");
  return { kind: "time", wall: time.toMillis() };
}

export function parseSchedule(name: string, text: string): Cron {
  try {
    const cron = new Cron(text.trim(), { timezone: "UTC" });
    if (!text.includes(":") && cron.nextRun()) return cron;
  } catch {
    // The InputError below is more helpful than the cron parser's error.
  }
  throw new InputError(
    `${name} is ${JSON.stringify(text)}: expected a cron schedule in UTC, such as "0 3 * * *" or @daily.`,
  );
}

export function parseMember(typed: string): string {
  const host = typed.trim().toLowerCase();
  if (/^([\w.-]{1,253}|\[[\da-f:]+\])(:\d{1,5})?$/.test(host)) return /:\d+$/.test(host) ? host : `${host}:27017`;
  // The error does not quote the value of --member, since it may be a URI with a password.
  throw new InputError("--member must be one HOST:PORT, such as mongo-backup-0.mongo:27017.");
}
