// Formats a status as the table and paragraphs that the `status` command prints.
import { styleText } from "node:util";
import type { Row, Status } from "../../report/status-value.js";
import { isProblem } from "../../report/status.js";
import { describeEntry, formatDuration, formatPause, formatTime, withoutControlCharacters } from "../../report/text.js";

type Colour = "green" | "yellow" | "red" | "bold";
const HEALTH_COLOURS = { healthy: "green", degraded: "yellow", unknown: "red" } as const;
const WIDTH = 100;

export function alignColumns(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(withoutControlCharacters));
  const widthOf = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widthOf(column)))
      .join("  ")
      .trimEnd(),
  );
}

function paragraph(text: string): string[] {
  const lines =
    withoutControlCharacters(text).match(new RegExp(String.raw`\S.{0,${WIDTH - 3}}(?=\s|$)|\S+`, "g")) ?? [];
  return lines.map((line) => `  ${line}`);
}

function cellsOf({ name, pod, state, vote, lagSeconds, zone, priority, sync, absentSeconds, server }: Row): string[] {
  const votes = vote === undefined ? "-" : vote ? "yes" : "no";
  const left = sync?.remainingSeconds === undefined ? "" : `, ${formatDuration(sync.remainingSeconds)} left`;
  const detail = sync ? `${Math.floor(100 * sync.copied)}%${left}` : absentSeconds && formatDuration(absentSeconds);
  return [
    name,
    pod,
    `${state?.toUpperCase() ?? "-"}${detail ? ` (${detail})` : ""}`,
    votes,
    lagSeconds === undefined ? "-" : `${lagSeconds} s`,
    zone ?? "-",
    String(priority ?? "-"),
    server ?? "-",
  ];
}

/**
 * The words to add to "survives N more failures" when the loss of one node or zone would stop the set all the same. No words are added
 * if every voter is in one node or zone: such a cluster mostly has no other node or zone, and the status has a separate warning about
 * that.
 */
function placementCaveat(set: NonNullable<Status["set"]>, health: Status["health"]): string {
  const stops = (left = 0, places?: number): boolean => Boolean(set.tolerance) && left < 0 && places !== 1;
  const but = (kind: string): string =>
    ` but not the loss of one ${kind} (${health === "healthy" ? `spread the voters over three ${kind}s` : "see the warning"})`;
  if (stops(set.toleranceAfterNodeLoss, set.voterNodes)) return but("node");
  return stops(set.toleranceAfterZoneLoss, set.voterZones) ? but("zone") : "";
}

function summaryOf({ set, health, observer, dryRun }: Status): string {
  if (!set) return "";
  const survives =
    set.tolerance === undefined || !set.primary
      ? []
      : [`survives ${set.tolerance} more failure${set.tolerance === 1 ? "" : "s"}${placementCaveat(set, health)}`];
  const facts = [
    set.primary ? `primary ${set.primary}` : "no primary",
    `${set.voters} voter${set.voters === 1 ? "" : "s"}`,
    ...survives,
    ...(set.oplogWindowSeconds === undefined ? [] : [`oplog of ${formatDuration(set.oplogWindowSeconds)}`]),
    ...(set.featureCompatibilityVersion ? [`FCV ${set.featureCompatibilityVersion}`] : []),
  ];
  return withoutControlCharacters(
    `set ${set.name}, ${facts.join(", ")} (seen from ${observer}${dryRun ? ", dry run" : ""})`,
  );
}

export function formatStatus(status: Status, colour: boolean): string {
  const paint = (style: Colour, text: string): string => (colour ? styleText(style, text) : text);
  const { health, cause, members, findings, warnings = [], lastIncident: last, next } = status;
  const [heading = "", ...rows] = alignColumns([
    ["NAME", "POD", "MEMBER", "VOTE", "LAG", "ZONE", "PRIORITY", "VERSION"],
    ...members.map(cellsOf),
  ]);
  const summary = summaryOf(status);
  const lines = [
    paint(HEALTH_COLOURS[health], health.toUpperCase()) +
      (cause ? ` (${withoutControlCharacters([cause.pod, cause.reason].filter(Boolean).join(": "))})` : "") +
      (summary && `: ${summary}`),
    ...(rows.length > 0 ? ["", paint("bold", heading), ...rows] : []),
    ...findings.flatMap((finding) => [
      "",
      paint(isProblem(finding) ? "red" : "yellow", withoutControlCharacters(`${finding.pod}: ${finding.reason}`)),
      ...paragraph(finding.message),
    ]),
    ...warnings.flatMap(({ pod, reason, message }) => [
      "",
      paint("yellow", withoutControlCharacters(`Warning, ${pod}: ${reason}`)),
      ...paragraph(message),
    ]),
    ...(last
      ? [
          "",
          paint("bold", withoutControlCharacters(`Last incident, ${formatTime(last.time)}: ${last.kind}`)),
          ...paragraph(describeEntry(last, formatPause(last))),
        ]
      : []),
    "",
    paint(
      "bold",
      withoutControlCharacters(`Next${next.dueInSeconds ? `, in ${next.dueInSeconds} s` : ""}: ${next.reason}`),
    ),
    ...paragraph(next.message),
  ];
  return lines.join("\n");
}
