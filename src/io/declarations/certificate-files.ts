// Compares the certificate in mongod's certificate file with the certificate that mongod serves, to detect a renewal.
import { createHash, X509Certificate } from "node:crypto";
import { lostUsages, type BadDeclaration, type Certificate, type Declared } from "../../core/declared.js";
import { losesClientAuth, readTlsFiles, type Tls } from "../mongo/access.js";
import { describeCertificate } from "../mongo/certificate.js";
import { readSecretFile, showPath } from "../input/text-file.js";
import { messageOf } from "../../core/values.js";

type Reading = Pick<Declared, "certificate" | "faults">;
const NO_CERTIFICATE: Reading = { faults: [] };

function missingUsageFault(setting: string, usages: readonly string[], holder: string): BadDeclaration {
  const message =
    `The renewed certificate in ${setting} lacks the extended key usage ${usages.join(" and ")}, which the one in use allows, so TLS handshakes would fail. ` +
    `${holder} keeps the certificate that it has until it restarts. Before then, issue one with that usage (in cert-manager, usages: [server auth, client auth]).`;
  return { reason: "certificate-not-loaded", message };
}

export class CertificateFiles {
  /** The last result that needed no certificate reload. While the TLS files stay the same, it is reused and mongod is not asked. */
  #cached?: { readonly text: string; readonly reading: Reading };

  /**
   * `path` is MONGO_SIDECAR_SERVER_CERT. Without that setting, the sidecar's own certificate file counts as mongod's file if its
   * certificate has the same subject and alternative names as the certificate that mongod serves.
   */
  constructor(
    private readonly path: string | undefined,
    private readonly tls: Tls | undefined,
    private readonly readServed: () => Promise<Certificate | undefined>,
  ) {}

  async read(): Promise<Reading> {
    try {
      const pem = this.path === undefined ? this.tls?.cert?.() : this.#readServerCertificateFile(this.path);
      return pem === undefined ? NO_CERTIFICATE : await this.#compare(pem);
    } catch (error) {
      const message = `${messageOf(error)} mongod keeps the certificate that it has. Repair the file before mongod restarts.`;
      return { faults: [{ reason: "certificate-not-loaded", message }] };
    }
  }

  #readServerCertificateFile(path: string): string {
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
    if (text === this.#cached?.text) return this.#cached.reading;
    const inFile = this.#parse(pem);
    const faults =
      this.tls && losesClientAuth(this.tls, readTlsFiles(this.tls))
        ? [missingUsageFault("MONGO_TLS_CERT", ["clientAuth"], "The sidecar")]
        : [];
    const served = await this.readServed();
    if (!served) return { faults };
    const isMongodsFile = this.path !== undefined || served.identity === inFile.identity;
    const lost = isMongodsFile ? lostUsages(served.usages, inFile.usages) : [];
    // While the renewed certificate is unusable, mongod is not told to reload, even if the CA has changed too, because `rotateCertificates`
    // loads all the TLS files at once.
    if (lost.length > 0) return { faults: [missingUsageFault(this.#setting, lost, "mongod")] };
    const trust = createHash("sha256").update(trusted).digest("hex");
    const reading = isMongodsFile ? { certificate: { served, inFile, trust }, faults } : { faults };
    this.#cached = !isMongodsFile || served.fingerprint === inFile.fingerprint ? { text, reading } : undefined;
    return reading;
  }
}
