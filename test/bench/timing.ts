// Times forming a set, adding a member, replacing a terminating primary, and write pauses in rollouts. Sidecars have default settings.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { KubeApi } from "../support/kube-api.js";
import { Testbed } from "../support/testbed.js";
import { until } from "../support/wait.js";
import { median, report } from "./usage.js";

const POLL_MS = 20;

/** Options for pods in network namespaces of their own. They cannot reach the real Kubernetes API server on loopback, so it is not used. */
export const IN_NETWORK = { api: undefined, dns: false, network: true };

export async function withBed<T>(measure: (bed: Testbed) => Promise<T>, options = {}) {
  const bed = await Testbed.create({
    api: new KubeApi(),
    dns: true,
    env: {},
    quickElections: false,
    sidecarFirst: true,
    ...options,
  });
  try {
    return await measure(bed);
  } finally {
    await bed.close();
  }
}

export async function seconds(task: () => Promise<unknown>) {
  const start = performance.now();
  await task();
  return (performance.now() - start) / 1000;
}

const statusOf = (pod) => pod.run({ replSetGetStatus: 1 });
const formed = (pods) =>
  until(
    async () => {
      const { members, votingMembersCount } = await statusOf(pods[0]);
      return members.length === pods.length && votingMembersCount === Math.min(7, pods.length);
    },
    120,
    POLL_MS,
  );

/** Forms a set with the fewest safe commands: initiates one member, adds the rest without votes, and gives each a vote once SECONDARY. */
async function idealScript([first, ...others]) {
  const reconfigure = (edit) =>
    until(
      async () => {
        const { config } = await first.run({ replSetGetConfig: 1 });
        edit(config.members);
        return first.run({ replSetReconfig: { ...config, version: config.version + 1 } });
      },
      60,
      POLL_MS,
    );
  await first.run({ replSetInitiate: { _id: "rs0", members: [{ _id: 0, host: first.host }] } });
  await reconfigure((members) =>
    members.push(...others.map(({ host }, index) => ({ _id: index + 1, host, votes: 0, priority: 0 }))),
  );
  const voters = [0];
  while (voters.length < Math.min(7, others.length + 1)) {
    const { _id } = await until(
      async () => (await statusOf(first)).members.find((member) => member.state === 2 && !voters.includes(member._id)),
      60,
      POLL_MS,
    );
    await reconfigure((members) => Object.assign(members[_id], { votes: 1, priority: 1 }));
    voters.push(_id);
  }
}

export async function forming(runs: number) {
  for (const size of [3, 9]) {
    const times = { script: [], sidecar: [] };
    for (let run = 0; run < runs; run++) {
      for (const who of ["script", "sidecar"]) {
        await withBed(
          async (bed) => {
            const pods = await bed.declare(size);
            await Promise.all(pods.map((pod) => (who === "script" ? pod.startMongod() : pod.launch())));
            // The processes are given time to start, so that their start-up is not part of the measured time.
            await sleep(2000);
            const form =
              who === "script"
                ? () => idealScript(pods)
                : () => Promise.all(pods.map((pod) => pod.publish({ ready: true })));
            times[who].push(await seconds(() => form().then(() => formed(pods))));
          },
          { claims: true },
        );
      }
    }
    report(`Forming ${size} members, script`, times.script, "s");
    report(`Forming ${size} members, sidecar`, times.sidecar, "s");
    report(`Forming ${size} members, ratio`, [median(times.sidecar) / median(times.script)], "times");
  }
}

export async function adding(runs: number) {
  for (const dns of [true, false]) {
    await withBed(
      async (bed) => {
        const [first] = await bed.form(1);
        const times = [];
        for (let size = 2; size < runs + 2; size++) {
          const pods = await bed.declare(size);
          await pods.at(-1).launch();
          await sleep(2000);
          const added = () => until(async () => (await statusOf(first)).members.length === size, 30, POLL_MS);
          times.push(await seconds(() => pods.at(-1).publish({ ready: true }).then(added)));
          await bed.settled(pods);
        }
        report(`Ready to added, ${dns ? "DNS" : "IP"} names`, times, "s");
      },
      { dns },
    );
  }
}

export async function pauses(runs: number) {
  for (const dns of [true, false]) {
    const found = { rollout: [], changes: [], scale: [] };
    const names = dns ? "DNS names" : "IP names";
    const measure = async (bed: Testbed) => {
      const pods = await bed.form(3);
      const application = bed.startApplication();
      const writable = (since = performance.now()) => until(() => application.hasWrittenSince(since));
      const longestPause = async (task) => {
        await writable();
        const from = performance.now();
        await task();
        await writable();
        assert.deepEqual(await application.missingFrom((await bed.primary()).client), []);
        return application.pauseMs(from) / 1000;
      };
      const { version } = await bed.config();
      found.rollout.push(await longestPause(() => bed.rollout({ newIps: !dns }).then(() => bed.settled(pods))));
      found.changes.push((await bed.config()).version - version);

      await bed.makePrimary(pods[2]);
      await sleep(3000);
      found.scale.push(await longestPause(() => bed.scale(1)));
    };
    // Pods stop as in production: with mongod's default 15 s of quiesce at shutdown, and the example manifests' grace period of 60 s.
    for (let run = 0; run < runs; run++) await withBed(measure, { dns, quiesceMs: 15_000, graceSeconds: 60 });
    report(`Reconfigurations in a rollout, ${names}`, found.changes, "");
    report(`Longest write pause in a rollout, ${names}`, found.rollout, "s");
    report(`Longest write pause scaling 3 to 1, ${names}`, found.scale, "s");
  }
}

export function handover(runs: number) {
  return withBed(async (bed) => {
    const pods = await bed.form(3);
    await bed.startWriter(10);
    const times = [];
    for (let run = 0; run < runs; run++) {
      await sleep(3000);
      const primary = await bed.primary();
      const hellos = () => Promise.all(pods.filter((pod) => pod !== primary).map((pod) => pod.run({ hello: 1 })));
      const elected = () => until(async () => (await hellos()).some((hello) => hello.isWritablePrimary), 30, POLL_MS);
      times.push(await seconds(() => primary.publish({ terminating: true }).then(elected)));
      await primary.delete();
      await primary.start();
      await bed.settled(pods);
    }
    report("Terminating to new primary", times, "s");
  });
}
