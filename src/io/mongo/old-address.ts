// Finds out whether a member of the set still answers at an address that no pod has. The sidecar sends only `hello` and no login,
// because the address may belong to anybody by now.
import { lookup } from "node:dns/promises";
import { isIp, parseAddress } from "../../core/addresses.js";
import type { Configuration } from "../../core/configuration.js";
import type { Pod } from "../../core/pod.js";
import type { OldAddress } from "../../core/snapshot.js";
import { withDeadline } from "../deadline.js";
import type { Connection, Endpoint } from "./connection.js";
import { stateAfterFailedRead } from "./errors.js";

const DEADLINE_MS = 1000;

type Hello = { setName?: string } & Partial<Record<"hosts" | "passives" | "arbiters", string[]>>;

/**
 * Whether a `hello` reply comes from a member of this replica set. Many sets are called rs0, and a pod of any of them may be given an
 * old IP. So at an IP address, the reply must also list two of this set's hosts (or the only host, in a set of one).
 */
function isMemberOfSet(hello: Hello, host: string, { name, members }: Configuration): boolean {
  const listed = [hello.hosts, hello.passives, hello.arbiters].flat();
  const hostsInCommon = members.filter((member) => listed.includes(member.host)).length;
  return hello.setName === name && (!isIp(parseAddress(host).name) || hostsInCommon >= Math.min(2, members.length));
}

export async function askOldAddress(
  host: string,
  config: Configuration,
  pods: readonly Pod[],
  connect: (endpoint: Endpoint) => Connection,
): Promise<OldAddress> {
  const { name, port } = parseAddress(host);
  let connection: Connection | undefined;
  try {
    const { address: ip } = await withDeadline(DEADLINE_MS, () => lookup(name));
    if (pods.some(({ ips }) => ips.includes(ip))) return "gone";
    connection = connect({ ip, port, names: [name] });
    return isMemberOfSet(await connection.run<Hello>({ hello: 1 }, DEADLINE_MS), host, config) ? "member" : "gone";
  } catch (error) {
    const state = stateAfterFailedRead(error, false);
    const refused = state.kind === "silent" && state.cause === "refused";
    return refused || (error as NodeJS.ErrnoException).code === "ENOTFOUND" ? "gone" : "unknown";
  } finally {
    connection?.close();
  }
}
