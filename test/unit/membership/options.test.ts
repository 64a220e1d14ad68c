// How member options are read from pod annotations, and applied to the members.
import { describe, expect, test } from "vitest";
import { readOptions } from "../../../src/discovery/options.js";
import { given, table, THREE } from "../../support/given.js";

const read = (options, where = "annotations") =>
  readOptions({
    name: "mongo-2",
    [where]: Object.fromEntries(Object.entries(options).map(([name, value]) => [`mongo-k8s-sidecar/${name}`, value])),
  });
const outside = { horizons: "outside={pod}.example.com:27017" };
const dueSteps = (set) =>
  set.plan.due.map(({ step, subjects }) => `${step.change.kind} ${subjects.join(" ")}`.replaceAll("mongo-", ""));

test("member options are read from annotations or labels, whatever their spacing and letter case", () => {
  expect(
    read({ hidden: " YES\n", votes: "0", "delay-seconds": " 60", tags: " use = reports ,\r\ndisk=ssd, " }).options,
  ).toEqual({
    hidden: true,
    voting: false,
    delay: 60,
    tags: { use: "reports", disk: "ssd" },
  });
  expect(read({ priority: "2.5" }, "labels").options).toEqual({ priority: 2.5 });
  expect(read({ horizons: "outside=db{ordinal}.example.com:3000{ordinal}" }).options.horizons).toEqual({
    outside: "db2.example.com:30002",
  });
});

test.each([
  ["a priority that is a word", { priority: "high" }, /priority is "high": expected a number from 0 to 1000/],
  ["a priority with a decimal comma", { priority: "1,5" }, /expected a number/],
  ["a misspelt option name", { prority: "1" }, /prority is no member option/],
  ["both hidden and a priority above 0", { priority: "2", hidden: "true" }, /must be 0/],
  ["both arbiter and member tags", { arbiter: "true", tags: "a=b" }, /does not go with/],
  ["a member tag whose name the sidecar reserves", { tags: "sidecarPod=mongo-0" }, /none named sidecar/],
  ["the same member tag twice", { tags: "a=1,a=2" }, /only once/],
  ["a member tag without a value", { tags: "ssd" }, /pairs such as/],
  ["a horizon that is an IP address", { horizons: "outside=10.0.0.1:27017" }, /DNS name/],
])(
  "a pod annotated with %s is reported as invalid, and none of its annotated member options is used",
  (_name, options, words) => {
    expect(read({ ...options, votes: "1" })).toEqual({ options: {}, optionsError: expect.stringMatching(words) });
  },
);

describe("member options that pod annotations declare", () =>
  table({
    "a new member is added with the tags in its pod's annotations, and the annotated priority is saved in a tag until it gets its vote":
      () =>
        expect(
          given("0:primary 1:fresh").option(1, { priority: "3", tags: "use=reports" }).expect("add 1").member(1).tags,
        ).toEqual({ use: "reports", sidecarPriority: "3" }),
    "a pod's hidden annotation is applied to its existing member, whose vote and tags stay": () =>
      expect(
        given(`${THREE},tag`).option(2, { hidden: "true" }).expect("update 2").expect("wait", "steady").member(2),
      ).toMatchObject({ hidden: true, priority: 0, votes: 1, tags: { rack: "r1" } }),
    "a member whose pod is annotated with votes 0 loses its vote and is not given it back": () =>
      given(THREE).option(2, { votes: "0" }).expect("demote 2").after("600s").expect("wait", "steady"),
    "a non-voting member whose pod is annotated with votes 1 gets a vote": () =>
      given("0:primary 1:secondary,novote").option(1, { votes: "1" }).expect("update 1").expect("promote 1"),
    "a delayed member never gains a vote": () =>
      given("0:primary 1:fresh")
        .option(1, { "delay-seconds": "60" })
        .expect("add 1")
        .state(1, "secondary")
        .after("600s")
        .expect("wait", "steady"),
    "a primary whose pod is annotated as hidden steps down before it is made hidden": () =>
      given(THREE).option(0, { hidden: "true" }).expect("handover 1"),
    "an arbiter is added only once two members with data have votes": () =>
      expect(
        given("0:primary 1:fresh 2:fresh")
          .option(2, { arbiter: "true" })
          .expect("add 1")
          .expect("wait")
          .state(1, "secondary")
          .expect("promote 1")
          .expect("add 2")
          .member(2),
      ).toMatchObject({ arbiter: true, votes: 1, tags: {} }),
    "replica set horizons are set only once every member's pod has the horizons annotation": () =>
      given(THREE).option(0, outside).option(1, outside).expect("wait").option(2, outside).expect("update 0 1 2"),
    "a pod without the horizons annotation is not added to a set whose members have horizons": () =>
      given("0:primary 1:fresh")
        .option(0, outside)
        .expect("add 1", "new-pod", { result: "refused" })
        .expect("update 0")
        .after("60s")
        .expect("wait"),
    "an invalid member annotation changes nothing, and is reported in the status": () =>
      expect(
        given(`${THREE} 3:fresh`)
          .option(1, { priority: "x" })
          .option(3, { hidden: "maybe" })
          .expect("wait")
          .status()
          .findings.map(({ reason }) => reason),
      ).toEqual(["bad-annotation", "bad-annotation"]),
    "a member that is down for 300 s is removed although it has a custom priority, if that priority comes from its pod's annotation":
      () =>
        given("0:primary 1:secondary 2:down,priority=3").option(2, { priority: "3" }).after("300s").expect("remove 2"),
    "a primary whose pod is annotated with priority 0 keeps its priority until another member can take over": () =>
      given("0:primary").option(0, { priority: "0" }).expect("wait", "no-successor"),
    "annotations that change one member's priority and take another member's vote are applied in separate reconfigurations":
      () =>
        expect(dueSteps(given(THREE).option(1, { priority: "2" }).option(2, { votes: "0" }))).toEqual([
          "update 1",
          "demote 2",
        ]),
  }));

test("a member's horizons stay when the annotation is deleted, and are removed by the value none", () => {
  const set = given("0:primary")
    .edit(0, { horizons: { outside: "a.example.com:1" } })
    .expect("wait");
  expect(set.option(0, { horizons: " None" }).expect("update 0").member(0).horizons).toEqual({});
});
