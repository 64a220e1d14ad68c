// Runs the sidecar as a process: connects its parts, serves HTTP, and stops on a signal.
import { pino } from "pino";
import type { Statistics } from "../../core/statistics.js";
import { KubernetesSource } from "../../io/kube/source.js";
import { Api } from "../../io/kube/api.js";
import { readSecret } from "../../io/kube/secrets.js";
import { serve } from "../../report/http.js";
import { Reporter } from "../../report/reporter.js";
import { peersOverHttp } from "../../io/peers.js";
import { Sidecar } from "../../runtime/sidecar.js";
import { unknownSettings, type Environment } from "../../io/settings/environment.js";
import { readSettings } from "../../io/settings/settings.js";

const WARNINGS_EVERY_MS = 300_000;
const OWN_CLAIM_EVERY_MS = 120_000;
const WITHOUT_PERMISSION = {
  "watch pods": "it lists them on every pass of its loop and notices changes later",
  "watch statefulsets": "it lists them on every pass of its loop and notices scaling later",
  "list statefulsets": "it infers a scale-down only after the pod has gone, and cannot see a pause",
} as const;

export async function run(env: Environment, version: string): Promise<number> {
  const settings = readSettings(env);
  const { podName, skipTlsVerify } = settings.discovery;
  const api = new Api(settings.discovery);
  const log = pino(
    { level: settings.logLevel, base: { pod: podName }, timestamp: pino.stdTimeFunctions.isoTime },
    process.stdout,
  );
  const signalled = new Promise<string>((resolve) => {
    for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, resolve);
  });
  log.info({ version, namespace: api.namespace, dryRun: settings.dryRun }, "mongo-k8s-sidecar has started.");
  for (const name of unknownSettings(env)) log.warn(`${name} is not a setting, and is ignored. Check its spelling.`);
  if (skipTlsVerify) log.warn("KUBE_CLUSTER_SKIP_TLS_VERIFY is set, so the API server's certificate is not verified.");

  const reporter = new Reporter(settings, log, api);
  const connect = (wake: () => void): KubernetesSource =>
    new KubernetesSource(api, settings.discovery, {
      wake,
      forbidden: (permission) => reporter.sidecarLog.logForbidden(permission, WITHOUT_PERMISSION[permission]),
    });
  const sidecar = new Sidecar(settings, connect, reporter, log, peersOverHttp(settings), (name) =>
    readSecret(api, name),
  );
  serve(settings.httpPort, sidecar, reporter, log);
  const logWarnings = (statistics: Statistics): void =>
    reporter.sidecarLog.logWarnings(reporter.status(statistics)?.warnings ?? []);
  setInterval(() => void sidecar.statistics.read("own").then(logWarnings), WARNINGS_EVERY_MS);
  setInterval(() => void reporter.readClaims(podName), OWN_CLAIM_EVERY_MS);

  const signal = await signalled;
  if (signal === "SIGTERM") await sidecar.depart();
  log.info(`Stopping on ${signal}.`);
  return 0;
}
