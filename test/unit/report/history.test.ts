// Tests how the notes of the set's history are made, merged and stored.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { mergeNotes } from "../../../src/report/history/entries.js";
import { readNotes, readRollback, writeNotes } from "../../../src/report/history/store.js";
import { History } from "../../../src/report/history/copy.js";
import { entryOf, lastIncidentIn, noteOfRollback, notesOf } from "../../../src/report/history/notes.js";
import { batch, connectionWith, serverError } from "../../support/fakes.js";
import { given, table, THREE, wrote } from "../../support/given.js";

const note = (facts = {}) => ({ id: "a", kind: "failover", at: 1000, message: "m", ...facts });

describe("merging histories", () => {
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
  // Gives every note a different time, since the order of the lists decides between notes that have the same time.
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
    "merging two histories gives the same result in either order": () =>
      forAnyTwoHistories((a, b) => expect(mergeNotes(a, b)).toEqual(mergeNotes(b, a))),
    "merging a merged history with itself changes nothing": () =>
      forAnyTwoHistories((a, b) => expect(mergeNotes(mergeNotes(a, b), mergeNotes(a, b))).toEqual(mergeNotes(a, b))),
    "a merged history has each id once, oldest first, and at most twenty notes of a kind": () =>
      forAnyTwoHistories((a, b) => {
        const merged = mergeNotes(a, b);
        expect(merged).toEqual(merged.toSorted((x, y) => x.at - y.at));
        expect(new Set(merged.map(({ id }) => id)).size).toBe(merged.length);
        expect(merged.filter(({ kind }) => kind === "failover").length).toBeLessThanOrEqual(20);
      }),
    "a full history drops the oldest membership change, and keeps its only rollback although that is older": () => {
      const many = Array.from({ length: 22 }, (_, at) =>
        note({ id: `${at}`, at, kind: at ? "membership" : "rollback" }),
      );
      expect(mergeNotes(many)).toEqual(many.toSpliced(1, 1));
    },
    "merged notes of one election keep the known cause, the earliest exact time, and the new primary": () => {
      const cause = note({ kind: "switchover", at: 3000, message: "cause" });
      const result = note({ inferred: true, primary: "mongo-1", resumedAt: 4000 });
      const merged = { ...cause, primary: "mongo-1", resumedAt: 4000 };
      expect(mergeNotes([result], [cause])).toEqual([{ ...merged, at: 1000 }]);
      expect(mergeNotes([{ ...result, rough: true }], [cause])).toEqual([merged]);
    },
    "of two inferred notes of one event, merging keeps the note with the exact time": () => {
      const exact = note({ inferred: true, at: 2000, message: "exact" });
      expect(mergeNotes([note({ inferred: true, rough: true })], [exact])).toEqual([exact]);
    },
  });
});

describe("a sidecar's copy of the history", () => {
  const INFERRED = note({ inferred: true });
  function notificationsAfter(act) {
    const [history, told] = [new History(), []];
    history.record([INFERRED]);
    history.listeners.push((own) => told.push(own));
    act(history);
    return told;
  }
  table({
    "the history notifies its listeners of a new note, and of a known note's cause, new primary or time of resumed writes":
      () => {
        for (const news of [
          note({ id: "b" }),
          note(),
          { ...INFERRED, primary: "mongo-1" },
          { ...INFERRED, resumedAt: 5 },
        ])
          expect(notificationsAfter((history) => history.record([news]))).toEqual([[news]]);
      },
    "the history does not notify its listeners of a note that a pass repeats, even with another time": () =>
      expect(notificationsAfter((history) => history.record([{ ...INFERRED, at: 999 }]))).toEqual([]),
    "a note from another sidecar is not reported to listeners as this sidecar's own, and a known note is not reported at all":
      () =>
        expect(
          [note({ id: "b" }), INFERRED].map((each) => notificationsAfter((history) => history.learn([each]))),
        ).toEqual([[[]], []]),
  });
});

