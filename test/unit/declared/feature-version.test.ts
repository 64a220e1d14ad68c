// The feature compatibility version, passwords in Secrets, and when a member may be resynced.
import { describe, expect, test, vi } from "vitest";
import { PasswordSecrets } from "../../../src/io/declarations/password-secrets.js";
import { faultsOfUsersFile } from "../../../src/io/declarations/users-file.js";
import { whyNotResync } from "../../../src/tools/cli/resync-plan.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { kindOf } from "../../../src/executor/table.js";
import { given, PAUSED, THREE } from "../../support/given.js";
import { verdictOn } from "../../support/verdict.js";

/** `servers` has each member's release, or "-" for one that does not answer. */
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
  ])("is raised to %s from %s", (wanted, held) => {
    const { plan } = declaring(wanted, held, `${wanted} ${wanted} ${wanted}`);
    expect(plan.proposal.step.change).toEqual({ kind: "set-feature-version", version: wanted });
    expect(
      verdictOn(declaring(wanted, held, `${wanted} ${wanted} ${wanted}`), plan.proposal.step.change, {
        precondition: { kind: "primary" },
      }),
    ).toEqual([]);
  });

  test.each([
    ["8.0", "8.0", "8.0 8.0 8.0", "only raised", undefined],
    ["8.0", "7.0", "8.0 8.0 7.0", "every member runs", undefined],
    ["8.0", "7.0", "8.0 - 8.0", "every member runs", undefined],
    ["8.0", "7.0", "- - -", "every member runs", undefined],
    ["8.0", "7.0", "7.0 7.0 7.0", "every member runs", "every member runs MongoDB 7.0"],
    ["7.0", "8.0", "7.0 7.0 7.0", "only raised", "never lowered"],
  ])("is not set to %s from %s beside %s", (wanted, held, servers, invariant, problem) => {
    const set = declaring(wanted, held, servers);
    expect(set.plan).toMatchObject({
      reason: "steady",
      problems: problem ? [{ message: expect.stringContaining(problem) }] : [],
    });
    const change = { kind: "set-feature-version", version: wanted };
    expect(verdictOn(set, change, { precondition: { kind: "primary" } })).toEqual([expect.stringContaining(invariant)]);
  });

  test("is not set while paused, or to what is not declared", () => {
    const judge = (set, version) =>
      verdictOn(set, { kind: "set-feature-version", version }, { precondition: { kind: "primary" } });
    expect(judge(declaring("8.0", "7.0", "8.0 8.0 8.0", given(THREE).replicas(3, PAUSED)), "8.0").join()).toContain(
      "paused",
    );
    expect(judge(declaring("8.3", "7.0", "8.0 8.0 8.0"), "8.0").join()).toContain("only what is declared");
    expect(judge(given(THREE), "8.0")).toHaveLength(3);
  });

  test.each([
    ["6.0", {}],
    ["7.0", { confirm: true }],
  ])("%s is confirmed as its server wants", async (version, more) => {
    const change = { kind: "set-feature-version", version };
    const target = { run: async (command) => ({ result: "refused", command }) };
    expect(await kindOf(change).send(change, { target })).toEqual({
      result: "refused",
      reason: "declaration-refused",
      command: { setFeatureCompatibilityVersion: version, ...more },
    });
  });

  test("is read as people write it", () => {
    const read = (text: string) =>
      readSettings({ MONGO_SIDECAR_FEATURE_VERSION: text }).declarations.featureVersion?.();
    expect([" 8.0\n", "8", "8.3", ""].map(read)).toEqual(["8.0", "8.0", "8.3", undefined]);
    expect(() => read("8.0.23")).toThrow("such as 8.0");
  });
});

