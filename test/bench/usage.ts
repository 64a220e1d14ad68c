// Reads a process's memory, CPU time and open file descriptors from Linux's /proc, and prints a benchmark's samples with their median.
import { readdirSync, readFileSync } from "node:fs";

export const rssMiB = (pid: number) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

export const cpuMs = (pid: number) =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, task) => sum + Number.parseFloat(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8")) / 1e6,
    0,
  );

export const descriptors = (pid: number) => readdirSync(`/proc/${pid}/fd`).length;

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export function report(name: string, values: number[], unit: string) {
  const format = (value: number) => String(Number(value.toPrecision(3)));
  console.log(`${name}: ${format(median(values))} ${unit} (${values.map(format).join(", ")})`);
}
