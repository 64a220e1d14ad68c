// Parses what people give to the backup commands: a time to restore, a cron schedule and the location of a store.
import { resolve } from "node:path";
import { Cron } from "croner";
import { DateTime, IANAZone } from "luxon";
import { InputError } from "../../core/values.js";
import type { Environment } from "../../io/settings/environment.js";
import { S3Store } from "./s3-store.js";
import { DirectoryStore, type Store } from "./store.js";

const MAX_TIME_LENGTH = 100;
const CLOCK = /\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M\b)?/i;
/** Matches a UTC offset or an IANA zone name. An abbreviation such as CST or IST is not accepted, because it names several zones. */
const ZONE = /^(?:Z|UTC|GMT|(?:UTC|GMT)? ?([+-]\d\d?):?(\d\d)?(?: UTC)?|([A-Z_]+(?:\/[\w+-]+)+))$/i;
const DATE_FORMATS = ["yyyy-M-d", "yyyy/M/d", "d MMM yyyy", "d MMMM yyyy", "MMM d yyyy", "MMMM d yyyy"];
const CLOCK_FORMATS = ["H:mm", "H:mm:ss", "H:mm:ss.u"].flatMap((format) => [format, `${format.replace("H", "h")}a`]);

/** Returns the time in milliseconds since the epoch, or undefined for "latest". */
export function parseTime(typed: string): number | undefined {
  const text = typed.slice(0, MAX_TIME_LENGTH).trim().replace(/\s+/g, " ");
  if (text.toLowerCase() === "latest") return undefined;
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
  if (!matched || (zoneName && !IANAZone.isValidZone(zoneName)))
    throw refusal(`has the zone ${after}, which is unknown or may mean several`);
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
  return time.toMillis();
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

export function openStore(typed: string, env: Environment): Store {
  const text = typed.trim();
  const [, bucket, path = ""] = /^s3:\/\/([\w.-]+)(\/.*)?$/is.exec(text) ?? [];
  const prefix = path.split("/").flatMap((part) => (part ? `${part}/` : []));
  if (bucket) return new S3Store(bucket.toLowerCase(), prefix.join(""), env);
  if (text !== "" && !/^\w{2,}:/.test(text)) return new DirectoryStore(resolve(text));
  throw new InputError(
    "The store must be a directory, or s3://BUCKET/PATH. For an S3 server that is not Amazon's, set AWS_ENDPOINT_URL.",
  );
}
