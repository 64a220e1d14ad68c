// A network namespace for each pod, and a router between the pods that can drop packets. Needs private-network.sh.
import { execFileSync, type ChildProcess } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { end, launch } from "./processes.js";

/** Creates a network namespace, and returns the process that keeps the namespace alive for as long as its standard input is open. */
async function newNamespace() {
  const holder = launch("unshare", ["--net", "sh", "-c", "ip link set lo up && echo && exec cat"]);
  await once(holder.stdout, "data");
  return holder;
}

const enter = ({ pid }: ChildProcess) => ["nsenter", "--net", `--target=${pid}`];

function ip(namespace: ChildProcess | undefined, ...commands: string[]) {
  const [program, ...args] = [...(namespace ? enter(namespace) : []), "ip", "-batch", "-"];
  execFileSync(program, args, { input: commands.join("\n") });
}

export class Network {
  readonly #prefix = `10.${randomInt(1, 255)}.${randomInt(255)}`;
  /** The address at which the pods reach the test process. */
  readonly ownIp = `${this.#prefix}.2`;
  readonly #namespaces = new Map<string, ChildProcess>();
  #last = 2;

  private constructor(private readonly router: ChildProcess) {}

  static async create() {
    if (!process.env.PRIVATE_NETWORK) throw new Error("Run this through test/support/private-network.sh.");
    const network = new Network(await newNamespace());
    const [program, ...args] = enter(network.router);
    execFileSync(program, [...args, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward"]);
    // Packets to an address that no pod has are dropped without an answer, as they are in most clusters.
    ip(network.router, `address add ${network.#prefix}.1 dev lo`, "route add blackhole default");
    network.#plugIn(network.ownIp);
    return network;
  }

  newIp() {
    return `${this.#prefix}.${++this.#last}`;
  }

  /** Returns the `nsenter` prefix that runs a command in the network namespace of `address`. Creates the namespace on first use. */
  async at(address: string) {
    if (!this.#namespaces.has(address)) {
      this.#namespaces.set(address, await newNamespace());
      this.#plugIn(address);
    }
    return enter(this.#namespaces.get(address));
  }

  /** Deletes the network namespace of `address`, so that nothing answers at that address any more. */
  async release(address: string) {
    await end(this.#namespaces.get(address));
    this.#namespaces.delete(address);
  }

  /** Drops every packet from the first address of each pair to the second. Returns a function that restores the links. */
  drop(...pairs: [from: string, to: string][]) {
    const rules = (verb: string) => pairs.map(([from, to]) => `rule ${verb} from ${from} to ${to} blackhole`);
    ip(this.router, ...rules("add"));
    return () => ip(this.router, ...rules("delete"));
  }

  /** Drops packets in both directions between `address` and `from`. Returns a function that restores the link. */
  cut(address: string, from = "all") {
    return this.drop([address, from], [from, address]);
  }

  async close() {
    await Promise.all([this.router, ...this.#namespaces.values()].map((each) => end(each)));
  }

  #plugIn(address: string) {
    const namespace = this.#namespaces.get(address);
    const link = `v${randomInt(1e12)}`;
    ip(
      this.router,
      `link add ${link} type veth peer name ${link} netns ${namespace?.pid ?? process.pid}`,
      `link set ${link} up`,
      `route replace ${address} dev ${link}`,
    );
    ip(
      namespace,
      `address add ${address} dev ${link}`,
      `link set ${link} up`,
      `route add ${this.#prefix}.0/24 via ${this.#prefix}.1 dev ${link} onlink`,
    );
  }
}
