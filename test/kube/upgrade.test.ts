// Tests a rollout from an earlier release of the sidecar to the current code.
import { expect, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { buildRelease, FORMAT_2, FORMAT_3 } from "../support/release.js";
import { until } from "../support/wait.js";

async function rollOutFrom(release: string) {
  const api = new KubeApi();
  // Use the sidecar's default waiting times, so that a slow restart does not cost a member its vote.
  const bed = await testbed({ api, claims: true, env: {} });
  bed.options.main = buildRelease(release, bed.directory);
  const pods = await bed.declare(4);
  for (const [index, pod] of pods.entries()) pod.labels = { "topology.kubernetes.io/zone": `zone-${index % 3}` };
  await bed.form(4);
  await bed.startWriter();
  const before = await bed.config();
  expect(before.members.filter(({ votes }) => votes === 0)).toMatchObject([
    { tags: { sidecarPod: expect.any(String), sidecarPriority: "1", sidecarZone: expect.any(String) } },
  ]);
  const formed = (await bed.allSteps()).length;

  bed.options.main = undefined;
  for (const pod of pods.toReversed()) {
    await pod.delete();
    // Pod 3 gets a new IP while the primary has an old sidecar, and pod 0 while the primary has a new sidecar. The other pods
    // keep their IPs.
    if (pod === pods[3] || pod === pods[0]) pod.moveToNewIp();
    await pod.start();
    await bed.settled(pods);
    // Make the upgraded pod primary, so that for a while a new sidecar manages a set whose other sidecars are old.
    if (pod !== pods[0] && before.members.some(({ votes, tags }) => votes && tags.sidecarPod === pod.name))
      await bed.makePrimary(pod);
    await bed.letSidecarsRun(1);
  }

  const after = await bed.config();
  const withoutHosts = ({ members }) => members.map((member) => ({ ...member, host: "" }));
  expect([after.version, withoutHosts(after)]).toEqual([before.version + 2, withoutHosts(before)]);
  expect((await bed.allSteps()).slice(formed).filter((step) => !step.startsWith("handover"))).toEqual([
    "rename mongo-3",
    "rename mongo-0",
  ]);
  for (const pod of pods)
    expect(await bed.stampOf(pod)).toMatchObject({ pod: pod.name, claims: [{ uid: expect.any(String) }] });
  const { name } = await bed.primary();
  const labelled = async () => (await api.call("GET", "pods?labelSelector=mongo-k8s-sidecar/role=primary")).items;
  await until(async () => (await labelled()).map(({ metadata }) => metadata.name).join() === name);
  await bed.assertSafe();
}

test("a rollout from the sidecar's last release to the current code changes only the members' addresses, in a set with IP hosts, zone tags and a member whose vote the sidecar had taken away", () =>
  rollOutFrom(FORMAT_3));

fullRunTest(
  "a rollout from a release that wrote no identity stamps (each volume's record of its set and member) to the current code gives each volume its stamp",
  () => rollOutFrom(FORMAT_2),
);
