// Other pods' sidecars, at their read-only HTTP routes.
import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { formatAddress } from "../model/addresses.js";
import type { Pod } from "../model/pod.js";
import { DEFAULT_HTTP_PORT, type Settings } from "../settings/settings.js";
import { within } from "../time.js";

const DEADLINE_MS = 2500;

export const httpPortOf = (pod: Pod, settings: Settings): number =>
  pod.details.httpPort ?? (settings.httpPort || DEFAULT_HTTP_PORT);

export function askSidecar(ip: string, port: number, route: "/status" | "/prestop"): Promise<string> {
  const request = (signal: AbortSignal): Promise<IncomingMessage> =>
    new Promise((resolve, reject) =>
      get(`http://${formatAddress(ip, port)}${route}`, { signal }, resolve).on("error", reject),
    );
  return within(DEADLINE_MS, async (signal) => text(await request(signal)));
}
