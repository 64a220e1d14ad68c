// Tests that every public name from earlier releases still exists: reason codes, settings, flags, exports, routes and metrics. The
// lists here may only grow.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { REASONS } from "../../src/core/reasons.js";
import { ALIASES } from "../../src/io/settings/environment.js";
import { testbed } from "../support/fixture.js";
import { runCommand } from "../support/sidecar-process.js";
import { until } from "../support/wait.js";

const words = (text: string) => text.trim().split(/\s+/);
const missingFrom = (present: string[], released: string[]) => released.filter((name) => !present.includes(name));

const REASON_CODES = words(`
  bootstrap first-user new-pod address-changed options-changed retired stuck-terminating dead abandoned
  raises-tolerance second-voter even-voters leaving-voter empty-disk making-way handover sync-source-leaving
  forced-addresses forced-recovery steady following settling uncommitted shutdown paused awaiting-admission
  awaiting-pods bootstrap-off no-successor no-safe-step no-primary needs-recover step-refused write-concern-needed
  check-failed config-server-mismatch api-unavailable api-forbidden own-pod-missing no-pods no-sidecar pod-starting
  pod-terminating pod-retired pod-absent pod-not-ready pod-stuck containers-exited container-failing claim-pending
  volume-zone volume-failed unschedulable node-lost terminating-overdue readiness-deadlock bad-annotation joining
  syncing mongod-starting mongod-stopping mongod-unreachable loopback-only no-replset other-set-name other-set
  other-name holds-data name-unresolved horizons-differ no-seat member-down member-recovering key-mismatch
  login-failed role-insufficient secret-unreadable tls-failed server-too-old unseen-volumes stale-view data-unknown
  diverged primary-not-ready switchover failover writes-stalled forced-restore declared-user declared-settings
  certificate-renewed standalone-volumes bad-declaration declaration-refused certificate-not-loaded certificate-expiring
  password-differs priority-undeclared oplog-window volume-filling voters-on-one-node voters-in-one-zone
  claims-unreadable given-up two-sets fence-lifted claim-deleted foreign-primary stamp unstamped
  disk-stalled fsync-locked rolled-back replication-stalled commit-stalled connection-limit start-held user-removed
`);
const SETTINGS = words(`
  CONFIG_SVR KUBERNETES_CLUSTER_DOMAIN KUBERNETES_MONGO_SERVICE_NAME KUBERNETES_NAMESPACE KUBERNETES_POD_LABELS
  KUBERNETES_SERVICE_NAME KUBE_CLUSTER_DOMAIN KUBE_MONGO_SERVICE_NAME KUBE_NAMESPACE MONGODB_AUTHDB
  MONGODB_CONFIG_SVR MONGODB_DATABASE MONGODB_LOOP_SLEEP_SECONDS MONGODB_PASSWORD MONGODB_PASSWORD_FILE MONGODB_PORT
  MONGODB_TLS MONGODB_TLS_ALLOW_INVALID_CERTIFICATES MONGODB_TLS_ALLOW_INVALID_HOSTNAMES MONGODB_UNHEALTHY_SECONDS
  MONGODB_USERNAME MONGODB_USERNAME_FILE MONGO_AUTH_MECHANISM MONGO_AUTH_SOURCE MONGO_CONFIG_SVR MONGO_PASSWORD
  MONGO_PASSWORD_FILE MONGO_PORT MONGO_SIDECAR_BOOTSTRAP MONGO_SIDECAR_DEAD_SECONDS MONGO_SIDECAR_DRY_RUN
  MONGO_SIDECAR_HTTP_PORT MONGO_SIDECAR_KEYFILE MONGO_SIDECAR_LOG_LEVEL MONGO_SIDECAR_POD_LABELS
  MONGO_SIDECAR_RECOVERY MONGO_SIDECAR_REQUIRE_READY MONGO_SIDECAR_SLEEP_SECONDS MONGO_SIDECAR_STABLE_SECONDS
  MONGO_SIDECAR_UNHEALTHY_SECONDS MONGO_SSL_ALLOW_INVALID_CERTIFICATES MONGO_SSL_ALLOW_INVALID_HOSTNAMES
  MONGO_SSL_ENABLED MONGO_TLS MONGO_TLS_CA MONGO_TLS_CERT MONGO_TLS_CRL MONGO_TLS_IDENTITY_CHECK MONGO_TLS_KEY
  MONGO_TLS_PASS MONGO_TLS_PASS_FILE MONGO_USERNAME MONGO_USERNAME_FILE POD_NAME SIDECAR_SLEEP_SECONDS
  SIDECAR_UNHEALTHY_SECONDS MONGO_SIDECAR_FAST_FAILOVER MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS MONGO_SIDECAR_CHAINING
  MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS MONGO_SIDECAR_HEARTBEAT_TIMEOUT_SECONDS MONGO_SIDECAR_DEFAULT_WRITE_CONCERN
  MONGO_SIDECAR_USERS_FILE MONGO_SIDECAR_SERVER_CERT KUBE_CLUSTER_SKIP_TLS_VERIFY MONGO_SSL MONGO_SSL_CA MONGO_SSL_CERT
  MONGO_SSL_KEY MONGO_SSL_CRL MONGO_SSL_PASS MONGO_SSL_IDENTITY_CHECK MONGO_SIDECAR_SHORT_TIMERS
  MONGO_SIDECAR_FAST_FAILOVER_WITH_W1 MONGO_SIDECAR_ONE_COPY_WRITES MONGO_SIDECAR_DATA_DIR
  MONGO_SIDECAR_SYNC_ADMIN_PASSWORD
`);
const METRICS = words(`
  members{state} voters tolerance is_primary excluded_pods{reason} problems{reason} steps_total{kind,outcome}
  forced_reconfigurations_total pass_duration_seconds_bucket{le} last_good_read_age_seconds{source}
  failover_pause_seconds_bucket{le} member_priority{member} member_lag_seconds{member} voter_nodes voter_zones
  oplog_window_seconds volume_used_ratio oplog_used_ratio member_delay_seconds{member} mongod_uptime_seconds
  tolerance_after_node_loss tolerance_after_zone_loss
`);
const FLAGS = {
  "": ["--version", "--help", "status", "recover", "switchover", "check", "history", "demo"],
  history: ["-n", "-l", "--context", "--json"],
  status: ["-n", "--namespace", "-l", "--selector", "--context", "--json", "-w", "--watch", "--until-survives"],
  check: ["-f", "--filename", "-n", "--namespace", "--context", "--kubeconfig"],
  recover: ["--yes", "--give-up"],
  switchover: ["--to"],
};

