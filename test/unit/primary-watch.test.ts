// Which pod is watched, and asked after a loss, when the list of pods and the primary disagree.
import { expect, test } from "vitest";
import { Listings } from "../../src/runtime/listings.js";
import { PrimaryWatch } from "../../src/runtime/primary-watch.js";
import { given, THREE } from "../support/given.js";

const original = () => given(THREE).from(1).snapshot;
const replaced = () => given(THREE).from(1).pod(0, { uid: "new", ip: "10.0.0.9" }).snapshot;

function ipLostAfter(...follows) {
  let close;
  const mongods = { watch: (_pod, _naming, onClose) => (close = onClose) };
  const watch = new PrimaryWatch(
    mongods,
    () => 0,
    () => {},
  );
  for (const [{ view }, current] of follows) watch.follow(view, current);
  close();
  return watch.takeLoss().pod.ips[0];
}

test("a force-deleted primary stays watched", () => {
  expect(ipLostAfter([original(), true], [replaced(), true])).toBe("10.0.0.0");
});

test("a pod that was taken from an old list gives way to the listed one", () => {
  expect(ipLostAfter([original(), false], [replaced(), true])).toBe("10.0.0.9");
});

test("a list that arrives during the election does not drop the lost primary", async () => {
  const listings = new Listings({ read: async () => ({ discovery: replaced().cluster }) });
  await listings.read(false);
  const abandoned = listings.read(false);
  listings.recall(original().cluster.pods[0]);
  await abandoned;
  expect(listings.remembered.discovery.pods.map(({ ips }) => ips[0])).toEqual(["10.0.0.0", "10.0.0.1", "10.0.0.2"]);
  await listings.read(false);
  expect(listings.remembered.discovery.pods[0].ips).toEqual(["10.0.0.9"]);
});

test.each([
  [
    "the newest report",
    [
      [0, "a"],
      [400, "b"],
    ],
    500,
    "b",
  ],
  [
    "the one before, while the newest may be on its way",
    [
      [0, "a"],
      [400, "b"],
    ],
    499,
    "a",
  ],
  ["the only report", [[400, "b"]], 401, "b"],
  [
    "the newest, if the one before is old",
    [
      [0, "a"],
      [3000, "b"],
    ],
    3001,
    "b",
  ],
  ["a report of a second ago", [[0, "a"]], 1000, "a"],
  ["unknown after a longer silence", [[0, "a"]], 1001, undefined],
])("a lost primary's last write is %s", (_name, reports, closedAt, expected) => {
  let [now, close, report] = [0];
  const mongods = { watch: (_pod, _naming, ...listeners) => ([close, report] = listeners) };
  const watch = new PrimaryWatch(
    mongods,
    () => now,
    () => {},
  );
  watch.follow(original().view, true);
  for (const [at, position] of reports) {
    now = at;
    report(position);
  }
  now = closedAt;
  close();
  expect(watch.takeLoss().lastWrite).toBe(expected);
});