test("a password from a Secret is read once a minute, and outlasts an outage of the API but not its Secret", async () => {
  vi.useFakeTimers();
  let answer = async () => ({ password: btoa("first\n") });
  const secrets = new PasswordSecrets(() => answer(), 60_000);
  const after = (seconds: number, next) => (
    (answer = next),
    vi.advanceTimersByTime(1000 * seconds),
    secrets.get("app")
  );
  const second = async () => ({ password: btoa("second") });
  const seen = [
    await secrets.get("app"),
    await after(59, second),
    await after(1, second),
    await after(60, () => Promise.reject(new Error())),
  ];
  seen.push(await after(60, async () => undefined), await after(10, second));
  vi.useRealTimers();
  expect(seen).toEqual(["first", "first", "second", "second", undefined, "second"]);
});

test.each([
  ["passwordSecret: ' App-Login '", []],
  ["passwordSecret: ../pods/x", [/the name of a Secret/]],
  ["passwordSecret: a, passwordFile: b", [/either passwordFile or passwordSecret/]],
])("a user with %s", (fields, faults) =>
  expect(faultsOfUsersFile(`users: [{ name: app, roles: [], ${fields} }]`, "users.yaml")).toEqual(
    faults.map((each) => expect.stringMatching(each)),
  ),
);

describe("a resync of c", () => {
  const row = (name: string, more = {}) => ({
    name,
    pod: "eligible",
    state: "secondary",
    vote: true,
    lagSeconds: 0,
    ...more,
  });
  const DOWN = { state: "down", absentSeconds: 100 };
  const judge = ({ b = {}, c = {}, status = {}, request = {} }) =>
    whyNotResync(
      {
        observer: "a",
        set: { primary: "a", voters: 3 },
        findings: [],
        members: [row("a", { state: "primary" }), row("b", b), row("c", c)],
        ...status,
      },
      { pod: "c", givenUp: false, discard: false, now: 1_000_000, failovers: [], ...request },
    );
  const about = (pod: string, reason: string) => [{ pod, reason, message: "Why." }];

  test.each([
    ["is healthy", {}],
    ...["secondary", "syncing", "arbiter"].map((state) => [
      `is ${state} after a failover`,
      { c: { state }, request: { failovers: [999_000] } },
    ]),
    [
      "is too stale",
      {
        c: { state: "recovering", lagSeconds: 500 },
        status: { findings: about("c", "member-recovering") },
        request: { failovers: [999_000] },
      },
    ],
    ["is down, with no failover", { c: { state: "down" } }],
    ["went down long after a failover", { c: DOWN, request: { failovers: [780_000] } }],
    ["is beside one that has diverged", { status: { findings: about("b", "diverged") } }],
    ["has diverged, with --discard", { status: { findings: about("c", "diverged") }, request: { discard: true } }],
    ["is beside a voter that lags a little", { b: { lagSeconds: 10 } }],
  ])("is allowed if it %s", (_name, facts) => expect(judge(facts)).toBeUndefined());

  test.each([
    ["no primary", { status: { set: { voters: 3 } } }],
    ["no primary", { status: { set: undefined } }],
    ["no primary", { status: { observer: "b" } }],
    ["no pod d", { request: { pod: "d" } }],
    ["is the primary", { request: { pod: "a" } }],
    ...[
      DOWN,
      { state: "arbiter" },
      { lagSeconds: 11 },
      { lagSeconds: undefined },
      { vote: false },
      { pod: "terminating" },
    ].map((b) => ["1 of 3 voters", { b, request: { discard: true } }]),
    ...["given-up", "diverged", "other-set", "other-name", "holds-data", "data-unknown"].map((reason) => [
      "only copy",
      { status: { findings: about("c", reason) } },
    ]),
    ["rolled back", { request: { rolledBack: true } }],
    ["since a failover", { c: { state: "recovering", lagSeconds: 500 }, request: { failovers: [501_000, 999_000] } }],
    ["given up", { request: { givenUp: true } }],
    ["since a failover", { c: DOWN, request: { failovers: [781_000] } }],
    ["since a failover", { c: { state: "down" }, request: { failovers: [1] } }],
  ])("is refused with '%s' given %j", (words, facts) => expect(judge(facts)).toContain(words));
});
