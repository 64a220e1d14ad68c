// Everything that needs randomness, the clock or X.509.
import { createPublicKey, generateKeyPairSync, randomBytes, X509Certificate } from "node:crypto";
import forge from "node-forge";
import type { Generator, Pair } from "./plan.js";

const HOUR_MS = 3_600_000;
const LIFETIME_MS = 3650 * 24 * HOUR_MS;
const DNS_NAME = 2;
const { pki, md } = forge;

function issue(commonName: string, key: string, extensions: object[], authority?: Pair): string {
  const certificate = pki.createCertificate();
  certificate.publicKey = pki.publicKeyFromPem(createPublicKey(key).export({ type: "spki", format: "pem" }).toString());
  // The first byte keeps the number positive.
  certificate.serialNumber = `01${randomBytes(15).toString("hex")}`;
  // Another node's clock may be behind.
  certificate.validity.notBefore = new Date(Date.now() - HOUR_MS);
  certificate.validity.notAfter = new Date(Date.now() + LIFETIME_MS);
  certificate.setSubject([{ name: "commonName", value: commonName }]);
  const issuer = authority ? pki.certificateFromPem(authority.certificate) : certificate;
  certificate.setIssuer(issuer.subject.attributes);
  // Strict clients want the issuer's own identifier, which libraries compute in different ways.
  const id = issuer.getExtension("subjectKeyIdentifier") as { subjectKeyIdentifier: string } | null;
  const link = id
    ? [{ name: "authorityKeyIdentifier", keyIdentifier: forge.util.hexToBytes(id.subjectKeyIdentifier) }]
    : [];
  certificate.setExtensions([...extensions, ...link, { name: "subjectKeyIdentifier" }]);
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
        // A member shows the same certificate when it connects to another.
        { name: "extKeyUsage", serverAuth: true, clientAuth: true },
        { name: "subjectAltName", altNames: names.map((value) => ({ type: DNS_NAME, value })) },
      ],
      authority,
    ),
  namesIn: (certificate) =>
    new X509Certificate(certificate).subjectAltName?.split(", ").map((name) => name.replace(/^DNS:/, "")) ?? [],
};
