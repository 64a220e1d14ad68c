// Tests of the MongoDB commands that each of the sidecar's actions sends, such as starting a set or calling an election, and of the
// outcome that each reply leads to.
import { expect, test } from "vitest";
import { plainMember } from "../../../src/core/configuration.js";
import { runOn } from "../../../src/io/mongo/commands.js";
import { kindOf } from "../../../src/executor/table.js";
import { connectionWith, inTurn, serverError } from "../../support/fakes.js";

const APPLIED = { result: "applied" };
const user = { name: "app", database: "shop", roles: [{ role: "read", db: "shop" }], password: () => "pw" };

async function sendStep(change, answers, { served, marked = APPLIED, read } = {}) {
  const connection = connectionWith(answers);
  const marks = [];
  const target = {
    run: (...args) => runOn(connection, ...args),
    query: (command) => connection.run(command).catch(() => undefined),
    request: async () => ({ reply: { maxWireVersion: 25, config: { members: [] } } }),
    reloadCertificate: () => runOn(connection, { rotateCertificates: 1 }),
    read: async () => read(),
    certificate: async () => served,
  };
  const marker = { mark: async (...args) => (marks.push(args), marked) };
  const outcome = await kindOf(change).send(change, {
    target,
    reach: () => target,
    marker,
    precondition: { version: 4 },
  });
  return { outcome, marks, sent: connection.sent };
}

const ANNOUNCE = { kind: "announce", setName: "rs0", version: 4, term: 2, primaryHost: "a:1" };
const USER_FIELDS = { roles: user.roles, writeConcern: { w: 1 }, $db: "shop" };

test.each([
  [
    "starting a set sends replSetInitiate with one member",
    { kind: "initiate", setName: "rs0", member: plainMember(0, "a:1") },
    { replSetInitiate: { _id: "rs0", version: 1, members: [expect.objectContaining({ _id: 0, host: "a:1" })] } },
  ],
  [
    "telling a member to fetch the new configuration sends replSetHeartbeat in the primary's name",
    ANNOUNCE,
    { replSetHeartbeat: "rs0", configVersion: 4, term: 2, from: "a:1" },
  ],
  [
    "a planned step-down freezes the members that must not win, unfreezes the successor, and sends replSetStepDown",
    { kind: "handover", freeze: ["a"], abstainMs: 10_500 },
    { replSetFreeze: 10 },
    { replSetFreeze: 0 },
    { replSetStepDown: 11, secondaryCatchUpPeriodSecs: 3 },
  ],
  [
    "updating a volume's identity stamp (the record of its set and member) sends one journaled upsert to the `local` database",
    { kind: "stamp", stamp: { volumeId: "v" } },
    {
      update: "mongo_k8s_sidecar",
      updates: [{ q: { _id: "stamp" }, u: { volumeId: "v" }, upsert: true }],
      writeConcern: { w: 1, j: true },
      $db: "local",
    },
  ],
  [
    "writing a volume's identity stamp (the record of its set and member) for the first time sends a journaled upsert to the `local` database, and then fsync",
    { kind: "stamp", stamp: {} },
    {
      update: "mongo_k8s_sidecar",
      updates: [expect.objectContaining({ u: { volumeId: expect.any(String) } })],
      writeConcern: { w: 1, j: true },
      $db: "local",
    },
    { fsync: 1 },
  ],
  ["calling an election sends replSetStepUp", { kind: "step-up" }, { replSetStepUp: 1 }],
  [
    "ending a new primary's catch-up phase sends replSetAbortPrimaryCatchUp",
    { kind: "end-catch-up" },
    { replSetAbortPrimaryCatchUp: 1 },
  ],
  [
    "fencing a mongod (keeping it from being primary) sends replSetFreeze for 60 s",
    { kind: "fence" },
    { replSetFreeze: 60 },
  ],
  [
    "keeping a mongod fenced (kept from being primary) sends another replSetFreeze for 60 s",
    { kind: "renew-fence" },
    { replSetFreeze: 60 },
  ],
  [
    "letting a frozen mongod be primary again sends replSetFreeze: 0",
    { kind: "unfence", frozen: true, claims: [] },
    { replSetFreeze: 0 },
  ],
  [
    "creating the set's first administrator sends createUser with w: 1",
    { kind: "create-admin", user, withPassword: true },
    { createUser: "app", pwd: "pw", ...USER_FIELDS },
  ],
  [
    "creating a user that a person has declared sends createUser with w: 1",
    { kind: "create-user", user, withPassword: true },
    { createUser: "app", pwd: "pw", ...USER_FIELDS },
  ],
  [
    "changing only a user's roles sends updateUser without a password",
    { kind: "update-user", user, withPassword: false },
    { updateUser: "app", ...USER_FIELDS },
  ],
  [
    "marking a user sends updateUser with its whole customData",
    { kind: "update-user", user, withPassword: false, customData: () => ({ team: "shop" }) },
    { updateUser: "app", ...USER_FIELDS, customData: { team: "shop" } },
  ],
  [
    "changing the administrator's password sends updateUser without roles",
    { kind: "update-admin", user },
    { updateUser: "app", pwd: "pw", writeConcern: { w: 1 }, $db: "shop" },
  ],
  [
    "dropping a user sends dropUser to the user's database",
    { kind: "drop-user", user },
    { dropUser: "app", writeConcern: { w: 1 }, $db: "shop" },
  ],
])("%s", async (_name, change, ...documents) => {
  const answers = Object.fromEntries(documents.map((document) => [Object.keys(document)[0], {}]));
  const { outcome, sent } = await sendStep(change, answers);
  expect([outcome, sent]).toEqual([APPLIED, documents.map((document) => ({ $db: "admin", ...document }))]);
});