describe("the notes of a pass", () => {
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
    "a membership change is noted in the history only if the step was applied": () =>
      expect(
        ["applied", "uncertain", undefined].map((result) => notes(passOf(given(`${THREE} 3:fresh`), result))),
      ).toMatchObject([[{ id: "ours version 2", kind: "membership", at: 200_000 }], [], []]),
    "the note of a handover is dated when the step was sent, and its message has no control characters": () =>
      expect(notesOfStep({ kind: "handover" })).toEqual([
        { id: "ours after term 4", kind: "switchover", at: 100_020, message: "Do it." },
      ]),
    "the note of a hung disk is dated from the last commit, or in a quiet set from just before writes were seen to wait":
      () =>
        expect(
          [6000, 60_000].flatMap((commitAgeMs) =>
            notesOfStep({ kind: "step-up", cause: { kind: "hung-disk" } }, given(THREE).mongod(0, { commitAgeMs })),
          ),
        ).toEqual([
          { id: "ours after term 1", kind: "failover", at: 94_020, message: "The disk of the primary, mongo-0, hung." },
          expect.objectContaining({ at: 93_020 }),
        ]),
    "a forced reconfiguration, a fence and an unfence are noted in the history, and a routine step is not": () =>
      expect(["force", "fence", "unfence", "follow"].map((kind) => notesOfStep({ kind })[0]?.id)).toEqual([
        "ours after generation 0",
        "ours fence mongo-0 1",
        "ours unfence mongo-0 1",
        undefined,
      ]),
    "a reconfiguration that somebody else forced is recognised by the leap in the configuration version": () => {
      const from = (old, version) =>
        notesOfChange(given(THREE).from(1).with({ version: old }), given(THREE).from(1).with({ version }));
      expect([from(1, 10_001), from(9999, 10_000)]).toMatchObject([
        [{ id: "ours after generation 0", kind: "force", inferred: true }],
        [],
      ]);
    },
    "a membership change that somebody else made is noted only by the primary's sidecar": () =>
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
    "a new configuration version with the same members is not noted in the history": () =>
      expect(notesOfChange(given(THREE), given(THREE).with({ version: 2 }))).toEqual([]),
    "the new primary's sidecar notes how the old primary ended, and when writes resumed": () =>
      expect(noteOfWonElection({ reason: "stepUpRequest", majorityAt: 105_200 }, "silent")).toEqual({
        id: "ours after term 1",
        kind: "failover",
        at: 103_000,
        message: "The node of the primary, mongo-2, went silent.",
        inferred: true,
        primary: "mongo-0",
        resumedAt: 105_200,
      }),
    "an election is noted as a switchover after a priority takeover or a step-down with a successor, and else as a failover":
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
    "a failover is dated roughly, from the last write, if the sidecar did not see the old primary end": () =>
      expect(noteOfWonElection({}, "closed", { term: 0 })).toMatchObject({
        at: 100_000,
        rough: true,
        message: "The set had no primary.",
      }),
    "a failover is never dated later than the election of the new primary": () =>
      expect(noteOfWonElection({ at: 102_000 }, "closed").at).toBe(102_000),
    "only in a set with an arbiter do writes count as resumed before the first majority write": () =>
      expect(
        [THREE, "0:primary 1:down 2:arbiter"].map(
          (notation) => noteOfWonElection({}, "closed", { notation }).resumedAt,
        ),
      ).toEqual([undefined, 105_100]),
    "no election is noted for a set's first primary, or for a primary that takes no writes yet": () =>
      expect([
        noteOfWonElection({ lastWrite: undefined }),
        noteOfWonElection({}, "closed", { writable: false }),
      ]).toEqual([undefined, undefined]),
    "a history entry's write pause is in seconds, never negative, and an upper bound if its start is only roughly known":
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
    "the last incident is the newest history entry that is neither a switchover nor a membership change": () => {
      const all = ["failover", "rollback", "switchover", "membership"].map((kind) => note({ kind }));
      expect([lastIncidentIn(all), lastIncidentIn(all.slice(2))]).toEqual([
        { time: "1970-01-01T00:00:01.000Z", kind: "rollback", message: "m" },
        undefined,
      ]);
    },
  });
});

describe("the history on the volume", () => {
  const readStored = (...documents) => readNotes(connectionWith({ find: batch(...documents) }));
  test("history notes are stored in the local database, and read back as they were written", async () => {
    const connection = connectionWith({ update: {} });
    await writeNotes(connection, [note({ primary: undefined })]);
    const [{ $db, updates }] = connection.sent;
    expect([$db, await readStored({ ...updates[0].q, ...updates[0].u })]).toStrictEqual(["local", [note()]]);
  });
  test("a history that a later release has stored is read as undefined, so that it is left alone", async () =>
    expect(await readStored({ version: 2, notes: [note()] })).toBeUndefined());
  test.each([
    ["no document", undefined],
    ["a note of an unknown kind", { version: 1, notes: [note({ kind: "other" })] }],
    ["a note whose time is no valid date", { version: 1, notes: [note({ at: 9e15 })] }],
    ["a note with an overlong message", { version: 1, notes: [note({ message: "m".repeat(2001) })] }],
    ["too many notes", { version: 1, notes: Array.from({ length: 121 }, () => note()) }],
  ])("a stored history with %s is read as empty", async (_name, document) =>
    expect(await readStored(document)).toEqual([]),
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

  test("a rollback is described from the newest Rollback summary in mongod's log", async () => {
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
  test("the note of a rollback that wrote no files says that MongoDB saved no documents", async () => {
    const { message } = await noteAfter({
      log: [line({ ...UNDONE, rollbackDataFileDirectory: "none; no files written" })],
    });
    expect(message).toMatch(/MongoDB saved no documents\.$/);
  });
  test.each([
    ["no longer has the summary", { log: [] }],
    ["may not be read", serverError(13)],
  ])("a rollback is noted without details if mongod's log %s", async (_name, getLog) =>
    expect(await noteAfter(getLog)).toMatchObject({
      at: 9000,
      message: expect.stringMatching(/back writes .* rollback\/ in the data/),
    }),
  );
  test("a rollback of nothing but no-op entries is not noted", async () =>
    expect(await noteAfter({ log: [line({})] })).toBeUndefined());
  test("no rollback is reported if mongod's last state transition was not a rollback", async () =>
    expect(await rollbackFrom({ log: [line(UNDONE)] }, "stepDown")).toBeUndefined());
});
