// The table of every type of step that the sidecar can take, such as adding a member or calling an election. A type that is not listed
// cannot be planned, and a type without safety rules (invariants) does not compile.
import { setAbortLimit } from "./steps/abort-limit.js";
import { announce } from "./steps/announce.js";
import { endCatchUp } from "./steps/end-catch-up.js";
import { fence, renewFence } from "./steps/fence.js";
import { followWinner, hurryHeartbeats, redirect } from "./steps/follow.js";
import { force, recovery } from "./steps/force.js";
import { handover } from "./steps/handover.js";
import { initiate } from "./steps/initiate.js";
import type { Outcome } from "../core/outcome.js";
import type { Effects, StepKind } from "./steps/kind.js";
import { reconfiguration, type Reconfiguration } from "./steps/reconfigure.js";
import { reloadCertificate } from "./steps/reload-certificate.js";
import { setFeatureVersion } from "./steps/set-feature-version.js";
import { setSettings } from "./steps/set-settings.js";
import { setWriteConcern } from "./steps/set-write-concern.js";
import { stamp } from "./steps/stamp.js";
import { stepUp } from "./steps/step-up.js";
import { unfence } from "./steps/unfence.js";
import { createAdmin, dropUser, putUser, updateAdmin, updateSecret } from "./steps/user.js";

const KINDS = {
  initiate,
  add: reconfiguration,
  remove: reconfiguration,
  promote: reconfiguration,
  demote: reconfiguration,
  rename: reconfiguration,
  update: reconfiguration,
  force,
  recover: recovery,
  handover,
  "set-abort-limit": setAbortLimit,
  "step-up": stepUp,
  "end-catch-up": endCatchUp,
  follow: followWinner,
  "hurry-heartbeats": hurryHeartbeats,
  redirect,
  announce,
  fence,
  "renew-fence": renewFence,
  unfence,
  stamp,
  "create-admin": createAdmin,
  "create-user": putUser,
  "update-user": putUser,
  "drop-user": dropUser,
  "update-admin": updateAdmin,
  "update-secret": updateSecret,
  "set-settings": setSettings,
  "set-write-concern": setWriteConcern,
  "set-feature-version": setFeatureVersion,
  "reload-certificate": reloadCertificate,
};

export type Change = Parameters<(typeof KINDS)[keyof typeof KINDS]["send"]>[0];
export type ChangeOf<Kind extends Change["kind"]> = Change & { readonly kind: Kind };

const STEPS: { readonly [Kind in Change["kind"]]: StepKind<ChangeOf<Kind>> } = KINDS;

export const isKnownKind = ({ kind }: Change): boolean => Object.hasOwn(STEPS, kind);

export const kindOf = ({ kind }: Change): StepKind<Change> => STEPS[kind];

export const isReconfiguration = (change: Change): change is Reconfiguration => STEPS[change.kind] === reconfiguration;

export const effectsOf = (change: Change, outcome: Outcome): Effects => kindOf(change).effects?.(change, outcome) ?? {};