test.each([
  ["counts as delivered if mongod answers InvalidReplicaSetConfig", 93, "applied"],
  ["is not reported as a failure if mongod answers Unauthorized", 13, "unneeded"],
  ["is reported as not applied, rather than as refused, if mongod answers ShutdownInProgress", 91, "stale"],
])("a replSetHeartbeat that tells a member to fetch the new configuration %s", async (_name, code, result) => {
  expect((await sendStep(ANNOUNCE, { replSetHeartbeat: serverError(code) })).outcome).toMatchObject({ result });
});

test.each([
  [
    "a secondary that syncs from that member gets replSetSyncFrom with the primary",
    { syncSourceHost: "leaver:1" },
    {},
    "applied",
    [{ replSetSyncFrom: "primary:1" }],
  ],
  [
    "a secondary's refusal of replSetSyncFrom is not reported as a failure",
    { syncSourceHost: "leaver:1" },
    serverError(2),
    "unneeded",
    [{ replSetSyncFrom: "primary:1" }],
  ],
  [
    "a secondary that syncs from a member that stays gets no replSetSyncFrom",
    { syncSourceHost: "other:1" },
    {},
    "unneeded",
    [],
  ],
  ["a secondary that refuses replSetGetStatus gets no replSetSyncFrom", serverError(13), {}, "unneeded", []],
])("before a member leaves the set, %s", async (_name, replSetGetStatus, replSetSyncFrom, result, commands) => {
  const change = { kind: "redirect", followers: ["a"], leavers: ["leaver:1"], primaryHost: "primary:1" };
  const { outcome, sent } = await sendStep(change, { replSetGetStatus, replSetSyncFrom });
  expect([outcome, sent.slice(1)]).toMatchObject([{ result }, commands]);
});

test.each([
  [
    "gets a forced replSetStepDown if it answers replSetFreeze with NotSecondary",
    95,
    "applied",
    [{ replSetStepDown: 60, force: true }],
  ],
  [
    "gets no further command if it answers replSetFreeze with Unauthorized, and the refusal is reported",
    13,
    "refused",
    [],
  ],
])("a mongod that must be kept from being primary %s", async (_name, code, result, commands) => {
  const { outcome, sent } = await sendStep(
    { kind: "fence" },
    { replSetFreeze: serverError(code), replSetStepDown: {} },
  );
  expect([outcome, sent.slice(1)]).toMatchObject([{ result }, commands]);
});

test("when a mongod that the `recover` command dropped from the set may be primary again, the sidecar removes the annotation that marks its volume claims as dropped, and sends no replSetFreeze if it never froze that mongod", async () => {
  expect(await sendStep({ kind: "unfence", frozen: false, claims: ["a"] }, {})).toEqual({
    outcome: APPLIED,
    marks: [[["a"]]],
    sent: [],
  });
});

