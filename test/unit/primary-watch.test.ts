// Which pod is watched, and asked after a loss, when the list of pods and the primary disagree.
import { expect, test } from "vitest";
import { Listings } from "../../src/runtime/listings.js";
import { PrimaryWatch } from "../../src/runtime/primary-watch.js";
import { given, table, THREE, wrote } from "../support/given.js";

const original = () => given(THREE).from(1).snapshot;
const replaced = () => given(THREE).from(1).pod(0, { uid: "new", ip: "10.0.0.9" }).snapshot;

function ipLostAfter(...follows) {
  let close;
  const mongods = { watch: (_pod, _naming, { onClose }) => (close = onClose) };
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
  const mongods = { watch: (_pod, _naming, { onClose, onReport }) => ([close, report] = [onClose, onReport]) };
  const watch = new PrimaryWatch(
    mongods,
    () => now,
    () => {},
  );
  watch.follow(original().view, true);
  for (const [at, position] of reports) {
    now = at;
    report(true, position);
  }
  now = closedAt;
  close();
  expect(watch.takeLoss().lastWrite).toBe(expected);
});

/** It has watched mongo-0 report writes 1 and 2, at 0 and 400 ms. Now it is 2500 ms. */
function watching(wakes = true) {
  const seen = { now: 0, woken: 0 };
  const mongods = { watch: (pod, _naming, listeners) => Object.assign(seen, { pod }, listeners) };
  seen.watch = new PrimaryWatch(mongods, () => seen.now, wakes ? () => seen.woken++ : undefined);
  seen.watch.follow(original().view, true);
  for (const increment of [1, 2]) {
    seen.onReport(true, wrote(increment).position);
    seen.now = increment === 1 ? 400 : 2500;
  }
  return seen;
}
const endAfter = (act) => {
  const seen = watching();
  act(seen);
  return seen.watch.former;
};

table({
  "a silent node is a loss, given once, with the write before the last that it reported": () => {
    const seen = watching();
    seen.onSilence(true);
    expect([seen.woken, seen.watch.silent, seen.watch.takeLoss(), seen.watch.takeLoss()]).toMatchObject([
      1,
      "mongo-0",
      { name: "mongo-0", term: 1, at: 2500, silent: true, lastWrite: { increment: 1 } },
      undefined,
    ]);
  },
  "a node that answers is no loss": () => {
    const seen = watching();
    seen.onSilence(false);
    expect([seen.woken, seen.watch.takeLoss(), seen.watch.former]).toEqual([0, undefined, undefined]);
  },
  "the silence ends with an answer, a report, a close or another primary": () => {
    for (const end of [
      (seen) => seen.onSilence(false),
      (seen) => seen.onReport(true),
      (seen) => seen.onClose(),
      (seen) => seen.watch.follow(given("0:down 1:secondary 2:primary").from(1).snapshot.view, true),
    ]) {
      const seen = watching();
      seen.onSilence(true);
      end(seen);
      expect(seen.watch.silent).toBeUndefined();
    }
  },
  "but not with a pass that shows the same primary, or none": () => {
    const seen = watching();
    seen.onSilence(true);
    for (const { view } of [original(), given(THREE).from(1).state(0, "down").snapshot]) seen.watch.follow(view, true);
    expect(seen.watch.silent).toBe("mongo-0");
  },
  "neither the primary's own sidecar watches, nor that of a member without a vote": () => {
    for (const set of [given(THREE), given(`${THREE},spare`).from(2)]) {
      const seen = watching();
      seen.watch.follow(set.snapshot.view, true);
      expect(seen.pod).toBeUndefined();
    }
  },
  "a primary's end is noted, a silent one's at its last report": () =>
    expect(
      [(seen) => seen.onClose(), (seen) => seen.onSilence(true), (seen) => seen.onReport(false)].map(endAfter),
    ).toEqual([
      { name: "mongo-0", term: 1, how: "closed", at: 2500 },
      { name: "mongo-0", term: 1, how: "silent", at: 400, lastWrite: { term: 1, seconds: 100, increment: 1 } },
      { name: "mongo-0", term: 1, how: "stepped-down", at: 2500 },
    ]),
  "one that steps down and then stops has stepped down": () =>
    expect(endAfter((seen) => [seen.onReport(false), seen.onClose()]).how).toBe("stepped-down"),
  "one that reports again in its term has not ended": () =>
    expect(
      [1, 2].map(
        (term) => endAfter((seen) => [seen.onSilence(true), seen.onReport(true, wrote(3, term).position)])?.how,
      ),
    ).toEqual([undefined, "silent"]),
  "without fast failover the end is noted, but is no loss": () => {
    const { watch, onClose } = watching(false);
    onClose();
    expect([watch.former.how, watch.takeLoss()]).toEqual(["closed", undefined]);
  },
});

test("a loss does not wait for the API, nor asks it until the loss is taken", async () => {
  const { watch, onSilence } = watching();
  const listing = watch.unlessLost(() => new Promise(() => {}));
  onSilence(true);
  const list = () => watch.unlessLost(async () => "pods");
  expect([await listing, await list()]).toEqual([undefined, undefined]);
  watch.takeLoss();
  expect(await list()).toBe("pods");
});
