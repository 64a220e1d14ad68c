// Tests how the sidecars' records of failovers, rollbacks and configuration changes are made, merged and stored.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { mergeNotes } from "../../../src/report/history/entries.js";
import { readNotes, readRollback, writeNotes } from "../../../src/report/history/store.js";
import { History } from "../../../src/report/history/copy.js";
import { entryOf, lastIncidentIn, noteOfRollback, notesOf } from "../../../src/report/history/notes.js";
import { batch, connectionWith, serverError } from "../../support/fakes.js";
import { given, table, THREE, wrote } from "../../support/given.js";

const note = (facts = {}) => ({ id: "a", kind: "failover", at: 1000, message: "m", ...facts });

describe("merging the sidecars' histories of failovers and changes", () => {
  const maybe = (...values) => fc.constantFrom(undefined, ...values);
  const anyNote = fc.record({
    id: fc.nat(70).map(String),
    kind: fc.constantFrom("failover", "switchover"),
    at: fc.nat(500),
    message: fc.constantFrom("x", "y"),
    inferred: maybe(true),
    rough: maybe(true),
    primary: maybe("mongo-0", "mongo-1"),
    resumedAt: maybe(600, 700),
  });
  const anyList = fc.uniqueArray(anyNote, { selector: ({ id }) => id, maxLength: 60, size: "max" });
  // Gives every record of a failover or change a different time. Records with the same time are ordered by which list they came from, so
  // the result would depend on the order of merging.
  const withDistinctTimes = (notes, side) =>
    notes.map((each, index) => ({ ...each, at: each.at * 200 + index * 2 + side }));
  const forAnyTwoHistories = (holds) =>
    fc.assert(
      fc.property(
        anyList,
        anyList,
        (left, right) => void holds(withDistinctTimes(left, 0), withDistinctTimes(right, 1)),
      ),
      { seed: 1, numRuns: 40 },
    );
  table({
    "merging two sidecars' histories of failovers and changes gives the same result in either order": () =>
      forAnyTwoHistories((a, b) => expect(mergeNotes(a, b)).toEqual(mergeNotes(b, a))),
    "merging the sidecar's history of failovers and changes with a copy of itself changes nothing": () =>
      forAnyTwoHistories((a, b) => expect(mergeNotes(mergeNotes(a, b), mergeNotes(a, b))).toEqual(mergeNotes(a, b))),
    "two sidecars' histories of failovers and changes merge into one that has each event once, oldest first, and at most twenty events of a kind":
      () =>
        forAnyTwoHistories((a, b) => {
          const merged = mergeNotes(a, b);
          expect(merged).toEqual(merged.toSorted((x, y) => x.at - y.at));
          expect(new Set(merged.map(({ id }) => id)).size).toBe(merged.length);
          expect(merged.filter(({ kind }) => kind === "failover").length).toBeLessThanOrEqual(20);
        }),
    "when the sidecar's history has too many membership changes, it drops the oldest of them, and keeps an even older rollback":
      () => {
        const many = Array.from({ length: 22 }, (_, at) =>
          note({ id: `${at}`, at, kind: at ? "membership" : "rollback" }),
        );
        expect(mergeNotes(many)).toEqual(many.toSpliced(1, 1));
      },
    "two sidecars' records of one election merge into one history entry with the known cause, the earliest exact time, and the new primary":
      () => {
        const cause = note({ kind: "switchover", at: 3000, message: "cause" });
        const result = note({ inferred: true, primary: "mongo-1", resumedAt: 4000 });
        const merged = { ...cause, primary: "mongo-1", resumedAt: 4000 };
        expect(mergeNotes([result], [cause])).toEqual([{ ...merged, at: 1000 }]);
        expect(mergeNotes([{ ...result, rough: true }], [cause])).toEqual([merged]);
      },
    "when two sidecars record the same failover and neither knows its cause, the merged history keeps the record with the exact time":
      () => {
        const exact = note({ inferred: true, at: 2000, message: "exact" });
        expect(mergeNotes([note({ inferred: true, rough: true })], [exact])).toEqual([exact]);
      },
  });
});

