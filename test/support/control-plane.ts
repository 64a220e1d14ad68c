// A real kube-apiserver and etcd on loopback, with RBAC and no controllers.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { request } from "./kube-api.js";
import { freePort } from "../../src/tools/kit/ports.js";
import { end, launch } from "./processes.js";
import { findTool } from "./programs.js";
import { until } from "./wait.js";

/** Starts etcd and kube-apiserver, and puts the API server's address and an administrator's token in the environment for KubeApi. */
export default async function startControlPlane() {
  const directory = mkdtempSync(join(tmpdir(), "sidecar-kube-"));
  const path = (name: string) => join(directory, name);
  const [etcdUrl, peerUrl, port] = [
    `http://127.0.0.1:${await freePort()}`,
    `http://127.0.0.1:${await freePort()}`,
    await freePort(),
  ];
  Object.assign(process.env, { TEST_API_SERVER: `https://127.0.0.1:${port}`, TEST_API_TOKEN: randomUUID() });
  writeFileSync(path("tokens"), `${process.env.TEST_API_TOKEN},admin,admin,system:masters\n`);
  writeFileSync(
    path("key"),
    generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" }),
  );

  const start = (program, flags) =>
    launch(
      findTool(program),
      Object.entries(flags).map(([name, value]) => `--${name}=${String(value)}`),
      { stdio: "ignore" },
    );
  const etcd = start("etcd", {
    "data-dir": path("etcd"),
    "listen-client-urls": etcdUrl,
    "advertise-client-urls": etcdUrl,
    "listen-peer-urls": peerUrl,
  });
  const apiserver = start("kube-apiserver", {
    "etcd-servers": etcdUrl,
    "bind-address": "127.0.0.1",
    // --advertise-address may not be a loopback address. This address is never dialled, and is written nowhere.
    "advertise-address": "192.0.2.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "cert-dir": directory,
    "token-auth-file": path("tokens"),
    "authorization-mode": "RBAC",
    "disable-admission-plugins": "ServiceAccount",
    "service-cluster-ip-range": "10.96.0.0/16",
    "service-account-issuer": "test",
    "service-account-key-file": path("key"),
    "service-account-signing-key-file": path("key"),
  });
  await until(() => request("GET", "/readyz"), 120, 500);
  return async () => {
    await Promise.all([end(apiserver), end(etcd)]);
    rmSync(directory, { recursive: true });
  };
}
