// Tests of the code that checks and sends the sidecar's commands, against simulated mongods. Each test plans a step such as a
// reconfiguration, changes the mongods, and then executes the step.
import { expect, test } from "vitest";
import { plainMember, withhold } from "../../../src/core/configuration.js";
import { known } from "../../../src/core/fact.js";
import { askToRead } from "../../../src/core/snapshot.js";
import { execute } from "../../../src/executor/execute.js";
import { forceStep } from "../../../src/lifecycle/drop-voters.js";
import { Observer } from "../../../src/runtime/observer.js";
import { onPrimary } from "../../../src/executor/step.js";
import { ModelledSource } from "../../simulator/api.js";
import { ModelledMongods } from "../../simulator/mongods.js";
import { POLICY } from "../../simulator/sidecar.js";
import { World } from "../../simulator/world.js";

const APPLIED = { result: "applied" };
const stale = (words) => ({ result: "stale", detail: expect.stringContaining(words) });

/** Sets up the sidecar of pod 0. `hooks.delay` runs before the sidecar's `hello`, and before each command. */
async function stage(prepare = (_world) => {}, world = new World().formed(0)) {
  const { mongo, api, kubernetes } = world;
  prepare(world);
  const hooks = { delay: () => undefined, reconfigured() {}, losesReply: () => false };
  const mongods = new ModelledMongods(mongo, mongo.servers[0], hooks);
  const source = new ModelledSource(api, kubernetes.pods[0]);
  const observer = new Observer("mongo-0", source, mongods);
  const { observation } = await observer.complete(
    (await observer.begin("afresh")).snapshot,
    (seen) => askToRead(seen, { probes: seen.cluster.pods, claims: ["data-mongo-0"] }) ?? {},
  );
  const run = (step, declared?) => execute(step, { ...observation, declared: known(declared) }, POLICY, observer);
  const { view } = observation;
  return {
    mongo,
    mongods,
    hooks,
    run,
    view,
    servers: mongo.servers,
    onPrimary: (change) => run(onPrimary(view, change)),
    demote: () =>
      run(onPrimary(view, { kind: "demote", members: view.config.members.with(2, withhold(view.config.members[2])) })),
    force: (members = view.config.members) =>
      run(forceStep(view, { kind: "force", members, version: view.config.version })),
    follow: (kind, target, state, changes = {}) =>
      run({
        target,
        change: { kind, cause: { kind: "handover" } },
        precondition: { kind: "state", state, setId: "set0", term: 1, ...changes },
      }),
    votes: () => mongo.servers[0].config.members.map(({ votes }) => votes),
  };
}

const withoutPrimary = ({ mongo }) => {
  mongo.servers[0].primary = false;
  for (const server of mongo.servers) server.sightings.clear();
};
const deletePrimaryPod = ({ kubernetes }) => kubernetes.delete(0);
const edit = (server, changes) => (server.config = { ...server.config, ...changes });

test("a reconfiguration is sent without force, at exactly one version above the configuration that it was planned from", async () => {
  const { demote, servers, votes } = await stage();
  expect(await demote()).toEqual(APPLIED);
  expect([votes(), servers[0].config.version, servers[0].config.term]).toEqual([[1, 1, 0], 6, 1]);
});

test.each([
  ["is no longer primary", "not the writable primary", ({ servers }) => (servers[0].primary = false)],
  ["is still catching up", "not the writable primary", ({ servers }) => (servers[0].catchingUpUntil = Infinity)],
  ["refuses the login", "not the writable primary", ({ servers }) => (servers[0].loginFailsUntil = Infinity)],
  ["has been elected again in a later term", "an election", ({ servers }) => servers[0].term++],
  [
    "has got a newer configuration version since the change was planned",
    "has changed",
    ({ servers }) => edit(servers[0], { version: 6 }),
  ],
  [
    "holds another replica set than when the change was planned",
    "has changed",
    ({ servers }) => edit(servers[0], { setId: "other" }),
  ],
  ["has not committed its configuration", "not committed", ({ servers }) => servers[0].sightings.clear()],
])("a reconfiguration is not sent to a mongod that %s", async (_case, words, interfere) => {
  const staged = await stage();
  interfere(staged);
  expect(await staged.demote()).toEqual(stale(words));
  expect(staged.votes()).toEqual([1, 1, 1]);
});

