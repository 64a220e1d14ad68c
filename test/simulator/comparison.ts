// Checks that the sidecars never do worse than MongoDB alone, by replaying a simulated run (a "history") without sidecars: the same
// faults hit the same pods at the same times.
import { assertRule } from "./promises.js";
import { World } from "./world.js";

/**
 * The faults that can be replayed on a set without sidecars. The other faults change the membership, or need a command of the
 * sidecar.
 */
const FACED_ALONE = new Set(
  `restart restartAll rollout crash crashPrimary killNode stopKubelet reviveNodes cordon partition oneWayPartition heal lag
  rejectOne silencePrimary cutOffPrimary hangDisk lockPrimary failTakeover failDns wipe failProbe failPrimaryProbe failLogin apiDown
  silenceWatches restartSidecar killSidecar hangSidecar cutSidecarFromApi blockHttp mendSidecars`.split(/\s+/),
);
/**
 * How long writes must stop before the set with sidecars counts as doing worse than MongoDB alone. This is longer than an election and
 * its catch-up take in the model, so that the luck of one election decides nothing.
 */
const WORSE_FOR = 8000;
/** A set counts as writable while its majority writes are at most this many milliseconds apart. */
const STEADY = 3000;
/** The time allowed for returning members to get their votes back: a heartbeat to be seen, and a reconfiguration for each vote. */
const VOTE_RETURNS_IN = 5000;
/**
 * How long the sets with and without sidecars are still compared after the faults are healed. The comparison ends before the simulated
 * person repairs anything by hand.
 */
const WATCHED_FOR = 25_000;

/**
 * Whether a simulated sequence of faults can be replayed without sidecars. MongoDB alone needs DNS names that outlast a pod, and a set
 * that is already formed.
 */
export const isComparable = ({ setup = {}, forming, faults }) =>
  setup.dns !== false && !forming && faults.every(([name]) => FACED_ALONE.has(name));

const momentAt = (moments, at: number) => moments.findLast((moment) => moment.at <= at) ?? moments[0];

/**
 * For an outage that only the set with sidecars had: explains why the votes that the sidecars took away had not been given back when
 * writes stopped. Undefined if the votes should have been back.
 */
function whyVotesMissing(ours, missing: number, stoppedAt: number) {
  const before = ours.filter(({ at }) => at <= stoppedAt);
  const recent = before.filter(({ at }) => at >= stoppedAt - VOTE_RETURNS_IN);
  const timesLost = (bit: number) =>
    before.filter((moment, index) => before[index - 1]?.voters & bit && !(moment.voters & bit)).length;
  const bits = Array.from({ length: 9 }, (_, index) => 1 << index).filter((bit) => missing & bit);
  if (recent.some(({ fit, primary }) => primary === undefined || (fit & missing) !== missing))
    return "other voters failed while, or just after, those that had lost their votes were away";
  if (recent.some(({ sidecarsWork }) => !sidecarsWork))
    return "the API or a sidecar failed before a vote could be given back";
  const wasRemoved = (bit: number) => before.some(({ members }) => !(members & bit));
  return bits.some((bit) => timesLost(bit) > 1 || wasRemoved(bit))
    ? "other voters failed while a member that was removed, or had lost its vote twice, served its wait"
    : undefined;
}

/**
 * Names the unavoidable reason why the set with sidecars was unwritable while MongoDB alone was writable. Undefined if there is
 * none.
 */
