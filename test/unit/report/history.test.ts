// The history: how notes are made, merged and stored.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { mergeNotes } from "../../../src/report/history/entries.js";
import { readNotes, readRollback, writeNotes } from "../../../src/report/history/store.js";
import { History } from "../../../src/report/history/copy.js";
import { entryOf, lastIncidentIn, noteOfRollback, notesOf } from "../../../src/report/history/notes.js";
import { batch, connectionWith, serverError } from "../../support/fakes.js";
import { given, table, THREE, wrote } from "../../support/given.js";

const note = (facts = {}) => ({ id: "a", kind: "failover", at: 1000, message: "m", ...facts });

describe("merging", () => {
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
  // No two notes have the same time: between such, the first list wins.
  const apart = (notes, side) => notes.map((each, index) => ({ ...each, at: each.at * 200 + index * 2 + side }));
  const always = (holds) =>
    fc.assert(
      fc.property(anyList, anyList, (left, right) => void holds(apart(left, 0), apart(right, 1))),
      { seed: 1, numRuns: 40 },
    );
  table({
    "gives the same in either order": () => always((a, b) => expect(mergeNotes(a, b)).toEqual(mergeNotes(b, a))),
    "changes nothing the second time": () =>
      always((a, b) => expect(mergeNotes(mergeNotes(a, b), mergeNotes(a, b))).toEqual(mergeNotes(a, b))),
    "keeps each id once, oldest first, and at most twenty of a kind": () =>
      always((a, b) => {
        const merged = mergeNotes(a, b);
        expect(merged).toEqual(merged.toSorted((x, y) => x.at - y.at));
        expect(new Set(merged.map(({ id }) => id)).size).toBe(merged.length);
        expect(merged.filter(({ kind }) => kind === "failover").length).toBeLessThanOrEqual(20);
      }),
    "drops the oldest of a kind, and not the only rollback": () => {
      const many = Array.from({ length: 22 }, (_, at) =>
        note({ id: `${at}`, at, kind: at ? "membership" : "rollback" }),
      );
      expect(mergeNotes(many)).toEqual(many.toSpliced(1, 1));
    },
    "takes the cause from who knows it, the earliest exact time, and the winner from the winner": () => {
      const cause = note({ kind: "switchover", at: 3000, message: "cause" });
      const result = note({ inferred: true, primary: "mongo-1", resumedAt: 4000 });
      const merged = { ...cause, primary: "mongo-1", resumedAt: 4000 };
      expect(mergeNotes([result], [cause])).toEqual([{ ...merged, at: 1000 }]);
      expect(mergeNotes([{ ...result, rough: true }], [cause])).toEqual([merged]);
    },
    "prefers the exact one of two guesses": () => {
      const exact = note({ inferred: true, at: 2000, message: "exact" });
      expect(mergeNotes([note({ inferred: true, rough: true })], [exact])).toEqual([exact]);
    },
  });
});

