// Which steps give the replica set its declared settings and default write concern.
import { describe, expect, test } from "vitest";
import { planSetSettings } from "../../../src/declared/settings.js";
import { given, THREE } from "../../support/given.js";

const CURRENT = { electionTimeoutMillis: 10_000, heartbeatIntervalMillis: 2000, chainingAllowed: true };
const NOTHING = { proposals: [], problems: [] };

/** `current` is the `settings` document of the set's configuration. */
function planFor(declared, current?, committed = true) {
  const { view } = given(THREE).with({ committed }).snapshot;
  return planSetSettings({ faults: [], ...declared }, { ...view, config: { ...view.config, settings: current } });
}
const changesOf = ({ proposals }) => proposals.map(({ step }) => step.change);

describe("declared replica set settings", () => {
  test("no replica set setting is changed when none is declared, or the declared settings are already in place", () => {
    expect(planFor({}, CURRENT)).toEqual(NOTHING);
    expect(planFor({ settings: CURRENT }, CURRENT)).toEqual(NOTHING);
  });

  test("only the declared replica set settings that differ from the configuration are set, in one reconfiguration whose message names them", () => {
    const differing = { electionTimeoutMillis: 5000, chainingAllowed: false };
    const plan = planFor({ settings: { heartbeatIntervalMillis: 2000, ...differing } }, CURRENT);
    expect(changesOf(plan)).toEqual([{ kind: "set-settings", settings: differing }]);
    expect(plan).toMatchObject({
      proposals: [
        {
          step: { target: "mongo-0" },
          reason: "declared-settings",
          message: "Set electionTimeoutMillis to 5000, chainingAllowed to false, as declared.",
          subjects: ["mongo-0"],
        },
      ],
      problems: [],
    });
  });

  test("a declared heartbeat interval is set when the configuration has no settings to compare it with", () =>
    expect(changesOf(planFor({ settings: { heartbeatIntervalMillis: 500 } }))).toEqual([
      { kind: "set-settings", settings: { heartbeatIntervalMillis: 500 } },
    ]));

  test("a declared replica set setting is not applied until a majority has committed the current configuration", () =>
    expect(planFor({ settings: { chainingAllowed: false } }, CURRENT, false)).toEqual(NOTHING));

  test.each([
    ["the configuration's election timeout", { heartbeatIntervalMillis: 10_000 }, 10],
    ["a declared election timeout", { heartbeatIntervalMillis: 3000, electionTimeoutMillis: 3000 }, 3],
  ])(
    "a declared heartbeat interval that is not less than %s is reported, and no setting is changed",
    (_name, timers, seconds) =>
      expect(planFor({ settings: { ...timers, chainingAllowed: false } }, CURRENT)).toEqual({
        proposals: [],
        problems: [
          {
            reason: "bad-declaration",
            message: `MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS must be less than the election timeout, ${seconds} s. The set's configuration keeps its settings.`,
          },
        ],
      }),
  );

  test("a heartbeat interval above the current election timeout is set if a longer election timeout is declared with it", () => {
    const settings = { heartbeatIntervalMillis: 15_000, electionTimeoutMillis: 15_001 };
    expect(changesOf(planFor({ settings }, CURRENT))).toEqual([{ kind: "set-settings", settings }]);
  });
});

describe("the declared default write concern", () => {
  const writeConcern = { wanted: "majority", held: 1 };

  test.each([
    ["differs from the declared one", 1],
    ["is still MongoDB's implicit default", undefined],
  ])("the default write concern is set when it %s", (_name, held) =>
    expect(planFor({ writeConcern: { wanted: "majority", held } })).toMatchObject({
      proposals: [
        {
          step: { target: "mongo-0", change: { kind: "set-write-concern", w: "majority" } },
          reason: "declared-settings",
          message: "Set the default write concern to w: majority, as declared.",
          subjects: ["mongo-0"],
        },
      ],
      problems: [],
    }),
  );

  test("a default write concern that is already as declared is not set again", () =>
    expect(planFor({ writeConcern: { wanted: 2, held: 2 } })).toEqual(NOTHING));

  test("the default write concern is set although the declared heartbeat interval is invalid", () =>
    expect(changesOf(planFor({ writeConcern, settings: { heartbeatIntervalMillis: 10_000 } }, CURRENT))).toEqual([
      { kind: "set-write-concern", w: "majority" },
    ]));
});
