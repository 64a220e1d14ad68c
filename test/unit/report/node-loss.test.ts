// Tests what the status says about surviving the loss of a whole node or zone.
import { expect, test } from "vitest";
import { formatStatus } from "../../../src/tools/cli/table.js";
import { Metrics } from "../../../src/report/metrics.js";
import { FIVE, given, THREE } from "../../support/given.js";

/** Puts the pods on nodes: each letter names the node of one pod, in the order of the ordinals. */
const onNodes = (notation: string, letters: string) =>
  letters.split("").reduce((set, node, ordinal) => set.pod(ordinal, { node }), given(notation));
const firstLine = (status) => formatStatus(status, false).split("\n")[0];
const reasons = ({ warnings }) => warnings.map(({ reason }) => reason);
const ONE_DOWN = `${THREE} 3:secondary 4:down`;

test.each([
  ["three voters on three nodes", THREE, "abc", 0, []],
  ["two of three voters on one node", THREE, "aab", -1, ["voters-on-one-node"]],
  ["five voters on five nodes", FIVE, "abcde", 1, []],
  ["five voters on three nodes", FIVE, "aabbc", 0, []],
  ["five voters on three nodes, and one voter down", ONE_DOWN, "aabbc", -1, ["voters-on-one-node"]],
  ["a non-voting member on a voter's node", `${THREE} 3:secondary,spare`, "abca", 0, []],
  [
    "two voters on one node, and a third that is not a pod",
    "0:primary 1:secondary x:secondary",
    "aa",
    -1,
    ["voters-on-one-node"],
  ],
  ["two voters, which survive no failure anyway", "0:primary 1:secondary", "ab", -1, []],
])(
  "the status says how many failures the set would survive after losing a node, and warns if needed, for a set with %s",
  (_name, notation, nodes, tolerance, warnings) => {
    const status = onNodes(notation, nodes).status();
    expect([status.set.toleranceAfterNodeLoss, reasons(status)]).toEqual([tolerance, warnings]);
    expect(firstLine(status).includes("not the loss of one node")).toBe(warnings.length > 0);
  },
);

test("a set that one node's loss would stop is healthy, with a warning that says which pod to move", () => {
  const status = onNodes(THREE, "abb").status();
  expect(firstLine(status)).toMatch(
    /^HEALTHY: .*survives 1 more failure but not the loss of one node \(spread the voters/,
  );
  expect(status.warnings[0].message).toMatch(
    /loss of node b would stop.*mongo-1, mongo-2.*anti-affinity.*delete pod mongo-2/,
  );
});

test("when a well-spread set would not survive a node's loss only because a voter is down, the warning says to repair that voter", () =>
  expect(onNodes(ONE_DOWN, "aabbc").status().warnings[0].message).toMatch(/Repair mongo-4/));

test("the status of a set with voters in two zones says to spread the voters over three zones", () => {
  const status = given(THREE).zones("aab").status();
  expect([status.set.toleranceAfterZoneLoss, reasons(status)]).toEqual([-1, ["voters-in-one-zone"]]);
  expect(firstLine(status)).toMatch(/^HEALTHY: .*not the loss of one zone \(spread the voters over three zones\)/);
});

test("a set with voters in three zones survives the loss of a zone, and the status of a set whose pods have no zones says nothing about such a loss", () =>
  expect([given(THREE).zones("abc"), given(THREE)].map((set) => set.status().set.toleranceAfterZoneLoss)).toEqual([
    0,
    undefined,
  ]));

test("a set on a single node gets one warning about the placement of its voters, which stays the same after a failover", () => {
  const [before, after] = [THREE, "0:secondary 1:primary 2:secondary"].map((notation) =>
    onNodes(notation, "aaa").zones("zzz").status(),
  );
  expect([before.health, reasons(before)]).toEqual(["healthy", ["voters-on-one-node"]]);
  expect(firstLine(before)).not.toContain("loss");
  expect(after.warnings).toEqual(before.warnings);
});

test("the numbers of failures that the set would survive after the loss of a node, and of a zone, are exported as metrics", async () => {
  const text = await new Metrics().render(onNodes(THREE, "abc").zones("aab").status());
  expect(text).toContain("\nmongo_sidecar_tolerance_after_node_loss 0\n");
  expect(text).toContain("\nmongo_sidecar_tolerance_after_zone_loss -1\n");
});
