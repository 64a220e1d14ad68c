// Tests on real mongods of member options, whether they come from pod annotations or were set by hand, and of IPv6 hosts.
import { expect, test } from "vitest";
import { fullRunTest, runningSet, testbed } from "../support/fixture.js";
import { until } from "../support/wait.js";

const options = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`mongo-k8s-sidecar/${name}`, value]));
const memberOf = async (bed, pod) => (await bed.config()).members.find(({ host }) => host === pod.host);

fullRunTest(
  "a delayed member and an arbiter from a second StatefulSet join the set once a person has set a default write concern",
  async () => {
    const { bed, pods } = await runningSet(2);
    const [delayed, arbiter] = await bed.declare(2, "special");
    delayed.annotations = options({ hidden: "true", "delay-seconds": "1", tags: "use=undo" });
    delayed.labels = { "topology.kubernetes.io/zone": "zone-c" };
    arbiter.labels = options({ arbiter: "true" });
    await Promise.all([delayed.start(), arbiter.start()]);

    const primary = await bed.primary();
    await until(async () => (await primary.sidecar.status()).next.reason === "write-concern-needed");
    expect((await primary.run({ getDefaultRWConcern: 1 })).defaultWriteConcernSource).toBe("implicit");
    await primary.run({ setDefaultRWConcern: 1, defaultWriteConcern: { w: "majority" } });
    await bed.settled([...pods, delayed, arbiter], 3);
    expect(await memberOf(bed, delayed)).toMatchObject({
      hidden: true,
      votes: 0,
      secondaryDelaySecs: 1,
      tags: { use: "undo", sidecarZone: "zone-c" },
    });
    expect(await memberOf(bed, arbiter)).toMatchObject({ arbiterOnly: true, votes: 1 });

    await pods[1].publish({ annotations: options({ priority: "0.5" }) });
    await until(async () => (await memberOf(bed, pods[1])).priority === 0.5);
    await pods[1].publish({ annotations: options({ priority: "high" }) });
    await until(async () => (await primary.sidecar.finding(pods[1].name)).reason === "bad-annotation");
    expect((await memberOf(bed, pods[1])).priority).toBe(0.5);
    await bed.assertSafe();
  },
);

fullRunTest(
  "hand-set member options, settings, horizons, an arbiter and a member outside Kubernetes survive a scale-up and a scale-down",
  async () => {
    const { bed, pods } = await runningSet(3);
    const [foreign, arbiter] = [await bed.pod("outside"), await bed.pod("referee")];
    await Promise.all([foreign.startMongod(), arbiter.startMongod()]);
    await (await bed.primary()).run({ setDefaultRWConcern: 1, defaultWriteConcern: { w: "majority" } });
    await bed.reconfigure(({ members }) =>
      members.push({ _id: 20, host: foreign.host, priority: 0, tags: { site: "dr" } }),
    );
    await bed.reconfigure(({ members }) => members.push({ _id: 21, host: arbiter.host, arbiterOnly: true }));
    const all = [...pods, foreign, arbiter];
    await bed.settled(all, 5);
    await bed.reconfigure(({ members, settings }) => {
      Object.assign(members[0], { priority: 4, tags: { ...members[0].tags, rack: "r1" } });
      Object.assign(members[2], { priority: 0, hidden: true });
      for (const member of members) member.horizons = { outside: `db${member._id}.example.com:27017` };
      settings.getLastErrorModes = { rack: { rack: 1 } };
    });
    const { version: _version, term: _term, ...before } = await bed.config();

    const extra = (await bed.declare(4))[3];
    await extra.start();
    await until(async () => (await pods[0].sidecar.finding(extra.name)).reason === "horizons-differ");
    await extra.publish({ annotations: options({ horizons: "outside={pod}.example.com:27017" }) });
    expect((await until(() => memberOf(bed, extra))).horizons).toEqual({ outside: "mongo-3.example.com:27017" });
    await bed.scale(3);
    await bed.settled(all, 5);
    expect(await bed.config()).toEqual({ ...before, version: expect.anything(), term: expect.anything() });
  },
);

test("the hidden, delay and horizons options that a pod's annotations set can be set back to their defaults by annotations", async () => {
  const bed = await testbed();
  const [, second] = await bed.form(2);
  const before = await bed.config();
  const ask = async (all, own) => {
    for (const pod of bed.pods) await pod.publish({ annotations: options({ ...all, ...(pod === second && own) }) });
  };
  await ask({ horizons: "outside={pod}.example.com:27017" }, { hidden: "true", "delay-seconds": "1" });
  await until(async () => (await memberOf(bed, second)).horizons !== undefined);
  await ask({ horizons: "none" }, { hidden: "false", "delay-seconds": "0", priority: "1", votes: "1" });
  await until(async () => expect((await bed.config()).members).toEqual(before.members) ?? true);
});

test("the member of an IPv6-only pod, and of a dual-stack pod, is named by the pod's first IP address", async () => {
  const bed = await testbed({ ip: "::1", mongodArgs: ["--ipv6"] });
  await bed.form(1);
  bed.options.secondIp = "127.0.0.1";
  const pods = await bed.scale(2);
  await bed.settled(pods);
  expect((await bed.config()).members.map(({ host }) => host)).toEqual(pods.map(({ port }) => `[::1]:${port}`));
});
