// Keeps each member's options and tags in step with what its pod declares.
import { isOutdated } from "./addresses.js";
import { horizonNames, replace, sameMember, withDeclared, withHost } from "./members.js";
import type { Seat } from "./roster.js";
import type { Situation } from "./situation.js";
import type { Member, Proposal } from "./types.js";

function declaredFor({ ours, member, name, pod, status }: Seat): Member {
  if (!ours) return member;
  const tagged = withHost(member, member.host, name);
  if (!pod || isOutdated(member.host, pod)) return tagged;
  const declared = withDeclared(tagged, pod);
  // The primary hands over before it takes options that a primary cannot have.
  return status.self && declared.priority === 0 ? tagged : declared;
}

export function optionUpdates({ seats, config }: Situation): Proposal[] {
  const declared = seats.map((seat) => ({ seat, member: declaredFor(seat) }));
  // The server wants the same horizons on every member, so they change for all or for none.
  const uniform = new Set(declared.map(({ member }) => horizonNames(member.horizons))).size === 1;
  const changes = declared
    .map(({ seat, member }) => ({ seat, member: uniform ? member : { ...member, horizons: seat.member.horizons } }))
    .filter(({ seat, member }) => member !== seat.member && !sameMember(seat.member, member));

  const propose = (kind: "update" | "demote", chosen: typeof changes): Proposal => {
    const subjects = chosen.map(({ seat }) => seat.name);
    const members = chosen.reduce((all, { member }) => replace(all, member), config.members);
    const message = `Update the options and tags of ${subjects.join(", ")} to match the pods.`;
    return {
      step: { kind, members },
      reason: "options-changed",
      message,
      subjects,
      dueInMs: 0,
      effect: kind === "demote" ? "excuse" : undefined,
    };
  };
  const voteless = changes.filter(({ seat, member }) => member.votes === seat.member.votes);
  return [
    ...(voteless.length > 0 ? [propose("update", voteless)] : []),
    ...changes.filter((change) => !voteless.includes(change)).map((change) => propose("demote", [change])),
  ];
}
