// Reads the state of other pods' mongods and looks up the pods' DNS names, without letting a dead mongod slow the pass.
import { lookup } from "node:dns/promises";
import { addressOf, isIp, parseAddress } from "../../core/addresses.js";
import type { Naming, Pod } from "../../core/pod.js";
import type { Probe } from "../../core/snapshot.js";
import { withDeadline } from "../deadline.js";
import type { ProbeRequest } from "./client.js";

/** CoreDNS caches a missing name for 30 s, so a pod's name is not looked up until its DNS record has had this long to appear. */
const DNS_GRACE_MS = 250;
const DNS_DEADLINE_MS = 2000;
/** How long a pass waits for a mongod's answer. */
const WAIT_MS = 700;
/** How long a pass waits for a mongod whose last probe ended late and found the mongod silent. */
const WAIT_IF_SILENT_MS = 20;
export const NO_ANSWER_YET: Probe = { mongod: { kind: "silent", cause: "unreachable", detail: "no answer yet" } };

interface PodProbeState {
  eligibleAt?: number;
  inFlight?: Promise<Probe>;
  /** The result of the last probe, if that probe ended after its pass had stopped waiting. */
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

  /** Starts a pass. The state of any pod that the previous pass did not probe is forgotten. */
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

  /** Only a result of "silent" is ever reused in a later pass. Any answer that a plan relies on was asked for in that plan's own pass. */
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
    // A mongod that answered the last probe late, but did answer, is waited for until this probe ends.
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
