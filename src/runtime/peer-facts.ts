// The reader for each fact that involves other pods.
import { known, unknown, type Fact, type PeerFactName, type RequestOf, type ValueOf } from "../core/fact.js";
import type { Mongod } from "../core/mongod.js";
import type { Naming, Pod } from "../core/pod.js";
import type { Mongods } from "../io/mongo/client.js";

/** What a running sidecar can ask of its peers, and a command cannot. */
export interface PeerContacts {
  /** Whether that pod's sidecar answers, and can see both the pods and the set. */
  readonly isAtWork?: (pod: Pod) => Promise<boolean>;
  /** The primary whose node that pod's sidecar finds silent. */
  readonly silentTo?: (pod: Pod) => Promise<string | undefined>;
  /** False in a dry run, which writes nothing to any mongod. */
  readonly mayTestDisks?: boolean;
}

export interface Sources extends PeerContacts {
  readonly mongods: Mongods;
  readonly naming: Naming;
  readonly self: string;
  readonly local: Mongod;
  /** The primary whose node this sidecar finds silent. */
  readonly silent?: string;
}

async function namesWhere(pods: readonly Pod[], holds: (pod: Pod) => Promise<boolean>): Promise<string[]> {
  const answers = await Promise.all(pods.map(holds));
  return pods.filter((_pod, index) => answers[index]).map(({ name }) => name);
}

const READERS: {
  readonly [Name in PeerFactName]: (request: RequestOf<Name>, sources: Sources) => Promise<Fact<ValueOf<Name>>>;
} = {
  async silentTo({ primary, pods }, { silentTo, silent, self }) {
    const others = await namesWhere(pods, async (pod) => (await silentTo?.(pod)) === primary);
    return known(silent === primary ? [self, ...others] : others);
  },
  workingDisks: async (pods, { mayTestDisks, mongods, naming }) =>
    mayTestDisks
      ? known(await namesWhere(pods, (pod) => mongods.testDisk(pod, naming)))
      : unknown("only a sidecar at work tests disks"),
  idleSidecars: async (pods, { isAtWork }) => known(await namesWhere(pods, async (pod) => !(await isAtWork?.(pod)))),
  async ownUnreplicated(primary, { mongods, naming, local }) {
    const found = await mongods.lackedBy(primary, naming, local);
    return found ? known(found) : unknown("the local mongod cannot be read");
  },
};

export const readPeerFact = <Name extends PeerFactName>(
  name: Name,
  request: RequestOf<Name>,
  sources: Sources,
): Promise<Fact<ValueOf<Name>>> => READERS[name](request, sources);
