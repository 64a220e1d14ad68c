// A primary that answers heartbeats but writes nothing. MongoDB's timer never starts for it, so its own sidecar acts.
import { ifKnown } from "../core/fact.js";
import { comparePositions, isPrimary, positionOf, type MemberMongod, type Position } from "../core/mongod.js";
import type { Outcome } from "../core/outcome.js";
import type { Wait } from "../core/reasons.js";
import { ask, type Ask } from "../core/snapshot.js";
import { isPrimaryView, type MemberView, type Observation, type PrimaryView } from "../core/view.js";
import type { Timekeeping } from "../membership/hysteresis.js";
import { offerOf, onPrimary, propose, type Proposal } from "../steps/step.js";
import type { Change } from "../steps/table.js";
import { delayOf, type Attempts } from "./attempts.js";
import { ableToStand, emptiedVoters } from "./backing.js";
import { holdOf, type Turn } from "./turn.js";

/** Longer than a volume is frozen for a snapshot. */
const HUNG_MS = 6000;
/** For the secondaries to fetch what the primary can still send. */
const FETCH_MS = 1000;
/** A journal that has not been flushed for so long shows that the disk is at fault, and not a write that is slow to commit. */
const UNFLUSHED_MS = 3000;
/** An idle primary writes a no-op every 10 s. A mongod that has applied nothing for longer is asked whether it is locked. */
const OVERDUE_MS = 10_500;
/** From this age of the last write on, the next pass is timed to see whether the no-op came. */
const QUIET_MS = 5000;
/** By then a deposed primary has stepped down or aborted. */
const DEPOSED_MS = 3000;

export interface DiskState {
  /** The local primary has had writes beyond this position, and put none of them on disk, since that time. */
  readonly stuck?: { readonly durable: Position; readonly since: number };
  /** The count of its journal's flushes meanwhile, and since when it has had it. */
  readonly flushed?: { readonly count: number; readonly since: number };
  /** The other members' positions, and since when they have had them. */
  readonly fetched?: { readonly positions: string; readonly since: number };
  /** The limit on a step-down that the local mongod had before it was lowered, and when it is put back. */
  readonly lowered?: { readonly seconds: number; readonly until: number };
  readonly problem?: Wait;
}

export function diskAfter(state: DiskState, change: Change, { result }: Outcome, now: number): DiskState {
  if (change.kind === "restore-limit")
    return result === "applied" || result === "refused" ? { ...state, lowered: undefined } : state;
  if (change.kind !== "depose" || change.limitSeconds === undefined) return state;
  const until = result === "applied" || result === "uncertain" ? now + DEPOSED_MS : now;
  return { ...state, lowered: { seconds: change.limitSeconds, until } };
}

const lockedIn = (podName: string): Wait => ({
  reason: "fsync-locked",
  message:
    `${podName}'s mongod is locked by fsyncLock, so it writes nothing. If no backup is running, unlock it, once for each lock: ` +
    `kubectl exec ${podName} -- mongosh --eval 'db.fsyncUnlock()', with your login and TLS options.`,
});

type Tracked = Pick<DiskState, "stuck" | "flushed" | "fetched">;

function track(
  local: MemberMongod,
  { stuck, flushed, fetched }: DiskState,
  count: number | undefined,
  now: number,
): Tracked {
  const { durable, statuses } = local;
  const applied = positionOf(local);
  if (!isPrimary(local) || !durable || !applied || comparePositions(applied, durable) <= 0) return {};
  const positions = JSON.stringify(statuses.map(({ self, position }) => self || position));
  const hasFlushed = flushed !== undefined && count !== undefined && count !== flushed.count;
  const unmoved = stuck && comparePositions(stuck.durable, durable) === 0 && !hasFlushed;
  return {
    stuck: unmoved ? stuck : { durable, since: now },
    flushed: (unmoved && flushed) || (count === undefined ? undefined : { count, since: now }),
    fetched: unmoved && fetched?.positions === positions ? fetched : { positions, since: now },
  };
}

/** Where all the volumes hang together, an election would only abort the primary. */
function hasAllOnDisk({ mongod }: MemberView): boolean {
  const position = positionOf(mongod);
  return mongod?.kind === "member" && !!mongod.durable && !!position && comparePositions(mongod.durable, position) >= 0;
}

