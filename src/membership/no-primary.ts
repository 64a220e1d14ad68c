// Without a primary the sidecar waits and reports. It forces only where the voters stay the same.
import type { Cluster } from "../discovery/types.js";
import { observe, remaining, type Decision, type Timekeeping } from "./hysteresis.js";
import { compareConfigurations, comparePositions, ownStatus, type HoldingMongod } from "./mongods.js";
import { planRecover, positionOf } from "./recover.js";
import { readdressed, readRemains, type Remains } from "./survivors.js";
import { majorityOf } from "./tolerance.js";
import type { Force, Proposal, Snapshot, Wait } from "./types.js";

/** The one provable case: the same voters, on the same disks, at new addresses. */
function addressChange(remains: Remains): { step: Force; by: string } | undefined {
  const { config, survivors } = remains;
  const voterIds = config.members.filter(({ votes }) => votes > 0).map(({ id }) => id);
  const majority = majorityOf(voterIds.length);
  const holders = survivors.filter(
    ({ member, mongod, pod, resolves }) =>
      member?.votes &&
      resolves &&
      !pod.terminating &&
      mongod.kind !== "loading" &&
      (member.arbiter || mongod.position !== undefined) &&
      compareConfigurations(mongod.config, config) === 0,
  );
  const seated = survivors.filter(({ mongod }) => voterIds.includes(ownStatus(mongod)?.id ?? -1));
  const [first] = holders;
  if (!first || holders.length < majority || seated.length >= majority) return undefined;
  const members = config.members.map((member) => readdressed(member, remains));
  if (new Set(members.map(({ host }) => host)).size < members.length) return undefined;
  return { step: { kind: "force", members, version: config.version }, by: first.pod.name };
}

/** The first by name among the members with the newest data. */
function newestSurvivor({ survivors }: Remains): string | undefined {
  const placed = survivors.flatMap((survivor) => {
    const position = positionOf(survivor);
    return position && survivor.member ? [{ name: survivor.pod.name, position }] : [];
  });
  return placed.sort((a, b) => comparePositions(b.position, a.position))[0]?.name;
}

function explain(self: string, remains: Remains, overdue: boolean): Wait {
  if (!overdue) return { reason: "no-primary", message: "There is no primary. Waiting for an election." };
  const voters = remains.config.members.filter(({ votes }) => votes > 0).length;
  const answering = remains.survivors.filter(({ member }) => member?.votes).length;
  const unread = remains.survivors
    .filter((each) => !each.member?.arbiter && !positionOf(each))
    .map(({ pod }) => pod.name);
  const caveat =
    unread.length > 0
      ? ` The oplog of ${unread.join(", ")} cannot be read, so what it holds is unknown: the login needs find on local.oplog.rs.`
      : "";
  const advice =
    answering < majorityOf(voters)
      ? "Bring the others back; if they are gone for good"
      : "Check that they can reach each other; if no election follows";
  return {
    reason: "needs-recover",
    message:
      `There is no primary, and ${answering} of ${voters} voters answer from here. ${advice}, ` +
      `run \`mongo-k8s-sidecar recover\` in the sidecar of ${newestSurvivor(remains) ?? self} to see what forcing would lose.${caveat}`,
  };
}

export function planWithoutPrimary(
  snapshot: Snapshot,
  cluster: Cluster,
  local: HoldingMongod,
  context: Timekeeping,
): Decision {
  const { rules, now } = context;
  const { self } = snapshot;
  const remains = readRemains(snapshot, cluster, local);
  const leaderless = `leaderless ${remains.config.version}`;
  const memory = observe(context.memory, "leaderless", remains.witness ? [] : [leaderless], rules, now);
  const decided = (choice: Proposal | Wait): Decision => ({ choice, memory });
  if (remains.witness) {
    return decided({
      reason: "awaiting-admission",
      message: "The set has a primary that this mongod is not following yet.",
    });
  }

  const dueInMs = remaining(memory, leaderless, rules.unhealthyMs);
  const change = rules.recovery === "manual" ? undefined : addressChange(remains);
  if (change?.by === self) {
    const message =
      "Force the same voters at their new addresses: too few find themselves in the configuration to elect.";
    return decided({ step: change.step, reason: "forced-addresses", message, subjects: [self], dueInMs });
  }
  if (change)
    return decided({
      reason: "no-primary",
      message: `There is no primary. The addresses changed, and ${change.by} will rewrite them.`,
    });

  const recovery =
    rules.recovery === "available" && newestSurvivor(remains) === self ? planRecover(self, local, remains) : undefined;
  if (recovery && "step" in recovery && recovery.unconfirmed.length === 0) {
    const dropped = recovery.dropped.map(({ host }) => host).join(", ") || "nobody";
    const message = `Force a configuration that drops ${dropped}, as MONGO_SIDECAR_RECOVERY=available allows. Acknowledged writes may be lost.`;
    return decided({
      step: recovery.step,
      reason: "forced-recovery",
      message,
      subjects: [self],
      dueInMs: remaining(memory, leaderless, rules.deadMs),
    });
  }
  return decided(explain(self, remains, dueInMs === 0));
}
