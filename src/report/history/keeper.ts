// Keeps the history beside the loop: on the local volume, and in step with the other sidecars. Nothing waits for it.
import { MAX_VOTERS } from "../../core/configuration.js";
import type { Note } from "./entries.js";
import { isReady, membershipDigestOf, ownStatus, positionOf } from "../../core/mongod.js";
import type { Pod } from "../../core/pod.js";
import type { Observation } from "../../core/view.js";
import { whyForbidden } from "../../io/mongo/errors.js";
import { parseNotes, readNotes, readRollback, writeNotes } from "./store.js";
import { DriverMongods } from "../../io/mongo/mongods.js";
import { shared } from "../../io/deadline.js";
import { History } from "./copy.js";
import { noteOfRollback } from "./notes.js";
import type { Pass } from "../../runtime/pass.js";
import type { Peers } from "../../io/peers.js";

/** Notes come in bursts, and the other pods are busy just then. */
const TELL_AFTER_MS = 500;

export class HistoryKeeper {
  #observation?: Observation;
  /** The notes as the volume has them. "unread" after each start of mongod, whose volume may be new. */
  #stored: readonly Note[] | "unread" | "off" = "unread";
  /** The term in which the local mongod was last asked for a rollback. */
  #askedInTerm?: number;
  /** The pods, by uid, whose sidecars have given us their notes. */
  #heard = new Set<string>();
  #membershipDigest?: string;
  #telling?: NodeJS.Timeout;

  constructor(
    private readonly history: History,
    private readonly mongods: DriverMongods,
    private readonly dryRun: boolean,
    private readonly peers?: Peers,
  ) {
    history.listeners.push((own) => {
      void this.#store();
      if (own.length > 0) this.#telling ??= setTimeout(() => this.#tell(), TELL_AFTER_MS).unref();
    });
  }

  afterPass({ observation }: Pass): void {
    const { local, self, remembered } = (this.#observation = observation);
    if (local.kind !== "member" || local.initialSync) [this.#stored, this.#askedInTerm] = ["unread", undefined];
    if (remembered || local.kind !== "member") return;
    void this.#store();
    // A pod that was cut off has missed what it was told meanwhile, and the set looks different when it is back.
    const membershipDigest = membershipDigestOf(local);
    if (membershipDigest !== this.#membershipDigest && local.statuses.every(({ state }) => state !== "starting"))
      this.#heard.clear();
    this.#membershipDigest = membershipDigest;
    for (const pod of this.#others.slice(0, MAX_VOTERS)) if (!this.#heard.has(pod.uid)) void this.fetchFrom(pod.name);

    // A member has rolled back by the time that it has a write of the present term.
    const follows = ownStatus(local)?.state === "secondary" && positionOf(local)?.term === local.term;
    if (!follows || this.#askedInTerm === local.term) return;
    this.#askedInTerm = local.term;
    readRollback(this.mongods.localConnection).then(
      (rollback) =>
        this.history.record(
          [rollback && noteOfRollback(rollback, self, local.config.setId, Date.now())].filter(
            (note) => note !== undefined,
          ),
        ),
      (error: unknown) => whyForbidden(error) ?? (this.#askedInTerm = undefined),
    );
  }

  /** Only a pod of the set is ever asked, and each once at a time. */
  async fetchFrom(podName: string): Promise<void> {
    const pod = this.#others.find(({ name }) => name === podName);
    if (!pod || !this.peers || this.#fetching.has(podName)) return;
    this.#heard.add(pod.uid);
    this.#fetching.add(podName);
    await this.#learnFrom(pod, "history");
    this.#fetching.delete(podName);
  }

  readonly #fetching = new Set<string>();

  close(): void {
    clearTimeout(this.#telling);
  }

  get #others(): Pod[] {
    const { cluster, self } = this.#observation ?? {};
    return cluster?.kind === "known" ? cluster.pods.filter(({ name, ips }) => name !== self && ips.length > 0) : [];
  }

  /** Each of the others then fetches our notes. */
  #tell(): void {
    this.#telling = undefined;
    for (const pod of this.dryRun ? [] : this.#others)
      void this.#learnFrom(pod, `history?from=${this.#observation?.self}`);
  }

  async #learnFrom(pod: Pod, route: string): Promise<void> {
    this.history.learn(parseNotes(await this.peers?.fetch(pod, route)) ?? []);
  }

  /** One write at a time, since a disk that hangs would otherwise hold every connection. A failure is tried again after the next pass. */
  readonly #store = shared(async () => {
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
      if (whyForbidden(error)) this.#stored = "off";
    }
  });
}
