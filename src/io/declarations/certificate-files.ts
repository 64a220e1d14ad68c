// The certificate in mongod's file, beside the one that it serves.
import { createHash, X509Certificate } from "node:crypto";
import { lostUsages, type BadDeclaration, type Certificate, type Declared } from "../../core/declared.js";
import { losesClientAuth, readTlsFiles, type Tls } from "../mongo/access.js";
import { describeCertificate } from "../mongo/certificate.js";
import { readSecretFile, showPath } from "../input/text-file.js";
import { messageOf } from "../../core/values.js";

type Reading = Pick<Declared, "certificate" | "faults">;
const NOTHING: Reading = { faults: [] };

function lacking(setting: string, usages: readonly string[], user: string): BadDeclaration {
  const message =
    `The renewed certificate in ${setting} lacks the extended key usage ${usages.join(" and ")}, which the one in use allows, so TLS handshakes would fail. ` +
    `${user} keeps the certificate that it has until it restarts. Before then, issue one with that usage (in cert-manager, usages: [server auth, client auth]).`;
  return { reason: "certificate-not-loaded", message };
}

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

  get #setting(): string {
    return this.path === undefined ? "MONGO_TLS_CERT" : "MONGO_SIDECAR_SERVER_CERT";
  }

  #parse(pem: string): Certificate {
    const setting = this.#setting;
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
    const faults =
      this.tls && losesClientAuth(this.tls, readTlsFiles(this.tls))
        ? [lacking("MONGO_TLS_CERT", ["clientAuth"], "The sidecar")]
        : [];
    const served = await this.served();
    if (!served) return { faults };
    const isMongods = this.path !== undefined || served.identity === inFile.identity;
    const lost = isMongods ? lostUsages(served.usages, inFile.usages) : [];
    // A changed CA waits too, since rotateCertificates loads all the files at once.
    if (lost.length > 0) return { faults: [lacking(this.#setting, lost, "mongod")] };
    const trust = createHash("sha256").update(trusted).digest("hex");
    const reading = isMongods ? { certificate: { served, inFile, trust }, faults } : { faults };
    this.#settled = !isMongods || served.fingerprint === inFile.fingerprint ? { text, reading } : undefined;
    return reading;
  }
}
