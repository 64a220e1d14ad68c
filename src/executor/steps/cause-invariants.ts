// The invariants of replSetStepUp that depend on the election's cause: a crash, a silent node, a hung disk, or a set without a primary.
import type { Cause } from "../../core/cause.js";
import type { Member } from "../../core/configuration.js";
import { ifKnown } from "../../core/fact.js";
import type { MemberMongod, Position } from "../../core/mongod.js";
import { violatedAmong, covers, holds, isIn, looksLikeIp, mongodsIn, podAt, podNameOf, votersIn } from "./evidence.js";
import type { Circumstances } from "./kind.js";

type Statements = Readonly<Record<string, boolean>>;

/** A healthy primary never goes this long without committing a write while writes are waiting. */
const UNCOMMITTED_MS = 4500;

function areMajority(podNames: readonly string[], { config }: MemberMongod, { cluster }: Circumstances): boolean {
  const voters = votersIn(config.members);
  return voters.filter((voter) => podNames.includes(podNameOf(voter, cluster) ?? "")).length * 2 > voters.length;
}

function forCrash(former: string, { snapshot }: Circumstances): Statements {
  const mongod = snapshot.probes.get(former)?.mongod;
  const unheard = !mongod || mongod.kind === "unauthorized" || (mongod.kind === "silent" && mongod.cause !== "refused");
  return { "silence does not show a crash": !unheard };
}

function forSilentNode(former: string, candidate: MemberMongod, circumstances: Circumstances): Statements {
  const { snapshot, rules } = circumstances;
  const { probes, silentTo, defaultWriteConcern } = snapshot;
  return {
    "silence calls no election, unless a majority gets no handshake":
      probes.get(former)?.mongod.kind === "silent" && areMajority(ifKnown(silentTo) ?? [], candidate, circumstances),
    "a silent primary that may be acknowledging w: 1 writes is replaced only by a person's choice":
      rules.failoverWithW1 === true || (defaultWriteConcern.kind === "known" && defaultWriteConcern.value !== 1),
  };
}

function forHungDisk(former: string, candidate: MemberMongod, circumstances: Circumstances): Statements {
  const { snapshot, target } = circumstances;
  const { local, self, probes, fsyncLocked, journal, workingDisks, abortLimit } = snapshot;
  if (former !== self || !isIn("primary", local)) return { "only the primary's own sidecar judges its disk": false };
  const writesWait = !covers(local.commitPoint, local.position) || (ifKnown(journal)?.writers ?? 0) > 0;
  const backers = (ifKnown(workingDisks) ?? []).filter((name) => {
    const mongod = probes.get(name)?.mongod;
    return name !== self && mongod?.kind === "member" && covers(candidate.position, mongod.position);
  });
  return {
    "a primary is replaced only while writes wait and its commit point stands still":
      writesWait && (local.commitAgeMs ?? 0) >= UNCOMMITTED_MS,
    "a lock that a person took is left alone": ifKnown(fsyncLocked) === false,
    "the candidate and a majority have just written to their disks":
      backers.includes(target) && areMajority(backers, candidate, circumstances),
    "the primary does not abort when it loses the election": ifKnown(abortLimit) === 0,
  };
}

function forNoPrimary(
  { former, forced }: Extract<Cause, { kind: "no-primary" }>,
  { position, config }: MemberMongod,
  { snapshot, cluster }: Circumstances,
): Statements {
  const mongods = mongodsIn(snapshot);
  const writeOf = (name = ""): Position | undefined => {
    const mongod = mongods.get(name);
    const shows = holds(mongod) ? mongod.config.setId === config.setId : mongod?.kind === "unauthorized";
    return shows && mongod && "position" in mongod && mongod.position !== "empty" ? mongod.position : undefined;
  };
  const mayReturn = (voter: Member): boolean =>
    !voter.arbiter &&
    !writeOf(podNameOf(voter, cluster)) &&
    (!looksLikeIp(voter.host) || podAt(voter, cluster)?.terminating === false);
  const voters = votersIn(config.members);
  const lost = snapshot.formerPrimary;
  const isAway = voters.some((voter) => podNameOf(voter, cluster) === lost?.name) && !writeOf(lost?.name);
  const reported = lost?.reports.findLast(({ at }) => lost.how === "silent" || lost.at - at <= 1000);
  return {
    "only a current list of pods shows that no voter can return": !snapshot.remembered,
    "a candidate has the last write that a primary which is away reported":
      !isAway || covers(position, reported?.position ?? position),
    "no voter that could return with newer writes is left out":
      !voters.some(mayReturn) || writeOf(former) !== undefined || (forced === true && config.term === undefined),
    "a candidate has every write that a voter shows": voters.every((voter) =>
      covers(position, writeOf(podNameOf(voter, cluster)) ?? position),
    ),
  };
}

function statementsFor(cause: Cause, candidate: MemberMongod, circumstances: Circumstances): Statements {
  switch (cause.kind) {
    case "crash":
      return forCrash(cause.former, circumstances);
    case "silent-node":
      return forSilentNode(cause.former, candidate, circumstances);
    case "hung-disk":
      return forHungDisk(cause.former, candidate, circumstances);
    case "no-primary":
      return forNoPrimary(cause, candidate, circumstances);
    case "handover":
      return {};
  }
}

export function checkCause(cause: Cause, candidate: MemberMongod, circumstances: Circumstances): string[] {
  const { target, snapshot, cluster, rules } = circumstances;
  const pod = cluster.pods.find(({ name }) => name === target);
  const planned = cause.kind === "handover";
  const mayBePrimary = cause.kind === "hung-disk" ? cause.former : undefined;
  return violatedAmong({
    "fast failover is on": planned || rules.fastFailover,
    "no mongod that answers is primary": [...mongodsIn(snapshot)].every(
      ([name, mongod]) => name === mayBePrimary || !isIn("primary", mongod),
    ),
    "a leaving pod does not stand": planned || (pod?.terminating === false && pod.exclusion !== "retired"),
    ...statementsFor(cause, candidate, circumstances),
  });
}
