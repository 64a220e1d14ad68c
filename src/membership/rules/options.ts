// Keeps each member's options, such as priority and hidden, and its tags in step with its pod's annotations.
import { horizonNames, replace, sameMember, withDeclared, withHost, type Member } from "../../core/configuration.js";
import type { MemberView } from "../../core/view.js";
import { onPrimary, propose, type Proposal } from "../../executor/step.js";
import type { Context } from "../conditions.js";

function declaredFor({ ours, entry, name, pod, outdated, status }: MemberView): Member {
  if (!ours) return entry;
  const tagged = withHost(entry, entry.host, name);
  if (!pod || outdated) return tagged;
  const declared = withDeclared(tagged, pod);
  // If the primary's pod is annotated with options that a primary cannot have, such as hidden, they are applied only after it steps
  // down.
  return status.self && declared.priority === 0 ? tagged : declared;
}

export function optionUpdates({ view }: Context): Proposal[] {
  const declared = view.members.map((member) => ({ member, entry: declaredFor(member) }));
  if (declared.every(({ member, entry }) => entry === member.entry)) return [];
  // MongoDB requires the same horizon names on every member, so horizons change for all members or for none.
  const sameHorizonNames = new Set(declared.map(({ entry }) => horizonNames(entry.horizons))).size === 1;
  const changes = declared
    .map(({ member, entry }) => ({
      member,
      entry: sameHorizonNames ? entry : { ...entry, horizons: member.entry.horizons },
    }))
    .filter(({ member, entry }) => !sameMember(member.entry, entry));

  const update = (kind: "update" | "demote", chosen: typeof changes): Proposal => {
    const subjects = chosen.map(({ member }) => member.name);
    const members = chosen.reduce((all, { entry }) => replace(all, entry), view.config.members);
    const message = `Update the options and tags of ${subjects.join(", ")} to match the pods.`;
    const proposal = propose(onPrimary(view, { kind, members }), "options-changed", message, subjects);
    return kind === "demote" ? { ...proposal, effect: "no-new-wait" } : proposal;
  };
  const sameVote = changes.filter(({ member, entry }) => entry.votes === member.entry.votes);
  return [
    ...(sameVote.length > 0 ? [update("update", sameVote)] : []),
    ...changes.filter((change) => !sameVote.includes(change)).map((change) => update("demote", [change])),
  ];
}
