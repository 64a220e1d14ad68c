// Tests of the MongoDB commands that each kind of step sends, and of the outcome that each reply leads to.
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
    { kind: "initiate", setName: "rs0", member: plainMember(0, "a:1") },
    { replSetInitiate: { _id: "rs0", version: 1, members: [expect.objectContaining({ _id: 0, host: "a:1" })] } },
  ],
  [ANNOUNCE, { replSetHeartbeat: "rs0", configVersion: 4, term: 2, from: "a:1" }],
  [
    { kind: "handover", freeze: ["a"], abstainMs: 10_500 },
    { replSetFreeze: 10 },
    { replSetFreeze: 0 },
    { replSetStepDown: 11, secondaryCatchUpPeriodSecs: 3 },
  ],
  [
    { kind: "stamp", stamp: { volumeId: "v" } },
    {
      update: "mongo_k8s_sidecar",
      updates: [{ q: { _id: "stamp" }, u: { volumeId: "v" }, upsert: true }],
      writeConcern: { w: 1, j: true },
      $db: "local",
    },
  ],
  [
    { kind: "stamp", stamp: {} },
    {
      update: "mongo_k8s_sidecar",
      updates: [expect.objectContaining({ u: { volumeId: expect.any(String) } })],
      writeConcern: { w: 1, j: true },
      $db: "local",
    },
    { fsync: 1 },
  ],
  [{ kind: "step-up" }, { replSetStepUp: 1 }],
  [{ kind: "end-catch-up" }, { replSetAbortPrimaryCatchUp: 1 }],
  [{ kind: "fence" }, { replSetFreeze: 60 }],
  [{ kind: "renew-fence" }, { replSetFreeze: 60 }],
  [{ kind: "unfence", frozen: true, claims: [] }, { replSetFreeze: 0 }],
  [
    { kind: "create-admin", user, withPassword: true },
    { createUser: "app", pwd: "pw", ...USER_FIELDS },
  ],
  [
    { kind: "create-user", user, withPassword: true },
    { createUser: "app", pwd: "pw", ...USER_FIELDS },
  ],
  [
    { kind: "update-user", user, withPassword: false },
    { updateUser: "app", ...USER_FIELDS },
  ],
])("the step %j sends each of its MongoDB commands once", async (change, ...documents) => {
  const answers = Object.fromEntries(documents.map((document) => [Object.keys(document)[0], {}]));
  const { outcome, sent } = await sendStep(change, answers);
  expect([outcome, sent]).toEqual([APPLIED, documents.map((document) => ({ $db: "admin", ...document }))]);
});

test.each([
  [93, "applied"],
  [13, "unneeded"],
  [91, "stale"],
])("an announcement whose replSetHeartbeat fails with error %i has the outcome %s", async (code, result) => {
  expect((await sendStep(ANNOUNCE, { replSetHeartbeat: serverError(code) })).outcome).toMatchObject({ result });
});

test.each([
  [{ syncSourceHost: "leaver:1" }, {}, "applied", [{ replSetSyncFrom: "primary:1" }]],
  [{ syncSourceHost: "leaver:1" }, serverError(2), "unneeded", [{ replSetSyncFrom: "primary:1" }]],
  [{ syncSourceHost: "other:1" }, {}, "unneeded", []],
  [serverError(13), {}, "unneeded", []],
])(
  "when a secondary answers replSetGetStatus with %j and replSetSyncFrom with %j, a redirect has the outcome %s",
  async (replSetGetStatus, replSetSyncFrom, result, commands) => {
    const change = { kind: "redirect", followers: ["a"], leavers: ["leaver:1"], primaryHost: "primary:1" };
    const { outcome, sent } = await sendStep(change, { replSetGetStatus, replSetSyncFrom });
    expect([outcome, sent.slice(1)]).toMatchObject([{ result }, commands]);
  },
);

