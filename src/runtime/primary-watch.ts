// Notices the loss of the primary at once. Each voter's sidecar keeps a connection to the primary, on which the primary reports its
// last write. The primary's own sidecar watches the majority commit point. When the connection closes, the primary's node stops
// answering or the commit point stops moving, an alarm starts a pass of the loop that does not wait for the Kubernetes API.
import { isPrimary } from "../core/mongod.js";
import type { Pod } from "../core/pod.js";
import { majorityOf, votersOf } from "../core/quorum.js";
import type { FormerPrimary } from "../core/snapshot.js";
import type { ReplicaSetView } from "../core/view.js";
import type { Mongods, WatchListeners } from "../io/mongo/client.js";

/**
 * What has gone wrong with the primary since the last pass of the reconcile loop began: it was lost, or its commit point has stopped
 * moving.
 */
export interface Alarm {
  readonly lostPrimary?: FormerPrimary & { readonly pod: Pod };
  readonly commitAlarm?: boolean;
}

export class PrimaryWatch {
  /** The last primary that this sidecar watched, and how it ended: it stepped down, closed the connection or stopped answering. */
  former?: FormerPrimary;
  #reports: FormerPrimary["reports"] = [];
  #watched?: { readonly pod: Pod; readonly term: number; readonly listed: boolean };
  #alarm?: Alarm;
  #silent = false;
  #interrupt?: () => void;

  /**
   * `wake` wakes the sidecar's loop. Without it, as when fast failover is off, the loss of a primary is only recorded, and does not
   * wake the loop to start a failover.
   */
  constructor(
    private readonly mongods: Mongods,
    private readonly clock: () => number,
    private readonly wake?: () => void,
  ) {}

  /** The name of the primary's pod, if that pod's node has completed no TCP handshake for about two seconds. */
  get silent(): string | undefined {
    return this.#silent ? this.#watched?.pod.name : undefined;
  }

  /**
   * Watches the member that is now known as the primary. While none is known, the previous primary stays watched, because the local
   * mongod may have noticed the loss before this sidecar's own connection has.
   */
  follow({ snapshot: { self, local }, members, primary, naming }: ReplicaSetView, listed: boolean): void {
    const voters = votersOf(members);
    const others = voters.filter(({ name, entry, down }) => name !== self && !entry.arbiter && !down);
    const isReplaceable = this.wake !== undefined && isPrimary(local) && others.length >= majorityOf(voters.length);
    this.mongods.watchCommits(isReplaceable ? this.#onCommitAlarm : undefined);
    if (!primary || local.kind !== "member") return;
    const { name, pod } = primary;
    const shouldWatch = name !== self && members.some((member) => member.name === self && member.voting);
    // Within one election term the same pod stays watched as the primary, because a force-deleted pod leaves the list of pods while
    // its mongod still runs. The exception is a pod that was found in an outdated list of pods: that may be the wrong pod, so the
    // primary is looked up again in the current list.
    const isSamePrimary = this.#watched?.listed && this.#watched.pod.name === name && this.#watched.term === local.term;
    const before = this.#watched?.pod;
    if (!shouldWatch || !isSamePrimary)
      this.#watched = shouldWatch && pod?.ips[0] ? { pod, term: local.term, listed } : undefined;
    if (before?.uid !== this.#watched?.pod.uid) [this.#reports, this.#silent] = [[], false];
    this.mongods.watch(this.#watched?.pod, naming, this.#listeners);
  }

  /** Returns and clears the pending alarm about a lost primary or a stuck commit point, so that each alarm is handled once. */
  takeAlarm(): Alarm | undefined {
    const alarm = this.#alarm;
    this.#alarm = undefined;
    return alarm;
  }

  /**
   * Resolves with the task's result, or with undefined as soon as the primary is lost or its commit point is stuck. If such an alarm is
   * already pending, the task is not started.
   */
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
      if (!isWritable) this.#recordEnd("stepped-down");
      else if (this.former?.term === position?.term) this.former = undefined;
      if (position) this.#reports = [{ position, at: this.clock() }, ...this.#reports.slice(0, 1)];
    },
    onClose: () => {
      this.#silent = false;
      this.#reportLoss("closed");
    },
    onSilence: (silent) => {
      this.#silent = silent;
      if (silent) this.#reportLoss("silent");
    },
  };

  #recordEnd(how: FormerPrimary["how"]): void {
    const [name, reports] = [this.#watched?.pod.name, this.#reports];
    const term = reports[0]?.position.term;
    if (name !== undefined && term !== undefined && this.former?.term !== term)
      this.former = { name, term, how, at: this.clock(), reports };
  }

  #reportLoss(how: "closed" | "silent"): void {
    this.#recordEnd(how);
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
