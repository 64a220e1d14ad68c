import { readFileSync } from "node:fs";
import { dump, load, loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { expectAdmitted } from "../support/admission.js";
import { testbed } from "../support/fixture.js";
import { launch, runToEnd } from "../support/processes.js";
import { findPromtool, findTool } from "../support/programs.js";
import { runCommand } from "../support/sidecar-process.js";
import { until } from "../support/wait.js";

const CHART = "k8s-examples/chart";
const read = (path: string) => load(readFileSync(path, "utf8"));
const [DEFAULTS, SCHEMA, EVERY] = [
  `${CHART}/values.yaml`,
  `${CHART}/values.schema.json`,
  "test/kube/every-value.yaml",
].map(read);
/** Those that cannot be combined with the others. */
const THE_REST = {
  auth: { enabled: false },
  restore: { claims: ["old-0", "old-1"] },
  tls: { enabled: true, existingSecret: "our-tls" },
  external: { enabled: true, type: "NodePort", address: "db.example.com:3001{ordinal}" },
};
const WITH_LOGIN = { auth: { existingSecret: "our-auth" } };

async function helm(values) {
  const child = launch(findTool("helm"), ["template", "db", CHART, "--values=-"]);
  child.stdin.end(JSON.stringify(values));
  const [stdout, stderr] = await Promise.all(
    [child.stdout, child.stderr].map(async (stream) => (await stream.toArray()).join("")),
  );
  if (stderr) throw new Error(stderr);
  return loadAll(stdout).filter(Boolean);
}
const find = (objects, kind, name) => objects.find((each) => each.kind === kind && each.metadata.name === name);

/** The path of each value, going no deeper than the schema does. */
const pathsOf = ({ properties }, path = []) =>
  properties ? Object.entries(properties).flatMap(([key, each]) => pathsOf(each, [...path, key])) : [path];
const at = (values, path) => path.reduce((found, key) => found?.[key], values);
const PATHS = pathsOf(SCHEMA).filter(([key, , below]) => key !== "global" && !(key === "tls" && below === "group"));

test("each value changes what is rendered", async () => {
  // Generated secrets differ each time.
  const render = async (values) =>
    JSON.stringify((await helm(values)).map((each) => ({ ...each, data: each.kind === "Secret" || each.data })));
  const sets = await Promise.all(
    [EVERY, THE_REST, WITH_LOGIN].map(async (values) => ({ values, whole: await render(values) })),
  );
  for (const path of PATHS) {
    const { values, whole } =
      sets.find((each) => at(each.values, path) !== undefined) ?? expect.fail(`No test sets ${path.join(".")}`);
    const without = structuredClone(values);
    delete at(without, path.slice(0, -1))[path.at(-1)];
    expect(await render(without).catch(String), path.join(".")).not.toBe(whole);
  }
  expect(PATHS.filter((path) => path[1] !== "issuerRef" && at(DEFAULTS, path) === undefined)).toEqual([]);
});

test.each(
  Object.entries({ defaults: {}, "every value": EVERY, "the other values": THE_REST, TLS: { tls: { enabled: true } } }),
)("with %s, the API accepts the built-in kinds, and check finds nothing", (_name, values) =>
  expectAdmitted(async (bed) => {
    const builtIn = (await helm(values)).filter(({ apiVersion }) => !/coreos|cert-manager/.test(apiVersion));
    const file = bed.file("chart.yaml", builtIn.map((each) => dump(each)).join("---\n"));
    expect(await runCommand(["check", file])).toMatchObject({
      code: 0,
      stdout: expect.not.stringMatching(/BREAKS|MISSING/),
    });
    return ["-f", file];
  }, "restricted"),
);

test("values reach the right places, and users' text stays text", async () => {
  const objects = await helm(EVERY);
  const { metadata, spec } = find(objects, "StatefulSet", "store").spec.template;
  expect(metadata).toMatchObject({
    labels: { tier: "1", backup: "true" },
    annotations: { owner: "a: b # c", note: 'say "hi"' },
  });
  expect(Object.keys(spec.securityContext)).toEqual([
    "fsGroupChangePolicy",
    "runAsNonRoot",
    "seccompProfile",
    "supplementalGroups",
  ]);
  expect(spec.initContainers.at(-1).env).toContainEqual({ name: "MONGO_SIDECAR_DEAD_SECONDS", value: "1000000" });
  expect(
    find(objects, "StatefulSet", "store-hidden").spec.template.metadata.annotations["mongo-k8s-sidecar/delay-seconds"],
  ).toBe("3600");
  expect(load(find(objects, "ConfigMap", "store-users").data["users.yaml"]).users[0].name).toBe("Ann O'Neil: #1");
  const { data } = find(objects, "Secret", "store-user-ann-o-neil-1");
  const hosts = [0, 1, 2, 3].map((ordinal) => `store-${ordinal}.store.default.svc.corp.internal`).join();
  expect(atob(data.uri)).toBe(
    `mongodb://Ann%20O%27Neil%3A%20%231:${atob(data.password)}@${hosts}/shop?replicaSet=orders&tls=true`,
  );
  expect(find(objects, "Certificate", "store").spec.dnsNames).toContain("store-arbiter-0.db.example.com");
  expect(find(objects, "PersistentVolumeClaim", "datadir-store-3").spec.dataSource).toMatchObject({
    kind: "VolumeSnapshot",
    name: "monday",
  });
});

test.each([
  [{ replica: 3 }, /replica/],
  [{ external: { enabled: true } }, /need tls.enabled/],
  [{ ...THE_REST, arbiter: { enabled: true } }, /must differ for each pod/],
  [{ auth: { users: ["app", "App"].map((name) => ({ name, roles: [] })) } }, /would share a Secret/],
  [{ ...THE_REST, external: { enabled: true, type: "NodePort" } }, /its own port/],
  [{ ...THE_REST, external: { enabled: true, address: "10.0.0.1:3001{ordinal}" } }, /must be a DNS name/],
  [{ arbiter: null }, /--reset-then-reuse-values/],
])("%j is refused with the cause", (values, words) => expect(helm(values)).rejects.toThrow(words));

test("the alerts pass their promtool tests, and are valid as the chart narrows them", async () => {
  const bed = await testbed();
  const narrowed = find(await helm({ metrics: { prometheusRule: true } }), "PrometheusRule", "db-mongo").spec;
  const promtool = (...args) => runToEnd(findPromtool(), args);
  expect(await promtool("check", "rules", bed.file("narrowed.yaml", dump(narrowed)))).toMatchObject({ code: 0 });
  expect(await promtool("test", "rules", "test/kube/alerts-test.yaml")).toMatchObject({ code: 0, stderr: "" });
});

test("every metric that an alert or the dashboard names is one that a sidecar serves", async () => {
  const bed = await testbed();
  const [pod] = await bed.declare(1);
  await pod.publish();
  pod.startSidecar();
  const served = await until(async () => (await pod.sidecar.get("/metrics")).text());
  const named = new Set(JSON.stringify(await helm(EVERY)).match(/mongo_sidecar_[a-z_]+/g));
  expect(named.size).toBeGreaterThan(10);
  expect([...named].filter((name) => !served.includes(`# TYPE ${name.replace(/_sum$/, "")} `))).toEqual([]);
});
