// Asks the test kit's mongods whether the replica set has caught up with the state of its pods.
import type { Document } from "mongodb";
import { MAX_VOTERS } from "../../core/configuration.js";
import type { LocalPod } from "./local-pod.js";
import type { LocalStatefulSet } from "./local-stateful-set.js";

/** Members' states, as `replSetGetStatus` numbers them. */
const [PRIMARY, SECONDARY] = [1, 2];

/** The pod whose mongod takes writes. Undefined if there is none, or if two say that they do. */
export async function writablePrimary(pods: readonly LocalPod[]): Promise<LocalPod | undefined> {
  const hellos = await Promise.all(pods.map((pod) => pod.run({ hello: 1 }).catch(() => undefined)));
  const primaries = pods.filter((_pod, index) => hellos[index]?.isWritablePrimary);
  return primaries.length === 1 ? primaries[0] : undefined;
}

/** How many members the sidecars give a vote when all are healthy: both of two, and otherwise the largest odd number allowed. */
const expectedVoters = (members: number): number =>
  members <= 2 ? members : Math.min(MAX_VOTERS, members - ((members + 1) % 2));

/**
 * Whether the set has settled: running members are healthy and have their votes, the other members are seen to be down, and there is a
 * primary if a majority of the voters is running.
 */
export async function isSettled({ allPods, wantedPods, runningPods }: LocalStatefulSet): Promise<boolean> {
  const [first] = runningPods;
  if (!first) return true;
  const isRunning = (host: string): boolean => runningPods.some((pod) => pod.host === host);
  const showsWhoIsRunning = ({ members }: Document): boolean =>
    members.every(({ name, state }: Document) => isRunning(name) === (state === PRIMARY || state === SECONDARY));

  const statuses = await Promise.all(runningPods.map((pod) => pod.run({ replSetGetStatus: 1 })));
  const primary = await writablePrimary(runningPods);
  const { config, commitmentStatus } = await (primary ?? first).run({
    replSetGetConfig: 1,
    ...(primary && { commitmentStatus: true }),
  });
  const voters: Document[] = config.members.filter(({ votes }: Document) => votes > 0);
  const canElect = 2 * voters.filter(({ host }) => isRunning(host)).length > voters.length;
  if (!canElect) return !primary && statuses.every(showsWhoIsRunning);
  if (!primary || !commitmentStatus) return false;

  const primaryStatus = statuses[runningPods.indexOf(primary)] as Document;
  const isMember = ({ host }: LocalPod): boolean => config.members.some((member: Document) => member.host === host);
  const shouldBeRemoved = (pod: LocalPod): boolean =>
    !wantedPods.includes(pod) || (pod.state === "lost" && voters.length > 2);
  const votesAreAssigned =
    runningPods.length < wantedPods.length || primaryStatus.votingMembersCount === expectedVoters(runningPods.length);
  const allKnowThePrimary = statuses.every(
    ({ term, members }) =>
      term === primaryStatus.term &&
      members.some(({ name, state }: Document) => name === primary.host && state === PRIMARY),
  );
  return (
    showsWhoIsRunning(primaryStatus) &&
    allKnowThePrimary &&
    votesAreAssigned &&
    runningPods.every(isMember) &&
    primaryStatus.members.length === config.members.length &&
    !allPods.filter(shouldBeRemoved).some(isMember)
  );
}
