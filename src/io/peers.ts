// Asks the sidecars of other pods questions, through their read-only HTTP routes.
import { get, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { DEFAULT_HTTP_PORT, formatAddress } from "../core/addresses.js";
import type { Pod } from "../core/pod.js";
import { withDeadline } from "./deadline.js";
import type { Settings } from "./settings/settings.js";

const DEADLINE_MS = 2500;
/**
 * The deadline for asking another sidecar whether it reaches the primary's node (/silence), or whether its volume is empty (/volume).
 * The deadline is short so that an election does not wait long for another sidecar.
 */
const SHORT_DEADLINE_MS = 300;

export const httpPortOf = (pod: Pod, settings: Settings): number =>
  pod.details.httpPort ?? (settings.httpPort || DEFAULT_HTTP_PORT);

/** The requests that one sidecar can make of another pod's sidecar. */
export interface Peers {
  /** Makes the given pod's sidecar list the pods from the Kubernetes API now. Does not wait for the answer. */
  readonly prompt: (pod: Pod) => void;
  /** Whether the given pod's sidecar is working: it answers, sees a primary, and reports a health other than "unknown". */
  readonly isAtWork: (pod: Pod) => Promise<boolean>;
  /**
   * Asks the given pod's sidecar whether the primary's node has stopped answering its TCP handshakes. Returns the name of the
   * primary's pod if so.
   */
  readonly silentTo: (pod: Pod) => Promise<string | undefined>;
  /** Whether the given pod's sidecar reports an empty data volume, on which mongod has not started yet. */
  readonly isVolumeEmpty: (pod: Pod) => Promise<boolean>;
  /** The JSON reply from any route of the given pod's sidecar, or undefined if no reply comes. */
  readonly fetch: (pod: Pod, route: string) => Promise<unknown>;
}

export function fetchRoute(ip: string, port: number, route = "status", deadlineMs = DEADLINE_MS): Promise<unknown> {
  const request = (signal: AbortSignal): Promise<IncomingMessage> =>
    new Promise((resolve, reject) =>
      get(`http://${formatAddress(ip, port)}/${route}`, { signal }, resolve).on("error", reject),
    );
  return withDeadline(deadlineMs, async ({ signal }) => json(await request(signal)));
}

/** Returns an HTTP reply only if its `observer` field names the expected pod, since something else may answer at that address. */
export async function replyIfFromPod<Reply>(podName: string, reply: Promise<unknown>): Promise<Reply | undefined> {
  const answer = (await reply.catch(() => undefined)) as (Reply & { observer?: string }) | undefined;
  return answer?.observer === podName ? answer : undefined;
}

export function peersOverHttp(settings: Settings): Peers {
  const fetchFrom = (pod: Pod, route: string, deadlineMs?: number): Promise<unknown> =>
    fetchRoute(pod.ips[0] ?? "", httpPortOf(pod, settings), route, deadlineMs).catch(() => undefined);
  const askQuickly = <Reply>(pod: Pod, route: string): Promise<Reply | undefined> =>
    replyIfFromPod(pod.name, fetchFrom(pod, route, SHORT_DEADLINE_MS));
  return {
    prompt: (pod) => void fetchFrom(pod, "status?afresh"),
    async isAtWork(pod) {
      const status = await replyIfFromPod<{ set?: { primary?: string }; health: string }>(
        pod.name,
        fetchFrom(pod, "status"),
      );
      return status?.set?.primary !== undefined && status.health !== "unknown";
    },
    silentTo: async (pod) => (await askQuickly<{ silent?: string }>(pod, "silence"))?.silent,
    isVolumeEmpty: async (pod) => (await askQuickly<{ empty?: boolean }>(pod, "volume"))?.empty === true,
    fetch: fetchFrom,
  };
}
