// The replSetReconfig executor. Every step passes the checker, then its precondition on the target mongod, and is sent once.
import type { Cluster } from "../core/pod.js";
import type { Rules, Snapshot } from "../core/snapshot.js";
import { APPLIED, type Outcome, type Precondition, type Step } from "../core/step.js";
import type { ClaimMarker, MongodClient, Mongods } from "../mongo/client.js";
import { force } from "../steps/force.js";
import { check } from "./check.js";
import { whyStale } from "./preconditions.js";

export interface Targets {
  readonly mongods: Mongods;
  readonly marker: ClaimMarker;
}

type Reach = (podName: string) => MongodClient | undefined;

async function apply(
  { change, precondition }: Step,
  target: MongodClient,
  reach: Reach,
  marker: ClaimMarker,
): Promise<Outcome> {
  switch (change.kind) {
    case "force":
      return force(change, target, marker);
    case "unfence":
      // A mark that stays has no effect on a mongod that holds the newer configuration.
      await marker.mark(change.claims);
      return change.frozen ? target.send({ kind: "unfreeze" }) : APPLIED;
    case "handover":
      // A member that cannot be reached to be frozen is unlikely to win. An earlier handover may have frozen the successor.
      await Promise.all([
        ...change.freeze.map(async (name) => reach(name)?.send({ kind: "freeze" })),
        reach(change.successor)?.send({ kind: "unfreeze" }),
      ]);
      return target.send({ kind: "step-down", abstainMs: change.abstainMs });
    case "failover":
      if (change.unfreeze) await target.send({ kind: "unfreeze" });
      return target.send({ kind: "step-up" });
    case "redirect": {
      const command = { kind: "change-source", from: change.leavers, to: change.primaryHost } as const;
      const outcomes = await Promise.all(change.followers.map(async (name) => reach(name)?.send(command)));
      return outcomes.some((outcome) => outcome?.result === "applied") ? APPLIED : { result: "unneeded" };
    }
    case "fence":
    case "announce":
    case "initiate":
    case "create-admin":
    case "create-user":
    case "update-user":
    case "set-write-concern":
    case "reload-certificate":
    case "step-up":
    case "end-catch-up":
      return target.send(change);
    case "add":
    case "remove":
    case "promote":
    case "demote":
    case "rename":
    case "update":
    case "set-settings": {
      // The server accepts any larger version, so only the planned version plus one is a compare-and-swap.
      const { version } = precondition as Extract<Precondition, { kind: "primary" }>;
      return target.send({ ...change, kind: "reconfigure", version: version + 1, force: false });
    }
  }
}

/** Never throws, and never retries: after any outcome the caller observes again. */
export async function execute(
  step: Step,
  snapshot: Snapshot,
  rules: Rules,
  { mongods, marker }: Targets,
): Promise<Outcome> {
  const violated = check(step, snapshot, rules);
  if (violated.length > 0) {
    const detail = `It was not done, since it breaks the rule that ${violated.join(", and that ")}.`;
    return { result: "refused", reason: "check-failed", detail };
  }
  const reach: Reach = (podName) => {
    if (podName === snapshot.self) return mongods.local;
    // The checker has seen to it that the pods are known, and that the target has answered.
    const { pods, naming } = snapshot.cluster as Cluster;
    const pod = pods.find(({ name, ips }) => name === podName && ips.length > 0);
    return pod && mongods.peer(pod, naming);
  };
  const target = reach(step.target) as MongodClient;
  const detail = await whyStale(step, target);
  return detail === undefined ? apply(step, target, reach, marker) : { result: "stale", detail };
}
