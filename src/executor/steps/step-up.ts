// The step that asks a secondary to stand for election. No other step sends replSetStepUp.
import type { Cause } from "../../core/cause.js";
import type { Member } from "../../core/configuration.js";
import type { MemberMongod, Mongod } from "../../core/mongod.js";
import { checkCause } from "./cause-invariants.js";
import { violatedAmong, isAtOrAfter, hasStalled, mongodsIn, requireState, podAt, votersIn } from "./evidence.js";
import { QUICK_MS, type InvariantInputs, type StepKind } from "./kind.js";

/** The time limit of replSetStepUp. An election takes tens of milliseconds, but a candidate whose disk hangs never answers. */
const STEP_UP_MS = 1000;

export interface StepUp {
  readonly kind: "step-up";
  readonly cause: Cause;
  /**
   * If true, the candidate gets `replSetFreeze: 0` before replSetStepUp. Set once every candidate has refused to stand, since a freeze
   * may be all that prevents an election.
   */
  readonly unfreeze?: boolean;
}

/**
 * Whether a majority of the voters can safely vote for the candidate. A voter without data is not counted, since it would vote for
 * any candidate. Nor is a voter whose disk writes have stalled, since it cannot record its vote.
 */
function hasMajority(candidate: MemberMongod, { snapshot, cluster }: InvariantInputs): boolean {
  const isOurs = (mongod: Mongod): boolean =>
    mongod.kind !== "member" || mongod.config.setId === candidate.config.setId;
  const mongods = new Map([...mongodsIn(snapshot)].filter(([, mongod]) => isOurs(mongod)));
  const canVoteForCandidate = (voter: Member): boolean => {
    const mongod =
      [...mongods.values()].find(
        (each) => each.kind === "member" && each.statuses.some(({ self, id }) => self && id === voter.id),
      ) ?? mongods.get(podAt(voter, cluster)?.name ?? "");
    if (mongod?.kind !== "member" && !(mongod?.kind === "unauthorized" && mongod.serving)) return false;
    const syncing = mongod.kind === "member" && mongod.initialSync;
    return (
      voter.arbiter || (!syncing && !hasStalled(voter.id, snapshot) && isAtOrAfter(candidate.position, mongod.position))
    );
  };
  const voters = votersIn(candidate.config.members).filter(({ id }) =>
    candidate.statuses.some((status) => status.id === id && !status.uncounted),
  );
  return voters.filter(canVoteForCandidate).length * 2 > voters.length;
}

export const stepUp: StepKind<StepUp> = {
  authority: "any",
  precondition: "state",
  pods: "earlier",
  retry: 300,
  weight: "routine",
  effects: ({ cause }, { result }) => ({
    candidate: result === "uncertain" ? "unanswered" : "answered",
    election: result === "applied" ? { cause: cause.kind, lastWrite: cause.mustHold } : undefined,
  }),
  violations: ({ cause }, circumstances) =>
    requireState("secondary", circumstances, (candidate) => {
      const { position, durable } = candidate;
      return violatedAmong({
        "a candidate has a majority of voters that answer and hold data": hasMajority(candidate, circumstances),
        "a candidate has the last known write": isAtOrAfter(position, cause.mustHold ?? position),
        "a candidate has its writes on disk": isAtOrAfter(durable ?? position, position),
      }).concat(checkCause(cause, candidate, circumstances));
    }),
  async send({ unfreeze }, { target }) {
    if (unfreeze) await target.run({ replSetFreeze: 0 }, QUICK_MS);
    return target.run({ replSetStepUp: 1 }, STEP_UP_MS);
  },
};
