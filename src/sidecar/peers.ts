// Other pods' sidecars, at their read-only HTTP routes.
import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { DEFAULT_HTTP_PORT, type Settings } from "../config.js";
import type { Pod } from "../discovery/types.js";
import { formatAddress } from "../membership/addresses.js";

const DEADLINE_MS = 2500;

export const httpPortOf = (pod: Pod, settings: Settings): number =>
  pod.details.httpPort ?? (settings.httpPort || DEFAULT_HTTP_PORT);

export async function askSidecar(ip: string, port: number, route: "/status" | "/prestop"): Promise<string> {
  const signal = AbortSignal.timeout(DEADLINE_MS);
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    get(`http://${formatAddress(ip, port)}${route}`, { signal }, resolve).on("error", reject),
  );
  return text(response);
}
