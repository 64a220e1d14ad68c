// The Prometheus metrics of the `backup run` command.
import { createServer } from "node:http";
import { Counter, Gauge, Registry } from "prom-client";
import { type Catalog, oldestFirst, restorableSpans } from "../decisions/catalog.js";

export interface Counters {
  readonly failures: Counter<"task">;
  readonly gaps: Counter;
  readonly damage: Counter;
}

const newestPassedCheck = ({ checks }: Catalog): number =>
  Math.max(...checks.flatMap(({ to, passed }) => (passed ? to : [])));

/** `ownCatalog` gives an empty catalog while the backup store is not this set's, so that another set's backups never count as ours. */
export function serveMetrics(ownCatalog: () => Catalog, port: number): Counters {
  const registry = new Registry();
  const named = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
    name: `mongo_sidecar_backup_${name}`,
    help,
    registers: [registry],
  });
  const age = (name: string, help: string, newest: (catalog: Catalog) => number | undefined): Gauge =>
    new Gauge({
      ...named(`${name}_age_seconds`, help),
      collect() {
        this.set((Date.now() - (newest(ownCatalog()) ?? -Infinity)) / 1000);
      },
    });
  age(
    "slice",
    "Seconds since the newest time that can be restored",
    (catalog) => restorableSpans(catalog).at(-1)?.to.wall,
  );
  age("base", "Seconds since the newest base backup", ({ bases }) => oldestFirst(bases).at(-1)?.end.wall);
  age("checked", "Seconds since the newest time that a restore check has restored", newestPassedCheck);
  createServer((_request, response) => {
    void registry.metrics().then((text) => response.setHeader("Content-Type", registry.contentType).end(text));
  }).listen(port);
  return {
    failures: new Counter({ ...named("failures_total", "Failed attempts"), labelNames: ["task"] }),
    gaps: new Counter(named("gaps_total", "Times that the chain of oplog slices could not be continued")),
    damage: new Counter(named("damage_total", "Damaged objects found, and restore checks whose result was wrong")),
  };
}