const mark = { setId: "ours", before: 1_000_004 };
const earlier = { setId: "ours", before: 3 };
const MARKED = [["a", "b"], mark];
const RESTORED = [
  [["a"], undefined],
  [["b"], earlier],
];
test.each([
  [
    "annotates the dropped pods' volume claims as given up, forces a configuration with the version in that annotation, and annotates the claims again in case a concurrent `recover` removed the annotations",
    APPLIED,
    {},
    APPLIED,
    [MARKED, MARKED],
    1,
  ],
  [
    "forces no reconfiguration if annotating the dropped pods' volume claims fails",
    { result: "uncertain", detail: "500" },
    {},
    { result: "stale", detail: expect.stringContaining("500") },
    [MARKED, ...RESTORED],
    0,
  ],
  [
    "puts back the earlier annotations of the dropped pods' volume claims if mongod refuses the forced reconfiguration",
    APPLIED,
    serverError(103),
    expect.objectContaining({ result: "refused" }),
    [MARKED, ...RESTORED],
    1,
  ],
  ...Object.entries({
    "a concurrent `recover` has succeeded": [[1_050_000], [MARKED]],
    "a surviving member does not report its configuration": [[4, undefined], [MARKED]],
    "a concurrent `recover` succeeds during their removal": [
      [4, 4, 1_050_000],
      [MARKED, ...RESTORED, MARKED],
    ],
  }).map(([when, [versions, marks]]) => [
    `that mongod refuses leaves the given-up annotations on the dropped pods' claims if ${when}`,
    APPLIED,
    serverError(109),
    expect.objectContaining({ result: "stale" }),
    marks,
    1,
    versions,
  ]),
  [
    "gives the kubectl command that annotates the dropped pods' volume claims, if the Role may not patch claims",
    { result: "refused" },
    {},
    {
      ...APPLIED,
      advice: expect.stringContaining(
        "kubectl -n db annotate --overwrite pvc a b mongo-k8s-sidecar/given-up=v1/ours/1000004",
      ),
    },
    [MARKED],
    1,
  ],
])("a `recover` command %s", async (_name, marked, reconfigure, outcome, marks, count, versions = [4]) => {
  const change = {
    kind: "recover",
    members: [],
    version: 4,
    marking: { namespace: "db", claims: [{ name: "a" }, { name: "b", mark: earlier }], mark, survivors: ["mongo-1"] },
  };
  const sent = Array(count).fill({ replSetReconfig: { version: 1_000_004, members: [] }, force: true, $db: "admin" });
  const read = inTurn(
    ...versions.map((version) => (version ? { kind: "member", config: { version } } : { kind: "silent" })),
  );
  expect(await sendStep(change, { replSetReconfig: reconfigure }, { marked, read })).toEqual({ outcome, marks, sent });
});

test.each([
  [
    "keeps a wtimeout that a person has set",
    { defaultWriteConcern: { w: 1, wtimeout: 500 } },
    "applied",
    [{ w: 2, wtimeout: 500 }],
  ],
  [
    "copies no field from MongoDB's implicit default",
    { defaultWriteConcern: { w: 1, wtimeout: 0 }, defaultWriteConcernSource: "implicit" },
    "applied",
    [{ w: 2 }],
  ],
  ["sends no setDefaultRWConcern if getDefaultRWConcern fails", serverError(50), "stale", []],
])("setting `w` in the default write concern %s", async (_name, getDefaultRWConcern, result, concerns) => {
  const { outcome, sent } = await sendStep(
    { kind: "set-write-concern", w: 2 },
    { getDefaultRWConcern, setDefaultRWConcern: {} },
  );
  expect([outcome.result, sent.slice(1).map(({ defaultWriteConcern }) => defaultWriteConcern)]).toEqual([
    result,
    concerns,
  ]);
});

test.each([
  ["user", { kind: "create-user", user }, { createUser: serverError(2) }],
  ["change of replica set settings", { kind: "set-settings", settings: {} }, { replSetReconfig: serverError(2) }],
  [
    "default write concern",
    { kind: "set-write-concern" },
    { getDefaultRWConcern: {}, setDefaultRWConcern: serverError(2) },
  ],
])(
  "mongod's refusal of a %s that a person has declared is reported with the reason `declaration-refused`",
  async (_name, change, answers) => {
    expect((await sendStep(change, answers)).outcome).toMatchObject({
      result: "refused",
      reason: "declaration-refused",
    });
  },
);

const NOT_LOADED = { result: "refused", reason: "certificate-not-loaded" };
test.each([
  ["succeeds if mongod serves the new certificate after rotateCertificates", {}, { fingerprint: "new" }, APPLIED],
  [
    "fails, with advice about subPath mounts, if mongod still serves the old certificate after rotateCertificates",
    {},
    { fingerprint: "old" },
    { ...NOT_LOADED, detail: expect.stringMatching(/still serves.*subPath/) },
  ],
  [
    "has an uncertain outcome if the served certificate cannot be read after rotateCertificates",
    {},
    undefined,
    { result: "uncertain" },
  ],
  ["fails if mongod refuses rotateCertificates", serverError(140), { fingerprint: "new" }, NOT_LOADED],
])("reloading the TLS certificate %s", async (_name, rotateCertificates, served, expected) => {
  const { outcome } = await sendStep(
    { kind: "reload-certificate", fingerprint: "new" },
    { rotateCertificates },
    { served },
  );
  expect(outcome).toMatchObject(expected);
});

test("a user's Secret is updated through the Kubernetes API, and a sidecar that has no Kubernetes API skips the update", async () => {
  const change = { kind: "update-secret", update: { name: "app" } };
  const send = (secrets) => kindOf(change).send(change, { secrets });
  expect(await send({ updateSecret: async ({ name }) => ({ result: "stale", detail: name }) })).toEqual({
    result: "stale",
    detail: "app",
  });
  expect(await send({})).toEqual({ result: "unneeded" });
});
