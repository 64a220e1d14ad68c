// Tests of `kubectl mongo-sidecar` against the real API server. Commands that exec in a pod need a kubelet, and so are tested in
// test/e2e.
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { dirname } from "node:path";
import { load } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { fullRunTest, testbed } from "../support/fixture.js";
import { KubeApi, request } from "../support/kube-api.js";
import { runToEnd } from "../support/processes.js";
import { findTool } from "../support/programs.js";

async function laptop() {
  const bed = await testbed({ api: new KubeApi() });
  const PATH = `${dirname(findTool("kubectl"))}:${process.env.PATH}`;
  const { TEST_API_SERVER: server, TEST_API_TOKEN: token } = process.env;
  let files = 0;
  const kubeconfig = ({ cluster = {}, user = { token }, current = "ours" } = {}) =>
    bed.file(
      `config-${files++}`,
      JSON.stringify({
        "current-context": current,
        contexts: [{ name: "ours", context: { cluster: "c", user: "u", namespace: bed.api.namespace } }],
        clusters: [{ name: "c", cluster: { server, "insecure-skip-tls-verify": true, ...cluster } }],
        users: [{ name: "u", user }],
      }),
    );
  const plugin = (args: string[], env = {}) =>
    runToEnd(process.execPath, ["dist/plugin.js", ...args], {
      env: { PATH, HOME: bed.directory, KUBECONFIG: kubeconfig(), ...env },
    });
  const addSet = (name: string) => {
    const set = JSON.stringify(load(readFileSync("k8s-examples/basic/statefulset.yaml", "utf8")));
    const renamed = JSON.parse(set.replaceAll('"app":"mongo"', `"app":"${name}"`));
    return bed.api.call("POST", "statefulsets", { ...renamed, metadata: { name } });
  };
  return { bed, kubeconfig, plugin, addSet };
}

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test("the plugin's `status` command finds a namespace's only set, accepts a set's name, and asks for a name when there are several sets", async () => {
  const { bed, plugin, addSet } = await laptop();
  expect(await plugin(["status"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no StatefulSet with the sidecar"),
  });
  await addSet("mongo");
  const [pod] = await bed.form(1);
  // The API server cannot be made to proxy to a loopback address, so the plugin asks the sidecar directly at the pod's IP.
  expect(await plugin(["status"])).toMatchObject({ code: 0, stdout: expect.stringContaining(`primary ${pod.name}`) });
  expect(await plugin(["status", "--until-survives", "0"])).toMatchObject({ code: 0 });
  await bed.form(2);
  const { stdout } = await plugin(["history", "--json"]);
  expect(JSON.parse(stdout)[0]).toMatchObject({ kind: "membership", message: expect.stringMatching(/^Add mongo-1/) });
  await addSet("other");
  expect(await plugin(["status"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/several sets.*mongo, other/),
  });
  expect(await plugin(["status", " sts/Mongo"])).toMatchObject({ code: 0 });
});

fullRunTest(
  "the kubectl plugin works with merged kubeconfigs, token files, exec plugins and proxies, as kubectl does",
  async () => {
    const { bed, kubeconfig, plugin, addSet } = await laptop();
    await addSet("mongo");
    const { TEST_API_SERVER: server, TEST_API_TOKEN: token } = process.env;
    const plain = await listening(
      createServer(async ({ url }, response) => response.end(JSON.stringify(await request("GET", url)))),
    );
    const proxy = await listening(
      createServer().on("connect", (_request, client) => {
        client.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
        client.pipe(connect(Number(new URL(server).port), "127.0.0.1").on("error", () => {})).pipe(client);
      }),
    );
    const apiVersion = "client.authentication.k8s.io/v1";
    const credential = JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token } });
    const command = bed.file("slow-login", `#!/bin/sh\nsleep 6\necho '${credential}'\n`);
    chmodSync(command, 0o700);
    const environments = {
      "a missing file in the list": { KUBECONFIG: `${bed.directory}/missing:${kubeconfig()}` },
      "a name in two files": { KUBECONFIG: `${kubeconfig()}:${kubeconfig({ user: { token: "wrong" } })}` },
      "current-context in the second file": {
        KUBECONFIG: `${kubeconfig({ current: "" })}:${bed.file("second", "current-context: ours")}`,
      },
      tokenFile: { KUBECONFIG: kubeconfig({ user: { tokenFile: bed.file("token", `${token}\n`) } }) },
      "an http:// server": { KUBECONFIG: kubeconfig({ cluster: { server: plain } }) },
      "a slow exec plugin": {
        KUBECONFIG: kubeconfig({ user: { exec: { apiVersion, command, interactiveMode: "Never" } } }),
      },
      HTTPS_PROXY: { KUBECONFIG: kubeconfig({ cluster: { server: "https://cluster.invalid" } }), HTTPS_PROXY: proxy },
    };
    const outcomes = Object.entries(environments).map(async ([name, env]) => {
      const { stdout, stderr } = await plugin(["status"], env);
      expect(stdout + stderr, name).toContain("mongo-2 does not exist");
    });
    await Promise.all(outcomes);
  },
);

test("the plugin's `check` command reads a live StatefulSet, with its Service and its Role", async () => {
  const { bed, plugin, addSet } = await laptop();
  await addSet("mongo");
  expect(await plugin(["check", "statefulset/mongo"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("BREAKS: There is no Service mongo"),
  });
  const spec = { clusterIP: "None", publishNotReadyAddresses: true, selector: { app: "mongo" } };
  await bed.api.call("POST", "services", { metadata: { name: "mongo" }, spec });
  expect(await plugin(["check", "statefulset/mongo"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("nothing is missing"),
  });
  await bed.api.call("DELETE", "rolebindings/mongo");
  expect(await plugin(["check", "sts/mongo"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("may not list pods"),
  });
});