test.each([
  [95, "applied", [{ replSetStepDown: 60, force: true }]],
  [13, "refused", []],
])("a fence whose replSetFreeze fails with error %i has the outcome %s", async (code, result, commands) => {
  const { outcome, sent } = await sendStep(
    { kind: "fence" },
    { replSetFreeze: serverError(code), replSetStepDown: {} },
  );
  expect([outcome, sent.slice(1)]).toMatchObject([{ result }, commands]);
});

test("lifting the fence of a mongod that is not frozen removes the claims' mark, and sends no replSetFreeze", async () => {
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
    "marks the claims, forces the mark's version, and marks again in case another command removed the marks",
    APPLIED,
    {},
    APPLIED,
    [MARKED, MARKED],
    1,
  ],
  [
    "forces nothing if marking the claims fails",
    { result: "uncertain", detail: "500" },
    {},
    { result: "stale", detail: expect.stringContaining("500") },
    [MARKED, ...RESTORED],
    0,
  ],
  [
    "restores the claims' earlier marks if mongod refuses the force",
    APPLIED,
    serverError(103),
    expect.objectContaining({ result: "refused" }),
    [MARKED, ...RESTORED],
    1,
  ],
  ...Object.entries({
    "another command's force has taken effect": [[1_050_000], [MARKED]],
    "a survivor does not say which configuration it holds": [[4, undefined], [MARKED]],
    "another command's force takes effect just as the marks are taken back": [
      [4, 4, 1_050_000],
      [MARKED, ...RESTORED, MARKED],
    ],
  }).map(([when, [versions, marks]]) => [
    `whose force is refused leaves the claims marked if ${when}`,
    APPLIED,
    serverError(109),
    expect.objectContaining({ result: "stale" }),
    marks,
    1,
    versions,
  ]),
  [
    "gives the kubectl command that marks the claims, if the Role may not patch them",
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
  [{ defaultWriteConcern: { w: 1, wtimeout: 500 } }, "applied", [{ w: 2, wtimeout: 500 }]],
  [{ defaultWriteConcern: { w: 1, wtimeout: 0 }, defaultWriteConcernSource: "implicit" }, "applied", [{ w: 2 }]],
  [serverError(50), "stale", []],
])(
  "when getDefaultRWConcern answers %j, setting the default w is %s, and keeps only fields that were set explicitly",
  async (getDefaultRWConcern, result, concerns) => {
    const { outcome, sent } = await sendStep(
      { kind: "set-write-concern", w: 2 },
      { getDefaultRWConcern, setDefaultRWConcern: {} },
    );
    expect([outcome.result, sent.slice(1).map(({ defaultWriteConcern }) => defaultWriteConcern)]).toEqual([
      result,
      concerns,
    ]);
  },
);

test.each([
  [{ kind: "create-user", user }, { createUser: serverError(2) }],
  [{ kind: "set-settings", settings: {} }, { replSetReconfig: serverError(2) }],
  [{ kind: "set-write-concern" }, { getDefaultRWConcern: {}, setDefaultRWConcern: serverError(2) }],
])("mongod's refusal of the step %j is reported as declaration-refused", async (change, answers) => {
  expect((await sendStep(change, answers)).outcome).toMatchObject({ result: "refused", reason: "declaration-refused" });
});

const NOT_LOADED = { result: "refused", reason: "certificate-not-loaded" };
test.each([
  [{}, { fingerprint: "new" }, APPLIED],
  [{}, { fingerprint: "old" }, { ...NOT_LOADED, detail: expect.stringMatching(/still serves.*subPath/) }],
  [{}, undefined, { result: "uncertain" }],
  [serverError(140), { fingerprint: "new" }, NOT_LOADED],
])(
  "when rotateCertificates answers %j and mongod then serves %j, the reload's outcome is %j",
  async (rotateCertificates, served, expected) => {
    const { outcome } = await sendStep(
      { kind: "reload-certificate", fingerprint: "new" },
      { rotateCertificates },
      { served },
    );
    expect(outcome).toMatchObject(expected);
  },
);
