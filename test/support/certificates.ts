import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";

/** A CA in `directory`, which issues certificates as cert-manager lays them out, and in one file for mongod. */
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

/** The fingerprint of the certificate on that local port. */
export async function servedBy(port: number) {
  const socket = connect({ host: "127.0.0.1", port, rejectUnauthorized: false });
  await once(socket, "secureConnect");
  const { fingerprint256 } = socket.getPeerCertificate();
  socket.destroy();
  return fingerprint256;
}

/** Gives each pod a certificate that names only its full name. */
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
    // The paths stay, as those of a mounted Secret do.
    for (const [setting, source] of Object.entries({
      MONGO_TLS_CA: issuer.ca,
      MONGO_TLS_CERT: cert,
      MONGO_TLS_KEY: key,
    })) {
      copyFileSync(source, (pod.env[setting] = `${bed.directory}/${pod.name}-${setting}`));
    }
  }
}
