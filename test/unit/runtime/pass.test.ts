// Which list of pods a step may rest on.
import { expect, test } from "vitest";
import { membershipDigestOf } from "../../../src/core/mongod.js";
import { check } from "../../../src/executor/checker.js";
import { withView } from "../../../src/identity/view.js";
import { BLANK_STATE, decide } from "../../../src/runtime/scheduler.js";
import { runPass } from "../../../src/runtime/pass.js";
import { endOf, given, THREE, wrote } from "../../support/given.js";

const joining = () => given(`${THREE} 3:fresh`);
const LISTED = { listed: true, remembered: false };
const WATCHED = { listed: false, remembered: false };
const REMEMBERED = { listed: false, remembered: true };

/** `looks` are what the observer finds, in turn. `asked` has each request to it, and each command that reached a mongod. */
async function passOver(
  looks,
  {
    confirmed = true,
    afresh = false,
    dryRun = false,
    state = { ...BLANK_STATE, membershipDigest: membershipDigestOf(looks[0][0].snapshot.local) },
  } = {},
) {
  const asked = [];
  const { settings, now } = looks[0][0];
  let [snapshot, count] = [undefined, 0];
  const clientOf = (mongod) => ({
    isWritablePrimary: async () => true,
    read: async () => mongod,
    request: async () => ({ reply: { maxWireVersion: 25, config: { members: [] } } }),
    run: async (command) => (asked.push(Object.keys(command)[0]), { result: "applied" }),
  });
  const observer = {
    async begin(freshness) {
      const [set, { listed, remembered }] = looks[count++];
      asked.push(freshness);
      snapshot = withView({ ...set.snapshot, remembered });
      return { snapshot, listedAt: -5, listed };
    },
    complete: async (observation, planner) => ({ observation, result: planner(observation) }),
    confirms: async (cluster) => (asked.push("confirm"), confirmed && cluster === snapshot.cluster),
    get mongods() {
      return { local: clientOf(snapshot.local), peer: ({ name }) => clientOf(snapshot.probes.get(name).mongod) };
    },
  };
  return { pass: await runPass({ observer, rules: settings.rules, dryRun, clock: () => now }, state, afresh), asked };
}

test.each([
  ["from a new list is taken", [[joining, LISTED]], {}, ["watched", "replSetReconfig"]],
  ["from a watched list is confirmed first", [[joining, WATCHED]], {}, ["watched", "confirm", "replSetReconfig"]],
  [
    "is dropped if the new list has no need of it",
    [
      [joining, WATCHED],
      [() => given(THREE), LISTED],
    ],
    { confirmed: false },
    ["watched", "confirm", "afresh"],
  ],
  [
    "is planned again if the new list differs",
    [
      [joining, WATCHED],
      [joining, LISTED],
    ],
    { confirmed: false },
    ["watched", "confirm", "afresh", "replSetReconfig"],
  ],
  [
    "is not confirmed when the list was asked afresh",
    [[joining, WATCHED]],
    { afresh: true },
    ["afresh", "replSetReconfig"],
  ],
  ["from a remembered list is not taken", [[joining, REMEMBERED]], {}, ["watched"]],
  [
    "from a remembered list is not taken, although a new one was asked",
    [[joining, REMEMBERED]],
    { afresh: true },
    ["afresh"],
  ],
  [
    "rests on a new list once the mongod sees the set otherwise",
    [
      [joining, WATCHED],
      [joining, LISTED],
    ],
    { state: BLANK_STATE },
    ["watched", "afresh", "replSetReconfig"],
  ],
  ["is not taken in a dry run", [[joining, LISTED]], { dryRun: true }, ["watched"]],
])("a change of members %s", async (_name, looks, options, expected) => {
  const { pass, asked } = await passOver(
    looks.map(([set, how]) => [set(), how]),
    options,
  );
  expect([asked, pass.outcome?.result]).toEqual([
    expected,
    expected.includes("replSetReconfig") ? "applied" : undefined,
  ]);
  expect(pass).toMatchObject({
    startedAt: 0,
    listedAt: -5,
    state: { memory: {} },
  });
});

function failingOver() {
  const lostPrimary = endOf("mongo-0", wrote(0));
  const refusing = { kind: "silent", cause: "refused", detail: "" };
  return given("0:down 1:secondary 2:secondary").from(1).mongod(0, refusing).with({ extras: { lostPrimary } });
}

test("a failover does not wait for the API, nor does the pass after it", async () => {
  const { pass, asked } = await passOver([[failingOver(), REMEMBERED]]);
  expect(asked).toEqual(["watched", "replSetStepUp"]);
  const next = await passOver([[failingOver(), REMEMBERED]], { state: pass.state, afresh: true });
  expect(next.asked[0]).toBe("remembered");
});

test("a dry run calls no election", async () => {
  const { pass, asked } = await passOver([[failingOver(), REMEMBERED]], { dryRun: true });
  expect([pass.plan.proposal.step.change.kind, asked]).toEqual(["step-up", ["watched"]]);
});

test("the checker refuses a change of members from a remembered list too", () => {
  const set = joining();
  expect(check(set.plan.proposal.step, { ...set.snapshot, remembered: true }, set.settings.rules)).toEqual([
    expect.stringContaining("earlier list"),
  ]);
});

test.each([
  [{}, undefined],
  [{ askAt: 1 }, undefined],
  [{ askAt: 0 }, ["mongo-0"]],
])("standing by with %j, the sidecars that are asked are %j", (standBy, names) => {
  const { snapshot, settings } = given(THREE).from(1);
  const result = decide(
    withView({ ...snapshot, idleSidecars: { kind: "not-read" } }),
    { ...BLANK_STATE, standBy },
    settings.rules,
    0,
  );
  expect(result.idleSidecars?.map(({ name }) => name)).toEqual(names);
});
