// How a sidecar watches the primary: which pod it watches, when it wakes its loop to consider a failover, and what it records of how
// the primary was lost.
import { expect, test } from "vitest";
import { lastWriteOf } from "../../../src/election/lost-primary.js";
import { Listings } from "../../../src/runtime/listings.js";
import { PrimaryWatch } from "../../../src/runtime/primary-watch.js";
import { given, table, THREE, wrote } from "../../support/given.js";

const original = () => given(THREE).from(1).snapshot;
const replaced = () => given(THREE).from(1).pod(0, { uid: "new", ip: "10.0.0.9" }).snapshot;

function ipLostAfter(...follows) {
  let close;
  const mongods = { watchCommits() {}, watch: (_pod, _naming, { onClose }) => (close = onClose) };
  const watch = new PrimaryWatch(
    mongods,
    () => 0,
    () => {},
  );
  for (const [{ view }, current] of follows) watch.follow(view, current);
  close();
  return watch.takeAlarm().lostPrimary.pod.ips[0];
}

test("a secondary's sidecar keeps watching a force-deleted primary at its old IP, although a new pod has the same name", () => {
  expect(ipLostAfter([original(), true], [replaced(), true])).toBe("10.0.0.0");
});

test("a sidecar that found the primary's IP in an outdated list of pods switches to watching the IP in the current list", () => {
  expect(ipLostAfter([original(), false], [replaced(), true])).toBe("10.0.0.9");
});

test("during a failover, the sidecar can still query the old primary's address even if a new list of pods no longer has that deleted pod", async () => {
  const listings = new Listings({ read: async () => ({ discovery: replaced().cluster }) });
  await listings.read(false);
  const abandoned = listings.read(false);
  listings.keepDeletedPod(original().cluster.pods[0]);
  await abandoned;
  expect(listings.lastKnown.discovery.pods.map(({ ips }) => ips[0])).toEqual(["10.0.0.0", "10.0.0.1", "10.0.0.2"]);
  await listings.read(false);
  expect(listings.lastKnown.discovery.pods[0].ips).toEqual(["10.0.0.9"]);
});

test.each([
  [
    "the newest write that it reported, if that report came 100 ms before its connection closed",
    [
      [0, "a"],
      [400, "b"],
    ],
    500,
    "b",
  ],
  [
    "the second-newest write that it reported, if the newest may not have replicated",
    [
      [0, "a"],
      [400, "b"],
    ],
    499,
    "a",
  ],
  ["the only write that it reported, however recent", [[400, "b"]], 401, "b"],
  [
    "the newest write that it reported, if the report before that is over a second old",
    [
      [0, "a"],
      [3000, "b"],
    ],
    3001,
    "b",
  ],
  ["a write that it reported as long as one second before its connection closed", [[0, "a"]], 1000, "a"],
  ["unknown if it reported no write in the last second", [[0, "a"]], 1001, undefined],
])(
  "the last write of a crashed primary, which a successor must have, is taken to be %s",
  (_name, reports, closedAt, expected) => {
    let [now, close, report] = [0];
    const mongods = {
      watchCommits() {},
      watch: (_pod, _naming, { onClose, onReport }) => ([close, report] = [onClose, onReport]),
    };
    const watch = new PrimaryWatch(
      mongods,
      () => now,
      () => {},
    );
    watch.follow(original().view, true);
    for (const [at, position] of reports) {
      now = at;
      report(true, { term: 1, name: position });
    }
    now = closedAt;
    close();
    expect(lastWriteOf(watch.takeAlarm().lostPrimary)?.name).toBe(expected);
  },
);

/**
 * A sidecar's monitor of the primary, which has seen the primary mongo-0 report write 1 at 0 ms and write 2 at 400 ms. The clock now
 * stands at 2500 ms.
 */
function watching(wakes = true) {
  const seen = { now: 0, woken: 0 };
  const mongods = { watchCommits() {}, watch: (pod, _naming, listeners) => Object.assign(seen, { pod }, listeners) };
  seen.watch = new PrimaryWatch(mongods, () => seen.now, wakes ? () => seen.woken++ : undefined);
  seen.watch.follow(original().view, true);
  for (const increment of [1, 2]) {
    seen.onReport(true, wrote(increment).position);
    seen.now = increment === 1 ? 400 : 2500;
  }
  return seen;
}
const REPORTS = [
  { ...wrote(2), at: 400 },
  { ...wrote(1), at: 0 },
];
const endAfter = (act) => {
  const seen = watching();
  act(seen);
  return seen.watch.former;
};

