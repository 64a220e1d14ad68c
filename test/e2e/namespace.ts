// Gives each end-to-end test its own namespace on a real cluster, with a client pod from which the test uses the replica set.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { buildSync } from "esbuild";
import { expect, onTestFinished } from "vitest";
import { end, launch, runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";
import { until } from "../support/wait.js";

export const CONTEXT = process.env.E2E_CONTEXT?.trim();
if (!CONTEXT)
  throw new Error(
    "These tests create and delete namespaces. Name the cluster's context explicitly: E2E_CONTEXT=kind-kind npm run test:e2e",
  );

const CLIENT = buildSync({
  entryPoints: ["test/e2e/client.ts"],
  bundle: true,
  platform: "node",
  format: "cjs",
  write: false,
  logLevel: "error",
}).outputFiles[0].text;

export const CHART = "k8s-examples/chart";
export const flagsFor = (values) =>
  Object.entries(values).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`);

export async function mustRun(command: string, args: string[], options = {}) {
  const { code, stdout, stderr } = await runToEnd(command, args, options);
  if (code !== 0) throw new Error(`${args.join(" ")} failed: ${stdout}${stderr}`);
  return stdout;
}

export class Namespace {
  readonly name = `sidecar-e2e-${randomUUID().slice(0, 8)}`;
  readonly #kubectl = findTool("kubectl");
  readonly #flags = ["--context", CONTEXT, "--namespace", this.name];
  readonly #directory = mkdtempSync(join(tmpdir(), "sidecar-e2e-"));
  /** The MongoDB driver's options for authentication and TLS, which the test's client connects with. */
  options = {};
  /** The names of the StatefulSet and its headless Service. */
  set = { name: "mongo", service: "mongo" };

  static async create(level = "restricted") {
    const namespace = new Namespace();
    await namespace.kubectl("create", "namespace", namespace.name);
    return namespace.prepare(level);
  }

  /** Starts the pod in which the test's MongoDB client runs, and has the namespace deleted when the test ends. */
  async prepare(level = "restricted") {
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail")
        console.log(
          await this.kubectl(
            "logs",
            "-l",
            "!run",
            "--all-containers",
            "--prefix",
            "--tail=15",
            "--ignore-errors",
          ).catch(String),
        );
      await this.kubectl("delete", "namespace", this.name, "--wait=false");
      rmSync(this.#directory, { recursive: true });
      await this.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false");
    });
    await until(() =>
      this.kubectl(
        "run",
        "client",
        "--image=mongo-k8s-sidecar:dev",
        "--command",
        "--",
        "node",
        "-e",
        "setInterval(() => {}, 1e6)",
      ),
    );
    await this.kubectl("label", "namespace", this.name, `pod-security.kubernetes.io/enforce=${level}`);
    return this;
  }

  kubectl(...args: string[]) {
    return mustRun(this.#kubectl, [...this.#flags, ...args]);
  }

  /** Runs shell commands with kubectl pointed at this namespace, in the repository's root or in the test's temporary directory. */
  shell(commands: string, inScratch = false) {
    const kubectl = `kubectl() { "${this.#kubectl}" ${this.#flags.join(" ")} "$@"; }`;
    return mustRun("sh", ["-ec", `${kubectl}\n${commands}`], { cwd: inScratch ? this.#directory : undefined });
  }

  helm(...args: string[]) {
    return mustRun(findTool("helm"), ["--kube-context", CONTEXT, "--namespace", this.name, ...args]);
  }

  /** Installs or upgrades the Helm release `mongo`, with the given values and none from an earlier install. */
  install(values, chart = CHART) {
    return this.helm("upgrade", "--install", "--wait", "--timeout=10m", "mongo", chart, ...flagsFor(values));
  }

  apply(...items) {
    return this.shell(`kubectl apply -f - <<'END'\n${JSON.stringify({ apiVersion: "v1", kind: "List", items })}\nEND`);
  }

  plugin(...args: string[]) {
    const env = { ...process.env, PATH: `${dirname(this.#kubectl)}:${process.env.PATH}` };
    return mustRun(process.execPath, ["dist/plugin.js", ...args, ...this.#flags], { env });
  }

  async secret(name: string, key: string) {
    return atob(JSON.parse(await this.kubectl("get", "secret", name, "-o=json")).data[key]).trim();
  }

  /** Makes the test's client connect with the admin's password and the TLS CA from the namespace's Secrets. */
  async useSecrets() {
    this.options = {
      auth: { username: "admin", password: await this.secret("mongo-auth", "password") },
      tls: true,
      ca: await this.secret("mongo-tls", "ca.crt"),
    };
  }

  /** The set's connection string. It names the headless Service, or with TLS the pods, since the names must match the certificate. */
  get uri() {
    const { name, service } = this.set;
    const seeds = this.options.tls
      ? [0, 1, 2].map((ordinal) => `${name}-${ordinal}.${service}.${this.name}.svc.cluster.local`)
      : [service];
    return `mongodb://${seeds.join()}/?replicaSet=rs0`;
  }

  async command(command, database = "admin", uri = this.uri) {
    const client = this.#client({ uri, options: this.options, database, command });
    const [stdout, stderr] = await Promise.all([client.stdout.toArray(), client.stderr.toArray()]);
    if (stdout.length === 0) throw new Error(stderr.join("").slice(-1500));
    return JSON.parse(stdout.join(""));
  }

  async config() {
    return (await until(() => this.command({ replSetGetConfig: 1 }))).config;
  }

  /** Waits until the StatefulSet's pods are all updated and Ready, and the set has the given numbers of healthy members and voters. */
  async settled(members: number, voters = members, arbiters = 0) {
    await until(
      async () => {
        const { status, spec, metadata } = JSON.parse(
          await this.kubectl("get", "statefulset", this.set.name, "-o=json"),
        );
        return (
          status.observedGeneration === metadata.generation &&
          [status.replicas, status.readyReplicas, status.updatedReplicas].every((count) => count === spec.replicas)
        );
      },
      400,
      1000,
    );
    await until(
      async () => {
        const status = await this.command({ replSetGetStatus: 1 });
        expect([status.members.map(({ state }) => state).sort(), status.votingMembersCount]).toEqual([
          [1, ...Array(members - arbiters - 1).fill(2), ...Array(arbiters).fill(7)],
          voters,
        ]);
        return true;
      },
      180,
      1000,
    );
  }

  async startWriter(uri = this.uri, options = {}) {
    return this.#follow(this.#client({ uri, options: { ...this.options, ...options } }));
  }

  /** Starts an application that keeps writing, and that gives the driver only this connection string and, if there is one, the CA. */
  async startRequests(uri: string, ca?: string) {
    return this.#follow(this.#client({ uri, requests: true, options: { ca } }));
  }

  /** Starts a pod that keeps writing, and is configured only by a database user's Secret. It runs on the same node as the client pod. */
  async startApplication(secret: string, key = "uri") {
    const name = `application-${key}`;
    const container = {
      name,
      image: "mongo-k8s-sidecar:dev",
      command: ["node", "-e", "setInterval(() => {}, 1e6)"],
      env: [
        { name: "MONGODB_URI", valueFrom: { secretKeyRef: { name: secret, key } } },
        { name: "NODE_EXTRA_CA_CERTS", value: "/mongo/ca.crt" },
      ],
      volumeMounts: [{ name: "mongo", mountPath: "/mongo" }],
    };
    const nodeName = await this.kubectl("get", "pod", "client", "-o=jsonpath={.spec.nodeName}");
    const spec = { nodeName, containers: [container], volumes: [{ name: "mongo", secret: { secretName: secret } }] };
    await this.kubectl("run", name, `--image=${container.image}`, `--overrides=${JSON.stringify({ spec })}`);
    await this.kubectl("wait", "--for=condition=Ready", `pod/${name}`, "--timeout=120s");
    return this.#follow(this.#client({ options: {} }, name));
  }

  /** Keeps writing from a pod through the connection strings in its `variables`. Returns a function that gives the latest counts for each. */
  startWritingIn(pod: string, variables: string[]) {
    const client = this.#client({ variables }, pod);
    onTestFinished(() => end(client));
    let counts: { writes: number; errors: number }[] = variables.map(() => ({ writes: 0, errors: 0 }));
    createInterface({ input: client.stdout }).on("line", (line) => (counts = JSON.parse(line)));
    return () => counts;
  }

  async #follow(client) {
    onTestFinished(() => end(client));
    const writes: { id: string; at: number }[] = [];
    createInterface({ input: client.stdout }).on("line", (line) =>
      writes.push({ id: line.split(" ")[0], at: Number(line.split(" ")[1]) }),
    );
    const progress = (before = writes.length) => until(() => writes.length > before + 3, 120);
    await progress();
    return {
      writes,
      stop: () => end(client),
      count: () => writes.length,
      /** Checks that writes go on and no acknowledged write is lost. Returns the longest pause in writes since the last check, in ms. */
      check: async () => {
        await progress();
        const batch = [...writes];
        const present = new Set((await until(() => this.command({ distinct: "writes", key: "_id" }, "app"))).values);
        expect(batch.filter(({ id }) => !present.has(id))).toEqual([]);
        const fresh = batch.slice(
          Math.max(
            0,
            batch.findLastIndex(({ checked }) => checked),
          ),
        );
        batch.at(-1).checked = true;
        return Math.max(...fresh.slice(1).map(({ at }, index) => at - fresh[index].at));
      },
    };
  }

  #client(task, pod = "client") {
    const client = launch(this.#kubectl, [
      ...this.#flags,
      "exec",
      "-i",
      pod,
      "--",
      "node",
      "--input-type=commonjs",
      "-",
      JSON.stringify(task),
    ]);
    client.stdin.on("error", () => {}).end(CLIENT);
    return client;
  }
}

export async function basicExample(level?: string) {
  const namespace = await Namespace.create(level);
  await namespace.kubectl("apply", "-k", "k8s-examples/basic");
  await namespace.settled(3);
  return namespace;
}
