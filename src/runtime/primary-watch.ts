// A voter's sidecar keeps a connection to the primary, which says its last write on it. When that closes, or the primary's node
// goes silent, a pass begins at once, and without the API.
import type { Position } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import type { FormerPrimary, LostPrimary } from "../core/snapshot.js";
import type { ReplicaSetView } from "../core/view.js";
import type { Mongods, WatchListeners } from "../mongo/client.js";

/** A write this young may be on its way to a healthy secondary, so the one before it counts. */
const IN_FLIGHT_MS = 100;
/** Two missed reports. The primary may have been cut off, and have taken writes that nobody knows of. */
const UNHEARD_MS = 1000;

export class PrimaryWatch {
  /** How the last primary that was watched came to its end. */
  former?: FormerPrimary;
  /** The primary's last two reports, newest first. */
  #writes: { readonly position: Position; readonly at: number }[] = [];
  #watched?: { readonly pod: Pod; readonly term: number; readonly listed: boolean };
  #loss?: LostPrimary & { readonly pod: Pod };
  #silent = false;
  #interrupt?: () => void;

  /** Without `wake`, it only notes how each primary ends. */
  constructor(
    private readonly mongods: Mongods,
    private readonly clock: () => number,
    private readonly wake?: () => void,
  ) {}

  /** The primary whose node completes no handshake, and has not for about two seconds. */
  get silent(): string | undefined {
    return this.#silent ? this.#watched?.pod.name : undefined;
  }

  /** While the view shows no primary, the last one is still watched: the local mongod may have noticed its end first. */
  follow({ snapshot: { self, local }, members, primary, naming }: ReplicaSetView, listed: boolean): void {
    if (!primary || local.kind !== "member") return;
    const { name, pod } = primary;
    const wanted = name !== self && members.some((member) => member.name === self && member.voting);
    // A pod that is force-deleted leaves the list while its mongod still runs. One from an old list may be the wrong one.
    const same = this.#watched?.listed && this.#watched.pod.name === name && this.#watched.term === local.term;
    const before = this.#watched?.pod;
    if (!wanted || !same) this.#watched = wanted && pod?.ips[0] ? { pod, term: local.term, listed } : undefined;
    if (before?.uid !== this.#watched?.pod.uid) [this.#writes, this.#silent] = [[], false];
    this.mongods.watch(this.#watched?.pod, naming, this.#listeners);
  }

  /** Gives each loss once. */
  takeLoss(): (LostPrimary & { readonly pod: Pod }) | undefined {
    const loss = this.#loss;
    this.#loss = undefined;
    return loss;
  }

  /** The task's result, or undefined as soon as the primary is lost. */
  unlessLost<T>(task: () => Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      this.#interrupt = () => resolve(undefined);
      if (this.#loss) resolve(undefined);
      else task().then(resolve, reject);
    });
  }

  readonly #listeners: WatchListeners = {
    onReport: (isPrimary, position) => {
      this.#silent = false;
      if (!isPrimary) this.#noteEnd("stepped-down", this.clock());
      else if (this.former?.term === position?.term) this.former = undefined;
      if (position) this.#writes = [{ position, at: this.clock() }, ...this.#writes.slice(0, 1)];
    },
    onClose: () => {
      const now = this.clock();
      const recent = this.#writes.filter(({ at }) => now - at <= UNHEARD_MS);
      this.#silent = false;
      this.#lose("closed", now, recent.find(({ at }) => now - at >= IN_FLIGHT_MS) ?? recent.at(-1));
    },
    onSilence: (silent) => {
      this.#silent = silent;
      // Its newest report may be the last packet that it sent.
      if (silent) this.#lose("silent", this.#writes[0]?.at ?? this.clock(), this.#writes.at(-1));
    },
  };

  #noteEnd(how: FormerPrimary["how"], at: number): void {
    const [name, term] = [this.#watched?.pod.name, this.#writes[0]?.position.term];
    if (name !== undefined && term !== undefined && this.former?.term !== term) this.former = { name, term, how, at };
  }

  #lose(how: "closed" | "silent", endedAt: number, last?: { readonly position: Position }): void {
    this.#noteEnd(how, endedAt);
    if (this.former && last?.position.term === this.former.term)
      this.former = { ...this.former, lastWrite: last.position };
    if (!this.#watched || !this.wake) return;
    const { name } = this.#watched.pod;
    this.#loss = { ...this.#watched, name, at: this.clock(), lastWrite: last?.position, silent: how === "silent" };
    this.#interrupt?.();
    this.wake();
  }
}
