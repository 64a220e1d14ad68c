import { expect, test } from "vitest";
import { settingsFor } from "../../../src/core/declared.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { given } from "../../support/given.js";

const ON = { MONGO_SIDECAR_SHORT_TIMERS: "true" };
const MONGODB = { electionTimeoutMillis: 10_000, heartbeatIntervalMillis: 2000, heartbeatTimeoutSecs: 10 };
const SHORT = { electionTimeoutMillis: 5000, heartbeatIntervalMillis: 1000, heartbeatTimeoutSecs: 5 };

function wanted(env, held) {
  const { declarations, rules } = readSettings(env);
  return settingsFor({ settings: held }, declarations.settings, rules) ?? {};
}

test.each([
  ["replace MongoDB's own", ON, MONGODB, SHORT],
  ["are off by default", {}, MONGODB, {}],
  ["leave alone an election timeout that was set by hand", ON, { ...MONGODB, electionTimeoutMillis: 20_000 }, {}],
  ["and a heartbeat interval", ON, { ...MONGODB, heartbeatIntervalMillis: 500 }, {}],
  ["and a heartbeat timeout", ON, { ...MONGODB, heartbeatTimeoutSecs: 20 }, {}],
  ["and timers that are unknown", ON, undefined, {}],
  [
    "all give way to one declared timer",
    { ...ON, MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "8" },
    MONGODB,
    { electionTimeoutMillis: 8000 },
  ],
  ["and to one that cannot be read", { ...ON, MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "soon" }, MONGODB, {}],
])("the short timers %s", (_name, env, held, expected) => expect(wanted(env, held)).toEqual(expected));

test("the short timers go beside other declared settings", () =>
  expect(settingsFor({ settings: MONGODB }, { chainingAllowed: false }, { shortTimers: true })).toEqual({
    ...SHORT,
    chainingAllowed: false,
  }));

test("a new set begins with the short timers, if they are on", () =>
  expect([ON, {}].map((env) => given("0:fresh", env).plan.proposal.step.change.settings)).toEqual([SHORT, undefined]));