test("every reason code and setting of the sidecar's earlier releases still exists", () => {
  expect(missingFrom(Object.keys(REASONS), REASON_CODES)).toEqual([]);
  expect(missingFrom(Object.entries(ALIASES).flat(2), SETTINGS)).toEqual([]);
});

test.each(Object.entries(FLAGS))(
  "the help of 'mongo-k8s-sidecar %s' still lists every flag and subcommand of earlier releases",
  async (command, flags) => {
    const { stdout } = await runCommand([command, "--help"].filter(Boolean));
    expect(missingFrom(stdout.split(/[\s,]+/), flags)).toEqual([]);
  },
);

test("the package still exports startSidecar and every type that earlier releases exported", async () => {
  const { startSidecar } = await import("../../dist/index.js");
  const sidecar = startSidecar({ podName: "mongo-0", listPods: () => ({ pods: [] }), settings: { MONGO_PORT: "1" } });
  expect(Object.keys(sidecar)).toEqual(expect.arrayContaining(["refresh", "preStop", "stop"]));
  await sidecar.stop();
  const types = readFileSync("dist/types/index.d.ts", "utf8")
    .match(/^export .*/gm)
    .join()
    .split(/\W+/);
  expect(
    missingFrom(types, words("Finding Row Status PodDescription PodListing SidecarOptions RunningSidecar")),
  ).toEqual([]);
});

test("every HTTP route, metric and field of /status from the sidecar's earlier releases still exists", async () => {
  const bed = await testbed({ quickElections: false });
  const [pod] = await bed.declare(1);
  pod.labels = { "topology.kubernetes.io/zone": "a" };
  await bed.form(1);
  await bed.declare(2);
  const { sidecar } = pod;
  await until(() => sidecar.finding("mongo-1"));

  for (const route of words("/healthz /readyz /prestop /metrics /status"))
    expect((await sidecar.get(route)).status).toBe(200);
  const samples = (await (await sidecar.get("/metrics")).text())
    .split("\n")
    .map((line) => line.split(" ")[0].replace(/="[^"]*"/g, ""));
  expect(
    missingFrom(
      samples,
      METRICS.map((name) => `mongo_sidecar_${name}`),
    ),
  ).toEqual([]);
  const [text, number] = [expect.any(String), expect.any(Number)];
  expect(await sidecar.status()).toMatchObject({
    observer: "mongo-0",
    health: "degraded",
    set: { name: "rs0", id: text, version: number, primary: "mongo-0", voters: 1, tolerance: 0 },
    next: { reason: text, message: text },
    members: [
      { name: "mongo-0", pod: "eligible", host: pod.host, state: "primary", vote: true, lagSeconds: 0, zone: "a" },
      { name: "mongo-1", pod: "absent" },
    ],
    findings: [{ pod: "mongo-1", reason: "pod-absent", message: text }],
  });
});
