// Every kind of step. A change of any other kind cannot be planned, and a kind without invariants does not compile.
import { setAbortLimit } from "./abort-limit.js";
import { announce } from "./announce.js";
import { endCatchUp } from "./end-catch-up.js";
import { fence, renewFence } from "./fence.js";
import { followWinner, hurryHeartbeats } from "./follow.js";
import { force, recovery } from "./force.js";
import { handover } from "./handover.js";
import { initiate } from "./initiate.js";
import type { StepKind } from "./kind.js";
import { reconfiguration, type Reconfiguration } from "./reconfigure.js";
import { redirect } from "./redirect.js";
import { reloadCertificate } from "./reload-certificate.js";
import { setFeatureVersion } from "./set-feature-version.js";
import { setSettings } from "./set-settings.js";
import { setWriteConcern } from "./set-write-concern.js";
import { stamp } from "./stamp.js";
import { stepUp } from "./step-up.js";
import { unfence } from "./unfence.js";
import { createAdmin, putUser } from "./user.js";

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
