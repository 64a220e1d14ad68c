// Reaches the Kubernetes API by running kubectl, so that every kubeconfig, login and proxy that works for kubectl works here too.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import { InputError } from "../../core/values.js";
import { pathOf, type Call, type Reader } from "./api.js";
import { ApiError } from "./error.js";

/** The deadline for a request proxied to a pod, on top of the time that kubectl needs to log in. A pod on a dead node never answers. */
const POD_DEADLINE_MS = 5000;
const STATUSES: Readonly<Record<string, number>> = { Forbidden: 403, NotFound: 404 };

export interface KubectlOptions {
  readonly namespace?: string;
  readonly context?: string;
  readonly kubeconfig?: string;
}

export async function kubectl(args: readonly string[], timeout = 0): Promise<string> {
  try {
    return (await promisify(execFile)("kubectl", args, { timeout, maxBuffer: Infinity })).stdout;
  } catch (error) {
    const { code, stderr = "" } = error as { code?: unknown; stderr?: string };
    if (code === "ENOENT") throw new InputError("This needs kubectl on the PATH.");
    const message = stderr.trim() || "kubectl gave no answer";
    throw new ApiError(STATUSES[/Error from server \((\w+)\)/.exec(message)?.[1] ?? ""] ?? 0, message);
  }
}

export class Kubectl implements Reader {
  #slowestMs = 0;

  private constructor(
    readonly namespace: string,
    private readonly flags: readonly string[],
  ) {}

  static async open({ namespace, context, kubeconfig }: KubectlOptions): Promise<Kubectl> {
    const flags = Object.entries({ context, kubeconfig }).flatMap(([name, value]) =>
      value ? `--${name}=${value.trim()}` : [],
    );
    const chosen = namespace ?? (await kubectl([...flags, "config", "view", "--minify", "-o=jsonpath={..namespace}"]));
    return new Kubectl(chosen.trim() || "default", flags);
  }

  async call<T>(resource: string, { query }: Pick<Call, "query"> = {}): Promise<T> {
    const [proxied, startedAt] = [resource.includes("/proxy/"), performance.now()];
    const args = [...this.flags, "get", "--raw", pathOf(this.namespace, resource, query)];
    const text = await kubectl(args, proxied ? Math.ceil(this.#slowestMs) + POD_DEADLINE_MS : 0);
    if (!proxied) this.#slowestMs = Math.max(this.#slowestMs, performance.now() - startedAt);
    return JSON.parse(text) as T;
  }

  /** The output of `kubectl get -o=json` for a resource. */
  get(what: string): Promise<string> {
    return this.run("get", what, "-o=json");
  }

  run(...args: string[]): Promise<string> {
    return kubectl([...this.flags, "--namespace", this.namespace, ...args]);
  }

  /** Runs a command in a pod through `kubectl exec`, attached to this terminal, and returns the exit code. */
  async exec(
    pod: string,
    container: string,
    args: readonly string[],
    execFlags: readonly string[] = [],
  ): Promise<number> {
    const command = ["exec", pod, "--container", container, ...execFlags, "--", ...args];
    const child = spawn("kubectl", [...this.flags, "--namespace", this.namespace, ...command], { stdio: "inherit" });
    const [code] = (await once(child, "exit")) as [number | null];
    return code ?? 1;
  }
}
