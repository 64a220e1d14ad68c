// When the declared feature compatibility version is set, and when it is refused.
import { describe, expect, test } from "vitest";
import { ifKnown } from "../../../src/core/fact.js";
import { planFeatureVersion } from "../../../src/declared/feature-version.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { kindOf } from "../../../src/executor/table.js";
import { given, PAUSED, THREE } from "../../support/given.js";
import { brokenInvariants } from "../../support/broken-invariants.js";

/** A set with a declared feature compatibility version. `servers` has each member's release, or "-" if it does not answer. */
function declaring(wanted: string, held: string, servers: string, set = given(THREE)) {
  const releases = servers.split(" ").map((release, index) => [set.config.members[index].host, release]);
  const featureVersion = { wanted, held, servers: new Map(releases.filter(([, release]) => release !== "-")) };
  return set.with({ extras: { declared: { faults: [], featureVersion } } });
}

describe("the feature compatibility version", () => {
  test.each([
    ["8.0", "7.0"],
    ["10.0", "9.0"],
    ["8.3", "8.0"],
  ])(
    "the feature compatibility version is raised to %s from %s once every member runs the new release",
    (wanted, held) => {
      const { plan } = declaring(wanted, held, `${wanted} ${wanted} ${wanted}`);
      expect(plan.proposal.step.change).toEqual({ kind: "set-feature-version", version: wanted });
      expect(
        brokenInvariants(declaring(wanted, held, `${wanted} ${wanted} ${wanted}`), plan.proposal.step.change, {
          precondition: { kind: "primary" },
        }),
      ).toEqual([]);
    },
  );

  test.each([
    ["8.0", "8.0", "8.0 8.0 8.0", "only raised", undefined],
    ["8.0", "7.0", "8.0 8.0 7.0", "every member runs", undefined],
    ["8.0", "7.0", "8.0 - 8.0", "every member runs", undefined],
    ["8.0", "7.0", "- - -", "every member runs", undefined],
    ["8.0", "7.0", "7.0 7.0 7.0", "every member runs", "every member runs MongoDB 7.0"],
    ["7.0", "8.0", "7.0 7.0 7.0", "only raised", "never lowered"],
  ])(
    "the feature compatibility version is not set to %s from %s when the three members run the releases %s (a dash is a member that does not answer)",
    (wanted, held, servers, invariant, problem) => {
      const set = declaring(wanted, held, servers);
      expect(set.plan).toMatchObject({
        reason: "steady",
        problems: problem ? [{ message: expect.stringContaining(problem) }] : [],
      });
      const change = { kind: "set-feature-version", version: wanted };
      expect(brokenInvariants(set, change, { precondition: { kind: "primary" } })).toEqual([
        expect.stringContaining(invariant),
      ]);
    },
  );

  test("the safety checker refuses to set the feature compatibility version while the StatefulSet has the paused annotation, or to a version that is not declared", () => {
    const judge = (set, version) =>
      brokenInvariants(set, { kind: "set-feature-version", version }, { precondition: { kind: "primary" } });
    expect(judge(declaring("8.0", "7.0", "8.0 8.0 8.0", given(THREE).replicas(3, PAUSED)), "8.0").join()).toContain(
      "paused",
    );
    expect(judge(declaring("8.3", "7.0", "8.0 8.0 8.0"), "8.0").join()).toContain("only what is declared");
    expect(judge(given(THREE), "8.0")).toHaveLength(3);
  });

  test.each([
    ["6.0", "without", {}],
    ["7.0", "with", { confirm: true }],
  ])("setFeatureCompatibilityVersion %s is sent %s confirm: true", async (version, _name, more) => {
    const change = { kind: "set-feature-version", version };
    const target = { run: async (command) => ({ result: "refused", command }) };
    expect(await kindOf(change).send(change, { target })).toEqual({
      result: "refused",
      reason: "declaration-refused",
      command: { setFeatureCompatibilityVersion: version, ...more },
    });
  });

  test("MONGO_SIDECAR_FEATURE_VERSION accepts a release such as 8 or 8.0, and refuses a patch version", () => {
    const read = (text: string) =>
      readSettings({ MONGO_SIDECAR_FEATURE_VERSION: text }).declarations.featureVersion?.();
    expect([" 8.0\n", "8", "8.3", ""].map(read)).toEqual(["8.0", "8.0", "8.3", undefined]);
    expect(() => read("8.0.23")).toThrow("such as 8.0");
  });
});

describe("the plan for the feature compatibility version", () => {
  const planFor = (wanted: string, held: string, servers: string) => {
    const { declared, view } = declaring(wanted, held, servers).snapshot;
    return planFeatureVersion(ifKnown(declared), view);
  };
  const NOTHING = { proposals: [], problems: [] };

  test("the command that raises the feature compatibility version goes to the primary, and its message names the old and the new version", () =>
    expect(planFor("8.0", "7.0", "8.0 8.0 8.0")).toMatchObject({
      proposals: [
        {
          step: { target: "mongo-0" },
          reason: "declared-settings",
          message: "Raise the feature compatibility version from 7.0 to 8.0, as declared: every member runs 8.0.",
          subjects: ["mongo-0"],
        },
      ],
      problems: [],
    }));

  test("the feature compatibility version is left alone when none is declared", () =>
    expect(planFeatureVersion({ faults: [] }, given(THREE).snapshot.view)).toEqual(NOTHING));

  test.each([
    ["is already set", "8.0", "8.0 8.0 8.0"],
    ["waits for a rollout that has yet to reach the primary", "7.0", "7.0 8.0 8.0"],
    ["waits because no member says which release it runs", "7.0", "- - -"],
  ])(
    "nothing is changed and no error is reported when the declared feature compatibility version %s",
    (_name, held, servers) => expect(planFor("8.0", held, servers)).toEqual(NOTHING),
  );

  test.each([
    [
      "is lower than the current version",
      ["7.0", "8.0", "8.0 8.0 8.0"],
      "The feature compatibility version stays at 8.0, though 7.0 is declared: it is never lowered. Declare 8.0.",
    ],
    [
      "is not the release that the members run",
      ["8.0", "7.0", "7.0 7.0 7.0"],
      "The feature compatibility version stays at 7.0, though 8.0 is declared: every member runs MongoDB 7.0. Change mongod's image, or the declaration.",
    ],
  ])(
    "a declared feature compatibility version that %s is reported with the remedy",
    (_name, [wanted, held, servers], message) =>
      expect(planFor(wanted, held, servers)).toEqual({
        proposals: [],
        problems: [{ reason: "bad-declaration", message }],
      }),
  );
});
