// Tests on real mongods with TLS: X.509 login, failover, certificates that are refused, and renewal.
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { authority, certify, servedBy, tlsFlags } from "../support/certificates.js";
import { fullRunTest, testbed } from "../support/fixture.js";
import { KubeApi } from "../support/kube-api.js";
import { securedBed } from "../support/login.js";
import { end } from "../support/processes.js";
import { until } from "../support/wait.js";

test("a set with TLS and X.509 login forms, and its sidecars follow a rotation of the CA without restarting", async () => {
  const bed = await testbed({ api: new KubeApi(), dns: true, client: { authMechanism: "MONGODB-X509" } });
  Object.assign(bed.env, { MONGO_AUTH_MECHANISM: "mongodb-x509" });
  bed.options.keyFile = bed.file("keyfile", "unusedbutrequiredbythetestserver");
  const pods = await bed.declare(2);
  const flags = ["--clusterAuthMode", "x509"];
  certify(bed, pods, authority(bed.directory, "old"), flags);
  await bed.form(2);

  await Promise.all(pods.map((pod) => pod.stopMongod()));
  certify(bed, pods, authority(bed.directory, "new"), flags);
  await Promise.all(pods.map((pod) => pod.startMongod()));
  await bed.settled(pods);
  for (const { sidecar } of pods)
    await expect.poll(() => sidecar.status(), { timeout: 60_000, interval: 200 }).toMatchObject({ health: "healthy" });
});

test("with login, TLS and DNS names, a killed primary is replaced, and an Event says how long writes paused", async () => {
  const bed = await securedBed({ api: new KubeApi(), dns: true });
  bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
  certify(bed, await bed.declare(3), authority(bed.directory, "ours"));
  await bed.form(3);
  await bed.startWriter();
  await bed.stopElectionTimer();
  await bed.killIdlePrimary(3);
  await bed.assertSafe();
  const event = await until(async () => (await bed.api.call("GET", "events?fieldSelector=reason=Failover")).items[0]);
  expect(event.involvedObject.name).toBe((await bed.primary()).name);
  expect(event.message).toMatch(/took writes \d+\.\d\d s later/);
});

test("with an untrusted or misnamed certificate the sidecar initiates no set, and its log names the TLS setting to change", async () => {
  const bed = await testbed({ api: new KubeApi(), dns: true });
  const [pod] = await bed.declare(1);
  const [ours, theirs] = [authority(bed.directory, "ours"), authority(bed.directory, "theirs")];
  certify(bed, [pod], ours);
  const trusted = pod.env;
  pod.mongodArgs = tlsFlags(ours.issue("misnamed", "DNS:elsewhere.example.com").pem, ours.ca);
  await pod.startMongod();
  await pod.publish({ ready: true });

  const lenient = { ...trusted, MONGO_SSL_ALLOW_INVALID_HOSTNAMES: "true" };
  const cases = [
    [trusted, /does not match/],
    [{ ...lenient, MONGO_TLS_CA: theirs.ca }, /self.signed|unable to verify/],
    [
      { ...lenient, MONGO_TLS_CERT: theirs.issue("stranger", "DNS:stranger").pem, MONGO_TLS_KEY: "" },
      /must trust MONGO_TLS_CERT/,
    ],
  ];
  for (const [env, words] of cases) {
    pod.env = env;
    pod.startSidecar();
    await until(() =>
      pod.sidecar.log.some(
        ({ reason, msg }) => reason === "tls-failed" && words.test(msg) && msg.includes("MONGO_SSL_ALLOW_INVALID"),
      ),
    );
    await end(pod.sidecar.process);
  }
  await expect(pod.run({ replSetGetStatus: 1 })).rejects.toMatchObject({ code: 94 });
  expect(bed.lines.join()).not.toContain("PRIVATE KEY");

  pod.env = lenient;
  pod.startSidecar();
  await bed.settled([pod]);
});

