// The `recover` decision: a forced configuration of the survivors alone. It can lose acknowledged writes.
import { isIp, parseAddress } from "./addresses.js";
import { givenUpIn, MAX_VOTERS, withGivenUp, withVote } from "./members.js";
import { comparePositions, type HoldingMongod } from "./mongods.js";
import { readdressed, type Remains, type Survivor } from "./survivors.js";
import { majorityOf } from "./tolerance.js";
import type { Force, Member, MemberStatus, Position } from "./types.js";

export type Recovery =
  | { readonly refusal: string }
  | {
      readonly step: Force;
      readonly dropped: readonly Member[];
      /** Pods and hosts that would be given up although Kubernetes does not say that they are gone. */
      readonly unconfirmed: readonly string[];
    };

export function positionOf({ mongod }: Survivor): Position | undefined {
  return mongod.position === "empty" ? undefined : mongod.position;
}

/** Members without a pod that answers us, which our mongod can nevertheless reach. */
function reachableStrangers(
  local: HoldingMongod,
  { config, survivors }: Remains,
): { member: Member; status: MemberStatus }[] {
  const statuses = local.kind === "member" ? local.statuses : [];
  return config.members.flatMap((member) => {
    const status = statuses.find(
      ({ id, state }) => id === member.id && ["secondary", "arbiter", "recovering"].includes(state),
    );
    return status && !status.self && !survivors.some((survivor) => survivor.member === member)
      ? [{ member, status }]
      : [];
  });
}

export function planRecover(self: string, local: HoldingMongod, remains: Remains): Recovery {
  const { config, survivors, witness, unheard, owners } = remains;
  if (witness) return { refusal: `A primary is reachable from ${witness}.` };
  const own = survivors.find(({ pod }) => pod.name === self);
  if (!own) return { refusal: `${self} holds none of the set's data, or does not answer at its pod's IP.` };
  if (own.member?.arbiter) return { refusal: `${self} is an arbiter, and holds no data.` };
  const loading = survivors.find(({ mongod }) => mongod.kind === "loading");
  if (loading) return { refusal: `${loading.pod.name} is still starting. Try again in a few seconds.` };

  const strangers = reachableStrangers(local, remains);
  const positions = [
    ...survivors
      .filter(({ member }) => !member?.arbiter)
      .map((each) => ({ name: each.pod.name, position: positionOf(each) })),
    ...strangers
      .filter(({ member }) => !member.arbiter)
      .map(({ member, status }) => ({ name: member.host, position: status.position })),
  ];
  const ownPosition = positionOf(own);
  for (const { name, position } of positions) {
    if (!position || !ownPosition)
      return {
        refusal: `The position of ${ownPosition ? name : self} cannot be read: the login needs find on local.oplog.rs.`,
      };
    if (comparePositions(position, ownPosition) > 0)
      return { refusal: `${name} has newer data than ${self}. Run recover there.` };
  }
  if (!own.member)
    return {
      refusal: `${self} is not a member of the newest configuration (version ${config.version}). Run recover on a member.`,
    };

  const present = [
    ...survivors.flatMap(({ member, mongod }) => (member && mongod.kind === "member" ? [member] : [])),
    ...strangers.map(({ member }) => member),
  ];
  const votes = (members: readonly Member[]): number => members.filter((member) => member.votes > 0).length;
  if (votes(present) >= majorityOf(votes(config.members)) && present.some(({ priority }) => priority > 0)) {
    return { refusal: "A majority of the voters is up, and can elect a primary without force." };
  }

  const kept = config.members.filter(
    (member) => present.includes(member) || survivors.some((each) => each.member === member),
  );
  const members = kept.map((member) => {
    const moved = readdressed(member, remains);
    if (member !== own.member || (member.votes === 0 && votes(kept) >= MAX_VOTERS)) return moved;
    // The newest survivor must be able to win, or an older one would roll it back.
    const voter = withVote(moved);
    return { ...voter, priority: voter.priority || 1, hidden: false, delay: 0 };
  });
  const dropped = config.members.filter((member) => !kept.includes(member));
  const podOf = (member: Member): string | undefined => owners[config.members.indexOf(member)];
  const lost = unheard.filter((name) => !kept.some((member) => podOf(member) === name));
  // Kubernetes cannot speak for a member outside the cluster.
  const foreign = dropped.filter((member) => !podOf(member) && !isIp(parseAddress(member.host).name));
  const foreignIds = kept.filter((member) => !podOf(member)).map(({ id }) => id);
  const givenUp = new Set([...givenUpIn(config.members), ...dropped.flatMap((member) => podOf(member) ?? []), ...lost]);
  return {
    step: { kind: "force", members: withGivenUp(members, [...givenUp], foreignIds), version: config.version },
    dropped,
    unconfirmed: [...lost, ...foreign.map(({ host }) => host)],
  };
}
