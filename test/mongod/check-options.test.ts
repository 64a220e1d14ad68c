// Gives the `check` command and a real mongod the same options. The two must agree on whether mongod starts.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { checkManifests } from "../../src/tools/check/check.js";
import { REMOVED_IN, SWITCHES, WITH_VALUES } from "../../src/tools/check/mongod-table.js";
import { manifestsOf } from "../../src/tools/check/read.js";
import { freePort } from "../../src/tools/kit/ports.js";
import { authority } from "../support/certificates.js";
import { testbed } from "../support/fixture.js";
import { KEY } from "../support/login.js";
import { end, launch } from "../support/processes.js";
import { versionOf } from "../support/programs.js";

const MONGOD = process.env.MONGOMS_SYSTEM_BINARY;

function defectsWith(args: string[], directory: string) {
  const mongod = {
    name: "mongod",
    image: `mongo:${versionOf(MONGOD)}`,
    command: ["mongod"],
    args,
    volumeMounts: [{ name: "all", mountPath: directory }],
  };
  const spec = { containers: [mongod], volumes: [{ name: "all", hostPath: { path: directory } }] };
  const [{ defects }] = checkManifests(manifestsOf([{ kind: "StatefulSet", spec: { template: { spec } } }], "files"));
  return defects.map(({ message }) => message);
}

async function run(args: string[]) {
  const child = launch(MONGOD, args);
  let output = "";
  const listening = new Promise((resolve) =>
    createInterface({ input: child.stdout }).on(
      "line",
      (line) => ((output += line), line.includes("Waiting for connections") && resolve(true)),
    ),
  );
  const starts = await Promise.race([listening, once(child, "close").then(() => false)]);
  await end(child);
  return { starts, output };
}

test("the `check` command says that mongod will not start for exactly the options with which a real mongod does not start", async () => {
  const bed = await testbed();
  const issuer = authority(bed.directory, "ours");
  const [key, certificate] = [
    `--keyFile=${bed.file("key", KEY)}`,
    `--tlsCertificateKeyFile=${issuer.issue("server", "DNS:localhost").pem}`,
  ];
  const tls = ["--tlsMode=requireTLS", certificate, `--tlsCAFile=${issuer.ca}`];
  const cases = [
    [
      key,
      "--auth",
      ...tls,
      "--clusterAuthMode=sendKeyFile",
      "-v",
      "--setParameter=logLevel=0",
      "--setParameter",
      "quiet=false",
    ],
    [key, "--transitionToAuth", "--storageEngine", "wiredTiger", "--wiredTigerCacheSizeGB=0.25"],
    ...Object.keys(REMOVED_IN).map((name) => [WITH_VALUES.includes(name) ? `--${name}=off` : `--${name}`]),
    ["--auth"],
    ["--transitionToAuth"],
    [key, "--transitionToAuth", "--auth"],
    [key, "--noauth"],
    [key, "--clusterAuthMode=x509"],
    ["--tlsMode=requireTLS"],
    ["--tlsMode=required", ...tls.slice(1)],
    [certificate],
    tls.slice(0, 2),
    ["--configsvr", "--shardsvr"],
    ["--bind_ip_all"],
    ["--storageEngine=mmapv1"],
    ["--wiredTigerCacheSizeGB=0.1"],
    ["--oplogSize 50"],
    ["--oplogsize=50"],
    ["--replSet=rs1"],
    ["--quiet", "true"],
  ];
  const disagreements = [];
  for (const [index, extra] of cases.entries()) {
    const dbpath = join(bed.directory, String(index));
    mkdirSync(dbpath);
    const args = [
      "--replSet=rs0",
      "--nounixsocket",
      "--bind_ip=127.0.0.1",
      `--port=${await freePort()}`,
      `--dbpath=${dbpath}`,
      ...extra,
    ];
    const { starts } = await run(args);
    if (starts === defectsWith(args, bed.directory).some((message) => message.includes("will not start")))
      disagreements.push({ extra, starts });
  }
  expect(disagreements).toEqual([]);

  const open = await run(["--replSet=rs0", `--dbpath=${bed.directory}`, `--keyFile=${bed.file("open", KEY, 0o440)}`]);
  expect(open).toMatchObject({ starts: false, output: expect.stringContaining("too open") });
});

test("a real mongod recognises every option that the `check` command knows, apart from the options listed as removed", () => {
  const takes = (name: string) => {
    const option = WITH_VALUES.includes(name) ? `--${name}=1` : `--${name}`;
    try {
      execFileSync(MONGOD, [option, "--version"], { stdio: "pipe" });
    } catch ({ stderr }) {
      return !String(stderr).includes("unrecognised option");
    }
    return true;
  };
  expect([...SWITCHES, ...WITH_VALUES].filter((name) => !(name in REMOVED_IN) && !takes(name))).toEqual([]);
});
