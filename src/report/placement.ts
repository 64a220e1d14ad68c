// Where the voters run, and what the loss of a whole node or zone would leave of the set.
import { toleranceOf, votersOf } from "../core/quorum.js";
import type { Finding } from "./status-value.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";

type Kind = "node" | "zone";

interface Loss {
  readonly place: string;
  readonly lost: readonly MemberView[];
  /** Negative when the loss stops elections or majority writes. */
  readonly tolerance: number;
}

const REASON = { node: "voters-on-one-node", zone: "voters-in-one-zone" } as const;
const SPREAD = {
  node: "Give the pods an anti-affinity on kubernetes.io/hostname, and at least three nodes.",
  zone: "Spread the pods over topology.kubernetes.io/zone, which needs three zones. A volume stays in its zone, so resync a member to move it.",
};

const placeOf = ({ pod }: MemberView, kind: Kind): string | undefined =>
  kind === "node" ? pod?.details.node : pod?.zone;
const namesOf = (members: readonly MemberView[]): string => members.map(({ name }) => name).join(", ");

/** The distinct nodes or zones of the voters, if every one's is known. */
export function placesOf({ members }: ReplicaSetView, kind: Kind): string[] | undefined {
  const places = votersOf(members).map((voter) => placeOf(voter, kind));
  return places.every((place) => place !== undefined) ? [...new Set(places)] : undefined;
}

/** A voter whose place is unknown, such as a foreign member, is taken to be somewhere else. */
export function worstLoss(voters: readonly MemberView[], kind: Kind): Loss | undefined {
  const losses = [...new Set(voters.flatMap((voter) => placeOf(voter, kind) ?? []))].map((place): Loss => {
    const lost = voters.filter((voter) => placeOf(voter, kind) === place);
    const left = voters.map((voter) => (lost.includes(voter) ? { ...voter, healthy: false } : voter));
    return { place, lost, tolerance: toleranceOf(left) };
  });
  return losses.sort((a, b) => a.tolerance - b.tolerance)[0];
}

function remedyFor(voters: readonly MemberView[], { lost }: Loss, kind: Kind): string {
  const repaired = voters.map((voter) => ({ ...voter, healthy: true }));
  if ((worstLoss(repaired, kind)?.tolerance ?? 0) >= 0)
    return `Repair ${namesOf(voters.filter(({ healthy }) => !healthy))}, and the set survives that loss again.`;
  const mover = lost.findLast(({ status }) => status.state !== "primary");
  return kind === "node" ? `${SPREAD.node} Then move one: \`kubectl delete pod ${mover?.name}\`.` : SPREAD.zone;
}

function crowdingIn(view: ReplicaSetView, kind: Kind): Finding | undefined {
  const voters = votersOf(view.members);
  const loss = worstLoss(voters, kind);
  const [first, second] = loss?.lost ?? [];
  if (!loss || !first || !second) return undefined;
  // The warning is about a pod in that place, and not about the primary, so that a failover does not make it a new one.
  const warning = (message: string): Finding => ({ pod: first.name, reason: REASON[kind], message });
  if (loss.lost.length === voters.length) {
    const where = `${kind === "node" ? "on" : "in"} ${kind} ${loss.place}`;
    return warning(`Every voter is ${where}, so the set does not survive its loss. ${SPREAD[kind]}`);
  }
  if (loss.tolerance >= 0 || toleranceOf(voters) <= 0) return undefined;
  return warning(
    `The loss of ${kind} ${loss.place} would stop the set, since that ${kind} has the voters ${namesOf(loss.lost)}. ${remedyFor(voters, loss, kind)}`,
  );
}

/** A node whose loss stops the set is in a zone whose loss does, so only the node is named. */
export const crowdingWarnings = (view: ReplicaSetView): Finding | undefined =>
  crowdingIn(view, "node") ?? crowdingIn(view, "zone");
