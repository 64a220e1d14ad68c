// Works out on which nodes and zones the voters run, and whether the set would survive the loss of a whole node or zone.
import { toleranceOf, votersOf } from "../core/quorum.js";
import type { Finding } from "./status-value.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";

type PlaceKind = "node" | "zone";

interface Loss {
  readonly place: string;
  readonly lost: readonly MemberView[];
  /**
   * How many more failures the set would survive after losing this node or zone. Negative when that loss alone stops elections or
   * majority writes.
   */
  readonly tolerance: number;
}

const REASON = { node: "voters-on-one-node", zone: "voters-in-one-zone" } as const;
const SPREAD_ADVICE = {
  node: "Give the pods an anti-affinity on kubernetes.io/hostname, and at least three nodes.",
  zone: "Spread the pods over topology.kubernetes.io/zone, which needs three zones. A volume stays in its zone, so resync a member to move it.",
};

const placeOf = ({ pod }: MemberView, kind: PlaceKind): string | undefined =>
  kind === "node" ? pod?.details.node : pod?.zone;
const namesOf = (members: readonly MemberView[]): string => members.map(({ name }) => name).join(", ");

/** The distinct nodes or zones of the voters. Undefined unless the node or zone of every voter is known. */
export function placesOf({ members }: ReplicaSetView, kind: PlaceKind): string[] | undefined {
  const places = votersOf(members).map((voter) => placeOf(voter, kind));
  return places.every((place) => place !== undefined) ? [...new Set(places)] : undefined;
}

/**
 * Finds the node or zone whose loss would leave the set able to survive the fewest further failures. A voter with no known node or
 * zone, such as a server outside Kubernetes, is assumed to survive that loss.
 */
export function worstLoss(voters: readonly MemberView[], kind: PlaceKind): Loss | undefined {
  const losses = [...new Set(voters.flatMap((voter) => placeOf(voter, kind) ?? []))].map((place): Loss => {
    const lost = voters.filter((voter) => placeOf(voter, kind) === place);
    const left = voters.map((voter) => (lost.includes(voter) ? { ...voter, healthy: false } : voter));
    return { place, lost, tolerance: toleranceOf(left) };
  });
  return losses.sort((a, b) => a.tolerance - b.tolerance)[0];
}

function remedyFor(voters: readonly MemberView[], { lost }: Loss, kind: PlaceKind): string {
  const repaired = voters.map((voter) => ({ ...voter, healthy: true }));
  if ((worstLoss(repaired, kind)?.tolerance ?? 0) >= 0)
    return `Repair ${namesOf(voters.filter(({ healthy }) => !healthy))}, and the set survives that loss again.`;
  const voterToMove = lost.findLast(({ status }) => status.state !== "primary");
  return kind === "node"
    ? `${SPREAD_ADVICE.node} Then move one: \`kubectl delete pod ${voterToMove?.name}\`.`
    : SPREAD_ADVICE.zone;
}

function crowdingWarningFor(view: ReplicaSetView, kind: PlaceKind): Finding | undefined {
  const voters = votersOf(view.members);
  const loss = worstLoss(voters, kind);
  const [first, second] = loss?.lost ?? [];
  if (!loss || !first || !second) return undefined;
  // The warning about too many voters in one node or zone names the first of those voters, and not the primary, so that a failover
  // does not produce a new warning.
  const warning = (message: string): Finding => ({ pod: first.name, reason: REASON[kind], message });
  if (loss.lost.length === voters.length) {
    const where = `${kind === "node" ? "on" : "in"} ${kind} ${loss.place}`;
    return warning(`Every voter is ${where}, so the set does not survive its loss. ${SPREAD_ADVICE[kind]}`);
  }
  if (loss.tolerance >= 0 || toleranceOf(voters) <= 0) return undefined;
  return warning(
    `The loss of ${kind} ${loss.place} would stop the set, since that ${kind} has the voters ${namesOf(loss.lost)}. ${remedyFor(voters, loss, kind)}`,
  );
}

/** If the loss of a node would stop the set, so would the loss of that node's zone. The warning then names only the node. */
export const crowdingWarning = (view: ReplicaSetView): Finding | undefined =>
  crowdingWarningFor(view, "node") ?? crowdingWarningFor(view, "zone");
