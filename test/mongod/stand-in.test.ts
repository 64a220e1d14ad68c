// Tests on real mongods of another pod's sidecar standing in for the primary's sidecar while that sidecar is broken.
import { expect, test } from "vitest";
import { inFullRun, runningSet } from "../support/fixture.js";
import { end } from "../support/processes.js";
import { FakeApi } from "../support/fake-api.js";

/** Each fault breaks the pod's sidecar, and returns a function that repairs the sidecar. */
const FAULTS = {
  async dead(pod) {
    await end(pod.sidecar.process);
    return () => pod.restartSidecar();
  },
  async hung({ sidecar }) {
    sidecar.process.kill("SIGSTOP");
    return () => sidecar.process.kill("SIGCONT");
  },
  async "cut off from the API"(pod, bed) {
    const api = new FakeApi();
    pod.env = { KUBECONFIG: bed.file("unreachable", await api.start()) };
    await api.stop();
    await pod.restartSidecar();
    return () => ((pod.env = {}), pod.restartSidecar());
  },
};

test.each(["dead", ...inFullRun("hung", "cut off from the API")])(
  "while the primary's sidecar is %s, another sidecar adds a pod and removes a dead member, and the repaired sidecar undoes neither",
  async (fault) => {
    const { bed, pods } = await runningSet(3, { graceSeconds: 2 });
    const [primary, victim, other] = pods;
    await bed.makePrimary(primary);
    await bed.reconfigure(({ settings }) => (settings.chainingAllowed = false));
    await bed.stopElectionTimer();
    const mend = await FAULTS[fault](primary, bed);

    const added = (await bed.scale(4))[3];
    await bed.settled([...pods, added]);
    // The sidecar of the pod that is about to be killed has been changing the set in place of the primary's sidecar, so a second
    // secondary's sidecar must now take over that job.
    await end(victim.sidecar.process);
    await victim.stopMongod();
    await victim.publish({ terminating: true });
    await bed.settled([primary, other, added]);
    expect(other.sidecar.lines.join()).toContain("stands in for that of mongo-0");

    const config = await bed.config();
    await mend();
    await bed.letSidecarsRun(3);
    expect(await bed.config()).toEqual(config);
    await bed.assertSafe();
  },
);
