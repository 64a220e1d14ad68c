// Tests of how the sidecar's picture of the replica set combines the reports of several mongods: the primary's, a secondary's own, and
// another set's.
import { expect, test } from "vitest";
import { withSyncsEnded } from "../../../src/core/mongod.js";
import { given, THREE } from "../../support/given.js";

const outline = ({ snapshot: { view } }) => ({
  version: view.config.version,
  primary: view.primary?.name,
  members: view.members.map(({ name, lifecycle, status, voting }) => `${name} ${lifecycle} ${status.state} ${voting}`),
});

test("a secondary's sidecar that has queried the primary takes the configuration and the members' states from the primary, and not from its own mongod", () => {
  const set = given("0:primary 1:secondary 2:down 3:secondary,spare")
    .replicas(3)
    .pod(1, "terminating")
    .with({ version: 2 });
  set.mongod(1, { config: { ...set.config, version: 1 }, statuses: [{ id: 0, state: "primary" }] });
  const members = [
    "mongo-0 eligible primary true",
    "mongo-1 terminating secondary true",
    "mongo-2 eligible down true",
    "mongo-3 retired secondary false",
  ];
  for (const self of [0, 1]) expect(outline(set.from(self))).toEqual({ version: 2, primary: "mongo-0", members });
});

test("the primary of a different replica set among the pods does not count as this set's primary, and its configuration is ignored", () => {
  const theirs = { ...given(THREE).snapshot.local, config: { name: "rs0", setId: "theirs", version: 9, members: [] } };
  const { view } = given("0:secondary 1:down 2:down").mongod(2, theirs).snapshot;
  expect([view.config.setId, view.primarySeenBy]).toEqual(["ours", undefined]);
});

test("a member's own report that it is SECONDARY overrides the primary's replSetGetStatus only if the primary shows it in initial sync, and both have the same configuration", () => {
  const replyIfFromPod = (notation, changes = {}) => given(notation).with(changes).from(1).snapshot.local;
  const stateSeen = (notation, peer) => withSyncsEnded(given(notation).snapshot.local, [peer]).statuses[1].state;
  const [SYNCING, SYNCED] = ["0:primary 1:syncing,spare", "0:primary 1:secondary,spare"];
  expect([
    stateSeen(SYNCING, replyIfFromPod(SYNCED)),
    stateSeen(SYNCING, replyIfFromPod(SYNCING)),
    stateSeen(SYNCING, replyIfFromPod(SYNCED, { version: 0 })),
    stateSeen("0:primary 1:down,spare", replyIfFromPod(SYNCED)),
  ]).toEqual(["secondary", "syncing", "syncing", "down"]);
});
