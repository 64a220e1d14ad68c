// Plans the steps that drop the users that have left the users file. Only a user that has this set's mark is dropped.
import { nameOfUser, type Declared } from "../core/declared.js";
import type { PrimaryView } from "../core/view.js";
import { onPrimary, propose, type DeclaredPlan } from "../executor/step.js";

/** The `keeper` in the marks that this primary's sidecar writes. */
export const keeperOf = ({ cluster, primary }: PrimaryView): string =>
  [cluster.naming.namespace, primary.pod?.statefulSet].join("/");

export function planUserRemovals({ userList, unlistedUsers }: Declared, view: PrimaryView): DeclaredPlan {
  if (!userList || !unlistedUsers) return { proposals: [], problems: [] };
  // The pods get a new users file at different times. After a failover, the new primary's file may be from before a user was added.
  const removed = unlistedUsers.filter(({ mark }) => mark.keeper === keeperOf(view) && mark.listedAt < userList.asOf);
  const proposals = removed.map((user) => {
    const name = nameOfUser(user);
    const step = onPrimary(view, { kind: "drop-user", user });
    return propose(step, "user-removed", `Drop the user ${name}, which is no longer declared.`, [name]);
  });
  return { proposals, problems: [] };
}
