import { expect, test } from "vitest";
import { check } from "../../src/membership/check.js";
import { plainMember } from "../../src/membership/members.js";
import { FIVE, fullName, given, THREE } from "../support/given.js";

const without =
  (...ids) =>
  (members) =>
    members.filter(({ id }) => !ids.includes(id));
const changing = (id, changes) => (members) =>
  members.map((member) => (member.id === id ? { ...member, ...changes } : member));
const adding = (changes) => (members) => [...members, { ...plainMember(3, fullName(3)), ...changes }];

// oxfmt-ignore
test.each([
  ["at most one voter", given(FIVE), without(3, 4)],
  ["healthy majority", given("0:primary 1:secondary 2:down"), without(1)],
  ["primary keeps", given(THREE), without(0)],
  ["primary keeps", given(THREE).option(0, { priority: "0" }), changing(0, { priority: 0 })],
  ["only the primary's sidecar", given(THREE).from(1), without(2)],
  ["committed", given(THREE).with({ committed: false }), without(2)],
  ["pods are unknown", given(THREE).with({ apiDown: true }), without(2)],
  ["has no vote", given(`${THREE} 3:fresh`), adding({})],
  ["eligible pod", given(`${THREE} 3:fresh`).pod(3, "terminating"), adding({ votes: 0, priority: 0 })],
  ["caught-up secondary", given(`${THREE} 3:secondary,spare,lag`), changing(3, { votes: 1, priority: 1, tags: {} })],
  ["set by hand", given(`${THREE},tag`), changing(2, { tags: {} })],
  ["foreign member is not removed", given(`${THREE} x:down`), without(99)],
  ["healthy, wanted member is not removed", given(THREE), without(2)],
  ["options set by hand is not removed", given("0:primary 1:secondary 2:down,priority=2"), without(2)],
  ["options set by hand is not removed", given("0:primary 1:secondary 2:down,tag").pod(2, "absent"), without(2)],
  ["foreign member is not removed", given(`${THREE} x:down`).edit(99, { host: "backup.dr.db.svc.cluster.local:27017" }), without(99)],
  ["foreign member is not removed", given(`${THREE} x:secondary`).edit(99, { host: "10.9.9.9:27017" }), without(99)],
  ["while paused", given("0:primary 1:secondary 2:down").replicas(3, { "mongo-k8s-sidecar/paused": "true" }), without(2)],
  ["at zero", given(THREE).replicas(0), without(2)],
  ["erases no data", given(`${THREE} 3:fresh`).surplus(3, "unknown"), adding({ votes: 0, priority: 0 })],
  ["erases no data", given(`${THREE} 3:outside`).surplus(3, "some"), adding({ votes: 0, priority: 0 })],
  ["hosts are distinct", given(THREE), changing(2, { host: fullName(1) })],
])("the checker stops a step that breaks: %s", (words, scenario, change) => {
  const step = { kind: "update", members: change(scenario.members) };
  expect(check(step, scenario.snapshot, scenario.settings.rules).join()).toContain(words);
});

const verdict = (scenario, step, snapshot = scenario.snapshot) => check(step, snapshot, scenario.settings.rules);
const forcing = (scenario, members = scenario.members) => verdict(scenario, { kind: "force", version: 1, members });

test("a force that drops voters is refused", () => {
  const alone = given("0:secondary 1:down 2:down").pod(1, "absent").pod(2, "absent");
  expect(forcing(alone, alone.members.slice(0, 1))).toEqual([expect.stringContaining("keeps the voters")]);
});

test("a force that counts a non-voter towards its majority is refused", () => {
  expect(forcing(given("0:secondary 1:down 2:down 3:secondary,spare"))).toEqual([
    expect.stringContaining("a majority of them"),
  ]);
});

test("a force that is built on an older configuration is refused", () => {
  const set = given("0:secondary 1:secondary 2:secondary");
  expect(forcing(set)).toEqual([]);
  expect(forcing(set.mongod(2, { config: { ...set.config, version: 2 } }))).toContain(
    "a force builds on the newest configuration",
  );
});

test("a person's force must name each pod that may be running", () => {
  const alone = given("0:secondary 1:down 2:down");
  const givingUp = (...giveUp) =>
    verdict(alone, { kind: "force", version: 1, members: alone.members.slice(0, 1), giveUp });
  expect(givingUp("mongo-1")).toEqual([expect.stringContaining("only by name")]);
  expect(givingUp("mongo-1", "mongo-2")).toEqual([]);
});

test("an initiation is refused beside a set, a pod that was not probed, or a claim that was not seen", () => {
  const step = { kind: "initiate" };
  expect(verdict(given("0:fresh 1:secondary"), step)).toContain("no pod holds a configuration");
  const fresh = given("0:fresh 1:fresh");
  expect(verdict(fresh, step)).toEqual([]);
  const { snapshot } = fresh;
  snapshot.probes.delete("mongo-1");
  expect(verdict(fresh, step, snapshot)).toEqual(["every pod that has started shows a fresh mongod"]);
  expect(verdict(fresh.claims({ 5: {} }), step)).toEqual(["every volume claim is accounted for"]);
});

test.each(["initiate", "force", "handover", "redirect", "create-admin"])(
  "the step %s is refused while paused",
  (kind) => {
    const paused = given(THREE).replicas(3, { "mongo-k8s-sidecar/paused": "true" });
    expect(verdict(paused, { kind, successor: "mongo-1", members: paused.members })).toEqual([
      "nothing changes while paused",
    ]);
  },
);
