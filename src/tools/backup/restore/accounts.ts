// Lists and changes a server's users and roles. Each is named by its collection and `_id`, such as "system.users admin.root".
import { type User, USER_MARK_FIELD } from "../../../core/declared.js";
import type { Server } from "../server.js";

const ACCOUNT_COLLECTIONS = ["system.users", "system.roles"];

export async function accountsOf({ client }: Server): Promise<string[]> {
  const accounts: string[] = [];
  for (const name of ACCOUNT_COLLECTIONS)
    for await (const { _id } of client.db("admin").collection(name).find()) accounts.push(`${name} ${String(_id)}`);
  return accounts;
}

/**
 * Deletes the users and roles that `isUnwanted` accepts from a restore's private mongod. The other users' and roles' lists of roles stay as
 * they are.
 */
export async function dropAccounts(
  server: Server,
  isUnwanted: (account: string) => boolean = () => true,
): Promise<void> {
  for (const account of (await accountsOf(server)).filter(isUnwanted)) {
    const [collection = "", ...id] = account.split(" ");
    await server.client
      .db("admin")
      .collection<{ _id: string }>(collection)
      .deleteOne({ _id: id.join(" ") });
  }
}

export async function replaceUser(server: Server, { name, database, roles, password }: User): Promise<void> {
  await dropAccounts(server, (account) => account === `system.users ${database}.${name}`);
  await server.client.db(database).command({ createUser: name, pwd: password(), roles });
}

/**
 * A sidecar drops a user that has the sidecar's marker in its `customData` and is not in the users file. A restore removes those markers, so
 * that the new set's sidecars do not drop a restored user that the new set does not declare.
 */
export async function clearSidecarMarks({ client }: Server): Promise<void> {
  const mark = `customData.${USER_MARK_FIELD}`;
  await client
    .db("admin")
    .collection("system.users")
    .updateMany({ [mark]: { $exists: true } }, { $unset: { [mark]: true } });
}
