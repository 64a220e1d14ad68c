// A voter's sidecar keeps a connection to the primary, which says its last write on it. When that closes,
// a pass begins at once, and without the API.
import type { Position } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import type { LostPrimary } from "../core/snapshot.js";
import type { ReplicaSetView } from "../core/view.js";
import type { Mongods } from "../mongo/client.js";

/** A write this young may be on its way to a healthy secondary, so the one before it counts. */
const IN_FLIGHT_MS = 100;
/** Two missed reports. The primary may have been cut off, and have taken writes that nobody knows of. */
const UNHEARD_MS = 1000;

export class PrimaryWatch {
  /** The primary's last two reports, newest first. */
  #writes: { readonly position: Position; readonly at: number }[] = [];
  #watched?: { readonly pod: Pod; readonly term: number; readonly listed: boolean };
  #loss?: LostPrimary & { readonly pod: Pod };
  #interrupt?: () => void;

  constructor(
    private readonly mongods: Mongods,
    private readonly clock: () => number,
    private readonly wake: () => void,
  ) {}

  /** While the view shows no primary, the last one is still watched: the local mongod may have noticed its end first. */
  follow({ snapshot: { self, local }, members, primary, naming }: ReplicaSetView, listed: boolean): void {
    if (!primary || local.kind !== "member") return;
    const { name, pod } = primary;
    const wanted = name !== self && members.some((member) => member.name === self && member.voting);
    // A pod that is force-deleted leaves the list while its mongod still runs. One from an old list may be the wrong one.
    const same = this.#watched?.listed && this.#watched.pod.name === name && this.#watched.term === local.term;
    if (this.#watched?.pod.name !== name) this.#writes = [];
    if (!wanted || !same) this.#watched = wanted && pod?.ips[0] ? { pod, term: local.term, listed } : undefined;
    this.mongods.watch(this.#watched?.pod, naming, this.#onClose, this.#onWrite);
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

  readonly #onWrite = (position: Position): void => {
    this.#writes = [{ position, at: this.clock() }, ...this.#writes.slice(0, 1)];
  };

  readonly #onClose = (): void => {
    if (!this.#watched) return;
    const now = this.clock();
    const recent = this.#writes.filter(({ at }) => now - at <= UNHEARD_MS);
    const lastWrite = (recent.find(({ at }) => now - at >= IN_FLIGHT_MS) ?? recent.at(-1))?.position;
    this.#loss = { ...this.#watched, name: this.#watched.pod.name, at: now, lastWrite };
    this.#interrupt?.();
    this.wake();
  };
}
