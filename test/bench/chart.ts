// Draws the failover benchmark's results as an SVG bar chart.
import { median } from "./usage.js";

const [WIDTH, LEFT, RIGHT, TOP, ROW, STEP] = [760, 150, 110, 40, 20, 5];
const COLOURS = { "MongoDB alone": "#afb8c1", "with the sidecar": "#4ac26b", "by hand": "#80ccff" };

/** An SVG with a heading for each group, a bar for each row's median, and a dot for each sample. Values are seconds, up to `longest`. */
export function drawChart(title: string, groups: Record<string, Record<string, number[]>>, longest: number) {
  const x = (seconds: number) => Math.round(LEFT + (seconds / longest) * (WIDTH - LEFT - RIGHT));
  let y = TOP - ROW / 2;
  const bars = Object.entries(groups).flatMap(([heading, rows]) => [
    `<text x="12" y="${(y += 1.5 * ROW) + 5}" font-weight="bold">${heading}</text>`,
    ...Object.entries(rows).flatMap(([label, samples]) => {
      const middle = median(samples);
      y += ROW;
      return [
        `<text x="${LEFT - 10}" y="${y + 5}" text-anchor="end">${label}</text>`,
        `<path d="M${LEFT} ${y}H${x(middle)}" stroke="${COLOURS[label]}" stroke-width="15"/>`,
        ...samples.map((seconds) => `<circle cx="${x(seconds)}" cy="${y}" r="2" opacity="0.5"/>`),
        `<text x="${x(Math.max(...samples)) + 10}" y="${y + 5}">${middle >= longest ? "does not end" : `${middle.toFixed(middle < 1 ? 2 : 1)} s`}</text>`,
      ];
    }),
  ]);
  const bottom = y + ROW;
  const grid = Array.from({ length: longest / STEP + 1 }, (_, index) => STEP * index).flatMap((seconds) => [
    `<path d="M${x(seconds)} ${TOP}V${bottom}" stroke="#eaeef2"/>`,
    `<text x="${x(seconds)}" y="${bottom + 18}" text-anchor="middle">${seconds} s</text>`,
  ]);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 30}" font-family="sans-serif" font-size="14">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    `<text x="12" y="24" font-weight="bold">${title}</text>`,
    ...grid,
    ...bars,
    "</svg>\n",
  ].join("\n");
}
