// The test kit's replica set. It acts as the StatefulSet controller, and after each action waits until the members have seen the change.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Document } from "mongodb";
import { pino } from "pino";
import { MAX_MEMBERS, MAX_VOTERS } from "../../core/configuration.js";
import type { Status } from "../../report/status-value.js";
import { startSidecar } from "../library/sidecar.js";
import type { PodListing } from "../library/types.js";
import { InputError, integer, parseValue } from "../../core/values.js";
import { unknownSettings } from "../../io/settings/environment.js";
import { readSettings } from "../../io/settings/settings.js";
import { locateMongod } from "./find-mongod.js";
import { LocalPod, type PodPlan } from "./local-pod.js";
import { freePort } from "./ports.js";
import type { LogLine, ReplicaSetOptions } from "./types.js";

const SHORT_WAITS = {
  MONGO_SIDECAR_SLEEP_SECONDS: "1",
  MONGO_SIDECAR_UNHEALTHY_SECONDS: "2",
  MONGO_SIDECAR_STABLE_SECONDS: "0.2",
  MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "3",
  MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS: "0.2",
  MONGO_SIDECAR_HEARTBEAT_TIMEOUT_SECONDS: "2",
};
const POLL_MS = 25;
const WAIT_LIMIT_MS = 90_000;

const sizeOf = (members: unknown): number =>
  parseValue("members", String(members), integer(1, MAX_MEMBERS, "a number"));

export class LocalSet {
  readonly #pods: LocalPod[] = [];
  #replicas = 0;
  readonly #settings: Record<string, string>;
  readonly #key?: PodPlan["key"];

