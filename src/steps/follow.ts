// Brings the other voters to a primary that has just been elected. Majority writes wait until they fetch from it.
import { APPLIED } from "../core/outcome.js";
import type { MongodClient } from "../mongo/client.js";
import { broken, onlyOn } from "./evidence.js";
import { QUICK_MS, type StepKind } from "./kind.js";

export interface Follow {
  readonly kind: "follow";
  readonly followers: readonly string[];
  /** The hosts of the members that do not answer. */
  readonly lost: readonly string[];
  readonly primaryHost: string;
  readonly setName: string;
  readonly version: number;
  readonly term: number;
}

async function bring(follower: MongodClient | undefined, change: Follow): Promise<boolean> {
  const { lost, primaryHost, setName, version, term } = change;
  const source = (await follower?.query<{ syncSourceHost?: string }>({ replSetGetStatus: 1 }, QUICK_MS))
    ?.syncSourceHost;
  if (!follower || source === undefined || (source !== "" && !lost.includes(source))) return false;
  // One without a source waits for a heartbeat to show the new primary ahead of it. Word of a newer configuration brings that
  // heartbeat forward. One that waits on a dead node would call it a second time.
  const command =
    source === ""
      ? { replSetHeartbeat: setName, configVersion: version + 1, configTerm: term, term, from: primaryHost }
      : { replSetSyncFrom: primaryHost };
  return (await follower.run(command, QUICK_MS)).result === "applied";
}

export const followWinner: StepKind<Follow> = {
  authority: "any",
  precondition: "state",
  pods: "remembered",
  retry: Infinity,
  weight: "routine",
  violations: ({ primaryHost, term }, circumstances) =>
    onlyOn("primary", circumstances, (winner) => {
      const own = winner.config.members.find(({ id }) => winner.statuses.some((each) => each.self && each.id === id));
      return broken({
        "members are sent to the primary, in its term": own?.host === primaryHost && term === winner.term,
      });
    }),
  async send(change, { reach }) {
    const brought = await Promise.all(change.followers.map((name) => bring(reach(name), change)));
    return brought.includes(true) ? APPLIED : { result: "unneeded" };
  },
};