test("a reconfiguration does not overwrite a concurrent one that arrives between the sidecar's last check of the primary and its replSetReconfig", async () => {
  const { demote, hooks, mongo, servers, votes } = await stage();
  let calls = 0;
  hooks.delay = () => {
    if (++calls < 2) return;
    mongo.reconfigure(servers[0], servers[0].config.members);
    for (let second = 0; second < 4; second++) mongo.tick(1000);
  };
  expect((await demote()).result).toBe("stale");
  expect(votes()).toEqual([1, 1, 1]);
});

test("a reconfiguration that the safety checker refuses is not sent to mongod", async () => {
  const { onPrimary: send, view, votes } = await stage();
  const members = [...view.config.members.slice(0, 2), { ...plainMember(7, "nowhere:1"), votes: 0, priority: 0 }];
  expect(await send({ kind: "remove", members })).toEqual({
    result: "refused",
    reason: "check-failed",
    detail: expect.stringMatching(/breaks the rule that a healthy.*, and that a new address/),
  });
  expect(votes()).toEqual([1, 1, 1]);
});

test("a planned step-down sends replSetFreeze to the members that must not win, and does not wait for the configuration to be committed", async () => {
  const { onPrimary: send, mongo, servers } = await stage(deletePrimaryPod);
  servers[0].sightings.clear();
  expect(
    await send({ kind: "handover", successor: "mongo-2", freeze: ["mongo-1", "mongo-7"], abstainMs: 9000 }),
  ).toEqual(APPLIED);
  expect(servers.slice(0, 3).map(({ frozenUntil }) => Math.max(0, frozenUntil - mongo.now))).toEqual([9000, 3000, 0]);
  expect(servers[0].primary).toBe(false);
});

test("before a member leaves the set, only the secondaries that sync from that member get replSetSyncFrom with the primary", async () => {
  const { onPrimary: send, servers } = await stage();
  const redirect = () =>
    send({
      kind: "redirect",
      followers: ["mongo-7", "mongo-1", "mongo-2"],
      leavers: ["leaver"],
      primaryHost: "primary",
    });
  [servers[1].syncSource, servers[2].syncSource] = ["stayer", "leaver"];
  expect(await redirect()).toEqual(APPLIED);
  expect([servers[1].syncSource, servers[2].syncSource]).toEqual(["stayer", "primary"]);
  expect(await redirect()).toEqual({ result: "unneeded" });
});

test("a forced reconfiguration is applied above the newest version, and reported as applied even when its reply is lost", async () => {
  for (const lost of [false, true]) {
    const { force, hooks, servers } = await stage(withoutPrimary);
    hooks.losesReply = () => lost;
    expect(await force()).toEqual(APPLIED);
    expect([servers[0].config.term, servers[0].config.version > 10_000]).toEqual([undefined, true]);
  }
});

test.each([
  ["the mongod has died", ({ mongo, servers }) => mongo.kill(servers[0])],
  ["the configuration that is read back is unchanged", ({ mongo }) => (mongo.force = () => "refused")],
  [
    "a different configuration was applied instead",
    ({ mongo }) => (mongo.force = (server) => (edit(server, { version: 99, members: [] }), "refused")),
  ],
])("the outcome of a forced reconfiguration whose reply is lost stays uncertain when %s", async (_case, interfere) => {
  const staged = await stage(withoutPrimary);
  staged.hooks.losesReply = () => true;
  staged.hooks.delay = () => void interfere(staged);
  expect((await staged.force()).result).toBe("uncertain");
});

test("a forced reconfiguration that mongod refuses is reported as refused, even if the configuration's version has risen meanwhile", async () => {
  const { force, mongo } = await stage(withoutPrimary);
  mongo.force = (server) => (edit(server, { version: 99 }), "refused");
  expect((await force()).result).toBe("refused");
});

