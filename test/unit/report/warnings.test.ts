// Tests the early warnings in the status, which do not count against the set's health.
import { expect, test } from "vitest";
import { formatStatus } from "../../../src/tools/cli/table.js";
import { given, table, THREE } from "../../support/given.js";

const DAY = 86_400_000;
const statusOf = (set, statistics = {}) => set.status(new Map(), { pods: new Map(), ...statistics });
const warnings = (set, statistics?) => statusOf(set, statistics).warnings.map(({ pod, reason }) => `${pod} ${reason}`);
const ofPod = (figures) => ({ pods: new Map([["mongo-1", figures]]) });
const LAGGING = "0:primary 1:secondary,lag 2:secondary";

test("a member keeps its priority when its pod's priority annotation is removed, and the status shows the priority with a warning", () => {
  const set = given(THREE).option(1, { priority: "5" }).expect("update 1", "options-changed");
  expect(warnings(set)).toEqual([]);
  const status = statusOf(set.option(1, {}).expect("wait"));
  expect(status).toMatchObject({ health: "healthy", members: [{ priority: 1 }, { priority: 5 }, { priority: 1 }] });
  expect(formatStatus(status, false)).toMatch(
    /mongo-1 .* 5 +-\n[^]*priority-undeclared\s+mongo-1 has priority 5, which does not come from its pod/,
  );
});

table({
  "a healthy set in three zones has no warnings": () => expect(warnings(given(THREE).zones("abc"))).toEqual([]),
  "the status warns about a member's data volume once that volume is 85% full": () =>
    expect([0.84, 0.85].map((volumeUsed) => warnings(given(THREE), ofPod({ volumeUsed })))).toEqual([
      [],
      ["mongo-1 volume-filling"],
    ]),
  "the status warns about a mongod's certificate once the certificate has expired, or expires within 14 days": () =>
    expect(
      [15, 13, -1].map(
        (days) => warnings(given(THREE), ofPod({ certificateExpiresAt: Date.now() + days * DAY })).length,
      ),
    ).toEqual([0, 1, 1]),
  "the status warns that a member may fall off the oplog once the member's lag reaches half of the oplog window": () =>
    expect([21, 20].map((seconds) => warnings(given(LAGGING), { oplog: { seconds, filled: 1 } }))).toEqual([
      [],
      ["mongo-1 oplog-window"],
    ]),
  "the status does not warn that a lagging member may fall off the oplog if the oplog is far from full, and so will reach further back":
    () => expect(warnings(given(LAGGING), { oplog: { seconds: 20, filled: 0.1 } })).toEqual([]),
  "the status warns that a member may fall off the oplog when the member has been down for over half of the oplog window":
    () => {
      const set = given("0:primary 1:secondary 2:down");
      const statuses = set.snapshot.local.statuses.map((each) => ({
        ...each,
        heardMsAgo: each.id === 2 ? 600_000 : 0,
      }));
      const status = statusOf(set.mongod(0, { statuses }), { oplog: { seconds: 900, filled: 1 } });
      expect([status.members[2].absentSeconds, status.warnings[0].reason]).toEqual([600, "oplog-window"]);
    },
  "a set with every voter in one zone gets the voters-in-one-zone warning": () =>
    expect(warnings(given(THREE).zones("aaa"))).toEqual(["mongo-0 voters-in-one-zone"]),
  "a set with every voter on one node gets the voters-on-one-node warning, wherever its non-voting members are": () =>
    expect(
      warnings([0, 1, 2].reduce((set, each) => set.pod(each, { node: "n" }), given(`${THREE} 3:secondary,spare`))),
    ).toEqual(["mongo-0 voters-on-one-node"]),
  "the status shows the progress of an initial sync": () => {
    const set = given("0:primary 1:syncing,spare").mongod(1, {
      initialSync: true,
      progress: { copied: 0.25, remainingSeconds: 90 },
    });
    expect(statusOf(set).members[1].sync).toEqual({ copied: 0.25, remainingSeconds: 90 });
    expect(formatStatus(statusOf(set), false)).toMatch(/25%/);
  },
});
