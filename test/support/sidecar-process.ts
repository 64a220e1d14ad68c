// Runs the built program in a child process, as a sidecar or as a CLI command.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { launch, runToEnd } from "./processes.js";

const BUILT = fileURLToPath(new URL("../../dist/main.js", import.meta.url));
/** The program under test. Set SIDECAR_MAIN to run the tests against another build, for example to confirm that a test fails there. */
export const MAIN = process.env.SIDECAR_MAIN ?? BUILT;
/** The V8 flags of the image's ENTRYPOINT. A build other than this checkout's runs without these flags. */
const V8_FLAGS = /ENTRYPOINT .*/
  .exec(readFileSync(new URL("../../Dockerfile", import.meta.url), "utf8"))[0]
  .match(/--[^"]+/g);
const isolated = (env) => ({ env: { PATH: process.env.PATH, HOME: "/nonexistent", ...env } });

export const runCommand = (args: string[], env = {}) => runToEnd(process.execPath, [MAIN, ...args], isolated(env));

/** dist/main.js, running as a sidecar. */
export class SidecarProcess {
  readonly process;
  readonly lines: string[] = [];

  constructor(
    readonly env: Record<string, string>,
    onLine = (_line: string) => {},
    main = MAIN,
    private readonly address = "127.0.0.1",
    /** The command prefix that runs a program in the pod's network namespace. */
    private readonly inNetwork: string[] = [],
  ) {
    const [program, ...args] = [...inNetwork, process.execPath, ...(main === BUILT ? V8_FLAGS : []), main];
    this.process = launch(program, args, isolated(env));
    for (const input of [this.process.stdout, this.process.stderr]) {
      createInterface({ input }).on("line", (line) => (this.lines.push(line), onLine(line)));
    }
  }

  get log() {
    return this.lines.map((line) => JSON.parse(line));
  }

  get(path: string) {
    return fetch(`http://${this.address}:${this.env.MONGO_SIDECAR_HTTP_PORT}${path}`);
  }

  async status() {
    return (await this.get("/status")).json();
  }

  async finding(pod: string) {
    return (await this.status()).findings.find((finding) => finding.pod === pod);
  }

  /** The sum of the samples at /metrics whose name and labels begin with `mongo_sidecar_` and then `prefix`. */
  async metric(prefix: string) {
    const lines = (await (await this.get("/metrics")).text()).split("\n");
    return lines
      .filter((line) => line.startsWith(`mongo_sidecar_${prefix}`))
      .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }

  /** Runs a CLI command with the sidecar's environment and network, as `kubectl exec` in the sidecar's container would. */
  exec(...args: string[]) {
    const [program, ...words] = [...this.inNetwork, process.execPath, MAIN, ...args];
    return runToEnd(program, words, isolated(this.env));
  }
}
