// Helpers that render and install the chart on a real API server, with Helm or kubectl, and that run the chart's Jobs as a
// kubelet would.
import { randomUUID } from "node:crypto";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadAll } from "js-yaml";
import { testbed } from "../support/fixture.js";
import { KubeApi, request } from "../support/kube-api.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { unpackRelease } from "../support/release.js";
import { kubeconfigFor } from "../support/fake-api.js";
import { until } from "../support/wait.js";

/**
 * The directory of the examples and the chart. Set K8S_EXAMPLES to test another release's, for example to confirm that a test
 * fails there.
 */
export const EXAMPLES = process.env.K8S_EXAMPLES ?? "k8s-examples";
export const CHART = `${EXAMPLES}/chart`;

async function outputOf(program: "helm" | "kubectl", args: string[]) {
  const { code, stdout, stderr } = await runToEnd(findTool(program), args);
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

export const flagsFor = (values) =>
  Object.entries(values).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`);
export const render = (values, chart = CHART, namespace = "default") =>
  outputOf("helm", ["template", "db", chart, `--namespace=${namespace}`, ...flagsFor(values)]);
export const objectsOf = async (values, chart = CHART) => loadAll(await render(values, chart)).filter(Boolean);
export const objectsOfExample = async (name: string) =>
  loadAll(await outputOf("kubectl", ["kustomize", `${EXAMPLES}/${name}`]));
export const find = (objects, kind, name) => objects.find((each) => each.kind === kind && each.metadata.name === name);

/** Copies a parent chart into `directory`, with `chart` as its dependency, and returns the copy's path. */
export function parentChart(directory: string, source: string | object[], chart = CHART) {
  const parent = join(directory, randomUUID());
  cpSync(chart, join(parent, "charts/mongo"), { recursive: true });
  if (typeof source === "string") cpSync(source, parent, { recursive: true });
  else {
    const dependencies = source.map((each) => ({ name: "mongo", version: "*", ...each }));
    writeFileSync(
      join(parent, "Chart.yaml"),
      JSON.stringify({ apiVersion: "v2", name: "shop", version: "1.0.0", dependencies }),
    );
  }
  return parent;
}

/** Turns `$$` into `$`, as the kubelet does in the args of a container that has no environment variables. */
const expanded = (arg: string) => arg.replaceAll("$$", "$");

/** A Helm release named `db`, in a namespace of its own. */
export class Release {
  /** The output of the release's Jobs so far. */
  log = "";
  readonly api: KubeApi;
  readonly #flags: string[];

  private constructor(readonly bed) {
    this.api = bed.api;
    this.#flags = ["--kubeconfig", bed.file("admin", bed.api.adminKubeconfig), "--namespace", bed.api.namespace];
  }

  static async create() {
    return new Release(await testbed({ api: new KubeApi() }));
  }

  chartOf(commit: string) {
    return join(unpackRelease(commit, this.bed.directory), "k8s-examples/chart");
  }

  kubectl(...args: string[]) {
    return outputOf("kubectl", [...this.#flags, "--cache-dir", this.bed.directory, ...args]);
  }

  async helm(...args: string[]) {
    let running = true;
    const result = outputOf("helm", [...this.#flags, ...args]).finally(() => (running = false));
    const kubelet = async () => {
      for (; running; await sleep(100)) await this.runJobs();
    };
    return (await Promise.all([result, kubelet()]))[0];
  }

  install(values, chart = CHART) {
    return this.helm(
      "upgrade",
      "--install",
      "db",
      chart,
      ...flagsFor(chart === CHART ? { waitForSet: false, ...values } : values),
    );
  }

  /** Installs the chart as `helm template | kubectl apply` does, and runs the chart's Jobs. */
  async apply(values, { chart = CHART, flags = [] } = {}) {
    await this.kubectl(
      "apply",
      ...flags,
      "-f",
      this.bed.file("render.yaml", await render(values, chart, this.api.namespace)),
    );
    await this.runJobs();
  }

  get #jobs() {
    return `/apis/batch/v1/namespaces/${this.api.namespace}/jobs`;
  }

  async jobs() {
    return (await request("GET", `${this.#jobs}?labelSelector=app.kubernetes.io/name=mongo-secrets`)).items;
  }

  /** Returns a token of the Job's ServiceAccount, and a function that runs the Job's container with that token. */
  async containerOf({ spec }) {
    const { serviceAccountName, containers } = spec.template.spec;
    const { token } = (await this.api.call("POST", `serviceaccounts/${serviceAccountName}/token`, { spec: {} })).status;
    await until(() => this.api.call("GET", "persistentvolumeclaims", undefined, token));
    const KUBECONFIG = this.bed.file("job", kubeconfigFor(process.env.TEST_API_SERVER, this.api.namespace, { token }));
    const run = () =>
      runToEnd(process.execPath, ["dist/secrets.js", ...containers[0].args.map(expanded)], { env: { KUBECONFIG } });
    return { token, run };
  }

  async runJobs() {
    for (const job of (await this.jobs()).filter(({ status }) => !status.conditions)) {
      const { code, stdout, stderr } = await (await this.containerOf(job)).run();
      this.log += stdout + stderr;
      const now = new Date().toISOString();
      const types = code === 0 ? ["SuccessCriteriaMet", "Complete"] : ["FailureTarget", "Failed"];
      const conditions = types.map((type) => ({ type, status: "True" }));
      const status = { startTime: now, conditions, ...(code === 0 && { completionTime: now }) };
      await request("PATCH", `${this.#jobs}/${job.metadata.name}/status`, { status });
    }
  }

  /** The decoded contents of each Secret except Helm's own, keyed by the Secret's name without the `db-mongo-` prefix. */
  async secrets() {
    const { items } = await this.api.call("GET", "secrets?fieldSelector=type=Opaque");
    const decoded = (data) =>
      Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]));
    return Object.fromEntries(
      items.map(({ metadata, data }) => [metadata.name.replace("db-mongo-", ""), decoded(data)]),
    );
  }

  async claims() {
    return (await this.api.call("GET", "persistentvolumeclaims")).items;
  }
}
