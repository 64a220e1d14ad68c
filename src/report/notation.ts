import type { Member } from "../membership/types.js";

/** A configuration on one line, as logs and tests write it: `0=a:27017 1=b:27017(no vote)`. */
export function formatMembers(members: readonly Member[]): string {
  const marks = ({ arbiter, votes }: Member): string => (arbiter ? "(arbiter)" : votes === 0 ? "(no vote)" : "");
  return members.map((member) => `${member.id}=${member.host}${marks(member)}`).join(" ");
}
