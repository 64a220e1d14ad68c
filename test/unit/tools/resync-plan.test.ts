// When the `resync` command may erase a member's data, and why it refuses otherwise.
import { describe, expect, test } from "vitest";
import { whyResyncIsRefused } from "../../../src/tools/cli/resync-plan.js";

describe("a resync of member c, in a set of a, b and c", () => {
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
    whyResyncIsRefused(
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
      `is in the state ${state} just after a failover`,
      { c: { state }, request: { failovers: [999_000] } },
    ]),
    [
      "is too stale to catch up, and fell behind long before the last failover",
      {
        c: { state: "recovering", lagSeconds: 500 },
        status: { findings: about("c", "member-recovering") },
        request: { failovers: [999_000] },
      },
    ],
    ["is down, and there has been no failover", { c: { state: "down" } }],
    ["went down long after a failover", { c: DOWN, request: { failovers: [780_000] } }],
    ["has not diverged, although another member has", { status: { findings: about("b", "diverged") } }],
    [
      "has diverged, and --discard is given",
      { status: { findings: about("c", "diverged") }, request: { discard: true } },
    ],
    ["is healthy, and another voter lags by only 10 s", { b: { lagSeconds: 10 } }],
  ])("a member may be resynced if it %s", (_name, facts) => expect(judge(facts)).toBeUndefined());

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
  ])("a resync is refused with the words '%s' when the status and the request have %j", (words, facts) =>
    expect(judge(facts)).toContain(words),
  );
});
