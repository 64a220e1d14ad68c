// Plans the dropping of the MongoDB users that have been removed from the users file. A user is dropped only if its `customData` has the
// marker that this set's sidecars put on each declared user.
import { nameOfUser, type Declared } from "../core/declared.js";
import type { PrimaryView } from "../core/view.js";
import { onPrimary, propose, type DeclaredPlan } from "../executor/step.js";

/**
 * The name of this set (namespace/StatefulSet), as the primary's sidecar writes it into the marker in each declared user's `customData`.
 */
export const keeperOf = ({ cluster, primary }: PrimaryView): string =>
  [cluster.naming.namespace, primary.pod?.statefulSet].join("/");

export function planUserRemovals({ userList, unlistedUsers }: Declared, view: PrimaryView): DeclaredPlan {
  if (!userList || !unlistedUsers) return { proposals: [], problems: [] };
  // The pods get a new users file at different times. After a failover, the new primary's file may be from before a user was added, so a
  // user is dropped only if this file is newer than the file that listed the user.
  const removed = unlistedUsers.filter(({ mark }) => mark.keeper === keeperOf(view) && mark.listedAt < userList.asOf);
  const proposals = removed.map((user) => {
    const name = nameOfUser(user);
    const step = onPrimary(view, { kind: "drop-user", user });
    return propose(step, "user-removed", `Drop the user ${name}, which is no longer declared.`, [name]);
  });
  return { proposals, problems: [] };
}
