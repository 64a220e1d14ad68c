// What is at a member's old address. It gets a `hello` and no login, since it may be anybody's by now.
import { lookup } from "node:dns/promises";
import { isIp, parseAddress } from "../../core/addresses.js";
import type { Configuration } from "../../core/configuration.js";
import type { Pod } from "../../core/pod.js";
import type { OldAddress } from "../../core/snapshot.js";
import { within } from "../deadline.js";
import type { Connection, Endpoint } from "./connection.js";
import { silenceOf } from "./errors.js";

const DEADLINE_MS = 1000;

type Hello = { setName?: string } & Partial<Record<"hosts" | "passives" | "arbiters", string[]>>;

/** Many sets are called rs0, and any of them may be given an old IP. So there, a second host must agree too. */
function isOfSet(hello: Hello, host: string, { name, members }: Configuration): boolean {
  const listed = [hello.hosts, hello.passives, hello.arbiters].flat();
  const shared = members.filter((member) => listed.includes(member.host)).length;
  return hello.setName === name && (!isIp(parseAddress(host).name) || shared >= Math.min(2, members.length));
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
    const { address: ip } = await within(DEADLINE_MS, () => lookup(name));
    if (pods.some(({ ips }) => ips.includes(ip))) return "gone";
    connection = connect({ ip, port, names: [name] });
    return isOfSet(await connection.run<Hello>({ hello: 1 }, DEADLINE_MS), host, config) ? "member" : "gone";
  } catch (error) {
    const silence = silenceOf(error, false);
    const refused = silence.kind === "silent" && silence.cause === "refused";
    return refused || (error as NodeJS.ErrnoException).code === "ENOTFOUND" ? "gone" : "unknown";
  } finally {
    connection?.close();
  }
}
