// A step-up when there is no primary, and no member that is worth waiting for.
import type { Member } from "../core/configuration.js";
import type { Position } from "../core/mongod.js";
import { broken, covers, holds, looksLikeIp, mongodsIn, onlyOn, podAt, podNameOf, votersIn } from "./evidence.js";
import type { StepKind } from "./kind.js";
import { checkEarlyElection, stepUp } from "./step-up.js";

export interface Elect {
  readonly kind: "elect";
  /** The newest that any member shows. */
  readonly lastWrite: Position;
  /** Why a voter that does not answer is not waited for: the last primary answers, or the configuration has just been forced. */
  readonly former?: string;
  readonly forced?: boolean;
}

export const elect: StepKind<Elect> = {
  ...stepUp,
  pods: undefined,
  retry: "back-off",
  weight: "normal",
  violations: ({ former, forced }, circumstances) =>
    onlyOn("secondary", circumstances, ({ position, config }) => {
      const { snapshot, cluster } = circumstances;
      const mongods = mongodsIn(snapshot);
      const writeOf = (name = ""): Position | undefined => {
        const mongod = mongods.get(name);
        const shows = holds(mongod) ? mongod.config.setId === config.setId : mongod?.kind === "locked";
        return shows && mongod && "position" in mongod && mongod.position !== "empty" ? mongod.position : undefined;
      };
      const mayReturn = (voter: Member): boolean =>
        !voter.arbiter &&
        !writeOf(podNameOf(voter, cluster)) &&
        (!looksLikeIp(voter.host) || podAt(voter, cluster)?.terminating === false);
      const voters = votersIn(config.members);
      const lost = snapshot.formerPrimary;
      const isAway = voters.some((voter) => podNameOf(voter, cluster) === lost?.name) && !writeOf(lost?.name);
      return broken({
        "a candidate has the last known write": !isAway || covers(position, lost?.lastWrite ?? position),
        "no voter that could return with newer writes is left out":
          !voters.some(mayReturn) || writeOf(former) !== undefined || (forced === true && config.term === undefined),
        "a candidate has every write that a voter shows": voters.every((voter) =>
          covers(position, writeOf(podNameOf(voter, cluster)) ?? position),
        ),
      }).concat(checkEarlyElection(circumstances));
    }),
  send: (_change, recipients) => stepUp.send({ kind: "step-up" }, recipients),
};
