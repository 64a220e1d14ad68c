import { expect, test } from "vitest";
import { explore, play } from "./histories.js";
import { World } from "./world.js";

const SEEDS = Array.from({ length: 20 }, (_, seed) => seed);
const kinds = (world, from = 30) => world.promises.changes.filter(({ at }) => at > from).map(({ kind }) => kind);

test("2,000 seeded histories keep the promises, and most end converged", () => {
  const ends = explore(1, 2000);
  expect(ends.converged + ends["needs-recover"]).toBe(2000);
  expect(ends.converged).toBeGreaterThan(1500);
});

// oxfmt-ignore
test.each([
  ["B1: a rollout", {}, [["rollout", 0, 0]], "converged", []],
  ["B2: a rollout with IP names", { dns: false }, [["rollout", 0, 0]], "converged", ["rename", "rename", "rename"]],
  ["B10: scale to 0 and back", {}, [["scale", 0, 20], ["scale", 3, 0]], "converged", []],
  ["B9: two of three lost", { revive: false }, [["killNode", 1, 0], ["killNode", 2, 0]], "needs-recover", []],
  ["B13: scale to 1 with no hook while pod 0 is cut off", { hook: false }, [["partition", 1, 15], ["scale", 1, 60]], "needs-recover", []],
])("%s", (_name, setup, faults, end, changes) => {
  for (const seed of SEEDS) {
    const played = play({ setup: { ...setup, seed }, faults });
    expect([played.end, kinds(played.world)]).toEqual([end, changes]);
  }
});

test.each([0, 1, 2])(
  "B4: an ordered scale-down with no hook and no StatefulSet ends writable (primary on pod %i)",
  (ordinal) => {
    for (const seed of SEEDS) {
      const world = new World({ seed, ordered: true, hook: false, listOnly: true, quiesce: 10 }).run(30);
      if (ordinal > 0) world.mongo.stepDown(world.primary, world.mongo.servers[ordinal], 0);
      expect(world.run(5).primary.index).toBe(ordinal);
      expect(world.inflict("scale", 1).settle()).toBe("converged");
    }
  },
);

test.each([true, false])(
  "B12: scale to 1 and back with the old disks while pod 0 is unreachable (hook: %s)",
  (hook) => {
    for (const seed of SEEDS) {
      const { world, end } = play({
        setup: { seed, hook, listOnly: !hook },
        faults: [
          ["scale", 1, 60],
          ["partition", 1, 0],
          ["scale", 3, 60],
        ],
      });
      expect(end).toBe("converged");
      expect(kinds(world)).not.toContain("force");
    }
  },
);

test.each([9, 3])("B11: one member of %i is up and down in turn for an hour, and changes die away", (replicas) => {
  const world = new World({ replicas }).run(60);
  // Down for longer than the simulator's window for a dead member, and then up for as long.
  for (let minute = 0; minute < 60; minute++) world.inflict("crash", replicas === 9 ? 29 : 28).run(60);
  expect(kinds(world, 60).length).toBeGreaterThan(0);
  expect(kinds(world, 900)).toEqual([]);
});

test("a member removed in mid-sync, whose peers then move, is admitted again", () => {
  const setup = { seed: 0, replicas: 2, dns: false, hook: false, listOnly: true };
  expect(
    play({
      setup,
      calmSeconds: 8,
      faults: [
        ["partition", 1, 19],
        ["restart", 0, 4],
      ],
    }).end,
  ).toBe("converged");
});

test("two configurations of one version, from successive primaries, do not block a change of addresses", () => {
  const faults = [
    ["addForeign", 0, 16],
    ["crash", 39, 0],
    ["restartSidecar", 0, 9],
    ["restartAll", 0, 0],
  ];
  const { world, end } = play({ setup: { seed: 1_715_484_002, dns: false, hook: false }, faults });
  expect([end, kinds(world)]).toEqual(["converged", expect.arrayContaining(["force"])]);
});

test("a member demoted by one primary, and retired by the next, still waits when it returns", () => {
  const setup = { seed: 171_230_260, replicas: 4, dns: false, ordered: true, hook: false, listOnly: true };
  const faults = [
    ["killNode", 7, 1],
    ["wipe", 0, 10],
    ["crash", 44, 2],
    ["restart", 39, 1],
  ];
  expect(play({ setup, faults }).end).toBe("converged");
});
