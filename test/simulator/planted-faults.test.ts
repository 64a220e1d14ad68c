// The simulator can fail: each known mistake, planted in the planner, is caught in a history that the real one passes.
import { expect, test } from "vitest";
import { plainMember } from "../../src/membership/members.js";
import { plan } from "../../src/membership/plan.js";
import { play } from "./histories.js";

const FRESH = { kind: "fresh", setName: "rs0", configServer: false, collections: 0 };
const hostOf = (name) => `${name}.mongo.db.svc.cluster.local:27017`;
const nameOf = ({ host }) => host.split(".")[0];

/** Takes the step that `mistake` gives, when the real planner has none. */
const stepping = (mistake) => (snapshot, memory, rules, now) => {
  const planned = plan(snapshot, memory, rules, now);
  const step = !planned.proposal && snapshot.cluster.kind === "known" && mistake(snapshot, planned);
  return step ? { ...planned, proposal: { step, subjects: [], message: `the planted ${step.kind}` } } : planned;
};
const forcing = ({ config }, keep) => ({
  kind: "force",
  version: config.version,
  members: config.members.filter(keep),
});

const FAULTS = {
  "adding on pod phase alone": {
    plan: stepping(({ local, cluster }) => {
      const pod =
        local.committed &&
        cluster.pods.find(
          ({ name, running }) => running && !local.config.members.some((member) => nameOf(member) === name),
        );
      return (
        pod && {
          kind: "add",
          members: [
            ...local.config.members,
            { ...plainMember(50, hostOf(pod.name)), votes: 0, priority: 0, tags: { sidecarPriority: "1" } },
          ],
        }
      );
    }),
    history: { setup: { revive: false }, faults: [["killNode", 2, 150]] },
    violation: /Promise 1/,
  },
  "forcing whenever there is no primary": {
    plan: stepping(
      ({ local, self }, { reason }) =>
        reason === "needs-recover" && forcing(local, (member) => nameOf(member) === self),
    ),
    history: { faults: [["partition", 4, 30]] },
    violation: /Promise 2/,
  },
  "treating 94 as fresh": {
    plan: (snapshot, ...rest) => {
      const probes = [...snapshot.probes].map(([name, probe]) => [
        name,
        probe.mongod.kind === "loading" ? { ...probe, mongod: FRESH } : probe,
      ]);
      return plan({ ...snapshot, probes: new Map(probes) }, ...rest);
    },
    history: {
      setup: { hook: false },
      faults: [
        ["wipe", 0, 0],
        ["crash", 1, 0],
        ["crash", 2, 0],
      ],
    },
    violation: /Promise 2: a second set/,
  },
  "letting any pod initiate": {
    plan: stepping(
      ({ local, self }) => local.kind === "fresh" && { kind: "initiate", member: plainMember(0, hostOf(self)) },
    ),
    history: { faults: [] },
    violation: /Promise 2: a second set/,
  },
  "forcing out scaled-away voters whose disks later return": {
    plan: stepping(({ local, cluster }, { reason }) => {
      const wanted = (member) => Number(nameOf(member).split("-")[1]) < cluster.statefulSets[0].replicas;
      return reason === "needs-recover" && !local.config.members.every(wanted) && forcing(local, wanted);
    }),
    history: {
      setup: { hook: false },
      faults: [
        ["apiDown", 6, 0],
        ["scale", 1, 40],
        ["partition", 1, 0],
        ["scale", 3, 30],
      ],
    },
    violation: /Promise 2: an acknowledged write was lost/,
  },
  "no back-off": {
    plan: (snapshot, memory, rules, now) => plan(snapshot, memory, { ...rules, stableMs: 0 }, now),
    history: { faults: [["crash", 29, 60]] },
    violation: /came back without waiting/,
  },
};

test.each(Object.entries(FAULTS))("%s is caught", (_name, { plan: mistaken, history, violation }) => {
  const playAll = (brain) => () => {
    for (let seed = 0; seed < 40; seed++) play({ ...history, setup: { ...history.setup, seed } }, brain);
  };
  expect(playAll(undefined)).not.toThrow();
  // Without the checker, which would stop most of these before they did harm.
  expect(playAll({ plan: mistaken, check: () => [] })).toThrow(violation);
});
