// Measures how soon a changed password file, and a renewed certificate file, take effect in mongod.
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { authority, certify, servedBy, tlsFlags } from "../support/certificates.js";
import { INTERNAL, KEY, rolesOf } from "../support/login.js";
import type { Testbed } from "../support/testbed.js";
import { until } from "../support/wait.js";
import { seconds, withBed } from "./timing.js";
import { report } from "./usage.js";

/**
 * A wait of random length, so that file changes fall at different moments between MongoDB's heartbeats and the sidecar's passes of the
 * reconcile loop.
 */
const rest = () => sleep(5000 + Math.random() * 5000);

export function renewals(runs: number) {
  const measure = async (bed: Testbed) => {
    const pods = await bed.declare(3);
    const issuer = authority(bed.directory, "ours");
    certify(bed, pods, issuer);
    const issue = () =>
      readFileSync(issuer.issue("server", pods.map((pod) => `DNS:${pod.fullName}`).join()).pem, "utf8");
    const path = bed.file("tls-combined.pem", issue());
    for (const pod of pods) pod.mongodArgs = tlsFlags(path, issuer.ca);
    bed.file("password", "first");
    Object.assign(bed.env, {
      MONGO_SIDECAR_KEYFILE: (bed.options.keyFile = bed.file("keyfile", KEY)),
      MONGO_SIDECAR_SERVER_CERT: path,
      MONGO_SIDECAR_USERS_FILE: bed.file("users.yaml", "users: [{ name: app, roles: [read], passwordFile: password }]"),
    });
    await bed.form(3);
    const [term, primary] = [await bed.term(), await bed.primary()];
    const times = { password: [], certificate: [] };
    for (let run = 0; run < runs; run++) {
      await rest();
      bed.file("password", `password ${run}`);
      times.password.push(await seconds(() => until(() => rolesOf(primary, "app", `password ${run}`))));
      await rest();
      const renewed = issue();
      const isServed = async ({ port }) => (await servedBy(port)) === new X509Certificate(renewed).fingerprint256;
      bed.file("tls-combined.pem", renewed);
      times.certificate.push(await seconds(() => Promise.all(pods.map((pod) => until(() => isServed(pod))))));
    }
    report("A changed password works", times.password, "s");
    report("A renewed certificate is served by all three", times.certificate, "s");
    report("Elections meanwhile", [(await bed.term()) - term], "");
  };
  return withBed(measure, { client: INTERNAL });
}