describe("a sidecar's copy of the history of failovers and changes", () => {
  const INFERRED = note({ inferred: true });
  function notificationsAfter(act) {
    const [history, told] = [new History(), []];
    history.record([INFERRED]);
    history.listeners.push((own) => told.push(own));
    act(history);
    return told;
  }
  table({
    "the sidecar's history of failovers notifies its listeners of a new event, and when it learns a known event's cause, new primary or time of resumed writes":
      () => {
        for (const news of [
          note({ id: "b" }),
          note(),
          { ...INFERRED, primary: "mongo-1" },
          { ...INFERRED, resumedAt: 5 },
        ])
          expect(notificationsAfter((history) => history.record([news]))).toEqual([[news]]);
      },
    "the sidecar's history of failovers does not notify its listeners when the same event is recorded again, even with a different time":
      () => expect(notificationsAfter((history) => history.record([{ ...INFERRED, at: 999 }]))).toEqual([]),
    "a sidecar does not tell the other sidecars about a failover record that it fetched from one of them, and does not react at all to a record that it already has":
      () =>
        expect(
          [note({ id: "b" }), INFERRED].map((each) => notificationsAfter((history) => history.learn([each]))),
        ).toEqual([[[]], []]),
  });
});

describe("what one pass of the sidecar's loop adds to the history of failovers and changes", () => {
  const passOf = (set, result?) => ({
    observation: set.snapshot,
    plan: set.plan,
    outcome: result && { result },
    startedAt: 10,
    sentAt: 20,
  });
  const notes = (pass, before?) => notesOf(pass, before, (at) => at + 100_000, 200_000);
  const notesOfStep = (change, set = given(THREE)) => {
    const step = { change, precondition: { kind: "primary", term: 4 } };
    return notes({
      ...passOf(set, "applied"),
      plan: { state: { disk: { blocked: { since: -4980 } } }, proposal: { step, message: "Do\nit." } },
    });
  };
  const notesOfChange = (before, after) => notes(passOf(after), passOf(before));
  const noteOfWonElection = (elected, how?, { term = 1, notation = THREE, writable = true } = {}) => {
    const facts = { at: 105_000, lastWrite: wrote(0).position, writableAt: 105_100, ...elected };
    const formerPrimary = how && { name: "mongo-2", term, how, at: 3000, reports: [{ at: 3000 }] };
    return notes(
      passOf(given(notation).mongod(0, { elected: facts, writable }).with({ extras: { formerPrimary } })),
    )[0];
  };
  table({
    "the sidecar records its own membership change in its history only if the reconfiguration is known to have been applied":
      () =>
        expect(
          ["applied", "uncertain", undefined].map((result) => notes(passOf(given(`${THREE} 3:fresh`), result))),
        ).toMatchObject([[{ id: "ours version 2", kind: "membership", at: 200_000 }], [], []]),
    "the history entry for a planned step-down of the primary is dated when the command was sent, and its message has no control characters":
      () =>
        expect(notesOfStep({ kind: "handover" })).toEqual([
          { id: "ours after term 4", kind: "switchover", at: 100_020, message: "Do it." },
        ]),
    "the history entry for a primary's hung disk is dated from the last majority commit, or in a quiet set from just before writes were seen to wait":
      () =>
        expect(
          [6000, 60_000].flatMap((commitAgeMs) =>
            notesOfStep({ kind: "step-up", cause: { kind: "hung-disk" } }, given(THREE).mongod(0, { commitAgeMs })),
          ),
        ).toEqual([
          { id: "ours after term 1", kind: "failover", at: 94_020, message: "The disk of the primary, mongo-0, hung." },
          expect.objectContaining({ at: 93_020 }),
        ]),
    "the sidecar's history records a forced reconfiguration, and the start and end of fencing a mongod (keeping it from being primary), but no routine action":
      () =>
        expect(["force", "fence", "unfence", "follow"].map((kind) => notesOfStep({ kind })[0]?.id)).toEqual([
          "ours after generation 0",
          "ours fence mongo-0 1",
          "ours unfence mongo-0 1",
          undefined,
        ]),
    "a forced reconfiguration by somebody else is recognised, for the sidecar's history of changes, by the leap in the configuration version":
      () => {
        const from = (old, version) =>
          notesOfChange(given(THREE).from(1).with({ version: old }), given(THREE).from(1).with({ version }));
        expect([from(1, 10_001), from(9999, 10_000)]).toMatchObject([
          [{ id: "ours after generation 0", kind: "force", inferred: true }],
          [],
        ]);
      },
    "a membership change that somebody else made is recorded in the history of changes only by the primary's sidecar":
      () =>
        expect(
          [0, 1].map((self) =>
            notesOfChange(given(THREE).from(self), given(`${THREE},novote`).from(self).with({ version: 2 })),
          ),
        ).toMatchObject([
          [
            {
              id: "ours version 2",
              inferred: true,
              message: expect.stringMatching(/^The members were changed.*\(no vote\)\.$/),
            },
          ],
          [],
        ]),
    "a new configuration version with the same members is not recorded in the sidecar's history of changes": () =>
      expect(notesOfChange(given(THREE), given(THREE).with({ version: 2 }))).toEqual([]),
    "the new primary's sidecar records in its history of failovers how the old primary was lost, and when writes resumed":
      () =>
        expect(noteOfWonElection({ reason: "stepUpRequest", majorityAt: 105_200 }, "silent")).toEqual({
          id: "ours after term 1",
          kind: "failover",
          at: 103_000,
          message: "The node of the primary, mongo-2, went silent.",
          inferred: true,
          primary: "mongo-0",
          resumedAt: 105_200,
        }),
    "the sidecar's history records an election as a switchover after a priority takeover or a step-down with a successor, and else as a failover":
      () =>
        expect(
          [
            noteOfWonElection({ reason: "priorityTakeover" }),
            noteOfWonElection({ reason: "stepUpRequestSkipDryRun" }),
            noteOfWonElection({ reason: "stepUpRequest" }, "stepped-down"),
            noteOfWonElection({ reason: "electionTimeout" }, "stepped-down"),
            noteOfWonElection({ reason: "stepUpRequest" }, "closed"),
          ].map(({ kind }) => kind),
        ).toEqual(["switchover", "switchover", "switchover", "failover", "failover"]),
    "the sidecar's history dates a failover roughly, from the last write, if the sidecar did not see when the old primary was lost":
      () =>
        expect(noteOfWonElection({}, "closed", { term: 0 })).toMatchObject({
          at: 100_000,
          rough: true,
          message: "The set had no primary.",
        }),
    "the sidecar's history never dates the start of a failover later than the election of the new primary": () =>
      expect(noteOfWonElection({ at: 102_000 }, "closed").at).toBe(102_000),
    "the write pause that is recorded for a failover ends at the first majority write, or in a set with an arbiter once the new primary is writable":
      () =>
        expect(
          [THREE, "0:primary 1:down 2:arbiter"].map(
            (notation) => noteOfWonElection({}, "closed", { notation }).resumedAt,
          ),
        ).toEqual([undefined, 105_100]),
    "the sidecar's history of failovers records no election for a set's first primary, or for a primary that takes no writes yet":
      () =>
        expect([
          noteOfWonElection({ lastWrite: undefined }),
          noteOfWonElection({}, "closed", { writable: false }),
        ]).toEqual([undefined, undefined]),
    "the write pause that `history` shows for a failover is in seconds, never negative, and an upper bound if the failover's start is only roughly known":
      () =>
        expect(
          [{ resumedAt: 2250 }, { resumedAt: 900 }, { resumedAt: 2000, rough: true }, { rough: true }]
            .map((facts) => entryOf(note(facts)))
            .map(({ pauseSeconds, pauseAtMost }) => [pauseSeconds, pauseAtMost]),
        ).toEqual([
          [1.25, undefined],
          [0, undefined],
          [1, true],
          [undefined, undefined],
        ]),
    "the last incident that `status` shows is the newest event in the sidecar's history that is neither a switchover nor a membership change":
      () => {
        const all = ["failover", "rollback", "switchover", "membership"].map((kind) => note({ kind }));
        expect([lastIncidentIn(all), lastIncidentIn(all.slice(2))]).toEqual([
          { time: "1970-01-01T00:00:01.000Z", kind: "rollback", message: "m" },
          undefined,
        ]);
      },
  });
});

