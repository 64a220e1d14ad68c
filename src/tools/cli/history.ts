// The `history` command: asks every sidecar for its record of failovers, rollbacks and changes to the set, and merges those records.
import { mergeNotes, type HistoryEntry, type Note } from "../../report/history/entries.js";
import type { Discovery } from "../../core/pod.js";
import type { Selector } from "../../discovery/selector.js";
import { KubernetesSource, listCluster } from "../../io/kube/source.js";
import { Api, type Reader } from "../../io/kube/api.js";
import { parseNotes } from "../../report/history/store.js";
import { InputError } from "../../core/values.js";
import { entryOf } from "../../report/history/notes.js";
import { describeEntry, formatPause, formatTime } from "../../report/text.js";
import { fetchRoute, httpPortOf } from "../../io/peers.js";
import type { Settings } from "../../io/settings/settings.js";
import { noSidecarMessage } from "./gather.js";
import { alignColumns } from "./table.js";

export interface HistoryOptions {
  readonly json?: boolean;
}

function formatHistory(entries: readonly HistoryEntry[]): string {
  if (entries.length === 0) return "Nothing has happened since the sidecars started keeping a history.";
  const rows = entries.map((entry) => [
    formatTime(entry.time),
    entry.kind,
    formatPause(entry) ?? "-",
    describeEntry(entry),
  ]);
  return alignColumns([["TIME", "KIND", "PAUSE", "WHAT"], ...rows]).join("\n");
}

/** Prints the set's history of failovers and changes, merged from all the sidecars, and returns the exit code. */
export async function showHistory(
  pendingCopies: Promise<(readonly Note[])[]>,
  { json }: HistoryOptions,
): Promise<number> {
  const copies = await pendingCopies;
  if (copies.length === 0) throw new InputError(noSidecarMessage("history"));
  const entries = mergeNotes(...copies).map(entryOf);
  process.stdout.write(`${json ? JSON.stringify(entries, undefined, 2) : formatHistory(entries)}\n`);
  return 0;
}

/**
 * Returns the record of failovers and changes from each sidecar that answers. From outside a pod, each sidecar is asked through the
 * API server first.
 */
export async function gatherNotes(api: Reader, settings: Settings, selector?: Selector): Promise<(readonly Note[])[]> {
  const cluster = selector ? await listCluster(api, settings.discovery, selector) : await listOwnCluster(settings);
  if (selector && cluster.kind === "unknown") throw new InputError(cluster.message);
  const pods = cluster.kind === "known" ? cluster.pods.filter(({ ips }) => ips.length > 0) : [];
  const notesIn = (reply: Promise<unknown>): Promise<Note[] | undefined> => reply.then(parseNotes, () => undefined);
  const answers = pods.map(async (pod) => {
    const port = httpPortOf(pod, settings);
    const proxied = selector && (await notesIn(api.call(`pods/${pod.name}:${port}/proxy/history`)));
    return proxied ?? notesIn(fetchRoute(pod.ips[0] ?? "", port, "history"));
  });
  const fromLocalSidecar = selector ? [] : [notesIn(fetchRoute("127.0.0.1", settings.httpPort, "history"))];
  return (await Promise.all([...answers, ...fromLocalSidecar])).filter((notes) => notes !== undefined);
}

async function listOwnCluster(settings: Settings): Promise<Discovery> {
  const source = new KubernetesSource(new Api(settings.discovery), settings.discovery);
  return (await source.read(true).finally(() => source.close())).discovery;
}
