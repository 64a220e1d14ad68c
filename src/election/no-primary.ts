// The detector for a set that has no primary, and none to wait for: after a force, a failed takeover or a restart of every pod.
import { isIp, parseAddress } from "../core/addresses.js";
import { comparePositions, isPrimary, positionOf, refuses, type Position } from "../core/mongod.js";
import { votersOf } from "../core/quorum.js";
import { mongodOf } from "../core/snapshot.js";
import type { MemberView, ReplicaSetView } from "../core/view.js";
import { holdsOtherSet } from "../identity/admission.js";
import type { Effects } from "../executor/steps/kind.js";
import { ableToStand, emptiedVoters, latestTermIn } from "./candidates.js";
import type { Due } from "./election.js";
import { lastWriteOf } from "./lost-primary.js";

/** For an election that MongoDB has begun to be won. */
const CONTEST_MS = 500;
/** The wait doubles with each term that ends without a primary, up to MongoDB's own timer. */
const LONGEST_CONTEST_MS = 10_000;

export interface Vacancy {
  /** The last member that the local mongod saw as primary, and its term. */
  readonly last?: { readonly name: string; readonly term: number };
  /** This sidecar has forced the configuration since. */
  readonly forced?: boolean;
  /** The term and the configuration in which nobody has been primary since that time. */
  readonly seen?: { readonly moment: string; readonly since: number; readonly firstTerm: number };
  /** The voters that have been seen empty since. */
  readonly emptied?: readonly string[];
}

export const vacancyAfter = (vacancy: Vacancy, { forced }: Effects): Vacancy =>
  forced ? { emptied: vacancy.emptied, forced } : vacancy;

/** Every pass notes them, also one that an election decides. */
export function withEmptied(vacancy: Vacancy, view?: ReplicaSetView): Vacancy {
  const emptied = view && view.snapshot.probes.size > 0 ? emptiedVoters(view, vacancy.emptied) : [];
  return emptied.length > 0 ? { ...vacancy, emptied } : vacancy;
}

/** Its pod comes back at another IP, where its peers do not look for it. */
const cannotReturn = ({ entry, pod, outdated, ours }: MemberView): boolean =>
  ours && isIp(parseAddress(entry.host).name) && (!pod || pod.terminating || outdated);

/** The newest write that the member's mongod shows of this set. */
function writeOf(name: string, { snapshot, config }: ReplicaSetView): Position | undefined {
  const mongod = mongodOf(name, snapshot);
  return holdsOtherSet(mongod, config) ? undefined : positionOf(mongod);
}

/** What shows that waiting would not bring back a member with newer writes. */
function whyNobodyIsAwaited(
  view: ReplicaSetView,
  { last, forced, emptied }: Vacancy,
): { former?: string; forced?: boolean } | undefined {
  const shown = (name: string): Position | undefined => (emptied?.includes(name) ? undefined : writeOf(name, view));
  const voters = votersOf(view.members).filter(({ entry }) => !entry.arbiter);
  if (voters.every((voter) => (shown(voter.name) && !voter.outdated) || cannotReturn(voter))) return {};
  if (forced && view.config.term === undefined) return { forced };
  const wasLast =
    last && shown(last.name)?.term === last.term && voters.every(({ name }) => (shown(name)?.term ?? 0) <= last.term);
  return wasLast ? { former: last.name } : undefined;
}

/** Peers go on showing a deposed primary for a heartbeat, so only a mongod's own word counts against theirs. */
function mayHavePrimary({ members, snapshot }: ReplicaSetView): boolean {
  const mongods = members.map(({ name }) => mongodOf(name, snapshot));
  const isShown = (id: number): boolean =>
    mongods.some((each) => each?.kind === "member" && each.statuses.some((s) => s.id === id && s.state === "primary"));
  if ([snapshot.local, ...[...snapshot.probes.values()].map(({ mongod }) => mongod)].some(isPrimary)) return true;
  return members.some(({ entry }, index) => {
    const mongod = mongods[index];
    if (mongod?.kind === "unauthorized" && !entry.arbiter) return mongod.serving;
    return isShown(entry.id) && (!mongod || (mongod.kind === "silent" && !refuses(mongod)));
  });
}

/** A voter that is away was primary, and is known to have had a later write. */
function isOutdoneByFormer(newest: Position, view: ReplicaSetView): boolean {
  const { formerPrimary } = view.snapshot;
  const [name, lastWrite] = [formerPrimary?.name, formerPrimary && lastWriteOf(formerPrimary)];
  const isAway = votersOf(view.members).some((voter) => voter.name === name && !writeOf(voter.name, view));
  return isAway && lastWrite !== undefined && comparePositions(newest, lastWrite) < 0;
}

function dueWithout(view: ReplicaSetView, vacancy: Vacancy): Due | undefined {
  const proof = whyNobodyIsAwaited(view, vacancy);
  const [mustHold] = view.members
    .flatMap(({ name }) => writeOf(name, view) ?? [])
    .sort((a, b) => comparePositions(b, a));
  if (!proof || !mustHold || isOutdoneByFormer(mustHold, view)) return undefined;
  return {
    cause: { kind: "no-primary", mustHold, ...proof },
    because: "there is no primary, and it has the newest write",
    candidates: ableToStand(view, (position) => comparePositions(position, mustHold) >= 0, vacancy.emptied),
  };
}

export function detectVacancy(
  view: ReplicaSetView,
  previous: Vacancy,
  now: number,
): { vacancy: Vacancy; due?: Due; dueInMs?: number } {
  const { primary, config } = view;
  if (mayHavePrimary(view)) {
    const term = primary?.status.position?.term;
    const isKnown = primary && term !== undefined && primary.mongod?.kind !== "silent";
    return { vacancy: isKnown ? { last: { name: primary.name, term } } : { ...previous, seen: undefined } };
  }
  const term = latestTermIn(view);
  const moment = `${term} ${config.version}`;
  const since = previous.seen?.moment === moment ? previous.seen.since : now;
  const firstTerm = previous.seen?.firstTerm ?? term;
  const vacancy = { ...withEmptied(previous, view), seen: { moment, since, firstTerm } };
  const waitMs = Math.min(CONTEST_MS * 2 ** (term - firstTerm), LONGEST_CONTEST_MS);
  return { vacancy, due: dueWithout(view, vacancy), dueInMs: Math.max(0, since + waitMs - now) };
}