describe("the history of failovers and changes that is stored on the volume", () => {
  const readStored = (...documents) => readNotes(connectionWith({ find: batch(...documents) }));
  test("the sidecar's history of failovers and changes is stored in mongod's `local` database, and read back as it was written", async () => {
    const connection = connectionWith({ update: {} });
    await writeNotes(connection, [note({ primary: undefined })]);
    const [{ $db, updates }] = connection.sent;
    expect([$db, await readStored({ ...updates[0].q, ...updates[0].u })]).toStrictEqual(["local", [note()]]);
  });
  test("a history of failovers and changes that a later release of the sidecar has stored is recognised, so that it is not overwritten", async () =>
    expect(await readStored({ version: 2, notes: [note()] })).toBeUndefined());
  test.each([
    ["no document", undefined],
    ["an entry of an unknown kind", { version: 1, notes: [note({ kind: "other" })] }],
    ["an entry whose time is no valid date", { version: 1, notes: [note({ at: 9e15 })] }],
    ["an entry with an overlong message", { version: 1, notes: [note({ message: "m".repeat(2001) })] }],
    ["too many entries", { version: 1, notes: Array.from({ length: 121 }, () => note()) }],
  ])(
    "the sidecar's stored history of failovers and changes is read as empty if the sidecar finds %s there",
    async (_name, document) => expect(await readStored(document)).toEqual([]),
  );
});

