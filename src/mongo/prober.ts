// Asks pods' own mongods, without letting a dead one slow the pass.
import { lookup } from "node:dns/promises";
import type { Naming, Pod } from "../discovery/types.js";
import { addressOf, isIp, parseAddress } from "../membership/addresses.js";
import { mayHaveDiverged } from "../membership/admission.js";
import { configurationOf, holdsConfiguration, seesPrimary } from "../membership/mongods.js";
import type { Mongod, Probe } from "../membership/types.js";
import { within } from "../time.js";
import type { Connections } from "./connections.js";
import { readPeer } from "./read.js";
import { readSurplus } from "./surplus.js";

/** CoreDNS remembers a missing name for 30 s, so a name is not looked up until its record has had time to appear. */
const DNS_GRACE_MS = 250;
const DNS_DEADLINE_MS = 2000;
const PATIENCE_MS = 700;
const PATIENCE_WITH_THE_SILENT_MS = 20;
export const NO_ANSWER_YET: Probe = { mongod: { kind: "silent", cause: "unreachable", detail: "no answer yet" } };

interface Subject {
  eligibleAt?: number;
  asking?: Promise<Probe>;
  /** What the last probe found, if it outlasted our patience. */
  late?: Probe;
}

async function leadsTo(name: string, pod: Pod): Promise<boolean> {
  const addresses = await within(
    DNS_DEADLINE_MS,
    lookup(name, { all: true }).catch(() => []),
  );
  return addresses?.some(({ address }) => pod.ips.includes(address)) ?? false;
}

export class Prober {
  #subjects = new Map<string, Subject>();

  constructor(
    private readonly connections: Connections,
    private readonly self: string,
  ) {}

  async probe(pods: readonly Pod[], naming: Naming, local: Mongod): Promise<Map<string, Probe>> {
    // Without a primary, the names of excluded pods are looked up too, although they may have no record.
    const everyName = holdsConfiguration(local) && !seesPrimary(local);
    const previous = this.#subjects;
    this.#subjects = new Map();
    const probes = pods.map(async (pod): Promise<[string, Probe]> => {
      const subject = previous.get(pod.uid) ?? {};
      this.#subjects.set(pod.uid, subject);
      subject.eligibleAt = pod.exclusion && !everyName ? undefined : (subject.eligibleAt ?? performance.now());
      return [pod.name, await this.#patiently(subject, () => this.#ask(pod, naming, subject, local))];
    });
    return new Map(await Promise.all(probes));
  }

  /** Only silence is ever reused: an answer that a plan relies on was asked for in that plan's pass. */
  async #patiently(subject: Subject, ask: () => Promise<Probe>): Promise<Probe> {
    const { late } = subject;
    const silent = late?.mongod.kind === "silent" ? late : undefined;
    if (subject.asking) return silent ?? NO_ANSWER_YET;
    const patienceMs = silent ? PATIENCE_WITH_THE_SILENT_MS : PATIENCE_MS;
    const askedAt = performance.now();
    const asking = (subject.asking = ask().then((found) => {
      subject.asking = undefined;
      subject.late = performance.now() - askedAt >= patienceMs - 1 ? found : undefined;
      return found;
    }));
    // One that was slow but did answer gets all the time it needs.
    const probe = late && !silent ? await asking : await within(patienceMs, asking);
    return probe ?? silent ?? NO_ANSWER_YET;
  }

  async #ask(pod: Pod, naming: Naming, { eligibleAt }: Subject, local: Mongod): Promise<Probe> {
    const peer = this.connections.peer(pod, naming);
    const mongod = await readPeer(peer);
    const config = configurationOf(local);
    const compare = config && (!holdsConfiguration(mongod) || mayHaveDiverged(pod.name, config));
    const surplus = compare && seesPrimary(local) ? await readSurplus(mongod, peer, this.connections.local) : undefined;
    const { name } = parseAddress(addressOf(pod, naming) ?? "");
    if (isIp(name)) return { mongod, surplus, resolves: true };
    // Our own name is in our hosts file from the start.
    const graceMs = pod.name === this.self ? 0 : DNS_GRACE_MS;
    const published = eligibleAt !== undefined && performance.now() - eligibleAt >= graceMs;
    return { mongod, surplus, resolves: published && mongod.kind !== "silent" ? await leadsTo(name, pod) : undefined };
  }
}
