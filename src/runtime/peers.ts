// Other pods' sidecars, at their read-only HTTP routes.
import { get, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { formatAddress } from "../core/addresses.js";
import type { Pod } from "../core/pod.js";
import { within } from "../plumbing/time.js";
import type { Status } from "../report/status.js";
import { DEFAULT_HTTP_PORT, type Settings } from "../settings/settings.js";

const DEADLINE_MS = 2500;

export const httpPortOf = (pod: Pod, settings: Settings): number =>
  pod.details.httpPort ?? (settings.httpPort || DEFAULT_HTTP_PORT);

/** What one sidecar asks of another. */
export interface Peers {
  /** Has it list the pods now. */
  readonly prompt: (pod: Pod) => void;
  readonly isAtWork: (pod: Pod) => Promise<boolean>;
}

export function fetchStatus(ip: string, port: number, route = "status"): Promise<unknown> {
  const request = (signal: AbortSignal): Promise<IncomingMessage> =>
    new Promise((resolve, reject) =>
      get(`http://${formatAddress(ip, port)}/${route}`, { signal }, resolve).on("error", reject),
    );
  return within(DEADLINE_MS, async (signal) => json(await request(signal)));
}

/** Whatever answers on that port must say that it is this pod's sidecar. */
export async function answerOf(podName: string, reply: Promise<unknown>): Promise<Status | undefined> {
  const status = (await reply.catch(() => undefined)) as Status | undefined;
  return status?.observer === podName ? status : undefined;
}

export function peersOverHttp(settings: Settings): Peers {
  return {
    prompt: (pod) =>
      void fetchStatus(pod.ips[0] ?? "", httpPortOf(pod, settings), "status?afresh").catch(() => undefined),
    async isAtWork(pod) {
      const status = await answerOf(pod.name, fetchStatus(pod.ips[0] ?? "", httpPortOf(pod, settings)));
      return status?.set?.primary !== undefined && status.health !== "unknown";
    },
  };
}