describe("a rollback", () => {
  const line = (attr, msg = "Rollback summary") =>
    JSON.stringify({ t: { $date: "1970-01-01T00:00:05.000+00:00" }, msg, attr });
  const UNDONE = { rollbackCommandCounts: { insert: 2, update: 1 }, affectedNamespaces: ["a.b", "a.c"] };
  const rollbackFrom = (getLog, lastStateTransition = "rollback") =>
    readRollback(
      connectionWith({
        serverStatus: { repl: { rbid: 4 }, metrics: { repl: { stateTransition: { lastStateTransition } } } },
        getLog,
      }),
    );
  const noteAfter = async (getLog) => noteOfRollback(await rollbackFrom(getLog), "mongo-1", "ours", 9000);

  test("the sidecar's history of failovers and rollbacks describes a rollback from the newest Rollback summary in mongod's log", async () => {
    const log = [line({}), line({ ...UNDONE, rollbackDataFileDirectory: "/data/db/rollback/uuid" }), line({}, "Other")];
    expect(await noteAfter({ log })).toEqual({
      id: "ours rollback mongo-1 4",
      kind: "rollback",
      at: 5000,
      message: expect.stringMatching(
        /^mongo-1 rolled back 3 write\(s\) to a\.b, a\.c .* under \/data\/db\/rollback in/,
      ),
    });
  });
  test("the sidecar's record of a rollback that wrote no files says that MongoDB saved no documents", async () => {
    const { message } = await noteAfter({
      log: [line({ ...UNDONE, rollbackDataFileDirectory: "none; no files written" })],
    });
    expect(message).toMatch(/MongoDB saved no documents\.$/);
  });
  test.each([
    ["no longer has the summary", { log: [] }],
    ["may not be read", serverError(13)],
  ])(
    "the sidecar's history of failovers and rollbacks records a rollback without details if mongod's log %s",
    async (_name, getLog) =>
      expect(await noteAfter(getLog)).toMatchObject({
        at: 9000,
        message: expect.stringMatching(/back writes .* rollback\/ in the data/),
      }),
  );
  test("a rollback of nothing but no-op oplog entries is not recorded in the sidecar's history of failovers and rollbacks", async () =>
    expect(await noteAfter({ log: [line({})] })).toBeUndefined());
  test("no rollback is reported if mongod's last state transition was not a rollback", async () =>
    expect(await rollbackFrom({ log: [line(UNDONE)] }, "stepDown")).toBeUndefined());
});
