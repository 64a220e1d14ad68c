// Reads the state of other pods' mongods and looks up the pods' DNS names, without letting a dead mongod slow the pass of the reconcile
// loop.
import { lookup } from "node:dns/promises";
import { addressOf, isIp, parseAddress } from "../../core/addresses.js";
import type { Naming, Pod } from "../../core/pod.js";
import type { Probe } from "../../core/snapshot.js";
import { withDeadline } from "../deadline.js";
import type { ProbeRequest } from "./client.js";

/** CoreDNS caches a missing name for 30 s, so a pod's name is not looked up until its DNS record has had this long to appear. */
const DNS_GRACE_MS = 250;
const DNS_DEADLINE_MS = 2000;
/** How long a pass of the loop waits for another pod's mongod to answer, before it goes on without that answer. */
const WAIT_MS = 700;
/**
 * How long a pass of the loop waits for a mongod whose previous query was slow and got no answer. It is short, so that a dead mongod
 * does not slow every pass.
 */
const WAIT_IF_SILENT_MS = 20;
export const NO_ANSWER_YET: Probe = { mongod: { kind: "silent", cause: "unreachable", detail: "no answer yet" } };

interface PodProbeState {
  eligibleAt?: number;
  inFlight?: Promise<Probe>;
  /** The result of the last query to this pod's mongod, if that query ended only after the loop had stopped waiting for it. */
  lateResult?: Probe;
}

async function resolvesToPod(name: string, pod: Pod): Promise<boolean> {
  const addresses = await withDeadline(DNS_DEADLINE_MS, () => lookup(name, { all: true })).catch(() => []);
  return addresses.some(({ address }) => pod.ips.includes(address));
}

export class Prober {
  #states = new Map<string, PodProbeState>();
  #previousStates = new Map<string, PodProbeState>();

  constructor(private readonly self: string) {}

  /** Called at the start of each pass of the loop. Forgets what is known about any pod whose mongod the previous pass did not query. */
  beginPass(): void {
    [this.#previousStates, this.#states] = [this.#states, new Map()];
  }

  async probe({ pods, naming, names }: ProbeRequest, read: (pod: Pod) => Promise<Probe>): Promise<Map<string, Probe>> {
    const probes = pods.map(async (pod): Promise<[string, Probe]> => {
      const state = this.#states.get(pod.uid) ?? this.#previousStates.get(pod.uid) ?? {};
      this.#states.set(pod.uid, state);
      state.eligibleAt = pod.exclusion && names !== "all" ? undefined : (state.eligibleAt ?? performance.now());
      const ask = async (): Promise<Probe> =>
        names === "none" ? read(pod) : this.#withDnsResult(await read(pod), pod, naming, state);
      return [pod.name, await this.#probeWithShortWait(state, ask)];
    });
    return new Map(await Promise.all(probes));
  }

  /**
   * The result of a query that ended after the loop had stopped waiting for it is reused in a later pass only if it says that the mongod
   * did not answer. A mongod's actual answer is never reused, since it may no longer be true.
   */
  async #probeWithShortWait(state: PodProbeState, ask: () => Promise<Probe>): Promise<Probe> {
    const { lateResult } = state;
    const silent = lateResult?.mongod.kind === "silent" ? lateResult : undefined;
    if (state.inFlight) return silent ?? NO_ANSWER_YET;
    let overdue = false;
    const inFlight = (state.inFlight = ask().then((found) => {
      state.inFlight = undefined;
      state.lateResult = overdue ? found : undefined;
      return found;
    }));
    // A mongod that answered its last query only after the loop had stopped waiting is slow but alive, so this time the loop waits for the
    // query to end.
    return withDeadline(silent ? WAIT_IF_SILENT_MS : WAIT_MS, () => inFlight).catch(() => {
      overdue = true;
      return silent ?? (lateResult ? inFlight : NO_ANSWER_YET);
    });
  }

  async #withDnsResult(probe: Probe, pod: Pod, naming: Naming, { eligibleAt }: PodProbeState): Promise<Probe> {
    const { name } = parseAddress(addressOf(pod, naming) ?? "");
    if (isIp(name)) return { ...probe, resolves: true };
    // The sidecar's own pod name is in /etc/hosts from the start, so that name needs no time to appear in DNS.
    const graceMs = pod.name === this.self ? 0 : DNS_GRACE_MS;
    const published = eligibleAt !== undefined && performance.now() - eligibleAt >= graceMs;
    return {
      ...probe,
      resolves: published && probe.mongod.kind !== "silent" ? await resolvesToPod(name, pod) : undefined,
    };
  }
}
