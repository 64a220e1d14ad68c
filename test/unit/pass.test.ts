// Which list of pods a step may rest on.
import { expect, test } from "vitest";
import { BLANK_STATE } from "../../src/procedures/scheduler.js";
import { runPass } from "../../src/runtime/pass.js";
import { given, THREE } from "../support/given.js";

const joining = () => given(`${THREE} 3:fresh`);
const LISTED = { listed: true, remembered: false };
const WATCHED = { listed: false, remembered: false };
const REMEMBERED = { listed: false, remembered: true };

/** `looks` are what the observer finds, in turn. `asked` has each request to it, and each command that reached a mongod. */
async function passOver(looks, { confirmed = true, afresh = false, dryRun = false, state = BLANK_STATE } = {}) {
  const [asked, requests] = [[], []];
  const { settings, now } = looks[0][0];
  let snapshot;
  const clientOf = (mongod) => ({
    isWritablePrimary: async () => true,
    read: async () => mongod,
    send: async ({ kind }) => (asked.push(kind), { result: "applied" }),
  });
  const observer = {
    async observe(request) {
      const [set, how] = looks[requests.push(request) - 1];
      asked.push(request.freshness);
      ({ snapshot } = set);
      return { observation: snapshot, listedAt: -5, ...how };
    },
    confirms: async (cluster) => (asked.push("confirm"), confirmed && cluster === snapshot.cluster),
    get mongods() {
      return { local: clientOf(snapshot.local), peer: ({ name }) => clientOf(snapshot.probes.get(name).mongod) };
    },
  };
  const pass = await runPass({ observer, rules: settings.rules, dryRun, clock: () => now }, state, afresh);
  return { pass, asked, requests };
}

test.each([
  ["from a new list is taken", [[joining, LISTED]], {}, ["watched", "reconfigure"]],
  ["from a watched list is confirmed first", [[joining, WATCHED]], {}, ["watched", "confirm", "reconfigure"]],
  [
    "is dropped if the new list has no need of it",
    [
      [joining, WATCHED],
      [() => given(THREE), LISTED],
    ],
    { confirmed: false },
    ["watched", "confirm", "afresh"],
  ],
  [
    "is planned again if the new list differs",
    [
      [joining, WATCHED],
      [joining, LISTED],
    ],
    { confirmed: false },
    ["watched", "confirm", "afresh", "reconfigure"],
  ],
  [
    "is not confirmed when the list was asked afresh",
    [[joining, WATCHED]],
    { afresh: true },
    ["afresh", "reconfigure"],
  ],
  ["from a remembered list is not taken", [[joining, REMEMBERED]], {}, ["watched"]],
  [
    "from a remembered list is not taken, although a new one was asked",
    [[joining, REMEMBERED]],
    { afresh: true },
    ["afresh"],
  ],
  ["is not taken in a dry run", [[joining, LISTED]], { dryRun: true }, ["watched"]],
])("a change of members %s", async (_name, looks, options, expected) => {
  const { pass, asked } = await passOver(
    looks.map(([set, how]) => [set(), how]),
    options,
  );
  expect([asked, pass.outcome?.result]).toEqual([expected, expected.includes("reconfigure") ? "applied" : undefined]);
  expect(pass).toMatchObject({
    electing: looks.at(-1)[1].remembered,
    startedAt: 0,
    listedAt: -5,
    state: { memory: {} },
  });
});

function failingOver() {
  const lostPrimary = { name: "mongo-0", term: 1, at: 0 };
  const refusing = { kind: "silent", cause: "refused", detail: "" };
  return given("0:down 1:secondary 2:secondary").from(1).mongod(0, refusing).with({ extras: { lostPrimary } });
}

test("a failover does not wait for the API, nor does the pass after it", async () => {
  const { pass, asked } = await passOver([[failingOver(), REMEMBERED]]);
  expect(asked).toEqual(["watched", "step-up"]);
  const next = await passOver([[failingOver(), REMEMBERED]], { state: pass.state, afresh: true });
  expect(next.asked[0]).toBe("remembered");
});

test("a dry run calls no election", async () => {
  const { pass, asked } = await passOver([[failingOver(), REMEMBERED]], { dryRun: true });
  expect([pass.plan.proposal.step.change.kind, asked]).toEqual(["failover", ["watched"]]);
});

test.each([
  [undefined, false],
  [{ askAt: 1, restingAt: "outline" }, false],
  [{ askAt: 0 }, true],
])("standing by with %j, the other sidecars are asked: %s", async (standBy, ask) => {
  const { requests } = await passOver([[given(THREE).from(1), LISTED]], { state: { ...BLANK_STATE, standBy } });
  expect(requests[0].standBy).toEqual({ restingAt: standBy?.restingAt, ask });
});