function causeOfLongerOutage(ours, alone, stoppedAt: number, at: number) {
  const [mine, theirs] = [momentAt(ours, at), momentAt(alone, at)];
  const during = (moments) => moments.filter((moment) => moment.at >= stoppedAt && moment.at <= at);
  if (during(ours).some(({ held }) => held))
    return "an emptied voter was held back, where MongoDB alone counts its vote";
  if (during(ours).some((moment) => momentAt(alone, moment.at).running & ~moment.running))
    return "a pod that the hook or a probe had held back was restarted later";
  // A vote that was given in the last second before a fault has not reached the other members, so that vote counts as missing.
  const missing = theirs.voters & ~(momentAt(ours, stoppedAt).voters & momentAt(ours, stoppedAt - 1000).voters);
  if ((mine.emptied | momentAt(ours, stoppedAt - VOTE_RETURNS_IN).emptied) & (missing | (theirs.voters & ~mine.voters)))
    return "an emptied member had lost its vote, where MongoDB alone counts it";
  const differs = ({ at: time, primary }) => primary !== undefined && primary !== momentAt(alone, time).primary;
  const moved =
    mine.voters & ~theirs.voters ? "a vote had moved to another member, and the fault met that one" : undefined;
  if (missing) return whyVotesMissing(ours, missing, stoppedAt) ?? moved;
  if ([momentAt(ours, stoppedAt - 1000), ...during(ours)].some(differs))
    return "a fault met the primary in one run, and a secondary in the other";
  if (during(ours).some((moment) => moment.hung & ~momentAt(alone, moment.at).hung))
    return "a disk fault met a running mongod in one run, and one that was still starting in the other";
  // A vote can also be taken after writes have stopped, and before the fault that keeps them stopped.
  const takenSince = theirs.voters & ~mine.voters;
  return takenSince ? whyVotesMissing(ours, takenSince, at) : undefined;
}

/**
 * Yields each outage in which the set with sidecars took no majority write for WORSE_FOR, while the set without sidecars kept
 * taking writes.
 */
function* outagesOnlyWithSidecars(ours, alone) {
  let [since, reported] = [Infinity, -1];
  for (const { at, writtenAt } of ours) {
    const isWorse = at - writtenAt > STEADY && at - momentAt(alone, at).writtenAt <= STEADY;
    since = isWorse ? Math.min(since, at) : Infinity;
    if (at - since < WORSE_FOR - STEADY || reported === writtenAt) continue;
    reported = writtenAt;
    yield { stoppedAt: writtenAt, at };
  }
}

/**
 * Replays the same faults on a set without sidecars. Returns the explanation of each outage that only the set with sidecars had.
 * Throws if such an outage has no explanation.
 */
export async function compareWithAlone(world: World) {
  const alone = new World({ ...world.setup, withoutSidecars: true, hold: false });
  alone.moments = [];
  alone.formed(world.setup.primary ?? world.setup.seed);
  for (const { at, fault, amount, aim } of world.inflicted) {
    await alone.run((at - alone.mongo.now) / 1000);
    await alone.inflict(fault, amount, aim);
  }
  await alone.run(WATCHED_FOR / 1000);
  const ours = world.moments.filter(({ at }) => at <= alone.mongo.now);
  const kinds = new Set<string>();
  const stepTimes = world.trace
    .filter((line) => /\((applied|uncertain)\)$/.test(line))
    .map((line) => Number.parseFloat(line) * 1000)
    .filter((time) => time >= world.inflicted[0].at);
  const byLuck = (at: number) =>
    stepTimes.some((time) => time <= at)
      ? undefined
      : "no sidecar had taken a step, and MongoDB's own elections went differently";
  // A mongod that aborted after an election that a sidecar called is already checked in `Promises.afterTick`, so only aborts after
  // MongoDB's own elections are compared here.
  if (world.mongo.aborts.filter((cause) => cause === "server").length > alone.mongo.aborts.length)
    kinds.add("a mongod aborted: MongoDB itself deposed a hung primary, which was a secondary in the other run");
  for (const { stoppedAt, at } of outagesOnlyWithSidecars(ours, alone.moments)) {
    const kind = causeOfLongerOutage(ours, alone.moments, stoppedAt, at) ?? byLuck(at);
    assertRule(kind, `Worse than MongoDB alone: no majority write from ${stoppedAt / 1000} s to ${at / 1000} s`);
    kinds.add(`unwritable for longer: ${kind}`);
  }
  return ["compared with MongoDB alone", ...kinds];
}
