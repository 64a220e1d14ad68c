// Reads the statistics when somebody asks, apart from the loop, and not more often than every few seconds.
import { NO_STATISTICS, type Statistics } from "../core/statistics.js";
import type { Observation } from "../core/view.js";
import { Accounts } from "../io/mongo/accounts.js";
import type { DriverMongods } from "../io/mongo/mongods.js";
import { readStatistics } from "../io/mongo/statistics.js";

const FRESH_MS = 2000;

/** Every pod is scraped, so metrics need only the pod's own figures. */
type Reach = "own" | "all";

export class StatisticsReader {
  readonly #accounts = new Accounts();
  readonly #read = new Map<Reach, { statistics: Promise<Statistics>; at: number }>();

  constructor(
    private readonly mongods: DriverMongods,
    private readonly latest: () => Observation | undefined,
  ) {}

  read(reach: Reach): Promise<Statistics> {
    const known = this.#read.get(reach);
    if (known && performance.now() - known.at < FRESH_MS) return known.statistics;
    const observation = this.latest();
    // Before a set has formed there is nothing to warn of, and its mongods are busy.
    if (!observation || observation.local.kind === "fresh") return Promise.resolve(NO_STATISTICS);
    const { self, view } = observation;
    const local = this.mongods.localConnection;
    const pods = new Map([[self, local]]);
    for (const { pod, healthy, status } of reach === "all" ? (view?.members ?? []) : []) {
      if (view && pod?.ips[0] && pod.name !== self && !pod.exclusion && healthy && !status.overdue)
        pods.set(pod.name, this.mongods.connectionTo(pod, view.naming));
    }
    const statistics = readStatistics(local, pods, this.#accounts);
    this.#read.set(reach, { statistics, at: performance.now() });
    return statistics;
  }
}
