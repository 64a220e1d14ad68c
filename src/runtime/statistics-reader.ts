// Reads the mongods' statistics for the status and the metrics. It reads on request, outside the loop, and at most every two seconds.
import { mayBeLockedForBackup } from "../core/configuration.js";
import { NO_STATISTICS, type Statistics } from "../core/statistics.js";
import type { Observation } from "../core/view.js";
import { Accounts } from "../io/mongo/accounts.js";
import type { DriverMongods } from "../io/mongo/mongods.js";
import { readStatistics } from "../io/mongo/statistics.js";

const FRESH_MS = 2000;

/** Whose statistics are read. Prometheus scrapes every pod, so the metrics need only the local mongod's figures. */
type Scope = "own" | "all";

export class StatisticsReader {
  readonly #accounts = new Accounts();
  readonly #cache = new Map<Scope, { statistics: Promise<Statistics>; at: number }>();

  constructor(
    private readonly mongods: DriverMongods,
    private readonly latest: () => Observation | undefined,
  ) {}

  read(scope: Scope): Promise<Statistics> {
    const cached = this.#cache.get(scope);
    if (cached && performance.now() - cached.at < FRESH_MS) return cached.statistics;
    const observation = this.latest();
    // Before a replica set has formed, no statistics are read: they only feed warnings about a running set, and the mongods are busy
    // starting.
    if (!observation || observation.local.kind === "fresh") return Promise.resolve(NO_STATISTICS);
    const { self, view } = observation;
    const local = this.mongods.localConnection;
    const pods = new Map([[self, local]]);
    for (const { pod, healthy, status } of scope === "all" ? (view?.members ?? []) : []) {
      if (view && pod?.ips[0] && pod.name !== self && !pod.exclusion && healthy && !status.overdue)
        pods.set(pod.name, this.mongods.connectionTo(pod, view.naming));
    }
    // No member syncs from a hidden member without a vote, so a short oplog on such a member, as on the one that the chart adds for
    // backups, causes no warning.
    const isOplogUnused = view?.members.some(({ name, entry }) => name === self && mayBeLockedForBackup(entry));
    const statistics = readStatistics(local, pods, this.#accounts).then((found) =>
      isOplogUnused ? { ...found, oplog: undefined } : found,
    );
    this.#cache.set(scope, { statistics, at: performance.now() });
    return statistics;
  }
}
