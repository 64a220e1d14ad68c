// The step that makes the local mongod read its certificate, CA file and revocation list again (rotateCertificates).
import { APPLIED } from "../../core/outcome.js";
import { DECLARED_STEP, onlyAsDeclared, refusedAs } from "./declared.js";
import type { StepKind } from "./kind.js";

export interface CertificateReload {
  readonly kind: "reload-certificate";
  /** The fingerprint of the certificate that mongod must serve after the reload. */
  readonly fingerprint: string;
  readonly trust: string;
  /**
   * True when the certificate that mongod serves now fails verification, as after it has expired. The reload is then sent over a
   * connection that does not verify it.
   */
  readonly unverified: boolean;
}

export const reloadCertificate: StepKind<CertificateReload> = {
  ...DECLARED_STEP,
  precondition: "serves",
  effects: ({ trust }, { result }) => (result === "applied" ? { trust } : {}),
  violations: ({ fingerprint }, circumstances) =>
    onlyAsDeclared(circumstances, ({ certificate }) => certificate?.inFile.fingerprint === fingerprint),
  async send({ fingerprint, unverified }, { target }) {
    const outcome = await refusedAs("certificate-not-loaded", target.reloadCertificate(unverified));
    if (outcome.result !== "applied") return outcome;
    const served = await target.certificate();
    if (!served) return { result: "uncertain", detail: "the certificate could not be read back" };
    if (served.fingerprint === fingerprint) return APPLIED;
    const detail =
      "mongod read its files again, and still serves another certificate. Point --tlsCertificateKeyFile at the mounted Secret, " +
      "not at a copy or a subPath; or restart the pod.";
    return { result: "refused", reason: "certificate-not-loaded", detail };
  },
};