async function tlsSet(env = {}) {
  const bed = await testbed({ api: new KubeApi(), dns: true, mongodArgs: ["--setParameter", "enableTestCommands=1"] });
  const pods = await bed.declare(3);
  certify(bed, pods, authority(bed.directory, "ours"));
  await bed.form(3);
  await bed.makePrimary(pods[0]);
  Object.assign(pods[0].env, env);
  await pods[0].restartSidecar();
  await until(async () => (await pods[0].sidecar.status()).next.reason === "steady");
  const stallReads = (mode) =>
    pods[0].run({
      configureFailPoint: "failCommand",
      mode,
      data: {
        failCommands: ["replSetGetStatus"],
        blockConnection: true,
        blockTimeMS: 4000,
        appName: "mongo-k8s-sidecar/mongo-0",
      },
    });
  return { bed, primary: pods[0], stallReads };
}

fullRunTest(
  "under TLS, a replSetGetStatus that times out does not interrupt a replSetStepDown that is in flight",
  async () => {
    const { primary, stallReads } = await tlsSet();
    const hang = "stepdownHangBeforeRSTLEnqueue";
    const { count } = await primary.run({ configureFailPoint: hang, mode: "alwaysOn" });
    await primary.publish({ terminating: true });
    await primary.run({ waitForFailPoint: hang, timesEntered: count + 1, maxTimeMS: 10_000 });
    await stallReads({ times: 1 });
    expect((await primary.sidecar.get("/readyz")).status).toBe(503);
    await primary.run({ configureFailPoint: hang, mode: "off" });
    const entry = await until(() => primary.sidecar.log.find(({ step }) => step === "handover"));
    expect(entry.outcome).toBe("applied");
  },
);

fullRunTest(
  "under TLS, reads that time out are not reported as tls-failed, and the preStop hook waits until the primary has stepped down",
  async () => {
    // The sidecar's loop sleeps for 60 s between passes here. So the readiness probe's read of mongod begins first, and times out
    // while the loop's own read is still waiting, which is the case under test.
    const { bed, primary, stallReads } = await tlsSet({ MONGO_SIDECAR_SLEEP_SECONDS: "60" });
    await bed.letSidecarsRun(2, []);
    const { count } = await stallReads("alwaysOn");
    const probe = primary.sidecar.get("/readyz");
    await primary.run({ waitForFailPoint: "failCommand", timesEntered: count + 1, maxTimeMS: 10_000 });
    await primary.publish({ terminating: true });
    const roleAtRelease = primary.sidecar.get("/prestop").then(() => primary.run({ hello: 1 }));
    expect((await probe).status).toBe(503);
    await bed.letSidecarsRun(0, [primary]);
    await stallReads("off");
    expect((await roleAtRelease).isWritablePrimary).toBe(false);
    expect(bed.lines.filter((line) => line.includes("tls-failed"))).toEqual([]);
  },
);

test("mongod serves a renewed certificate without a restart, but keeps the old certificate if the new one is broken, and the status says why", async () => {
  const bed = await securedBed({ api: new KubeApi(), dns: true });
  const [pod] = await bed.declare(1);
  const issuer = authority(bed.directory, "ours");
  certify(bed, [pod], issuer);
  const issue = () => readFileSync(issuer.issue("server", `DNS:${pod.fullName}`).pem, "utf8");
  const path = bed.file("tls-combined.pem", issue());
  pod.mongodArgs = tlsFlags(path, issuer.ca);
  Object.assign(bed.env, { MONGO_SIDECAR_KEYFILE: bed.options.keyFile, MONGO_SIDECAR_SERVER_CERT: path });
  await bed.form(1);
  const term = await bed.term();

  const renewed = issue();
  const { fingerprint256, validTo } = new X509Certificate(renewed);
  bed.file("tls-combined.pem", renewed);
  await until(async () => (await servedBy(pod.port)) === fingerprint256);
  await until(
    async () => (await pod.sidecar.metric("certificate_expiry_timestamp_seconds")) === Date.parse(validTo) / 1000,
  );
  expect(await pod.sidecar.exec("status")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("certificate-expiring"),
  });

  const withoutKey = issue().replace(/^[^]*END PRIVATE KEY-----\n/, "");
  for (const [broken, words] of [
    ["not a certificate", /holds no certificate/],
    [withoutKey, /Load the renewed certificate/],
  ]) {
    bed.file("tls-combined.pem", broken);
    await until(async () => words.test((await pod.sidecar.finding(pod.name)).message));
    expect((await pod.sidecar.finding(pod.name)).reason).toBe("certificate-not-loaded");
    expect(await servedBy(pod.port)).toBe(fingerprint256);
  }
  expect(await bed.term()).toBe(term);
});
