// When the `resync` command may erase a member's data, and why it refuses otherwise.
import { describe, expect, test } from "vitest";
import { whyResyncIsRefused } from "../../../src/tools/cli/resync-plan.js";

describe("the `resync` command for member c, in a set of a, b and c", () => {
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
    ["has no writes that the set lacks, although another member has", { status: { findings: about("b", "diverged") } }],
    [
      "has writes that the set lacks, but --discard is given",
      { status: { findings: about("c", "diverged") }, request: { discard: true } },
    ],
    ["is healthy, and another voter lags by only 10 s", { b: { lagSeconds: 10 } }],
  ])("the `resync` command may erase a member's volume if the member %s", (_name, facts) =>
    expect(judge(facts)).toBeUndefined(),
  );

  test.each([
    ["the set has no primary", "no primary", { status: { set: { voters: 3 } } }],
    ["the status shows no replica set", "no primary", { status: { set: undefined } }],
    ["the status does not come from the primary's sidecar", "no primary", { status: { observer: "b" } }],
    ["the set has no pod of the given name", "no pod d", { request: { pod: "d" } }],
    ["the member is the primary", "is the primary", { request: { pod: "a" } }],
    ...[
      ["is down", DOWN],
      ["is an arbiter", { state: "arbiter" }],
      ["lags by more than 10 s", { lagSeconds: 11 }],
      ["has an unknown lag", { lagSeconds: undefined }],
      ["has no vote", { vote: false }],
      ["is terminating", { pod: "terminating" }],
    ].map(([condition, b]) => [
      `the only other secondary ${condition as string}, so that no healthy majority with data would be left`,
      "1 of 3 voters",
      { b, request: { discard: true } },
    ]),
    ...["given-up", "diverged", "other-set", "other-name", "holds-data", "data-unknown"].map((reason) => [
      `the status reports the member as "${reason}", which means that the volume may hold the only copy of some data`,
      "only copy",
      { status: { findings: about("c", reason) } },
    ]),
    [
      "the member has rolled back writes, whose files are on that volume",
      "rolled back",
      { request: { rolledBack: true } },
    ],
    [
      "the member has been RECOVERING since about the time of a failover",
      "since a failover",
      { c: { state: "recovering", lagSeconds: 500 }, request: { failovers: [501_000, 999_000] } },
    ],
    ["`recover` dropped that volume from the set", "given up", { request: { givenUp: true } }],
    [
      "the member went down within two minutes of a failover",
      "since a failover",
      { c: DOWN, request: { failovers: [781_000] } },
    ],
    [
      "the member has been down for an unknown time, and there has been a failover",
      "since a failover",
      { c: { state: "down" }, request: { failovers: [1] } },
    ],
  ])("the `resync` command refuses to erase a member's volume if %s", (_name, words, facts) =>
    expect(judge(facts)).toContain(words),
  );
});
