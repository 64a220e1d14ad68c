// The certificate that a mongod serves, and the command that replaces it.
import type { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect, type ConnectionOptions, type TLSSocket } from "node:tls";
import type { Certificate } from "../core/declared.js";
import { APPLIED, type CertificateReload, type Outcome } from "../core/step.js";
import { within } from "../plumbing/time.js";
import { tlsOptions } from "./access.js";
import type { Connection } from "./connection.js";

const HANDSHAKE_MS = 1000;
const RELOAD_MS = 5000;

export function describeCertificate({
  fingerprint256,
  subject,
  subjectAltName,
  validTo,
}: X509Certificate): Certificate {
  return { fingerprint: fingerprint256, identity: `${subject} ${subjectAltName}`, expiresAt: Date.parse(validTo) };
}

/** By a handshake of its own, which needs no login and accepts a certificate that has expired. */
export async function servedCertificate({ endpoint, access }: Connection): Promise<Certificate | undefined> {
  let socket: TLSSocket | undefined;
  try {
    const options = tlsOptions(access, endpoint.names) as ConnectionOptions;
    const opened = (socket = connect({
      ...options,
      host: endpoint.ip,
      port: endpoint.port,
      rejectUnauthorized: false,
    }));
    opened.on("error", () => undefined);
    await within(HANDSHAKE_MS, () => once(opened, "secureConnect"));
    const certificate = opened.getPeerX509Certificate();
    return certificate && describeCertificate(certificate);
  } catch {
    return undefined;
  } finally {
    socket?.destroySoon();
  }
}

export async function reloadCertificate(connection: Connection, change: CertificateReload): Promise<Outcome> {
  const { tls } = connection.access;
  // This is the pod's own loopback, and the only way to replace a certificate that has expired.
  const lenient =
    change.unverified &&
    tls &&
    connection.with({ ...connection.access, tls: { ...tls, allowInvalidCertificates: true } });
  try {
    await (lenient || connection).run({ rotateCertificates: 1 }, RELOAD_MS);
  } finally {
    if (lenient) lenient.close();
  }
  const served = await servedCertificate(connection);
  if (!served) return { result: "uncertain", detail: "the certificate could not be read back" };
  if (served.fingerprint === change.fingerprint) return APPLIED;
  const detail =
    "mongod read its files again, and still serves another certificate. Point --tlsCertificateKeyFile at the mounted Secret, " +
    "not at a copy or a subPath; or restart the pod.";
  return { result: "refused", reason: "certificate-not-loaded", detail };
}
