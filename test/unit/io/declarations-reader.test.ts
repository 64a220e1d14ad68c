// Tests how the declared users are read: which sidecar reads users and Secrets, when the first administrator is created, and what happens
// when a reading is slow.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { declaredReader } from "../../../src/io/declarations/reader.js";
import { after, connectionWith, inTurn, onClock, serverError } from "../../support/fakes.js";

const directory = mkdtempSync(join(tmpdir(), "declarations-"));
afterAll(() => rmSync(directory, { recursive: true }));
const usersFile = join(directory, "users.yaml");
writeFileSync(usersFile, "users: [{ name: app, roles: [], passwordSecret: app-login }]");

const TIMED_OUT = new Error("no answer within 3 s");
const WITH_ADMIN = { keyFile: () => "secretkey", username: () => "root", password: () => "pw" };
const [NO_USERS, SOME_USERS] = [{ users: [] }, { users: [{ user: "somebody", db: "admin" }] }];
const member = (state: string, fields = {}) => ({
  kind: "member",
  config: { setId: "set", members: [] },
  statuses: [{ self: true, state }],
  term: 1,
  writable: state === "primary",
  ...fields,
});
const [PRIMARY, SECONDARY] = [member("primary"), member("secondary")];

/** A reader for one declared user. `allUsers` answers `usersInfo` for all databases, and `declaredUsers` answers it for that user. */
function readerWith({
  access = {},
  allUsers = () => SOME_USERS,
  declaredUsers = () => NO_USERS,
  passwords = ["first"],
} = {}) {
  const connection = connectionWith({
    usersInfo: ({ usersInfo, filter }) => (filter ? NO_USERS : usersInfo.forAllDBs ? allUsers() : declaredUsers()),
  });
  const counts = { secretReads: 0, wakes: 0 };
  const nextPassword = inTurn(...passwords);
  const readSecret = async () => {
    counts.secretReads++;
    return { data: { password: nextPassword() } };
  };
  const settings = { declarations: { usersFile }, access, policy: { sleepMs: 5000 } };
  const read = declaredReader(settings, { localConnection: connection }, () => counts.wakes++, readSecret);
  return { read, sent: connection.sent, counts };
}

test.each([
  ["a secondary", SECONDARY],
  ["a new primary that is not yet writable", member("primary", { writable: false })],
])(
  "the sidecar of %s reads no password Secret, and proposes no user to create",
  onClock(async (_advance, _name, local) => {
    const { read, sent, counts } = readerWith({ access: WITH_ADMIN });
    const { users, firstUser } = await read(local);
    expect([users, firstUser, sent, counts.secretReads]).toEqual([undefined, undefined, [], 0]);
  }),
);

test(
  "a sidecar whose mongod becomes primary again reads the password Secret again, and does not restore a cached older password",
  onClock(async () => {
    const { read } = readerWith({ passwords: ["first", "second"] });
    const password = async () => (await read(PRIMARY)).users[0].user.password();
    expect([await password(), await password()]).toEqual(["first", "first"]);
    await read(SECONDARY);
    expect(await password()).toBe("second");
  }),
);

test.each([
  [
    "in a set with no users, the sidecar proposes to create the administrator, and none of the users file's users yet",
    NO_USERS,
    "root",
    undefined,
  ],
  [
    "in a set that has any user, the sidecar proposes to create the users file's users, and no administrator",
    SOME_USERS,
    undefined,
    1,
  ],
  [
    "the sidecar does not propose to create the administrator if its login may not list the set's users",
    serverError(13),
    undefined,
    1,
  ],
  [
    "the sidecar proposes to create no user at all while listing the set's users times out",
    TIMED_OUT,
    undefined,
    undefined,
  ],
])(
  "%s",
  onClock(async (_advance, _name, reply, administrator, declaredUsers) => {
    const { firstUser, users, faults } = await readerWith({ access: WITH_ADMIN, allUsers: () => reply }).read(PRIMARY);
    expect([firstUser?.name, users?.length, faults]).toEqual([administrator, declaredUsers, []]);
  }),
);

test(
  "a set's users are listed again in a new election term, because a failover may have rolled back the creation of the administrator",
  onClock(async () => {
    const { read } = readerWith({ access: WITH_ADMIN, allUsers: inTurn(SOME_USERS, NO_USERS) });
    const offered = async (term: number) => (await read({ ...PRIMARY, term })).firstUser?.name;
    expect([await offered(1), await offered(1), await offered(2)]).toEqual([undefined, undefined, "root"]);
  }),
);

test.each([
  ["is refused, a fault is reported", serverError(13), [{ reason: "bad-declaration" }]],
  ["times out, no fault is reported", TIMED_OUT, []],
])(
  "when usersInfo for the users file's users %s, and the sidecar does not conclude that those users must be created",
  onClock(async (_advance, _name, error, expectedFaults) => {
    const { users, faults } = await readerWith({ declaredUsers: () => error }).read(PRIMARY);
    expect([users, faults]).toMatchObject([undefined, expectedFaults]);
  }),
);

test(
  "a slow usersInfo for the users file's users is not sent twice, wakes the reconcile loop once it answers, and is dated from when it was sent",
  onClock(async (advance) => {
    const { read, sent, counts } = readerWith({ declaredUsers: () => after(1000, NO_USERS) });
    const startedAt = performance.now();
    async function pass(ms: number) {
      const reading = read(PRIMARY);
      await advance(ms);
      return reading;
    }
    expect([await pass(20), await pass(980)]).toEqual([{ faults: [] }, { faults: [] }]);
    expect(await pass(2000)).toMatchObject({ users: [{ user: { name: "app" } }], readAt: startedAt });
    expect([sent.filter(({ filter }) => !filter).length, counts.wakes]).toEqual([1, 1]);
  }),
);
