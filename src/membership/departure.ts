// When a terminating pod's mongod may be stopped: what /prestop and SIGTERM wait for.
import { compareNames, isScaledAway } from "../discovery/names.js";
import { canBePrimary } from "../discovery/options.js";
import { canVote, couldSucceed } from "./handover.js";
import { holdOf } from "./plan.js";
import { readRoster, type Seat } from "./roster.js";
import { except, majorityOf, votersOf } from "./tolerance.js";
import type { Snapshot } from "./types.js";

/** Why this pod should stay a little longer, or undefined when it may go. */
export function reasonToStay(snapshot: Snapshot): string | undefined {
  const { cluster, local, self } = snapshot;
  const unknown =
    local.kind === "locked" ? local.serving : local.kind === "silent" && !["refused", "too-old"].includes(local.cause);
  if (local.kind !== "member" && !unknown) return undefined;
  if (cluster.kind === "unknown") return "the pods cannot be listed";
  const pod = cluster.pods.find(({ name }) => name === self);
  if (!pod?.terminating || holdOf(cluster)) return undefined;
  if (local.kind !== "member") return "its mongod does not say whether it is primary";

  const { seats, outsiders } = readRoster(snapshot, cluster, local.config);
  const own = seats.find(({ status }) => status.self);
  const heirs =
    seats.some(couldSucceed) || outsiders.some(({ exclusion, options }) => !exclusion && canBePrimary(options));
  const primary = seats.find(({ status }) => status.state === "primary");
  const primaryStays = primary !== undefined && primary.pod?.terminating !== true;
  if (!own) return undefined;
  const voters = votersOf(seats);
  // In a scale-down, the pods that come back must be able to elect without those that do not.
  const retired = voters.filter((seat) => seat.ours && isScaledAway(seat.name, cluster));
  if (own.voting && voters.length - retired.length < majorityOf(voters.length)) {
    return retired.includes(own) ? "it is still a member" : "the members that are scaled away still have their votes";
  }
  if (!heirs && !primaryStays) return undefined;

  if (own === primary) return "it is still the primary";
  if (own.ours && pod.exclusion === "retired") return "it is still a member";
  if (!own.voting) return undefined;
  if (!primary) return "its vote may be needed to elect a primary";
  if (voters.length === 2) return own.ours && !own.member.arbiter ? "it is still one of two voters" : undefined;

  // Voters that terminate together go one by one, the last by name first, each counting on those that wait for it.
  const outlasts = (seat: Seat): boolean => !seat.pod?.terminating || compareNames(seat.name, own.name) < 0;
  const staying = except(voters, own).filter((seat) => canVote(seat) && seat.pod?.running !== false && outlasts(seat));
  return staying.length < majorityOf(voters.length) ? "the other voters are not a healthy majority" : undefined;
}
