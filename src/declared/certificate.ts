// Plans the step that loads a renewed TLS certificate, CA or revocation list into the running mongod.
import type { CertificateState } from "../core/declared.js";
import type { Snapshot } from "../core/snapshot.js";
import { propose, type Proposal } from "../executor/step.js";

export function planReload(state: CertificateState, loadedTrust: string, { self, local }: Snapshot): Proposal[] {
  const { served, inFile, trust } = state;
  const renewed = served.fingerprint !== inFile.fingerprint;
  if (!renewed && trust === loadedTrust) return [];
  const unverified = local.kind === "silent" && local.cause === "tls";
  const change = { kind: "reload-certificate", fingerprint: inFile.fingerprint, trust, unverified } as const;
  const step = { target: self, precondition: { kind: "serves", fingerprint: served.fingerprint }, change } as const;
  const what = renewed
    ? `the renewed certificate ${inFile.fingerprint.slice(0, 11)}`
    : "the changed CA or revocation list";
  return [propose(step, "certificate-renewed", `Load ${what} into ${self}'s mongod.`, [self])];
}