test.each([
  ["a primary has appeared", "a primary has appeared", ({ mongo, servers }) => mongo.stand(servers[0])],
  ["the mongod has a newer configuration", "has changed", ({ servers }) => edit(servers[0], { version: 6 })],
  ["the mongod holds another set", "has changed", ({ servers }) => edit(servers[0], { setId: "other" })],
  ["the mongod has died", "has changed", ({ mongo, servers }) => mongo.kill(servers[0])],
])(
  "a forced reconfiguration is not sent if the last check before sending finds that %s",
  async (_case, words, interfere) => {
    const staged = await stage(withoutPrimary);
    interfere(staged);
    expect(await staged.force()).toEqual(stale(words));
    expect(staged.servers[0].config.version).toBeLessThan(10);
  },
);

test("replSetStepUp is sent to a secondary, unless that member's state, replica set or term has changed since the election was planned", async () => {
  const { follow, servers } = await stage(withoutPrimary);
  expect(await follow("step-up", "mongo-1", "secondary", { setId: "other" })).toEqual(stale("not a secondary"));
  expect(await follow("step-up", "mongo-1", "secondary")).toEqual(APPLIED);
  expect(await follow("step-up", "mongo-2", "secondary")).toEqual(stale("an election"));
  expect(await follow("step-up", "mongo-1", "secondary", { term: 2 })).toEqual(stale("not a secondary"));
  servers[2].phase = "off";
  expect(await follow("step-up", "mongo-2", "secondary", { term: 2 })).toEqual(stale("not a secondary"));
  expect([servers[1].primary, servers[1].term]).toEqual([true, 2]);
});

test("the sidecar can end a new primary's catch-up phase, after which the primary accepts writes", async () => {
  const { follow, mongo, servers } = await stage((world) => (world.mongo.servers[0].catchingUpUntil = Infinity));
  expect([await follow("end-catch-up", "mongo-0", "primary"), mongo.isWritable(servers[0])]).toEqual([APPLIED, true]);
});

test("replSetInitiate is sent only to a mongod that has still never been in a set, so a second attempt starts no second set", async () => {
  const start = ({ kubernetes }) => ((kubernetes.create(0).startsAt = 0), kubernetes.tick());
  const { run, mongo, servers } = await stage(start, new World({ replicas: 1 }));
  const step = {
    target: "mongo-0",
    precondition: { kind: "fresh" },
    change: { kind: "initiate", member: plainMember(0, servers[0].hosts[1]) },
  };
  expect([await run(step), await run(step), mongo.setIds]).toEqual([
    APPLIED,
    stale("has since been given a configuration"),
    ["set0"],
  ]);
});

test.each([
  ["adding a member", "add"],
  ["removing a member", "remove"],
  ["giving a member a vote", "promote"],
  ["changing a member's host", "rename"],
  ["changing a member's options", "update"],
])("%s is sent as a replSetReconfig that raises the configuration's version by one", async (_change, kind) => {
  const { onPrimary: send, view, servers } = await stage();
  expect([await send({ kind, members: view.config.members }), servers[0].config.version]).toEqual([APPLIED, 6]);
});

test.each([
  ["normally asks for the next configuration version", false, 6],
  [
    "asks for a version 110,000 higher than usual when it must override one that another pod's sidecar may have forced",
    true,
    110_006,
  ],
])("a forced reconfiguration %s", async (_name, outranks, version) => {
  const { run, view, mongo, servers } = await stage(withoutPrimary);
  mongo.force = (server, _members, given) => (edit(server, { version: given }), "applied");
  await run(forceStep(view, { kind: "force", members: view.config.members, version: 5, outranks }));
  expect(servers[0].config.version).toBe(version);
});

test("the sidecar reaches the mongod in its own pod even if the pod has no IP, and does not connect to another pod that has no IP", async () => {
  const { onPrimary: send, view, mongods, servers } = await stage(deletePrimaryPod);
  for (const ordinal of [0, 1, 2]) view.cluster.pods[ordinal].ips = [];
  mongods.peer = () => expect.unreachable();
  expect(await send({ kind: "handover", successor: "mongo-2", freeze: ["mongo-1"], abstainMs: 1 })).toEqual(APPLIED);
  expect(servers[0].primary).toBe(false);
});

