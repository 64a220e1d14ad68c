// Questions about what a mongod said.
import type { Configuration, DetachedMongod, MemberMongod, MemberStatus, Mongod, Position } from "./types.js";

export type HoldingMongod = MemberMongod | DetachedMongod;

export function holdsConfiguration(mongod?: Mongod): mongod is HoldingMongod {
  return mongod?.kind === "member" || mongod?.kind === "outside" || mongod?.kind === "loading";
}

export const configurationOf = (mongod?: Mongod): Configuration | undefined =>
  holdsConfiguration(mongod) ? mongod.config : undefined;

export function ownStatus(mongod?: Mongod): MemberStatus | undefined {
  return mongod?.kind === "member" ? mongod.statuses.find(({ self }) => self) : undefined;
}

/** The host under which the mongod finds itself in its configuration. */
export function ownHost(mongod?: Mongod): string | undefined {
  const id = ownStatus(mongod)?.id;
  return configurationOf(mongod)?.members.find((member) => member.id === id)?.host;
}

export const isPrimary = (mongod?: Mongod): boolean => ownStatus(mongod)?.state === "primary";

export function seesPrimary(mongod?: Mongod): boolean {
  if (mongod?.kind === "locked") return mongod.seesPrimary === true;
  return mongod?.kind === "member" && mongod.statuses.some(({ state }) => state === "primary");
}

/** Shown to hold none of the set's data. False also when that is unknown. */
export function hasEmptyDisk(mongod?: Mongod): boolean {
  if (mongod?.kind === "locked") return mongod.empty === true;
  if (mongod?.kind === "member" && mongod.initialSync) return true;
  return mongod?.kind === "fresh" || (holdsConfiguration(mongod) && mongod.position === "empty");
}

/** PRIMARY, SECONDARY, ARBITER, or waiting to be admitted. */
export function isReady(mongod: Mongod): boolean {
  if (mongod.kind === "locked") return mongod.serving || mongod.setName === undefined;
  if (mongod.kind === "fresh" || mongod.kind === "outside") return true;
  const state = ownStatus(mongod)?.state;
  return state === "primary" || state === "secondary" || state === "arbiter";
}

export function comparePositions(left: Position, right: Position): number {
  return left.term - right.term || left.seconds - right.seconds || left.increment - right.increment;
}

/** The server's order: by term, then version; by version alone when either was forced. */
export function compareConfigurations(left: Configuration, right: Configuration): number {
  const terms = left.term === undefined || right.term === undefined ? 0 : left.term - right.term;
  return terms || left.version - right.version;
}
