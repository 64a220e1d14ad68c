// Reads the information that the planning code can request from other pods' sidecars or mongods, such as whether their disks work.
// core/fact.ts lists each such "fact".
import { known, unknown, type Fact, type PeerFactName, type RequestOf, type ValueOf } from "../core/fact.js";
import type { Mongod } from "../core/mongod.js";
import type { Naming, Pod } from "../core/pod.js";
import type { Mongods } from "../io/mongo/client.js";

/** What a running sidecar can ask of other pods, and a one-off CLI command cannot. */
export interface PeerContacts {
  /** Whether the given pod's sidecar is working: it answers, and can see both the pods and the replica set. */
  readonly isAtWork?: (pod: Pod) => Promise<boolean>;
  /** Asks the given pod's sidecar whether it has lost contact with the primary's node. Returns the primary's name if so. */
  readonly silentTo?: (pod: Pod) => Promise<string | undefined>;
  /** Whether test writes may be sent to check the members' disks. False in a dry run, which writes nothing to any mongod. */
  readonly mayTestDisks?: boolean;
}

export interface PeerFactSources extends PeerContacts {
  readonly mongods: Mongods;
  readonly naming: Naming;
  readonly self: string;
  readonly local: Mongod;
  /** The name of the primary's pod, if that pod's node does not answer this sidecar. */
  readonly silent?: string;
}

async function namesWhere(pods: readonly Pod[], holds: (pod: Pod) => Promise<boolean>): Promise<string[]> {
  const answers = await Promise.all(pods.map(holds));
  return pods.filter((_pod, index) => answers[index]).map(({ name }) => name);
}

const READERS: {
  readonly [Name in PeerFactName]: (request: RequestOf<Name>, sources: PeerFactSources) => Promise<Fact<ValueOf<Name>>>;
} = {
  async silentTo({ primary, pods }, { silentTo, silent, self }) {
    const others = await namesWhere(pods, async (pod) => (await silentTo?.(pod)) === primary);
    return known(silent === primary ? [self, ...others] : others);
  },
  workingDisks: async (pods, { mayTestDisks, mongods, naming }) =>
    mayTestDisks
      ? known(await namesWhere(pods, (pod) => mongods.testDisk(pod, naming)))
      : unknown("a command or a dry run sends no test writes"),
  idleSidecars: async (pods, { isAtWork }) => known(await namesWhere(pods, async (pod) => !(await isAtWork?.(pod)))),
  async ownUnreplicated(primary, { mongods, naming, local }) {
    const found = await mongods.localDataMissingFrom(primary, naming, local);
    return found ? known(found) : unknown("the local mongod cannot be read");
  },
};

export const readPeerFact = <Name extends PeerFactName>(
  name: Name,
  request: RequestOf<Name>,
  sources: PeerFactSources,
): Promise<Fact<ValueOf<Name>>> => READERS[name](request, sources);
