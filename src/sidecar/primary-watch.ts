// A voter's sidecar keeps an idle connection to the primary. When that closes, a pass begins at once, and without the API.
import type { Mongods } from "../model/client.js";
import type { Pod } from "../model/pod.js";
import type { LostPrimary } from "../model/snapshot.js";
import type { ReplicaSetView } from "../model/view.js";

export class PrimaryWatch {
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
    if (!wanted || !same) this.#watched = wanted && pod?.ips[0] ? { pod, term: local.term, listed } : undefined;
    this.mongods.watch(this.#watched?.pod, naming, this.#onClose);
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

  readonly #onClose = (): void => {
    if (!this.#watched) return;
    this.#loss = { ...this.#watched, name: this.#watched.pod.name, at: this.clock() };
    this.#interrupt?.();
    this.wake();
  };
}
