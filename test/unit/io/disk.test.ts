// Tests how the sidecar finds out whether a mongod's disk works: by a test write, by watching the majority commit point, and by
// reading the local mongod's fsyncLock state, journal and oplog.
import { Timestamp } from "mongodb";
import { expect, test } from "vitest";
import { watchCommits, writeToDisk } from "../../../src/io/mongo/disk.js";
import { readLocalFact } from "../../../src/io/mongo/local-facts.js";
import { onClockWithAllTimers } from "../../support/all-timers.js";
import { batch, connectionWith, inTurn, serverError, valueOrPending } from "../../support/fakes.js";

const TIMED_OUT = new Error("no answer within 1 s");
const flushed = (count: number) => ({ wiredTiger: { log: { "log flush operations": count } } });
const optime = (seconds: number) => ({ ts: new Timestamp({ t: seconds, i: 1 }), t: 2 });

test(
  "the sidecar's test write shows that a member's disk works only once a second journal flush has begun after that write",
  onClockWithAllTimers(async (advance) => {
    let flushes = 10;
    const connection = connectionWith({ update: { n: 1 }, serverStatus: () => flushed(flushes) });
    const writing = writeToDisk(connection, new AbortController().signal);
    await advance(0);
    flushes = 11;
    await advance(1000);
    expect(await valueOrPending(writing)).toBe("pending");
    flushes = 12;
    await advance(100);
    expect(await valueOrPending(writing)).toBe(true);
  }),
);

test.each([
  ["the update wrote no document", { n: 0 }, flushed(10)],
  ["serverStatus does not count journal flushes", { n: 1 }, {}],
])(
  "the sidecar's test write does not show that a member's disk works if %s",
  onClockWithAllTimers(async (advance, _name, update, firstStatus) => {
    const connection = connectionWith({ update, serverStatus: inTurn(firstStatus, flushed(20)) });
    const writing = writeToDisk(connection, new AbortController().signal);
    await advance(1000);
    expect(await valueOrPending(writing)).toBe(false);
  }),
);

const hello = (applied: number, committed: number, isWritablePrimary = true) => ({
  isWritablePrimary,
  lastWrite: { opTime: optime(applied), majorityOpTime: optime(committed) },
});
const NO_WRITERS = { inprog: [] };

/** Watches a mongod's commit point for three seconds, and then stops the watch. */
async function watchForThreeSeconds(advance, answers) {
  const connection = connectionWith(answers);
  let alarms = 0;
  const stop = watchCommits(
    () => connection,
    () => alarms++,
  );
  await advance(3000);
  stop();
  return { alarms, hellos: connection.sent.filter((command) => "hello" in command).length };
}

// The first check of the commit point has no earlier value to compare with, so three checks report stuck writes at most twice.
test.each([
  [
    "the sidecar's check for stuck writes fires each second while the primary's majority commit point stays behind its last write",
    [hello(9, 5)],
    NO_WRITERS,
    2,
  ],
  [
    "the sidecar's check for stuck writes fires while a write on the primary holds its lock but is not in the oplog",
    [hello(5, 5)],
    { inprog: [{}] },
    2,
  ],
  ["the sidecar's check for stuck writes does not fire on an idle primary", [hello(5, 5)], NO_WRITERS, 0],
  [
    "the sidecar's check for stuck writes does not fire on a primary whose majority commit point lags but moves",
    [hello(9, 5), hello(9, 6), hello(9, 7)],
    NO_WRITERS,
    0,
  ],
  [
    "the sidecar's check for stuck writes does not fire on a secondary whose majority commit point stands still",
    [hello(9, 5, false)],
    NO_WRITERS,
    0,
  ],
])(
  "%s",
  onClockWithAllTimers(async (advance, _name, hellos, currentOp, alarms) => {
    expect(await watchForThreeSeconds(advance, { hello: inTurn(...hellos), currentOp })).toEqual({ alarms, hellos: 3 });
  }),
);

test.each([
  ["stops, without firing, once mongod refuses currentOp to the sidecar's login", serverError(13), 2],
  ["goes on, without firing, when currentOp times out", TIMED_OUT, 3],
])(
  "the sidecar's check for stuck writes on the primary %s",
  onClockWithAllTimers(async (advance, _name, currentOp, hellos) => {
    expect(await watchForThreeSeconds(advance, { hello: hello(5, 5), currentOp })).toEqual({ alarms: 0, hellos });
  }),
);

const known = (value) => ({ kind: "known", value });
const UNKNOWN = { kind: "unknown", detail: expect.any(String) };

test.each([
  [
    "a mongod whose currentOp reply has fsyncLock is known to be locked",
    "fsyncLocked",
    { currentOp: { fsyncLock: true } },
    known(true),
  ],
  [
    "a mongod whose currentOp reply has no fsyncLock is known not to be locked",
    "fsyncLocked",
    { currentOp: {} },
    known(false),
  ],
  [
    "whether fsyncLock holds a mongod is unknown if currentOp times out",
    "fsyncLocked",
    { currentOp: TIMED_OUT },
    UNKNOWN,
  ],
  [
    "a mongod without fassertOnLockTimeoutForStepUpDown is read as one that never exits because a step-down is blocked",
    "abortLimit",
    { getParameter: serverError(72, "no option found to get") },
    known(0),
  ],
  [
    "fassertOnLockTimeoutForStepUpDown is unknown, not 0, if getParameter is refused",
    "abortLimit",
    { getParameter: serverError(13) },
    UNKNOWN,
  ],
  [
    "whether mongod is flushing its journal is unknown if serverStatus does not count journal flushes",
    "journal",
    { serverStatus: {}, currentOp: NO_WRITERS },
    UNKNOWN,
  ],
  ["the start of the oplog is unknown if the oplog is empty", "oplogStart", { "find oplog.rs": batch() }, UNKNOWN],
  [
    "the start of the oplog is unknown if the oplog cannot be read",
    "oplogStart",
    { "find oplog.rs": TIMED_OUT },
    UNKNOWN,
  ],
])("%s", async (_name, fact, answers, expected) => {
  expect(await readLocalFact(fact, connectionWith(answers))).toEqual(expected);
});
