// Makes CAs and certificates with openssl, and turns on TLS for a testbed's pods.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";

/**
 * Creates a CA in `directory`. Each certificate that it issues comes as separate key and certificate files, and as one PEM file
 * for mongod.
 */
export function authority(directory: string, name: string) {
  const create = (file: string, subject: string, ...args: string[]) => {
    const [key, cert, pem] = ["key", "crt", "pem"].map((extension) => join(directory, `${name}-${file}.${extension}`));
    const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key];
    execFileSync("openssl", ["req", "-x509", ...newKey, "-days", "2", "-subj", subject, "-out", cert, ...args], {
      stdio: "pipe",
    });
    writeFileSync(pem, readFileSync(key, "utf8") + readFileSync(cert, "utf8"));
    return { key, cert, pem };
  };
  const root = create("ca", `/CN=${name}`);
  const issue = (file: string, names: string, organisation = "members") =>
    create(
      file,
      `/O=${organisation}/CN=${file}`,
      "-CA",
      root.cert,
      "-CAkey",
      root.key,
      "-addext",
      "basicConstraints=CA:FALSE",
      "-addext",
      `subjectAltName=${names}`,
    );
  return { ca: root.cert, issue };
}

export const tlsFlags = (pem: string, ca: string) => [
  "--tlsMode",
  "requireTLS",
  "--tlsCertificateKeyFile",
  pem,
  "--tlsCAFile",
  ca,
];

/** The SHA-256 fingerprint of the certificate that is served on a local port. */
export async function servedBy(port: number) {
  const socket = connect({ host: "127.0.0.1", port, rejectUnauthorized: false });
  await once(socket, "secureConnect");
  const { fingerprint256 } = socket.getPeerCertificate();
  socket.destroy();
  return fingerprint256;
}

/** Turns on TLS for each pod's mongod and sidecar, with a certificate that names only the pod's fully qualified DNS name. */
export function certify(bed, pods, issuer, flags = []) {
  const client = issuer.issue("client", "DNS:client");
  bed.options.client = {
    ...bed.options.client,
    tls: true,
    tlsCAFile: issuer.ca,
    tlsCertificateKeyFile: client.pem,
    tlsAllowInvalidHostnames: true,
  };
  for (const pod of pods) {
    const { pem, cert, key } = issuer.issue(pod.name, `DNS:${pod.fullName}`);
    pod.mongodArgs = [...tlsFlags(pem, issuer.ca), ...flags];
    // A new certificate is copied over the old one, so the sidecar's paths stay the same, as those of a mounted Secret do.
    for (const [setting, source] of Object.entries({
      MONGO_TLS_CA: issuer.ca,
      MONGO_TLS_CERT: cert,
      MONGO_TLS_KEY: key,
    })) {
      copyFileSync(source, (pod.env[setting] = `${bed.directory}/${pod.name}-${setting}`));
    }
  }
}
