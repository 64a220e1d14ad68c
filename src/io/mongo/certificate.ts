// Reads the TLS certificate that a mongod serves.
import type { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect, type ConnectionOptions, type TLSSocket } from "node:tls";
import type { Certificate } from "../../core/declared.js";
import { withDeadline } from "../deadline.js";
import { tlsOptions } from "./access.js";
import type { Connection } from "./connection.js";

const HANDSHAKE_MS = 1000;

export function describeCertificate({
  fingerprint256,
  subject,
  subjectAltName,
  validTo,
  keyUsage,
}: X509Certificate): Certificate {
  return {
    fingerprint: fingerprint256,
    identity: `${subject} ${subjectAltName}`,
    expiresAt: Date.parse(validTo),
    usages: keyUsage,
  };
}

/** Reads mongod's certificate through a separate TLS handshake, which needs no login and accepts an expired certificate. */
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
    await withDeadline(HANDSHAKE_MS, () => once(opened, "secureConnect"));
    const certificate = opened.getPeerX509Certificate();
    return certificate && describeCertificate(certificate);
  } catch {
    return undefined;
  } finally {
    socket?.destroySoon();
  }
}
