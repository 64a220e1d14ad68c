// The first user of a set that was formed with authentication on.
import type { Outcome } from "../membership/types.js";
import { adminUser } from "./access.js";
import type { Connection } from "./connection.js";
import { ifAllowed } from "./errors.js";
import { APPLIED, RECONFIGURE_MS } from "./outcome.js";

/** A set with any user at all is somebody's, and gets no superuser from us. */
export async function needsAdmin(primary: Connection): Promise<boolean> {
  if (!adminUser(primary.access)) return false;
  const reply = await ifAllowed(primary.read<{ users: unknown[] }>({ usersInfo: { forAllDBs: true } }));
  return reply?.users.length === 0;
}

export async function createAdmin(primary: Connection): Promise<Outcome> {
  const user = adminUser(primary.access);
  if (!user) return { result: "unneeded" };
  const command = {
    createUser: user.username,
    pwd: user.password,
    roles: [{ role: "root", db: "admin" }],
    writeConcern: { w: "majority" },
  };
  await primary.run(command, RECONFIGURE_MS, user.database);
  return APPLIED;
}
