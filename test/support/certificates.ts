import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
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
