// The order in which the sidecar creates the users of a users file, and when it repeats a createUser.
import { given, table, THREE } from "../../support/given.js";

const missing = (name: string) => ({
  user: { name, database: "admin", roles: [], password: () => "" },
  unknownRoles: [],
});
const readAt = (at: number, ...names: string[]) => ({
  extras: { declared: { faults: [], users: names.map(missing), readAt: at } },
});
const REFUSED = { result: "refused", reason: "step-refused", detail: "" };

table({
  "the sidecar does not create a user a second time just because a usersInfo reply from before the creation does not list that user":
    () =>
      given(THREE)
        .with({ now: 100, ...readAt(50, "a", "b") })
        .expect("create-user a@admin")
        .expect("create-user b@admin")
        .after("60s")
        .expect("wait")
        .with(readAt(101, "b"))
        .expect("create-user b@admin"),
  "a user whose creation mongod refuses does not delay the creation of the next user in the users file": () =>
    given(THREE)
      .with(readAt(Infinity, "a", "b"))
      .expect("create-user a@admin", undefined, REFUSED)
      .with({ now: 5000 })
      .expect("create-user b@admin")
      .expect("create-user a@admin"),
});
