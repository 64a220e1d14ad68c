// Other pods' sidecars, at their read-only HTTP routes.
import { get, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { DEFAULT_HTTP_PORT, formatAddress } from "../core/addresses.js";
import type { Pod } from "../core/pod.js";
import { within } from "./deadline.js";
import type { Settings } from "./settings/settings.js";

const DEADLINE_MS = 2500;
/** An election does not wait long for a witness. */
const WITNESS_MS = 300;

export const httpPortOf = (pod: Pod, settings: Settings): number =>
  pod.details.httpPort ?? (settings.httpPort || DEFAULT_HTTP_PORT);

/** What one sidecar asks of another. */
export interface Peers {
  /** Has it list the pods now. */
  readonly prompt: (pod: Pod) => void;
  readonly isAtWork: (pod: Pod) => Promise<boolean>;
  /** The primary whose node it finds silent. */
  readonly silentTo: (pod: Pod) => Promise<string | undefined>;
  /** Whether its mongod is still to start, on an empty volume. */
  readonly isVolumeEmpty: (pod: Pod) => Promise<boolean>;
  /** The reply of any route, or undefined if none comes. */
  readonly fetch: (pod: Pod, route: string) => Promise<unknown>;
}

export function fetchStatus(ip: string, port: number, route = "status", deadlineMs = DEADLINE_MS): Promise<unknown> {
  const request = (signal: AbortSignal): Promise<IncomingMessage> =>
    new Promise((resolve, reject) =>
      get(`http://${formatAddress(ip, port)}/${route}`, { signal }, resolve).on("error", reject),
    );
  return within(deadlineMs, async ({ signal }) => json(await request(signal)));
}

/** Whatever answers on that port must say that it is this pod's sidecar. */
export async function answerOf<Reply>(podName: string, reply: Promise<unknown>): Promise<Reply | undefined> {
  const answer = (await reply.catch(() => undefined)) as (Reply & { observer?: string }) | undefined;
  return answer?.observer === podName ? answer : undefined;
}

export function peersOverHttp(settings: Settings): Peers {
  const fetchFrom = (pod: Pod, route: string, deadlineMs?: number): Promise<unknown> =>
    fetchStatus(pod.ips[0] ?? "", httpPortOf(pod, settings), route, deadlineMs).catch(() => undefined);
  const witness = <Reply>(pod: Pod, route: string): Promise<Reply | undefined> =>
    answerOf(pod.name, fetchFrom(pod, route, WITNESS_MS));
  return {
    prompt: (pod) => void fetchFrom(pod, "status?afresh"),
    async isAtWork(pod) {
      const status = await answerOf<{ set?: { primary?: string }; health: string }>(pod.name, fetchFrom(pod, "status"));
      return status?.set?.primary !== undefined && status.health !== "unknown";
    },
    silentTo: async (pod) => (await witness<{ silent?: string }>(pod, "silence"))?.silent,
    isVolumeEmpty: async (pod) => (await witness<{ empty?: boolean }>(pod, "volume"))?.empty === true,
    fetch: fetchFrom,
  };
}
