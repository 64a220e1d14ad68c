// A voter's sidecar keeps a connection to the primary, which says its last write on it. The primary's own sidecar follows its
// commit point. When the connection closes, the node goes silent or the commit point stands still, a pass begins at once, and without the API.
import { isPrimary } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import { majorityOf, votersOf } from "../core/quorum.js";
import type { FormerPrimary } from "../core/snapshot.js";
import type { ReplicaSetView } from "../core/view.js";
import type { Mongods, WatchListeners } from "../io/mongo/client.js";

/** What has happened since the last pass began. */
export interface Alarm {
  readonly lostPrimary?: FormerPrimary & { readonly pod: Pod };
  readonly commitAlarm?: boolean;
}

export class PrimaryWatch {
  /** How the last primary that was watched came to its end. */
  former?: FormerPrimary;
  #reports: FormerPrimary["reports"] = [];
  #watched?: { readonly pod: Pod; readonly term: number; readonly listed: boolean };
  #alarm?: Alarm;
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
    const voters = votersOf(members);
    const others = voters.filter(({ name, entry, down }) => name !== self && !entry.arbiter && !down);
    const isReplaceable = this.wake !== undefined && isPrimary(local) && others.length >= majorityOf(voters.length);
    this.mongods.watchCommits(isReplaceable ? this.#onCommitAlarm : undefined);
    if (!primary || local.kind !== "member") return;
    const { name, pod } = primary;
    const wanted = name !== self && members.some((member) => member.name === self && member.voting);
    // A pod that is force-deleted leaves the list while its mongod still runs. One from an old list may be the wrong one.
    const same = this.#watched?.listed && this.#watched.pod.name === name && this.#watched.term === local.term;
    const before = this.#watched?.pod;
    if (!wanted || !same) this.#watched = wanted && pod?.ips[0] ? { pod, term: local.term, listed } : undefined;
    if (before?.uid !== this.#watched?.pod.uid) [this.#reports, this.#silent] = [[], false];
    this.mongods.watch(this.#watched?.pod, naming, this.#listeners);
  }

  /** Gives each alarm once. */
  takeAlarm(): Alarm | undefined {
    const alarm = this.#alarm;
    this.#alarm = undefined;
    return alarm;
  }

  /** The task's result, or undefined as soon as there is an alarm. */
  unlessAlarmed<T>(task: () => Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      this.#interrupt = () => resolve(undefined);
      if (this.#alarm) resolve(undefined);
      else task().then(resolve, reject);
    });
  }

  readonly #onCommitAlarm = (): void => this.#raise({ commitAlarm: true });

  readonly #listeners: WatchListeners = {
    onReport: (isWritable, position) => {
      this.#silent = false;
      if (!isWritable) this.#noteEnd("stepped-down");
      else if (this.former?.term === position?.term) this.former = undefined;
      if (position) this.#reports = [{ position, at: this.clock() }, ...this.#reports.slice(0, 1)];
    },
    onClose: () => {
      this.#silent = false;
      this.#lose("closed");
    },
    onSilence: (silent) => {
      this.#silent = silent;
      if (silent) this.#lose("silent");
    },
  };

  #noteEnd(how: FormerPrimary["how"]): void {
    const [name, reports] = [this.#watched?.pod.name, this.#reports];
    const term = reports[0]?.position.term;
    if (name !== undefined && term !== undefined && this.former?.term !== term)
      this.former = { name, term, how, at: this.clock(), reports };
  }

  #lose(how: "closed" | "silent"): void {
    this.#noteEnd(how);
    if (!this.#watched) return;
    const { pod, term } = this.#watched;
    this.#raise({ lostPrimary: { pod, name: pod.name, term, how, at: this.clock(), reports: this.#reports } });
  }

  #raise(alarm: Alarm): void {
    if (!this.wake) return;
    this.#alarm = { ...this.#alarm, ...alarm };
    this.#interrupt?.();
    this.wake();
  }
}
