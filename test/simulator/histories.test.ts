// Plays hand-picked sequences of faults ("histories") in the simulator, on several seeds or on one fixed seed.
import { expect, test } from "vitest";
import { play } from "./histories.js";
import { diskOf } from "./promises.js";
import { World } from "./world.js";

const SEEDS = Array.from({ length: 8 }, (_, seed) => seed);
const changesIn = ({ promises }, from = 0) => promises.changes.filter(({ at }) => at > from * 1000);
const SCALED_AWAY = "a majority was scaled away, wiped or is not running";
const ORIGINAL = { ordered: true, hook: false, listOnly: true, quiesce: 10 };

// Each row has the test's name, the setup, the faults, and the state in which the simulated set must end. Where the numbers are fixed,
// the row also has the expected counts of plain and of forced reconfigurations.
const HISTORIES: [string, object, unknown[], string, number?, number?][] = [
  ["a rollout with DNS names makes no reconfiguration", {}, [["rollout", 0, 0]], "converged", 0, 0],
  [
    "a rollout of three members named by IP makes three reconfigurations, none of them forced",
    { dns: false },
    [["rollout", 0, 0]],
    "converged",
    3,
    0,
  ],
  [
    "scaling to zero and back with DNS names makes no reconfiguration",
    {},
    [
      ["scale", 0, 20],
      ["scale", 3, 0],
    ],
    "converged",
    0,
    0,
  ],
  [
    "when every pod of a set named by IP restarts, one forced reconfiguration repairs the set",
    { dns: false },
    [
      ["scale", 0, 20],
      ["scale", 3, 0],
    ],
    "converged",
    0,
    1,
  ],
  [
    "when two of three nodes are lost for good, the sidecars force no reconfiguration to drop those members",
    { revive: false },
    [
      ["killNode", 1, 0],
      ["killNode", 2, 0],
    ],
    "a majority was lost with its nodes",
    0,
    0,
  ],
  [
    "scaling to one pod while pod 0 is cut off causes no forced reconfiguration",
    { hook: false },
    [
      ["partition", 1, 15],
      ["scale", 1, 60],
    ],
    SCALED_AWAY,
    undefined,
    0,
  ],
  [
    "an ordered scale-down to one pod without the preStop hook leaves a writable set",
    ORIGINAL,
    [["scale", 1, 0]],
    "converged",
    undefined,
    0,
  ],
  [
    "a scale-down to one pod leaves a writable set although pod 0 restarts meanwhile",
    {},
    [
      ["scale", 1, 0],
      ["restart", 0, 0],
    ],
    "converged",
    2,
    0,
  ],
  [
    "a scale-down to one pod leaves a writable set although the sidecars' Kubernetes watches have silently died",
    { replicas: 2 },
    [
      ["silenceWatches", 0, 1],
      ["scale", 1, 0],
    ],
    "converged",
    1,
    0,
  ],
  [
    "scaled-away pods that return on their old volumes while pod 0 is cut off cause no forced reconfiguration",
    {},
    [
      ["scale", 1, 60],
      ["partition", 1, 0],
      ["scale", 3, 60],
    ],
    "converged",
    undefined,
    0,
  ],
  [
    "pod 0, returning alone with a new volume, waits for the other pods and starts no second set",
    {},
    [
      ["replaceFirstVolume", 0, 30],
      ["scale", 3, 0],
    ],
    "converged",
    undefined,
    0,
  ],
];

test.each(HISTORIES)("%s", async (_name, setup, faults, end, plain, forced) => {
  for (const seed of SEEDS) {
    const played = await play({ setup: { ...setup, seed }, faults });
    const count = (wasForced) => changesIn(played.world).filter((change) => change.forced === wasForced).length;
    expect([played.end, count(false), count(true)]).toEqual([end, plain ?? count(false), forced ?? count(true)]);
  }
});

test.each([9, 3])(
  "when one member of %i goes down and up for half an hour, reconfigurations stop within the first 15 minutes",
  async (replicas) => {
    // The member is down for longer than the time after which the sidecar removes it (`deadMs`), and then up for about as long.
    const crash = ["crash", replicas === 9 ? 29 : 28, 60];
    const { world } = await play({ setup: { replicas, primary: 0 }, faults: Array.from({ length: 30 }, () => crash) });
    expect(changesIn(world).length).toBeGreaterThan(0);
    expect(changesIn(world, 900).filter(({ at }) => at < 1_800_000)).toEqual([]);
  },
);