/** The hung primary cannot record a vote, so the majority must come from the members whose disks work. */
function planDeposal(view: PrimaryView, stuckMs: number, beyond?: Position): Proposal | undefined {
  const { primary, members, snapshot } = view;
  const others = members.filter((member) => member !== primary && hasAllOnDisk(member));
  const unable = members.filter((member) => !others.includes(member)).map(({ name }) => name);
  const willDo = (position: Position): boolean =>
    (!beyond || comparePositions(position, beyond) > 0) &&
    others.every(({ mongod }) => comparePositions(position, positionOf(mongod) ?? position) >= 0);
  const candidate = ableToStand(view, willDo, [...unable, ...emptiedVoters(view)]).find((each) =>
    others.includes(each),
  );
  if (!candidate) return undefined;
  const step = onPrimary(view, {
    kind: "depose",
    successor: candidate.name,
    limitSeconds: ifKnown(snapshot.stepDownLimit),
  });
  const message = `Ask ${candidate.name} to stand for election: the disk of the primary, ${primary.name}, has taken no write for ${Math.round(stuckMs / 1000)} s.`;
  return propose(step, "failover", message, [primary.name]);
}

function planRestoring({ self, local }: Observation, seconds: number): Proposal | undefined {
  if (local.kind !== "member") return undefined;
  const precondition = { kind: "holds", setId: local.config.setId } as const;
  const message = `Give the mongod of ${self} back its ${seconds} s to step down in.`;
  return propose({ target: self, precondition, change: { kind: "restore-limit", seconds } }, "failover", message, [
    self,
  ]);
}

export function watchingDisk(
  observation: Observation,
  { disk, attempts }: { readonly disk: DiskState; readonly attempts: Attempts },
  { rules, now }: Timekeeping,
): Turn<{ disk: DiskState }> | Ask {
  const { local, self, view } = observation;
  const { lowered } = disk;
  if (local.kind !== "member") return { kind: "turn", keep: { disk: { lowered } } };
  const flushes = ifKnown(observation.flushes);
  const { stuck, flushed, fetched } = track(local, disk, flushes, now);
  const stuckMs = now - (stuck?.since ?? now);
  const { writeAgeMs = 0 } = local;
  const mayBeLocked = stuckMs > 0 || writeAgeMs >= OVERDUE_MS || disk.problem?.reason === "fsync-locked";
  const unasked = ask(observation, { locked: mayBeLocked, flushes: stuckMs > 0 });
  if (unasked) return unasked;

  const locked = ifKnown(observation.locked);
  const hung = locked === false && stuckMs >= HUNG_MS;
  const message = `The disk of the primary, ${self}, takes no writes. Check its volume and its node. To move the role by hand, delete the pod.`;
  const problem = locked ? lockedIn(self) : hung ? ({ reason: "disk-stalled", message } as const) : undefined;
  // The time under a lock says nothing of the disk.
  const turn = {
    kind: "turn",
    keep: { disk: { ...(!locked && { stuck, flushed, fetched }), lowered, problem } },
    lookInMs: writeAgeMs >= QUIET_MS && writeAgeMs < OVERDUE_MS ? OVERDUE_MS - writeAgeMs : undefined,
  } as const;
  const offering = (proposal?: Proposal): Turn<{ disk: DiskState }> =>
    proposal && !(view && holdOf(view.cluster)) && delayOf(proposal, attempts, now) === 0
      ? { ...turn, offer: offerOf(proposal) }
      : { ...turn, lookInMs: FETCH_MS };

  if (lowered) return offering(now >= lowered.until ? planRestoring(observation, lowered.seconds) : undefined);
  // A busy primary nearly always has writes that are not on disk yet, but seldom from an earlier second.
  const isSuspect = stuck && (stuckMs > 0 || stuck.durable.seconds < (positionOf(local)?.seconds ?? 0));
  if (locked || !isSuspect) return turn;
  const unmovedMs = now - (fetched?.since ?? now);
  // Without that proof, a secondary must hold a write that the primary could send and yet not store.
  const beyond = flushes !== undefined && now - (flushed?.since ?? now) >= UNFLUSHED_MS ? undefined : stuck.durable;
  if (!hung || unmovedMs < FETCH_MS || !view || !rules.fastFailover || !isPrimaryView(view) || view.source !== local)
    return offering();
  return (
    ask(observation, { probes: view.cluster.pods, stepDownLimit: true }) ?? offering(planDeposal(view, stuckMs, beyond))
  );
}
