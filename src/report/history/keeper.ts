// Stores the history of failovers and changes in the local mongod, and exchanges it with the other sidecars, outside the reconcile loop.
import { MAX_VOTERS } from "../../core/configuration.js";
import type { Note } from "./entries.js";
import { isReady, membershipDigestOf, ownStatus, positionOf } from "../../core/mongod.js";
import type { Pod } from "../../core/pod.js";
import type { Observation } from "../../core/view.js";
import { lastingRefusalOf } from "../../io/mongo/errors.js";
import { parseNotes, readNotes, readRollback, writeNotes } from "./store.js";
import { DriverMongods } from "../../io/mongo/mongods.js";
import { singleFlight } from "../../io/deadline.js";
import { History } from "./copy.js";
import { noteOfRollback } from "./notes.js";
import type { Pass } from "../../runtime/pass.js";
import type { Peers } from "../../io/peers.js";

/**
 * Other sidecars are told of new entries in the history of failovers and changes only after this delay, since entries come in bursts while
 * the other pods are busy.
 */
const NOTIFY_AFTER_MS = 500;

export class HistoryKeeper {
  #observation?: Observation;
  /**
   * The entries of the history of failovers and changes, as they are stored in the local mongod. "unread" after each start of mongod, whose
   * volume may be new. "off" when the sidecar's login may not store the history, or a later release of the sidecar has written the stored
   * history.
   */
  #stored: readonly Note[] | "unread" | "off" = "unread";
  /** The election term in which the local mongod was last asked whether it had rolled back. */
  #rollbackCheckedInTerm?: number;
  /**
   * The uids of the pods whose sidecars have been asked for their copy of the history of failovers and changes, and need not be asked
   * again.
   */
  #askedPods = new Set<string>();
  #membershipDigest?: string;
  #notifyTimer?: NodeJS.Timeout;

  constructor(
    private readonly history: History,
    private readonly mongods: DriverMongods,
    private readonly dryRun: boolean,
    private readonly peers?: Peers,
  ) {
    history.listeners.push((own) => {
      void this.#store();
      if (own.length > 0) this.#notifyTimer ??= setTimeout(() => this.#notifyOtherSidecars(), NOTIFY_AFTER_MS).unref();
    });
  }

  afterPass({ observation }: Pass): void {
    const { local, self, usesEarlierPodList } = (this.#observation = observation);
    if (local.kind !== "member" || local.initialSync)
      [this.#stored, this.#rollbackCheckedInTerm] = ["unread", undefined];
    if (usesEarlierPodList || local.kind !== "member") return;
    void this.#store();
    // A sidecar that was cut off has missed new entries in the history of failovers and changes. So whenever the members' states or the
    // election term change, as they do when it is back, it fetches the other sidecars' histories again.
    const membershipDigest = membershipDigestOf(local);
    if (membershipDigest !== this.#membershipDigest && local.statuses.every(({ state }) => state !== "starting"))
      this.#askedPods.clear();
    this.#membershipDigest = membershipDigest;
    for (const pod of this.#otherPods.slice(0, MAX_VOTERS))
      if (!this.#askedPods.has(pod.uid)) void this.fetchFrom(pod.name);

    // Once a secondary has a write of the current election term, any rollback is over, so its details can be read for the history of
    // failovers and rollbacks.
    const hasWriteOfCurrentTerm = ownStatus(local)?.state === "secondary" && positionOf(local)?.term === local.term;
    if (!hasWriteOfCurrentTerm || this.#rollbackCheckedInTerm === local.term) return;
    this.#rollbackCheckedInTerm = local.term;
    readRollback(this.mongods.localConnection).then(
      (rollback) =>
        this.history.record(
          [rollback && noteOfRollback(rollback, self, local.config.setId, Date.now())].filter(
            (note) => note !== undefined,
          ),
        ),
      (error: unknown) => lastingRefusalOf(error) ?? (this.#rollbackCheckedInTerm = undefined),
    );
  }

  /** Fetches another sidecar's history of failovers and changes. Only the set's pods are asked, with one request to each at a time. */
  async fetchFrom(podName: string): Promise<void> {
    const pod = this.#otherPods.find(({ name }) => name === podName);
    if (!pod || !this.peers || this.#fetching.has(podName)) return;
    this.#askedPods.add(pod.uid);
    this.#fetching.add(podName);
    await this.#learnFrom(pod, "history");
    this.#fetching.delete(podName);
  }

  readonly #fetching = new Set<string>();

  close(): void {
    clearTimeout(this.#notifyTimer);
  }

  get #otherPods(): Pod[] {
    const { cluster, self } = this.#observation ?? {};
    return cluster?.kind === "known" ? cluster.pods.filter(({ name, ips }) => name !== self && ips.length > 0) : [];
  }

  /**
   * Tells every other sidecar that this sidecar has new entries in the history of failovers and changes. Each of those sidecars then
   * fetches the entries.
   */
  #notifyOtherSidecars(): void {
    this.#notifyTimer = undefined;
    for (const pod of this.dryRun ? [] : this.#otherPods)
      void this.#learnFrom(pod, `history?from=${this.#observation?.self}`);
  }

  async #learnFrom(pod: Pod, route: string): Promise<void> {
    this.history.learn(parseNotes(await this.peers?.fetch(pod, route)) ?? []);
  }

  /**
   * Stores the history of failovers and changes in mongod, one write at a time, or a hung disk would block every connection. A failed write
   * is retried later.
   */
  readonly #store = singleFlight(async () => {
    const local = this.#observation?.local;
    if (local?.kind !== "member" || !isReady(local)) return;
    const connection = this.mongods.localConnection;
    try {
      if (this.#stored === "unread") {
        const found = await readNotes(connection);
        this.history.learn(found ?? []);
        this.#stored = found === undefined ? "off" : found;
      }
      const { notes } = this.history;
      if (this.#stored === "off" || this.#stored === notes || notes.length === 0 || this.dryRun) return;
      await writeNotes(connection, notes);
      this.#stored = notes;
    } catch (error) {
      if (lastingRefusalOf(error)) this.#stored = "off";
    }
  });
}
