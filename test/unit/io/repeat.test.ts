// Tests when a command that is repeated in the background stops being sent.
import { expect, test } from "vitest";
import { repeatOn } from "../../../src/io/mongo/repeat.js";
import { onClockWithAllTimers } from "../../support/all-timers.js";
import { connectionWith, inTurn, serverError } from "../../support/fakes.js";

const TIMED_OUT = new Error("no answer within 1 s");

// The command is sent once, and then every 300 ms from time 0 for 3 s: at most eleven times. `until` is called every second.
test.each([
  ["stops at its time limit", [{}], [false], "applied", 11],
  ["is not repeated if its first attempt fails", [TIMED_OUT, {}], [false], "uncertain", 1],
  ["stops when mongod refuses it", [{}, {}, serverError(13)], [false], "applied", 3],
  ["goes on after a later attempt times out", [{}, TIMED_OUT, {}], [false], "applied", 11],
  ["stops when the caller's condition for stopping is met", [{}], [false, true], "applied", 5],
])(
  "a command that the sidecar sends to mongod repeatedly in the background %s",
  onClockWithAllTimers(async (advance, _name, replies, conditions, result, timesSent) => {
    const connection = connectionWith({ ping: inTurn(...replies) });
    const condition = inTurn(...conditions);
    const first = await repeatOn(
      connection,
      { ping: 1 },
      { everyMs: 300, forMs: 3000, until: async () => condition() },
    );
    await advance(10_000);
    expect([first.result, connection.sent.length]).toEqual([result, timesSent]);
  }),
);
