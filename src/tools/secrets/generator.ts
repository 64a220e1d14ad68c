// Makes passwords, keys and certificates: the part of the Secrets Job that needs randomness, the clock or X.509.
import { createPublicKey, generateKeyPairSync, randomBytes, X509Certificate } from "node:crypto";
import forge from "node-forge";
import type { Generator, CertificateAndKey } from "./plan.js";

const HOUR_MS = 3_600_000;
const LIFETIME_MS = 3650 * 24 * HOUR_MS;
const DNS_NAME = 2;
const { pki, md } = forge;

function issue(commonName: string, key: string, extensions: object[], authority?: CertificateAndKey): string {
  const certificate = pki.createCertificate();
  certificate.publicKey = pki.publicKeyFromPem(createPublicKey(key).export({ type: "spki", format: "pem" }).toString());
  // A first byte of 01 keeps the certificate's serial number positive.
  certificate.serialNumber = `01${randomBytes(15).toString("hex")}`;
  // The certificate is valid from an hour ago, because another node's clock may be behind.
  certificate.validity.notBefore = new Date(Date.now() - HOUR_MS);
  certificate.validity.notAfter = new Date(Date.now() + LIFETIME_MS);
  certificate.setSubject([{ name: "commonName", value: commonName }]);
  const issuer = authority ? pki.certificateFromPem(authority.certificate) : certificate;
  certificate.setIssuer(issuer.subject.attributes);
  // Strict TLS clients require the authority key identifier to equal the issuer's subject key identifier. Libraries compute that
  // identifier in different ways, so it is copied from the issuer's certificate.
  const id = issuer.getExtension("subjectKeyIdentifier") as { subjectKeyIdentifier: string } | null;
  const authorityKeyExtensions = id
    ? [{ name: "authorityKeyIdentifier", keyIdentifier: forge.util.hexToBytes(id.subjectKeyIdentifier) }]
    : [];
  certificate.setExtensions([...extensions, ...authorityKeyExtensions, { name: "subjectKeyIdentifier" }]);
  certificate.sign(pki.privateKeyFromPem(authority?.key ?? key), md.sha256.create());
  return pki.certificateToPem(certificate).replaceAll("\r", "");
}

export const generator: Generator = {
  text: (length) =>
    randomBytes(2 * length)
      .toString("base64")
      .replaceAll(/[+/=]/g, "")
      .slice(0, length),
  key: () =>
    generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" }).toString(),
  authority: (key) =>
    issue("mongo-ca", key, [
      { name: "basicConstraints", critical: true, cA: true },
      { name: "keyUsage", critical: true, keyCertSign: true, cRLSign: true },
    ]),
  certificate: (commonName, names, key, authority) =>
    issue(
      commonName,
      key,
      [
        { name: "keyUsage", critical: true, digitalSignature: true, keyEncipherment: true },
        // A member presents the same certificate as a client when it connects to another member.
        { name: "extKeyUsage", serverAuth: true, clientAuth: true },
        { name: "subjectAltName", altNames: names.map((value) => ({ type: DNS_NAME, value })) },
      ],
      authority,
    ),
  namesIn: (certificate) =>
    new X509Certificate(certificate).subjectAltName?.split(", ").map((name) => name.replace(/^DNS:/, "")) ?? [],
};
