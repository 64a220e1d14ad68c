// Tests on real mongods of the checks that the sidecar makes just before it sends replSetReconfig.
import { expect, onTestFinished, test } from "vitest";
import { withhold } from "../../src/core/configuration.js";
import { KubernetesSource } from "../../src/io/kube/source.js";
import { execute } from "../../src/executor/execute.js";
import { withView } from "../../src/identity/view.js";
import { Api } from "../../src/io/kube/api.js";
import { createObserver } from "../../src/runtime/sidecar.js";
import { readSettings } from "../../src/io/settings/settings.js";
import { onPrimary } from "../../src/executor/step.js";
import { runningSet } from "../support/fixture.js";
import { end } from "../support/processes.js";
import { until } from "../support/wait.js";

/**
 * Forms a set of three and kills its sidecars. The test then sends reconfigurations itself, through the same code that pod 0's sidecar
 * would use.
 */
async function setWithoutSidecars() {
  const { bed, pods } = await runningSet(3);
  await Promise.all(pods.map(({ sidecar }) => end(sidecar.process)));
  process.env.KUBECONFIG = bed.env.KUBECONFIG;
  const settings = readSettings(pods[0].sidecar.env);
  const observer = createObserver(settings, new KubernetesSource(new Api({}), settings.discovery));
  onTestFinished(() => observer.close());
  const demoteLast = (observation) => {
    const { members } = observation.local.config;
    const step = onPrimary(observation.view, { kind: "demote", members: members.with(2, withhold(members[2])) });
    return execute(step, observation, settings.policy, observer);
  };
  return { bed, pods, observer, demoteLast };
}

test("the sidecar sends no replSetReconfig if the configuration, the primary or the term has changed since the reconfiguration was planned", async () => {
  const { bed, pods, observer, demoteLast } = await setWithoutSidecars();
  const attemptAfter = async (interference) => {
    await bed.makePrimary(pods[0]);
    const snapshot = await until(async () => {
      const observed = withView((await observer.begin("afresh")).snapshot);
      return observed.local.committed && observed;
    });
    await interference();
    return demoteLast(snapshot);
  };
  const votes = async () => (await bed.config()).members.map((member) => member.votes);

  const edit = () => bed.reconfigure(({ members }) => (members[1].tags.rack = "r1"));
  expect(await attemptAfter(edit)).toEqual({ result: "stale", detail: "the configuration has changed" });
  expect(await attemptAfter(() => bed.makePrimary(pods[1]))).toEqual({
    result: "stale",
    detail: "this mongod is not the writable primary",
  });
  const roundTrip = () => bed.makePrimary(pods[1]).then(() => bed.makePrimary(pods[0]));
  expect(await attemptAfter(roundTrip)).toEqual({ result: "stale", detail: "there has been an election" });
  expect(await votes()).toEqual([1, 1, 1]);

  expect(await attemptAfter(() => {})).toEqual({ result: "applied" });
  expect(await votes()).toEqual([1, 1, 0]);
  expect((await bed.config()).members[1].tags.rack).toBe("r1");
  await bed.assertSafe();
});

test("a reconfiguration takes effect although a member that stays in the set does not answer", async () => {
  const { bed, pods, observer, demoteLast } = await setWithoutSidecars();
  await bed.reconfigure(({ settings }) => (settings.chainingAllowed = false));
  await bed.makePrimary(pods[0]);
  await pods[2].killNode();
  const snapshot = await until(async () => {
    const observed = withView((await observer.begin("afresh")).snapshot);
    return observed.local.committed && observed.local.statuses[2].state === "down" && observed;
  });
  await demoteLast(snapshot);
  const among = pods.slice(0, 2);
  await until(async () => (await bed.config(among)).members[2].votes === 0, 60);
  await bed.assertSafe({ among });
});