describe("a sidecar's copy", () => {
  const GUESS = note({ inferred: true });
  function toldAfter(act) {
    const [history, told] = [new History(), []];
    history.record([GUESS]);
    history.listeners.push((own) => told.push(own));
    act(history);
    return told;
  }
  table({
    "passes on a new note, a cause, a winner and the end of a pause": () => {
      for (const news of [note({ id: "b" }), note(), { ...GUESS, primary: "mongo-1" }, { ...GUESS, resumedAt: 5 }])
        expect(toldAfter((history) => history.record([news]))).toEqual([[news]]);
    },
    "but not one that a pass repeats, at whatever time": () =>
      expect(toldAfter((history) => history.record([{ ...GUESS, at: 999 }]))).toEqual([]),
    "what it learns is not its own, and no news if it knew it": () =>
      expect([note({ id: "b" }), GUESS].map((each) => toldAfter((history) => history.learn([each])))).toEqual([
        [[]],
        [],
      ]),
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
  const stepping = (change, set = given(THREE)) => {
    const step = { change, precondition: { kind: "primary", term: 4 } };
    return notes({
      ...passOf(set, "applied"),
      plan: { state: { disk: { blocked: { since: -4980 } } }, proposal: { step, message: "Do\nit." } },
    });
  };
  const changing = (before, after) => notes(passOf(after), passOf(before));
  const won = (elected, how?, { term = 1, notation = THREE, writable = true } = {}) => {
    const facts = { at: 105_000, lastWrite: wrote(0).position, writableAt: 105_100, ...elected };
    const formerPrimary = how && { name: "mongo-2", term, how, at: 3000, reports: [{ at: 3000 }] };
    return notes(
      passOf(given(notation).mongod(0, { elected: facts, writable }).with({ extras: { formerPrimary } })),
    )[0];
  };
  table({
    "a change of members is noted if it was applied": () =>
      expect(
        ["applied", "uncertain", undefined].map((result) => notes(passOf(given(`${THREE} 3:fresh`), result))),
      ).toMatchObject([[{ id: "ours version 2", kind: "membership", at: 200_000 }], [], []]),
    "a handover dates from when it was sent, and its words are harmless": () =>
      expect(stepping({ kind: "handover" })).toEqual([
        { id: "ours after term 4", kind: "switchover", at: 100_020, message: "Do it." },
      ]),
    "a hung disk dates from the last commit, or in a quiet set from just before writes were seen to wait": () =>
      expect(
        [6000, 60_000].flatMap((commitAgeMs) =>
          stepping({ kind: "step-up", cause: { kind: "hung-disk" } }, given(THREE).mongod(0, { commitAgeMs })),
        ),
      ).toEqual([
        { id: "ours after term 1", kind: "failover", at: 94_020, message: "The disk of the primary, mongo-0, hung." },
        expect.objectContaining({ at: 93_020 }),
      ]),
    "a force and a fence are noted, and a routine step is not": () =>
      expect(["force", "fence", "unfence", "follow"].map((kind) => stepping({ kind })[0]?.id)).toEqual([
        "ours after generation 0",
        "ours fence mongo-0 1",
        "ours unfence mongo-0 1",
        undefined,
      ]),
    "another's force is told by the leap in the version": () => {
      const from = (old, version) =>
        changing(given(THREE).from(1).with({ version: old }), given(THREE).from(1).with({ version }));
      expect([from(1, 10_001), from(9999, 10_000)]).toMatchObject([
        [{ id: "ours after generation 0", kind: "force", inferred: true }],
        [],
      ]);
    },
    "another's change of members is noted beside the primary alone": () =>
      expect(
        [0, 1].map((self) =>
          changing(given(THREE).from(self), given(`${THREE},novote`).from(self).with({ version: 2 })),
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
    "a new version with the same members is not": () =>
      expect(changing(given(THREE), given(THREE).with({ version: 2 }))).toEqual([]),
    "the winner notes how the last primary ended, and when writes resumed": () =>
      expect(won({ reason: "stepUpRequest", majorityAt: 105_200 }, "silent")).toEqual({
        id: "ours after term 1",
        kind: "failover",
        at: 103_000,
        message: "The node of the primary, mongo-2, went silent.",
        inferred: true,
        primary: "mongo-0",
        resumedAt: 105_200,
      }),
    "an election was planned after a takeover, or a step-down with a successor": () =>
      expect(
        [
          won({ reason: "priorityTakeover" }),
          won({ reason: "stepUpRequestSkipDryRun" }),
          won({ reason: "stepUpRequest" }, "stepped-down"),
          won({ reason: "electionTimeout" }, "stepped-down"),
          won({ reason: "stepUpRequest" }, "closed"),
        ].map(({ kind }) => kind),
      ).toEqual(["switchover", "switchover", "switchover", "failover", "failover"]),
    "an end that was not seen dates roughly from the last write": () =>
      expect(won({}, "closed", { term: 0 })).toMatchObject({
        at: 100_000,
        rough: true,
        message: "The set had no primary.",
      }),
    "an end is never later than the election": () => expect(won({ at: 102_000 }, "closed").at).toBe(102_000),
    "only beside an arbiter do writes resume before a majority has one": () =>
      expect(
        [THREE, "0:primary 1:down 2:arbiter"].map((notation) => won({}, "closed", { notation }).resumedAt),
      ).toEqual([undefined, 105_100]),
    "a set's first primary notes nothing, nor does one that takes no writes yet": () =>
      expect([won({ lastWrite: undefined }), won({}, "closed", { writable: false })]).toEqual([undefined, undefined]),
    "a pause is in seconds, never negative, and an upper bound if its start is rough": () =>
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
    "the last incident is the newest that nobody planned": () => {
      const all = ["failover", "rollback", "switchover", "membership"].map((kind) => note({ kind }));
      expect([lastIncidentIn(all), lastIncidentIn(all.slice(2))]).toEqual([
        { time: "1970-01-01T00:00:01.000Z", kind: "rollback", message: "m" },
        undefined,
      ]);
    },
  });
});

describe("on the volume", () => {
  const reading = (...documents) => readNotes(connectionWith({ find: batch(...documents) }));
  test("notes are read as they were written, in the local database", async () => {
    const connection = connectionWith({ update: {} });
    await writeNotes(connection, [note({ primary: undefined })]);
    const [{ $db, updates }] = connection.sent;
    expect([$db, await reading({ ...updates[0].q, ...updates[0].u })]).toStrictEqual(["local", [note()]]);
  });
  test("those of a later release are left alone", async () =>
    expect(await reading({ version: 2, notes: [note()] })).toBeUndefined());
  test.each([
    ["nothing", undefined],
    ["an unknown kind", { version: 1, notes: [note({ kind: "other" })] }],
    ["a time that is no date", { version: 1, notes: [note({ at: 9e15 })] }],
    ["an endless message", { version: 1, notes: [note({ message: "m".repeat(2001) })] }],
    ["too many notes", { version: 1, notes: Array.from({ length: 121 }, () => note()) }],
  ])("%s is an empty history", async (_name, document) => expect(await reading(document)).toEqual([]));
});

describe("a rollback", () => {
  const line = (attr, msg = "Rollback summary") =>
    JSON.stringify({ t: { $date: "1970-01-01T00:00:05.000+00:00" }, msg, attr });
  const UNDONE = { rollbackCommandCounts: { insert: 2, update: 1 }, affectedNamespaces: ["a.b", "a.c"] };
  const reading = (getLog, lastStateTransition = "rollback") =>
    readRollback(
      connectionWith({
        serverStatus: { repl: { rbid: 4 }, metrics: { repl: { stateTransition: { lastStateTransition } } } },
        getLog,
      }),
    );
  const noteAfter = async (getLog) => noteOfRollback(await reading(getLog), "mongo-1", "ours", 9000);

  test("is told from the newest summary in the log", async () => {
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
  test("may have saved no documents", async () => {
    const { message } = await noteAfter({
      log: [line({ ...UNDONE, rollbackDataFileDirectory: "none; no files written" })],
    });
    expect(message).toMatch(/MongoDB saved no documents\.$/);
  });
  test.each([
    ["has moved on", { log: [] }],
    ["may not be read", serverError(13)],
  ])("is noted without details if the log %s", async (_name, getLog) =>
    expect(await noteAfter(getLog)).toMatchObject({
      at: 9000,
      message: expect.stringMatching(/back writes .* rollback\/ in the data/),
    }),
  );
  test("of nothing but no-ops is not noted", async () => expect(await noteAfter({ log: [line({})] })).toBeUndefined());
  test("is not looked for after another change of state", async () =>
    expect(await reading({ log: [line(UNDONE)] }, "stepDown")).toBeUndefined());
});