test("a forced configuration that never reached the other members does not later override a newer forced configuration", async () => {
  const faults = [
    ["restartAll", 0, 1],
    ["setByHand", 0, 2],
    ["restart", 1, 6],
    ["crash", 27, 27],
    ["addForeign", 0, 2],
    ["restart", 1, 1],
  ];
  const { end } = await play({ setup: { seed: 1_687_761_542, dns: false, ordered: true, hook: false }, faults });
  expect(end).toBe("converged");
});

test("a primary that is scaled away steps down only once its successor has the configuration from which the other scaled-away members were removed", async () => {
  const faults = [
    ["scale", 1, 0],
    ["restart", 0, 0],
  ];
  const { end } = await play({ setup: { seed: 193_827_665, dns: false, ordered: false }, faults });
  expect(end).toBe("converged");
});

test("a scale-down from five pods to one, during which pod 0 restarts, finishes within the grace period", async () => {
  const faults = [
    ["scale", 1, 0.25],
    ["restart", 0, 1],
  ];
  const { end } = await play({ setup: { seed: 363_355_977, replicas: 5, dns: false }, faults });
  expect(end).toBe("converged");
});

const ARBITER = { arbiter: true };

test.each([
  ["three members", {}],
  ["five members", { replicas: 5 }],
  ["members named by IP", { dns: false }],
  ["an arbiter", ARBITER],
])(
  "in a set with %s, a crashed primary is replaced before the election timeout, although the Kubernetes API is down",
  async (_name, setup) => {
    for (const seed of SEEDS) {
      const world = new World({ ...setup, seed }).formed(0);
      await world.run(1);
      await world.inflict("apiDown", 20);
      await world.inflict("crashPrimary", 59);
      await world.run(world.setup.arbiter ? 2.75 : 2.5);
      expect(world.trace.join()).toMatch(
        /stand for election: the primary, mongo-0, refuses connections. \((applied|stale)/,
      );
      expect(world.mongo.primary).toBeDefined();
    }
  },
);

test.each([
  ["is killed", "killSidecar"],
  ["hangs", "hangSidecar"],
  ["loses the Kubernetes API", "cutSidecarFromApi"],
])("after the primary's sidecar %s, another sidecar adds new pods and removes a dead member", async (_name, fault) => {
  const faults = [
    [fault, 0, 1],
    ["scale", 5, 30],
    ["killNode", 1, 60],
  ];
  const { world, end } = await play({ setup: { primary: 0, revive: false }, faults });
  expect([end, world.kubernetes.pods[0].sidecarFault !== undefined]).toEqual(["converged", true]);
  expect(world.mongo.primary.config.members.map(diskOf).sort()).toEqual([0, 2, 3, 4]);
});

test("in a set with an arbiter and MONGO_SIDECAR_ONE_COPY_WRITES=true, majority writes resume although the secondary's node never returns", async () => {
  const { end } = await play({
    setup: { ...ARBITER, acceptsLoss: true, primary: 0, revive: false },
    faults: [["killNode", 1, 0]],
  });
  expect(end).toBe("converged");
});

test("a rollout costs one election, or two if the primary's pod is the first to restart", async () => {
  for (const [primary, elections] of [1, 1, 2].entries()) {
    const { world } = await play({ setup: { primary }, faults: [["rollout", 0, 0]] });
    expect(world.mongo.primary.term - 1).toBe(elections);
  }
});

test("a crashed secondary does not lose its vote while a firewall stops the arbiter from reaching the primary, since the arbiter could not learn of the change", async () => {
  const faults = [
    ["rejectOne", 2, 5],
    ["crash", 28, 20],
  ];
  const { world } = await play({ setup: { ...ARBITER, primary: 0 }, faults });
  expect(changesIn(world).filter(({ at }) => at < 30_000)).toEqual([]);
});

test("when a removed member's pod returns under a new Service name, its outdated volume is not mistaken for that of the set's only remaining member, which was scaled away", async () => {
  const setup = {
    seed: 1525081254,
    replicas: 3,
    dns: true,
    ordered: true,
    hook: false,
    listOnly: false,
    quiesce: 3,
    revive: true,
  };
  const faults = [
    ["scale", 4, 4],
    ["restartAll", 0, 20],
    ["crash", 20, 0],
    ["renameService", 33, 0],
    ["cordon", 8, 15],
    ["scale", 1, 7],
  ];
  const { world, end } = await play({ setup, faults });
  // Pod 0's member is removed at 53 s and added again at 60 s, so no reconfiguration may be forced before then.
  expect(changesIn(world).filter(({ forced, at }) => forced && at < 61_000)).toEqual([]);
  expect(end).toBe("converged");
});

test("after the headless Service is renamed, the sidecars call no election in which a running voter could not vote because its host is still its old DNS name", async () => {
  const setup = { seed: 1547091849, replicas: 3, dns: true, ordered: false, hook: true, standalone: 1, quiesce: 10 };
  const faults = [
    ["switchover", 0, 11],
    ["renameService", 33, 0.25],
    ["cutOffPrimary", 15, 9],
    ["cutSidecarFromApi", 0, 16],
    ["wipe", 29, 5],
    ["restartAll", 0, 15],
  ];
  expect((await play({ setup, forming: 3, faults })).end).toBe("converged");
});

test.each([
  [
    "holds the same member id in another replica set",
    { setup: { seed: 4533940, dns: true, listOnly: true, standalone: 1 }, forming: 8 },
    [
      ["eagerFirstPod", 0, 0],
      ["restart", 1, 0],
    ],
  ],
  [
    "is the primary of another replica set",
    { setup: { seed: 358955960, dns: false, listOnly: true }, forming: 8 },
    [
      ["eagerFirstPod", 0, 1],
      ["partition", 0, 2],
      ["partition", 0, 1],
      ["recover", 10, 1],
      ["crash", 0, 0],
    ],
  ],
])(
  "the sidecar plans no election that its own safety checker then refuses, when one of the pods %s",
  async (_name, { setup, forming }, faults) => {
    const common = { replicas: 3, ordered: false, hook: false, quiesce: 3 };
    expect((await play({ setup: { ...common, ...setup }, forming, faults })).end).toBe("converged");
  },
);

test("after a forced reconfiguration, no sidecar calls an election while the last primary is away with later writes", async () => {
  const setup = { seed: 1455501646, replicas: 3, dns: false, ordered: false, hook: false, quiesce: 10 };
  const faults = [
    ["scale", 3, 0],
    ["crashBesideLag", 26, 0],
    ["rollout", 0, 0],
    ["killNode", 22, 17],
  ];
  const { world } = await play({ setup, faults });
  expect(world.trace.filter((line) => parseFloat(line) <= 27).join()).toMatch(/Force the same voters(?!.*Ask mongo-0)/);
});

test("in a forced reconfiguration to new addresses, a voter whose mongod refuses the sidecar's login is treated as not answering, even if its volume claim is new", async () => {
  const setup = { seed: 0, replicas: 3, dns: false, ordered: false, hook: false, quiesce: 3 };
  const faults = [
    ["rollout", 0, 0],
    ["wipe", 0, 0],
    ["failLogin", 51, 0],
  ];
  expect((await play({ setup, faults })).end).toBe("converged");
});

test.each([
  [
    "with two former standalones' volumes and no set, the sidecars wait for a person to choose one volume",
    {
      setup: { seed: 0, replicas: 1, dns: false, hook: false },
      faults: [
        ["addStandalone", 0, 0],
        ["addStandalone", 0, 0],
        ["replaceFirstVolume", 5, 0],
        ["failLogin", 0, 0],
      ],
    },
  ],
  [
    "the simulator does not report a flapping configuration when an election discards a change of a member's host, and the sidecar then repeats that change",
    {
      setup: { seed: 654898558, replicas: 5, dns: false },
      faults: [
        ["recover", 0, 1],
        ["rollout", 0, 11],
        ["switchover", 8, 0],
        ["partition", 0, 0],
      ],
    },
  ],
  [
    "a primary whose disk hangs learns that another primary was elected, and so commits no more writes with the help of a wiped voter that has forgotten that election",
    {
      setup: { seed: 478961078, dns: false, hook: false, standalone: 1 },
      forming: 8,
      faults: [
        ["partition", 0, 8],
        ["hangDisk", 7, 9],
        ["crashBesideLag", 20, 0],
        ["renameService", 31, 0.5],
      ],
    },
  ],
  [
    "a member's writes count as proof that it was the last primary only if it made them as primary, not if it fetched them from a later primary that is now cut off",
    {
      setup: { seed: 23689486, replicas: 9, dns: false, hook: false },
      faults: [
        ["cutOffPrimary", 0, 13],
        ["cutOffPrimary", 51, 10],
        ["rollout", 0, 16],
        ["restartSidecar", 0, 1],
      ],
    },
  ],
])("%s", async (_name, history) => {
  expect((await play(history, true)).end).toBe("converged");
});

test.each([
  [
    "a removed member with an old configuration returns beside an emptied voter",
    {
      setup: {
        seed: 1743136,
        replicas: 3,
        dns: true,
        ordered: false,
        hook: false,
        hold: true,
        listOnly: false,
        stamps: true,
        mayPatch: true,
        quiesce: 3,
        revive: true,
      },
      faults: [
        ["partition", 358, 0],
        ["recover", 0, 16],
        ["restart", 0, 6],
        ["killNode", 17, 0],
        ["wipe", 16, 4],
      ],
    },
  ],
  [
    "a person has set BOOTSTRAP=eager, and an emptied voter cannot reach the others",
    {
      setup: {
        seed: 0,
        replicas: 3,
        dns: true,
        ordered: false,
        hook: false,
        hold: true,
        listOnly: false,
        stamps: true,
        mayPatch: true,
        quiesce: 3,
        revive: true,
      },
      faults: [
        ["partition", 466, 0],
        ["eagerFirstPod", 0, 0],
        ["crashPrimary", 0, 0],
      ],
    },
  ],
  [
    "the only voter is emptied while the members without a vote differ",
    {
      setup: {
        seed: 1212831299,
        replicas: 3,
        dns: true,
        ordered: false,
        hook: false,
        hold: true,
        listOnly: false,
        stamps: false,
        mayPatch: true,
        quiesce: 3,
        revive: true,
      },
      forming: 3,
      faults: [["eagerFirstPod", 0, 0]],
    },
  ],
  [
    "a member's pod has a new name that does not resolve",
    {
      setup: {
        seed: 0,
        replicas: 3,
        dns: true,
        ordered: false,
        hook: false,
        hold: false,
        listOnly: false,
        stamps: true,
        mayPatch: true,
        quiesce: 3,
        revive: true,
      },
      faults: [
        ["restart", 1, 1],
        ["renameService", 3, 3],
        ["silenceWatches", 0, 10],
        ["failDns", 24, 0],
        ["lag", 0, 0],
      ],
    },
  ],
  [
    "the pods of a new set restart while the sidecars' port is blocked",
    {
      setup: {
        seed: 0,
        replicas: 3,
        dns: false,
        ordered: false,
        hook: false,
        hold: true,
        listOnly: false,
        stamps: true,
        mayPatch: true,
        quiesce: 3,
        revive: true,
      },
      forming: 3,
      faults: [
        ["blockHttp", 0, 0],
        ["renameService", 0, 0],
      ],
    },
  ],
])(
  "the set becomes writable again, at worst by following the status's advice, and loses no majority write, when %s",
  async (_name, history) => {
    const { world } = await play(history, true);
    expect([...world.promises.losses]).toEqual([]);
  },
);

test("in a set with an arbiter, a secondary whose disk hangs is not removed while it answers heartbeats, even if the sidecar cannot reach it", async () => {
  const setup = {
    seed: 115084214,
    arbiter: true,
    listOnly: false,
    hook: false,
    hold: false,
    acceptsLoss: true,
    revive: false,
  };
  const { world } = await play({
    setup,
    faults: [
      ["hangDisk", 9, 0],
      ["rejectOne", 4, 23],
      ["switchover", 0, 2],
      ["partition", 2, 0.5],
    ],
  });
  expect(world.trace.join()).not.toMatch(/Remove mongo-1: it has stored nothing/);
});
