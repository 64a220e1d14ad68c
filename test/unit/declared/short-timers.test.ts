// When MONGO_SIDECAR_SHORT_TIMERS replaces MongoDB's default election and heartbeat timers.
import { expect, test } from "vitest";
import { settingsFor } from "../../../src/core/declared.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { given } from "../../support/given.js";

const ON = { MONGO_SIDECAR_SHORT_TIMERS: "true" };
const MONGODB = { electionTimeoutMillis: 10_000, heartbeatIntervalMillis: 2000, heartbeatTimeoutSecs: 10 };
const SHORT = { electionTimeoutMillis: 5000, heartbeatIntervalMillis: 1000, heartbeatTimeoutSecs: 5 };

function wanted(env, held) {
  const { declarations, policy } = readSettings(env);
  return settingsFor({ settings: held }, declarations.settings, policy) ?? {};
}

test.each([
  ["replace MongoDB's default timers", ON, MONGODB, SHORT],
  ["are not applied by default", {}, MONGODB, {}],
  ["are not applied if the election timeout was set by hand", ON, { ...MONGODB, electionTimeoutMillis: 20_000 }, {}],
  ["are not applied if the heartbeat interval was set by hand", ON, { ...MONGODB, heartbeatIntervalMillis: 500 }, {}],
  ["are not applied if the heartbeat timeout was set by hand", ON, { ...MONGODB, heartbeatTimeoutSecs: 20 }, {}],
  ["are not applied if the set's current timers are unknown", ON, undefined, {}],
  [
    "are not applied if any election or heartbeat timer is declared in the sidecar's settings",
    { ...ON, MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "8" },
    MONGODB,
    { electionTimeoutMillis: 8000 },
  ],
  [
    "are not applied if a timer that is declared in the sidecar's settings is invalid",
    { ...ON, MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "soon" },
    MONGODB,
    {},
  ],
])("the shorter election and heartbeat timers of MONGO_SIDECAR_SHORT_TIMERS %s", (_name, env, held, expected) =>
  expect(wanted(env, held)).toEqual(expected),
);

test("the shorter election and heartbeat timers of MONGO_SIDECAR_SHORT_TIMERS are applied together with other declared replica set settings", () =>
  expect(settingsFor({ settings: MONGODB }, { chainingAllowed: false }, { shortTimers: true })).toEqual({
    ...SHORT,
    chainingAllowed: false,
  }));

test("a new set is initiated with shorter election and heartbeat timers only if MONGO_SIDECAR_SHORT_TIMERS is on", () =>
  expect([ON, {}].map((env) => given("0:fresh", env).plan.proposal.step.change.settings)).toEqual([SHORT, undefined]));
