// The certificate in mongod's file, beside the one that it serves.
import { createHash, X509Certificate } from "node:crypto";
import type { Certificate, Declared } from "../core/declared.js";
import { readTlsFiles, type Tls } from "../mongo/access.js";
import { describeCertificate } from "../mongo/certificate.js";
import { readSecretFile, showPath } from "../plumbing/text-file.js";
import { messageOf } from "../plumbing/values.js";

type Reading = Pick<Declared, "certificate" | "faults">;
const NOTHING: Reading = { faults: [] };

export class CertificateFiles {
  /** While the files stay the same, this is all that there is to say, and mongod is not asked. */
  #settled?: { readonly text: string; readonly reading: Reading };

  /** Without `path`, the sidecar's own certificate counts as mongod's if it has the same names. */
  constructor(
    private readonly path: string | undefined,
    private readonly tls: Tls | undefined,
    private readonly served: () => Promise<Certificate | undefined>,
  ) {}

  async read(): Promise<Reading> {
    try {
      const pem = this.path === undefined ? this.tls?.cert?.() : this.#readOwnFile(this.path);
      return pem === undefined ? NOTHING : await this.#compare(pem);
    } catch (error) {
      const message = `${messageOf(error)} mongod keeps the certificate that it has. Repair the file before mongod restarts.`;
      return { faults: [{ reason: "certificate-not-loaded", message }] };
    }
  }

  #readOwnFile(path: string): string {
    try {
      return readSecretFile(path);
    } catch (error) {
      throw new Error(`MONGO_SIDECAR_SERVER_CERT (${showPath(path)}) cannot be read (${messageOf(error)}).`);
    }
  }

  #parse(pem: string): Certificate {
    const setting = this.path === undefined ? "MONGO_TLS_CERT" : "MONGO_SIDECAR_SERVER_CERT";
    let certificate: X509Certificate;
    try {
      certificate = new X509Certificate(pem);
    } catch (error) {
      throw new Error(`${setting} holds no certificate (${messageOf(error)}).`);
    }
    const { validFrom, validTo } = certificate;
    if (Date.now() < Date.parse(validFrom) || Date.now() > Date.parse(validTo))
      throw new Error(`The certificate in ${setting} is valid only from ${validFrom} to ${validTo}.`);
    return describeCertificate(certificate);
  }

  async #compare(pem: string): Promise<Reading> {
    const trusted = [this.tls?.ca?.(), this.tls?.crl?.()].join();
    const text = [pem, trusted, this.tls?.cert?.(), this.tls?.key?.()].join();
    if (text === this.#settled?.text) return this.#settled.reading;
    const inFile = this.#parse(pem);
    if (this.tls) readTlsFiles(this.tls);
    const served = await this.served();
    if (!served) return NOTHING;
    const isMongods = this.path !== undefined || served.identity === inFile.identity;
    const trust = createHash("sha256").update(trusted).digest("hex");
    const reading = isMongods ? { certificate: { served, inFile, trust }, faults: [] } : NOTHING;
    this.#settled = !isMongods || served.fingerprint === inFile.fingerprint ? { text, reading } : undefined;
    return reading;
  }
}