  constructor(
    private readonly directory: string,
    private readonly options: ReplicaSetOptions,
    private readonly log: (line: LogLine) => void,
  ) {
    const { login, settings } = options;
    const [unknown] = unknownSettings({ ...settings });
    if (unknown) throw new InputError(`${unknown} is not a setting. Check its spelling.`);
    if (login && !(login.username && login.password))
      throw new InputError("The option login needs a username and a password.");
    this.#key = login && { path: join(directory, "key"), text: randomBytes(32).toString("hex") };
    if (this.#key) writeFileSync(this.#key.path, this.#key.text, { mode: 0o600 });
    const access = login && {
      MONGO_SIDECAR_KEYFILE: this.#key?.path ?? "",
      MONGODB_USERNAME: login.username,
      MONGODB_PASSWORD: login.password,
    };
    const given = Object.entries(settings ?? {}).map(([name, value]) => [name, String(value)] as const);
    this.#settings = { ...SHORT_WAITS, ...access, ...Object.fromEntries(given) };
    const { fault } = readSettings(this.#settings).declarations;
    if (fault) throw new InputError(fault);
  }

  get members(): LocalPod[] {
    return this.#pods.slice(0, this.#replicas);
  }

  get uri(): string {
    const { login } = this.options;
    const user = login ? `${encodeURIComponent(login.username)}:${encodeURIComponent(login.password)}@` : "";
    return `mongodb://${user}${this.members.map(({ host }) => host).join()}/?replicaSet=rs0`;
  }

  async start(): Promise<void> {
    const size = sizeOf(this.options.members ?? 3);
    await locateMongod(this.options);
    await this.scale(size);
    if (this.options.login)
      await this.#waitFor("the user", async () =>
        (await Promise.all(this.members.map((pod) => pod.run({ usersInfo: { forAllDBs: true } })))).every(
          ({ users }) => users.length > 0,
        ),
      );
  }

  async scale(members: unknown): Promise<void> {
    const size = sizeOf(members);
    while (this.#pods.length < size) this.#pods.push(await this.#newPod(`mongo-${this.#pods.length}`));
    this.#replicas = size;
    const added = this.members.filter(({ state }) => !state);
    await Promise.all(added.map((pod) => pod.startMongod()));
    for (const pod of added) pod.startSidecar();
    for (const pod of this.#pods.slice(size).reverse()) {
      await this.#shutDown(pod);
      pod.state = undefined;
    }
    await this.#settle();
  }

  primary(): Promise<LocalPod> {
    return this.#waitFor("a primary", () => this.#writablePrimary());
  }

  async crashPrimary(): Promise<LocalPod> {
    const pod = await this.primary();
    await this.kill(pod);
    await this.restart(pod);
    return pod;
  }

  async stepDown(): Promise<LocalPod> {
    const old = await this.primary();
    if (this.#running.length < 2) throw new InputError(`No other member runs that could take over from ${old.name}.`);
    await this.#waitFor("a successor", () => old.run({ replSetStepDown: 2, secondaryCatchUpPeriodSecs: 1 }));
    const successor = await this.#waitFor(
      "a new primary",
      async () => ((await this.#writablePrimary()) ?? old) !== old && this.#writablePrimary(),
    );
    // Unfreeze the old primary, so that it can be elected again at the next step-down.
    await old.run({ replSetFreeze: 0 });
    await this.#settle();
    return successor;
  }

  async rollingRestart(): Promise<void> {
    for (const pod of this.members.reverse()) await this.restart(pod);
  }

  async waitUntilHealthy(): Promise<void> {
    const notRunning = this.members.find(({ state }) => state !== "running");
    if (notRunning)
      throw new InputError(
        `${notRunning.name} is ${notRunning.state}, so the set cannot become healthy. Call ${notRunning.state === "frozen" ? "thaw" : "restart"}() on it first.`,
      );
    await this.#settle();
  }

  async status(): Promise<Status> {
    const pod = (await this.#writablePrimary()) ?? this.#running[0] ?? this.#pods.find(({ sidecar }) => sidecar);
    const status = await pod?.sidecar?.refresh();
    if (!status) throw new InputError("No sidecar is running.");
    return status;
  }

  async kill(pod: LocalPod): Promise<void> {
    await this.#letWatchersConnect();
    await pod.stopMongod();
    await this.#settle();
  }

  async restart(pod: LocalPod, { empty = false } = {}): Promise<void> {
    await this.#shutDown(pod);
    if (empty) pod.emptyVolume();
    await pod.startMongod();
    pod.startSidecar();
    await this.#settle();
  }

  wipe(pod: LocalPod): Promise<void> {
    return this.restart(pod, { empty: true });
  }

  async freeze(pod: LocalPod): Promise<void> {
    this.#requireState(pod, "running");
    pod.signal("SIGSTOP");
    pod.state = "frozen";
    await this.#settle();
  }

  async thaw(pod: LocalPod): Promise<void> {
    this.#requireState(pod, "frozen");
    pod.signal("SIGCONT");
    pod.state = "running";
    await this.#settle();
  }

  async lose(pod: LocalPod): Promise<void> {
    pod.signal("SIGSTOP");
    [pod.state, pod.terminating] = ["lost", true];
    await pod.stopSidecar();
    await this.#settle();
  }

  /** Kills the mongods. This runs only as the process exits, so the sidecars are not stopped. */
  async stop(): Promise<void> {
    await Promise.all(this.#pods.map((pod) => pod.stopMongod()));
  }

  get #running(): LocalPod[] {
    return this.members.filter(({ state }) => state === "running");
  }

  #requireState({ name, state }: LocalPod, wanted: LocalPod["state"]): void {
    if (state !== wanted) throw new InputError(`${name} is ${state}, and not ${wanted}.`);
  }

  async #newPod(name: string): Promise<LocalPod> {
    const listPods = (): PodListing => ({
      pods: this.#pods.filter(({ state }) => state).map(({ description }) => description),
      statefulSet: { name: "mongo", replicas: this.#replicas },
    });
    const logger = pino({ base: { pod: name } }, { write: (line) => this.log(JSON.parse(line) as LogLine) });
    return new LocalPod({
      name,
      port: await freePort(),
      dbPath: join(this.directory, name),
      key: this.#key,
      startSidecar: () => startSidecar({ podName: name, listPods, settings: this.#settings, logger }),
    });
  }

  /** Stops a pod as the kubelet stops a deleted pod: the preStop hook, and then SIGTERM. A mongod that does not answer gets SIGKILL. */
  async #shutDown(pod: LocalPod): Promise<void> {
    const graceful = pod.state === "running";
    pod.terminating = true;
    await this.#refresh();
    if (graceful) await pod.sidecar?.preStop();
    await pod.stopMongod(graceful ? "SIGTERM" : "SIGKILL");
    await pod.stopSidecar();
  }

  /** Makes the sidecar of every running pod run a pass now, as a watch event would. */
  async #refresh(): Promise<void> {
    await Promise.all(
      this.#pods.filter(({ state }) => state === "running").map(async ({ sidecar }) => sidecar?.refresh()),
    );
  }

  /**
   * A sidecar calls an early election only after it has heard from the primary. One pass starts the sidecar's watch on the primary, and a
   * second pass makes sure that the primary has answered.
   */
  async #letWatchersConnect(): Promise<void> {
    await this.#refresh();
    await this.#refresh();
  }

  async #writablePrimary(): Promise<LocalPod | undefined> {
    const hellos = await Promise.all(
      this.#running.map(async (pod) => [pod, await pod.run({ hello: 1 }).catch(() => undefined)] as const),
    );
    const primaries = hellos.filter(([, hello]) => hello?.isWritablePrimary);
    return primaries.length === 1 ? primaries[0]?.[0] : undefined;
  }

  /**
   * Whether the set has settled: running members are healthy and have their votes, the other members are seen to be down, and there is a
   * primary if a majority of the voters is running.
   */
  async #isSettled(): Promise<boolean> {
    const running = this.#running;
    const statuses = await Promise.all(running.map((pod) => pod.run({ replSetGetStatus: 1 })));
    const reportsTrueStates = ({ members }: Document): boolean =>
      members.every(
        ({ name, state }: Document) => running.some(({ host }) => host === name) === (state === 1 || state === 2),
      );
    const primary = await this.#writablePrimary();
    const [first] = running;
    if (!first) return true;
    const { config, commitmentStatus } = await (primary ?? first).run({
      replSetGetConfig: 1,
      ...(primary && { commitmentStatus: true }),
    });
    const voters: Document[] = config.members.filter(({ votes }: Document) => votes > 0);
    const canElect = 2 * voters.filter(({ host }) => running.some((pod) => pod.host === host)).length > voters.length;
    if (!canElect) return !primary && statuses.every(reportsTrueStates);
    if (!primary || !commitmentStatus) return false;

    const primaryStatus = statuses[running.indexOf(primary)] as Document;
    const isMember = ({ host }: LocalPod): boolean => config.members.some((member: Document) => member.host === host);
    const isGone = (pod: LocalPod): boolean =>
      !this.members.includes(pod) || (pod.state === "lost" && voters.length > 2);
    const wanted =
      running.length <= 2 ? running.length : Math.min(MAX_VOTERS, running.length - ((running.length + 1) % 2));
    const hasVotes = running.length < this.#replicas || primaryStatus.votingMembersCount === wanted;
    const allFollow = statuses.every(
      ({ term, members }) =>
        term === primaryStatus.term &&
        members.some(({ name, state }: Document) => name === primary.host && state === 1),
    );
    return (
      reportsTrueStates(primaryStatus) &&
      allFollow &&
      hasVotes &&
      running.every(isMember) &&
      primaryStatus.members.length === config.members.length &&
      !this.#pods.filter(isGone).some(isMember)
    );
  }

  async #settle(): Promise<void> {
    await this.#waitFor("the set to settle", () => this.#isSettled());
  }

  async #waitFor<T>(what: string, attempt: () => Promise<T | false | undefined>): Promise<T> {
    for (const deadline = performance.now() + WAIT_LIMIT_MS; performance.now() < deadline; await sleep(POLL_MS)) {
      const result = await attempt().catch(() => undefined);
      if (result) return result;
    }
    const { next, findings } = await this.status();
    throw new Error(
      `Waited ${WAIT_LIMIT_MS / 1000} s for ${what}. ${[...findings, next].map(({ message }) => message).join(" ")}`,
    );
  }
}