test("a planned step-down lifts a replSetFreeze that an earlier step-down left on the chosen successor, so that the successor wins", async () => {
  const { onPrimary: send, servers } = await stage(deletePrimaryPod);
  servers[1].frozenUntil = Infinity;
  await send({ kind: "handover", successor: "mongo-1", freeze: ["mongo-2"], abstainMs: 1 });
  expect(servers[1].primary).toBe(true);
});

test("a mongod is told to fetch the primary's configuration only while it belongs to this set and does not find itself in the configuration that it holds", async () => {
  const { run, servers, view } = await stage(({ mongo, kubernetes }) => {
    kubernetes.delete(2);
    edit(mongo.servers[2], { version: 4, members: mongo.servers[2].config.members.slice(0, 2) });
  });
  const change = { kind: "announce", term: 1, primaryHost: view.primary.entry.host };
  const announce = (setId) => run({ target: "mongo-2", change, precondition: { kind: "outside", setId } });
  expect(await announce("other")).toEqual(stale("new configuration"));
  expect([await announce("set0"), servers[2].config.version]).toEqual([APPLIED, 5]);
  expect(await announce("set0")).toEqual(stale("new configuration"));
});

test("a failover lifts the candidate's replSetFreeze only when it was planned to do so, and otherwise the frozen candidate is not elected", async () => {
  const { run, servers, view } = await stage(
    ({ mongo }) => (mongo.kill(mongo.servers[1]), withoutPrimary({ mongo })),
    new World().formed(1),
  );
  servers[0].frozenUntil = Infinity;
  const precondition = { kind: "state", state: "secondary", setId: "set0", term: 1 };
  for (const unfreeze of [false, true]) {
    await run({
      target: "mongo-0",
      precondition,
      change: {
        kind: "step-up",
        unfreeze,
        cause: { kind: "crash", former: "mongo-1", mustHold: view.source.position },
      },
    });
    expect(servers[0].primary).toBe(unfreeze);
  }
});

test("the sidecar applies the users, default write concern and replica set settings that a person asked for, and changes the settings only once the current configuration is committed", async () => {
  const { run, view, mongo, servers } = await stage();
  const user = { name: "app", database: "admin", roles: [], password: () => "secret" };
  const settings = { heartbeatTimeoutSecs: 3 };
  const declared = {
    firstUser: user,
    users: [{ user, unknownRoles: [] }],
    settings,
    writeConcern: { wanted: "majority" },
  };
  const send = (change) => run(onPrimary(view, change), declared);
  for (const kind of ["create-admin", "create-user", "update-user"]) {
    mongo.documents.delete("app");
    expect([await send({ kind, user, withPassword: true }), mongo.documents.get("app")]).toEqual([APPLIED, "secret"]);
  }
  await send({ kind: "set-write-concern", w: "majority" });
  expect(mongo.documents.get("w")).toBe("majority");
  mongo.committed = () => false;
  expect(await send({ kind: "set-settings", settings })).toEqual(stale("not committed"));
  delete mongo.committed;
  await send({ kind: "set-settings", settings });
  expect(servers[0].config).toMatchObject({ version: 6, settings });
});

test("rotateCertificates is sent only while mongod still serves the certificate that it served when the reload was planned", async () => {
  const { run, mongo, servers } = await stage();
  Object.assign(servers[0], { certificate: "old", certificateInFile: "new" });
  const change = { kind: "reload-certificate", fingerprint: "new" };
  const reload = (fingerprint) =>
    run(
      { target: "mongo-0", change, precondition: { kind: "serves", fingerprint } },
      { certificate: { inFile: change } },
    );
  expect([await reload("other"), servers[0].certificate]).toEqual([stale("another certificate"), "old"]);
  expect([await reload("old"), servers[0].certificate]).toEqual([APPLIED, "new"]);
  mongo.kill(servers[0]);
  expect(await reload("new")).toEqual(stale("another certificate"));
});
