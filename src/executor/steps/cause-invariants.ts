// The safety rules for replSetStepUp that depend on the election's cause: a crash, a node that does not answer, a hung disk, or a set
// without a primary.
import type { Cause } from "../../core/cause.js";
import type { Member } from "../../core/configuration.js";
import { ifKnown } from "../../core/fact.js";
import type { MemberMongod, Position } from "../../core/mongod.js";
import {
  violatedAmong,
  isAtOrAfter,
  hasConfiguration,
  isInState,
  looksLikeIp,
  mongodsIn,
  podAt,
  podNameOf,
  votersIn,
} from "./evidence.js";
import type { InvariantInputs } from "./kind.js";

type Invariants = Readonly<Record<string, boolean>>;

/** A healthy primary never goes this long without committing a write while writes are waiting. */
const UNCOMMITTED_MS = 4500;

function areMajority(podNames: readonly string[], { config }: MemberMongod, { cluster }: InvariantInputs): boolean {
  const voters = votersIn(config.members);
  return voters.filter((voter) => podNames.includes(podNameOf(voter, cluster) ?? "")).length * 2 > voters.length;
}

function crashInvariants(former: string, { snapshot }: InvariantInputs): Invariants {
  const mongod = snapshot.probes.get(former)?.mongod;
  const crashIsUnproven =
    !mongod || mongod.kind === "unauthorized" || (mongod.kind === "silent" && mongod.cause !== "refused");
  return { "a primary's silence does not prove that it has crashed": !crashIsUnproven };
}

function silentNodeInvariants(former: string, candidate: MemberMongod, circumstances: InvariantInputs): Invariants {
  const { snapshot, policy } = circumstances;
  const { probes, silentTo, defaultWriteConcern } = snapshot;
  return {
    "a primary's silence causes no election, unless a majority of voters get no TCP handshake from its node":
      probes.get(former)?.mongod.kind === "silent" && areMajority(ifKnown(silentTo) ?? [], candidate, circumstances),
    "a silent primary that may be acknowledging w: 1 writes is replaced only by a person's choice":
      policy.failoverWithW1 === true || (defaultWriteConcern.kind === "known" && defaultWriteConcern.value !== 1),
  };
}

function hungDiskInvariants(former: string, candidate: MemberMongod, circumstances: InvariantInputs): Invariants {
  const { snapshot, target } = circumstances;
  const { local, self, probes, fsyncLocked, journal, workingDisks, abortLimit } = snapshot;
  if (former !== self || !isInState("primary", local))
    return { "only the primary's own sidecar judges its disk": false };
  const writesWait = !isAtOrAfter(local.commitPoint, local.position) || (ifKnown(journal)?.writers ?? 0) > 0;
  const supportingPods = (ifKnown(workingDisks) ?? []).filter((name) => {
    const mongod = probes.get(name)?.mongod;
    return name !== self && mongod?.kind === "member" && isAtOrAfter(candidate.position, mongod.position);
  });
  return {
    "a primary is replaced only while writes wait and its commit point stands still":
      writesWait && (local.commitAgeMs ?? 0) >= UNCOMMITTED_MS,
    "a primary under a lock from fsyncLock is not replaced": ifKnown(fsyncLocked) === false,
    "the candidate and a majority have just written to their disks":
      supportingPods.includes(target) && areMajority(supportingPods, candidate, circumstances),
    "the old primary does not abort when another member is elected": ifKnown(abortLimit) === 0,
  };
}

function noPrimaryInvariants(
  { former, forced }: Extract<Cause, { kind: "no-primary" }>,
  { position, config }: MemberMongod,
  { snapshot, cluster }: InvariantInputs,
): Invariants {
  const mongods = mongodsIn(snapshot);
  const newestWriteOf = (name = ""): Position | undefined => {
    const mongod = mongods.get(name);
    const isOfThisSet = hasConfiguration(mongod)
      ? mongod.config.setId === config.setId
      : mongod?.kind === "unauthorized";
    return isOfThisSet && mongod && "position" in mongod && mongod.position !== "empty" ? mongod.position : undefined;
  };
  const mayReturn = (voter: Member): boolean =>
    !voter.arbiter &&
    !newestWriteOf(podNameOf(voter, cluster)) &&
    (!looksLikeIp(voter.host) || podAt(voter, cluster)?.terminating === false);
  const voters = votersIn(config.members);
  const lost = snapshot.formerPrimary;
  const isAway = voters.some((voter) => podNameOf(voter, cluster) === lost?.name) && !newestWriteOf(lost?.name);
  const reported = lost?.reports.findLast(({ at }) => lost.how === "silent" || lost.at - at <= 1000);
  return {
    "only a current list of pods shows that no voter can return": !snapshot.usesEarlierPodList,
    "a candidate has the last write that a former primary which is away reported":
      !isAway || isAtOrAfter(position, reported?.position ?? position),
    "no voter that could return with newer writes is left out":
      !voters.some(mayReturn) || newestWriteOf(former) !== undefined || (forced === true && config.term === undefined),
    "a candidate has every write that any voter reports": voters.every((voter) =>
      isAtOrAfter(position, newestWriteOf(podNameOf(voter, cluster)) ?? position),
    ),
  };
}

function invariantsFor(cause: Cause, candidate: MemberMongod, circumstances: InvariantInputs): Invariants {
  switch (cause.kind) {
    case "crash":
      return crashInvariants(cause.former, circumstances);
    case "silent-node":
      return silentNodeInvariants(cause.former, candidate, circumstances);
    case "hung-disk":
      return hungDiskInvariants(cause.former, candidate, circumstances);
    case "no-primary":
      return noPrimaryInvariants(cause, candidate, circumstances);
    case "handover":
      return {};
  }
}

export function checkCause(cause: Cause, candidate: MemberMongod, circumstances: InvariantInputs): string[] {
  const { target, snapshot, cluster, policy } = circumstances;
  const pod = cluster.pods.find(({ name }) => name === target);
  const isHandover = cause.kind === "handover";
  const mayBePrimary = cause.kind === "hung-disk" ? cause.former : undefined;
  return violatedAmong({
    "fast failover is on": isHandover || policy.fastFailover,
    "no mongod that answers is primary": [...mongodsIn(snapshot)].every(
      ([name, mongod]) => name === mayBePrimary || !isInState("primary", mongod),
    ),
    "a leaving pod does not stand for election":
      isHandover || (pod?.terminating === false && pod.exclusion !== "retired"),
    ...invariantsFor(cause, candidate, circumstances),
  });
}
