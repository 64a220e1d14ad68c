import { median } from "./usage.js";

const [WIDTH, LEFT, RIGHT, TOP, ROW] = [760, 230, 70, 44, 36];

/** An SVG with a bar for each row's median, and a dot for each of its samples. Values are seconds. */
export function drawChart(title: string, rows: Record<string, number[]>) {
  const entries = Object.entries(rows);
  const longest = Math.ceil(Math.max(...Object.values(rows).flat()) / 2) * 2;
  const x = (seconds: number) => Math.round(LEFT + (seconds / longest) * (WIDTH - LEFT - RIGHT));
  const bottom = TOP + entries.length * ROW;
  const grid = Array.from({ length: longest / 2 + 1 }, (_, index) => 2 * index).flatMap((seconds) => [
    `<path d="M${x(seconds)} ${TOP}V${bottom}" stroke="#d0d7de"/>`,
    `<text x="${x(seconds)}" y="${bottom + 18}" text-anchor="middle">${seconds} s</text>`,
  ]);
  const bars = entries.flatMap(([label, samples], index) => {
    const y = TOP + index * ROW + ROW / 2;
    return [
      `<text x="${LEFT - 10}" y="${y + 5}" text-anchor="end">${label}</text>`,
      `<path d="M${LEFT} ${y}H${x(median(samples))}" stroke="${index === 0 ? "#afb8c1" : "#4ac26b"}" stroke-width="20"/>`,
      ...samples.map((seconds) => `<circle cx="${x(seconds)}" cy="${y}" r="2" opacity="0.5"/>`),
      `<text x="${x(Math.max(...samples)) + 10}" y="${y + 5}" font-weight="bold">${median(samples).toFixed(2)} s</text>`,
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 30}" font-family="sans-serif" font-size="14">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    `<text x="12" y="24" font-weight="bold">${title}</text>`,
    ...grid,
    ...bars,
    "</svg>\n",
  ].join("\n");
}
