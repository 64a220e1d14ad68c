// Tests which renewed certificates are offered to mongod for `rotateCertificates`, and which the sidecar itself goes on to use.
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { CertificateFiles } from "../../../src/io/declarations/certificate-files.js";
import { tlsOptions } from "../../../src/io/mongo/access.js";
import { describeCertificate } from "../../../src/io/mongo/certificate.js";
import { inTurn } from "../../support/fakes.js";

const directory = mkdtempSync(join(tmpdir(), "certificates-"));
afterAll(() => rmSync(directory, { recursive: true }));

/** A self-signed certificate that is valid for two days. `pem` holds the key too. */
function issue({ name = "mongo-0", usages = "serverAuth,clientAuth" } = {}) {
  const files = mkdtempSync(join(directory, "tls-"));
  const [keyPath, path] = [join(files, "key"), join(files, "crt")];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", keyPath];
  const fields = ["-days", "2", "-subj", `/CN=${name}`, "-addext", `extendedKeyUsage=${usages}`];
  execFileSync("openssl", ["req", "-x509", ...key, ...fields, "-out", path], { stdio: "pipe" });
  const certificate = readFileSync(path, "utf8");
  const described = describeCertificate(new X509Certificate(certificate));
  return { path, pem: readFileSync(keyPath, "utf8") + certificate, described };
}

const notLoaded = (words: string) => ({
  faults: [{ reason: "certificate-not-loaded", message: expect.stringContaining(words) }],
});

test("the sidecar keeps comparing a renewed certificate file with the certificate that mongod serves, until mongod serves the renewed certificate", async () => {
  const [old, renewed] = [issue(), issue()];
  const serve = inTurn(old.described, renewed.described);
  const files = new CertificateFiles(renewed.path, undefined, async () => serve());
  expect((await files.read()).certificate).toMatchObject({ served: old.described, inFile: renewed.described });
  expect((await files.read()).certificate).toMatchObject({ served: renewed.described });
});

test("a renewed certificate that has lost the usage clientAuth is reported, and mongod is not told to load it with rotateCertificates", async () => {
  const files = new CertificateFiles(issue({ usages: "serverAuth" }).path, undefined, async () => issue().described);
  expect(await files.read()).toEqual(notLoaded("lacks the extended key usage clientAuth"));
});

test.each([
  ["has expired", 3],
  ["is not valid yet", -1],
])(
  "a certificate that %s is reported, and mongod is not told to load it with rotateCertificates",
  async (_name, days) => {
    const [served, renewed] = [issue(), issue()];
    const realNow = Date.now;
    Date.now = () => realNow() + days * 86_400_000;
    try {
      const files = new CertificateFiles(renewed.path, undefined, async () => served.described);
      expect(await files.read()).toEqual(notLoaded("is valid only from"));
    } finally {
      Date.now = realNow;
    }
  },
);

test("the sidecar's own client certificate causes no rotateCertificates if mongod serves a certificate for different names", async () => {
  const { pem } = issue({ name: "sidecar" });
  const files = new CertificateFiles(undefined, { cert: () => pem }, async () => issue().described);
  expect(await files.read()).toEqual({ faults: [] });
});

test.each([
  ["is damaged", () => "not a certificate"],
  ["has lost the usage clientAuth", () => issue({ usages: "serverAuth" }).pem],
])("the sidecar keeps connecting with its old certificate if the renewed certificate %s", (_name, renew) => {
  const { pem } = issue();
  const access = { tls: { cert: inTurn(pem, renew()) } };
  expect([tlsOptions(access, []).cert, tlsOptions(access, []).cert]).toEqual([pem, pem]);
});
