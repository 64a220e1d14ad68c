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
  ["hosts are distinct", given(THREE), changing(2, { host: fullName(1) })],
])("the checker stops a step that breaks: %s", (words, scenario, change) => {
  const step = { kind: "update", members: change(scenario.members) };
  expect(check(step, scenario.snapshot, scenario.settings.rules).join()).toContain(words);
});

test("the checker stops a force that drops voters, and an initiation beside a set", () => {
  const alone = given("0:secondary 1:down 2:down");
  expect(
    check({ kind: "force", version: 1, members: alone.members.slice(0, 1) }, alone.snapshot, alone.settings.rules),
  ).toHaveLength(1);
  const wiped = given("0:fresh 1:secondary");
  expect(check({ kind: "initiate" }, wiped.snapshot, wiped.settings.rules)).toEqual(["no pod holds a configuration"]);
});