table({
  "a primary whose node stops answering triggers one immediate failover check, which is given the primary's last two reported writes":
    () => {
      const seen = watching();
      seen.onSilence(true);
      expect([seen.woken, seen.watch.silent, seen.watch.takeAlarm(), seen.watch.takeAlarm()]).toMatchObject([
        1,
        "mongo-0",
        { lostPrimary: { name: "mongo-0", term: 1, at: 2500, how: "silent", reports: REPORTS } },
        undefined,
      ]);
    },
  "a primary whose node answers triggers no failover check": () => {
    const seen = watching();
    seen.onSilence(false);
    expect([seen.woken, seen.watch.takeAlarm(), seen.watch.former]).toEqual([0, undefined, undefined]);
  },
  "a primary's node is no longer reported as unreachable once it answers, the primary reports a write or closes its connection, or another member is primary":
    () => {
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
  "a primary's node that does not answer is still reported as unreachable while the local mongod shows the same primary, or no primary":
    () => {
      const seen = watching();
      seen.onSilence(true);
      for (const { view } of [original(), given(THREE).from(1).state(0, "down").snapshot])
        seen.watch.follow(view, true);
      expect(seen.watch.silent).toBe("mongo-0");
    },
  "neither the primary's own sidecar nor a non-voting member's sidecar keeps a connection open to notice the loss of the primary":
    () => {
      for (const set of [given(THREE), given(`${THREE},spare`).from(2)]) {
        const seen = watching();
        seen.watch.follow(set.snapshot.view, true);
        expect(seen.pod).toBeUndefined();
      }
    },
  "a secondary's sidecar records whether the primary closed its connection, stopped answering or stepped down, with the primary's last two reported writes":
    () =>
      expect(
        [(seen) => seen.onClose(), (seen) => seen.onSilence(true), (seen) => seen.onReport(false)].map(endAfter),
      ).toEqual(
        ["closed", "silent", "stepped-down"].map((how) => ({
          name: "mongo-0",
          term: 1,
          how,
          at: 2500,
          reports: REPORTS,
        })),
      ),
  "a successor must have the second-newest write reported by a primary that stopped answering, but the newest write of a primary that stepped down":
    () =>
      expect(
        ["silent", "stepped-down"].map((how) => lastWriteOf({ how, at: 2500, reports: REPORTS }).increment),
      ).toEqual([1, 2]),
  "the primary's own sidecar watches for a stuck majority commit point only with fast failover on, and if the other voters with data could elect a successor":
    () => {
      const isFollowed = (notation, wake = () => {}) => {
        let listener;
        const watch = new PrimaryWatch(
          { watch() {}, watchCommits: (onAlarm) => (listener = onAlarm) },
          () => 0,
          wake || undefined,
        );
        watch.follow(given(notation).snapshot.view, true);
        listener?.();
        return watch.takeAlarm()?.commitAlarm === true;
      };
      const sets = [
        THREE,
        "0:primary 1:secondary",
        "0:primary 1:secondary 2:down",
        "0:primary 1:secondary 2:arbiter",
        "0:secondary 1:secondary 2:secondary",
      ];
      expect([...sets.map((each) => isFollowed(each)), isFollowed(THREE, null)]).toEqual([
        true,
        false,
        false,
        false,
        false,
        false,
      ]);
    },
  "a primary that steps down and then closes its connection is recorded as having stepped down": () =>
    expect(endAfter((seen) => [seen.onReport(false), seen.onClose()]).how).toBe("stepped-down"),
  "a primary that stopped answering is no longer recorded as lost once it reports a write again in the same term": () =>
    expect(
      [1, 2].map(
        (term) => endAfter((seen) => [seen.onSilence(true), seen.onReport(true, wrote(3, term).position)])?.how,
      ),
    ).toEqual([undefined, "silent"]),
  "with MONGO_SIDECAR_FAST_FAILOVER off, the loss of the primary is recorded but triggers no failover check": () => {
    const { watch, onClose } = watching(false);
    onClose();
    expect([watch.former.how, watch.takeAlarm()]).toEqual(["closed", undefined]);
  },
});

test("the loss of the primary interrupts a read of the Kubernetes API, and no new read starts until the sidecar has begun to handle that loss", async () => {
  const { watch, onSilence } = watching();
  const listing = watch.unlessAlarmed(() => new Promise(() => {}));
  onSilence(true);
  const list = () => watch.unlessAlarmed(async () => "pods");
  expect([await listing, await list()]).toEqual([undefined, undefined]);
  watch.takeAlarm();
  expect(await list()).toBe("pods");
});
