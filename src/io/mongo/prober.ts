// Asks pods' own mongods, without letting a dead one slow the pass.
import { lookup } from "node:dns/promises";
import { addressOf, isIp, parseAddress } from "../../core/addresses.js";
import type { Naming, Pod } from "../../core/pod.js";
import type { Probe } from "../../core/snapshot.js";
import { within } from "../deadline.js";
import type { ProbeRequest } from "./client.js";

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
  const addresses = await within(DNS_DEADLINE_MS, () => lookup(name, { all: true })).catch(() => []);
  return addresses.some(({ address }) => pod.ips.includes(address));
}

export class Prober {
  #subjects = new Map<string, Subject>();
  #previous = new Map<string, Subject>();

  constructor(private readonly self: string) {}

  /** What is known of a pod that the last pass did not ask is forgotten. */
  beginPass(): void {
    [this.#previous, this.#subjects] = [this.#subjects, new Map()];
  }

  async probe({ pods, naming, names }: ProbeRequest, read: (pod: Pod) => Promise<Probe>): Promise<Map<string, Probe>> {
    const probes = pods.map(async (pod): Promise<[string, Probe]> => {
      const subject = this.#subjects.get(pod.uid) ?? this.#previous.get(pod.uid) ?? {};
      this.#subjects.set(pod.uid, subject);
      subject.eligibleAt = pod.exclusion && names !== "all" ? undefined : (subject.eligibleAt ?? performance.now());
      const ask = async (): Promise<Probe> =>
        names === "none" ? read(pod) : this.#withName(await read(pod), pod, naming, subject);
      return [pod.name, await this.#patiently(subject, ask)];
    });
    return new Map(await Promise.all(probes));
  }

  /** Only silence is ever reused: an answer that a plan relies on was asked for in that plan's pass. */
  async #patiently(subject: Subject, ask: () => Promise<Probe>): Promise<Probe> {
    const { late } = subject;
    const silent = late?.mongod.kind === "silent" ? late : undefined;
    if (subject.asking) return silent ?? NO_ANSWER_YET;
    let overdue = false;
    const asking = (subject.asking = ask().then((found) => {
      subject.asking = undefined;
      subject.late = overdue ? found : undefined;
      return found;
    }));
    // One that was slow but did answer gets all the time it needs.
    return within(silent ? PATIENCE_WITH_THE_SILENT_MS : PATIENCE_MS, () => asking).catch(() => {
      overdue = true;
      return silent ?? (late ? asking : NO_ANSWER_YET);
    });
  }

  async #withName(probe: Probe, pod: Pod, naming: Naming, { eligibleAt }: Subject): Promise<Probe> {
    const { name } = parseAddress(addressOf(pod, naming) ?? "");
    if (isIp(name)) return { ...probe, resolves: true };
    // Our own name is in our hosts file from the start.
    const graceMs = pod.name === this.self ? 0 : DNS_GRACE_MS;
    const published = eligibleAt !== undefined && performance.now() - eligibleAt >= graceMs;
    return { ...probe, resolves: published && probe.mongod.kind !== "silent" ? await leadsTo(name, pod) : undefined };
  }
}
