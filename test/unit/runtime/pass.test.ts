// How recent the list of pods must be before the sidecar changes the set's members.
import { expect, test } from "vitest";
import { membershipDigestOf } from "../../../src/core/mongod.js";
import { check } from "../../../src/executor/checker.js";
import { withView } from "../../../src/identity/view.js";
import { BLANK_STATE, decide } from "../../../src/runtime/scheduler.js";
import { runPass } from "../../../src/runtime/pass.js";
import { endOf, given, THREE, wrote } from "../../support/given.js";

const joining = () => given(`${THREE} 3:fresh`);
const LISTED = { listed: true, usesEarlierPodList: false };
const WATCHED = { listed: false, usesEarlierPodList: false };
const REMEMBERED = { listed: false, usesEarlierPodList: true };

/**
 * Runs one pass of the sidecar's loop against a fake source of pods and mongods, which returns each of `readings` in turn. The
 * result's `asked` lists each request to that source, and each command that reached a mongod.
 */
async function passOver(
  readings,
  {
    confirmed = true,
    afresh = false,
    dryRun = false,
    state = { ...BLANK_STATE, membershipDigest: membershipDigestOf(readings[0][0].snapshot.local) },
  } = {},
) {
  const asked = [];
  const { settings, now } = readings[0][0];
  let [snapshot, count] = [undefined, 0];
  const clientOf = (mongod) => ({
    isWritablePrimary: async () => true,
    read: async () => mongod,
    request: async () => ({ reply: { maxWireVersion: 25, config: { members: [] } } }),
    run: async (command) => (asked.push(Object.keys(command)[0]), { result: "applied" }),
  });
  const observer = {
    async begin(freshness) {
      const [set, { listed, usesEarlierPodList }] = readings[count++];
      asked.push(freshness);
      snapshot = withView({ ...set.snapshot, usesEarlierPodList });
      return { snapshot, listedAt: -5, listed };
    },
    complete: async (observation, planner) => ({ observation, result: planner(observation) }),
    confirms: async (cluster) => (asked.push("confirm"), confirmed && cluster === snapshot.cluster),
    get mongods() {
      return { local: clientOf(snapshot.local), peer: ({ name }) => clientOf(snapshot.probes.get(name).mongod) };
    },
  };
  return { pass: await runPass({ observer, policy: settings.policy, dryRun, clock: () => now }, state, afresh), asked };
}

test.each([
  [
    "that is planned from pods that were just listed from the Kubernetes API is applied at once",
    [[joining, LISTED]],
    {},
    ["watched", "replSetReconfig"],
  ],
  [
    "that is planned from the Kubernetes watch's cached pods is applied only after listing the pods again confirms them",
    [[joining, WATCHED]],
    {},
    ["watched", "confirm", "replSetReconfig"],
  ],
  [
    "is dropped if listing the pods again shows that it is not needed",
    [
      [joining, WATCHED],
      [() => given(THREE), LISTED],
    ],
    { confirmed: false },
    ["watched", "confirm", "afresh"],
  ],
  [
    "is planned again if a new list of pods differs from the Kubernetes watch's cached pods",
    [
      [joining, WATCHED],
      [joining, LISTED],
    ],
    { confirmed: false },
    ["watched", "confirm", "afresh", "replSetReconfig"],
  ],
  [
    "is applied without listing the pods a second time, if the sidecar asked for a new list just before planning it",
    [[joining, WATCHED]],
    { afresh: true },
    ["afresh", "replSetReconfig"],
  ],
  [
    "is not applied if it was planned from an earlier list of pods, which the sidecar reuses during a failover",
    [[joining, REMEMBERED]],
    {},
    ["watched"],
  ],
  [
    "is not applied if it was planned from an earlier, reused list of pods, even if the sidecar had asked for a new list",
    [[joining, REMEMBERED]],
    { afresh: true },
    ["afresh"],
  ],
  [
    "is planned from a new list of pods, not from the Kubernetes watch's cache, when the local mongod's view of the set has changed",
    [
      [joining, WATCHED],
      [joining, LISTED],
    ],
    { state: BLANK_STATE },
    ["watched", "afresh", "replSetReconfig"],
  ],
  ["is not applied in a dry run", [[joining, LISTED]], { dryRun: true }, ["watched"]],
])("a change of members %s", async (_name, readings, options, expected) => {
  const { pass, asked } = await passOver(
    readings.map(([set, how]) => [set(), how]),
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

test("a failover sends replSetStepUp without waiting for the Kubernetes API, and the sidecar's next check of the set does not ask the API at all", async () => {
  const { pass, asked } = await passOver([[failingOver(), REMEMBERED]]);
  expect(asked).toEqual(["watched", "replSetStepUp"]);
  const next = await passOver([[failingOver(), REMEMBERED]], { state: pass.state, afresh: true });
  expect(next.asked[0]).toBe("earlier");
});

test("a dry run plans a failover but sends no replSetStepUp", async () => {
  const { pass, asked } = await passOver([[failingOver(), REMEMBERED]], { dryRun: true });
  expect([pass.plan.proposal.step.change.kind, asked]).toEqual(["step-up", ["watched"]]);
});

test("the safety checker refuses a change of members that was planned from an earlier list of pods instead of the current one", () => {
  const set = joining();
  expect(check(set.plan.proposal.step, { ...set.snapshot, usesEarlierPodList: true }, set.settings.policy)).toEqual([
    expect.stringContaining("earlier list"),
  ]);
});

test.each([
  ["does not check", "no change of members is due", {}, undefined],
  ["does not check", "a change of members is due but not yet overdue", { askAt: 1 }, undefined],
  ["checks", "a change of members is overdue", { askAt: 0 }, ["mongo-0"]],
])("a secondary's sidecar %s whether the primary's sidecar is working when %s", (_verb, _when, standBy, names) => {
  const { snapshot, settings } = given(THREE).from(1);
  const result = decide(
    withView({ ...snapshot, idleSidecars: { kind: "not-read" } }),
    { ...BLANK_STATE, standBy },
    settings.policy,
    0,
  );
  expect(result.idleSidecars?.map(({ name }) => name)).toEqual(names);
});
