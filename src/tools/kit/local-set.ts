// The test kit's actions on a replica set. Each action changes the pods, and then waits until the members have seen the change.
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../core/values.js";
import type { Status } from "../../report/status-value.js";
import { locateMongod } from "./find-mongod.js";
import type { LocalPod } from "./local-pod.js";
import { LocalStatefulSet } from "./local-stateful-set.js";
import type { SetOptions } from "./options.js";
import { isSettled, writablePrimary } from "./settled.js";
import type { LogLine } from "./types.js";

const POLL_MS = 25;
const WAIT_LIMIT_MS = 90_000;

export class LocalSet {
  readonly #statefulSet: LocalStatefulSet;

  constructor(
    directory: string,
    private readonly options: SetOptions,
    log: (line: LogLine) => void,
  ) {
    this.#statefulSet = new LocalStatefulSet(directory, options, log);
  }

  get members(): LocalPod[] {
    return this.#statefulSet.wantedPods;
  }

  async start(): Promise<void> {
    await locateMongod(this.options);
    await this.scale(this.options.members);
    if (this.options.login)
      await this.#waitFor("every member to have the user", async () =>
        (await Promise.all(this.members.map((pod) => pod.run({ usersInfo: { forAllDBs: true } })))).every(
          ({ users }) => users.length > 0,
        ),
      );
  }

  async scale(members: number): Promise<void> {
    await this.#statefulSet.scale(members);
    await this.#waitUntilSettled();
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
    if (this.#statefulSet.runningPods.length < 2)
      throw new InputError(`No other member runs that could take over from ${old.name}.`);
    await this.#waitFor("the primary to step down", () =>
      old.run({ replSetStepDown: 2, secondaryCatchUpPeriodSecs: 1 }),
    );
    const successor = await this.#waitFor("a new primary", async () => {
      const primary = await this.#writablePrimary();
      return primary !== old && primary;
    });
    // Unfreeze the old primary, so that it can be elected again at the next step-down.
    await old.run({ replSetFreeze: 0 });
    await this.#waitUntilSettled();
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
    await this.#waitUntilSettled();
  }

  async status(): Promise<Status> {
    const pod =
      (await this.#writablePrimary()) ??
      this.#statefulSet.runningPods[0] ??
      this.#statefulSet.allPods.find(({ sidecar }) => sidecar);
    const status = await pod?.sidecar?.refresh();
    if (!status) throw new InputError("No sidecar is running.");
    return status;
  }

  async kill(pod: LocalPod): Promise<void> {
    await this.#letSidecarsHearFromPrimary();
    await pod.stopMongod();
    await this.#waitUntilSettled();
  }

  async restart(pod: LocalPod, { empty = false } = {}): Promise<void> {
    await this.#statefulSet.shutDown(pod);
    if (empty) pod.emptyVolume();
    await pod.startMongod();
    pod.startSidecar();
    await this.#waitUntilSettled();
  }

  wipe(pod: LocalPod): Promise<void> {
    return this.restart(pod, { empty: true });
  }

  async freeze(pod: LocalPod): Promise<void> {
    this.#requireState(pod, "running");
    pod.signal("SIGSTOP");
    pod.state = "frozen";
    await this.#waitUntilSettled();
  }

  async thaw(pod: LocalPod): Promise<void> {
    this.#requireState(pod, "frozen");
    pod.signal("SIGCONT");
    pod.state = "running";
    await this.#waitUntilSettled();
  }

  async lose(pod: LocalPod): Promise<void> {
    pod.signal("SIGSTOP");
    [pod.state, pod.terminating] = ["lost", true];
    await pod.stopSidecar();
    await this.#waitUntilSettled();
  }

  /** Kills the mongods. This runs only as the process exits, so the sidecars are not stopped. */
  async stop(): Promise<void> {
    await Promise.all(this.#statefulSet.allPods.map((pod) => pod.stopMongod()));
  }

  #requireState({ name, state }: LocalPod, wanted: LocalPod["state"]): void {
    if (state !== wanted) throw new InputError(`${name} is ${state}, and not ${wanted}.`);
  }

  /**
   * A sidecar calls an election ahead of MongoDB's election timeout only after it has heard from the primary. One pass of the reconcile
   * loop starts the sidecar's watch on the primary, and a second pass makes sure that the primary has answered.
   */
  async #letSidecarsHearFromPrimary(): Promise<void> {
    await this.#statefulSet.refreshSidecars();
    await this.#statefulSet.refreshSidecars();
  }

  #writablePrimary(): Promise<LocalPod | undefined> {
    return writablePrimary(this.#statefulSet.runningPods);
  }

  async #waitUntilSettled(): Promise<void> {
    await this.#waitFor("the set to settle", () => isSettled(this.#statefulSet));
  }

  /** Repeats `attempt` until it gives a value. After the time limit, throws an error that quotes the problems in a sidecar's status. */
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
