// The `check` command: reads manifests or a live StatefulSet, and prints what it finds.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { hasStatus } from "../kube/api.js";
import { kubectl, Kubectl, type KubectlOptions } from "../kube/kubectl.js";
import { checkManifests } from "../manifests/check.js";
import type { Fault } from "../manifests/fault.js";
import { manifestsOf, readDocuments, type Document, type Manifests } from "../manifests/read.js";
import type { Workload } from "../manifests/workload.js";
import { harmless } from "../report/text.js";
import { readText } from "../text-file.js";
import { InputError, messageOf } from "../values.js";

export const LIVE = /^\s*(sts|statefulsets?(\.apps)?)\//i;

async function readPath(path: string): Promise<Document[]> {
  if (path === "-") return readDocuments(await text(process.stdin), "Standard input");
  if (!existsSync(path))
    throw new InputError(`There is no file ${path}. For a live StatefulSet, write statefulset/NAME.`);
  if (statSync(path).isDirectory()) {
    if (existsSync(join(path, "kustomization.yaml"))) return readDocuments(await kubectl(["kustomize", path]), path);
    const names = readdirSync(path).filter((name) => /\.(ya?ml|json)$/i.test(name));
    return (await Promise.all(names.map((name) => readPath(join(path, name))))).flat();
  }
  try {
    return readDocuments(readText(path), path);
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`${path} cannot be read (${messageOf(error)}).`);
  }
}

async function readCluster(name: string, options: KubectlOptions): Promise<Manifests> {
  const cluster = await Kubectl.open(options);
  const get = async (what: string): Promise<Document[]> => readDocuments(await cluster.get(what), what);
  const ifAllowed = (what: string): Promise<Document[] | undefined> =>
    get(what).catch((error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
  const [set, services] = await Promise.all([get(`statefulset/${name}`), get("services")]);
  const [configMaps, ...access] = await Promise.all(
    ["configmaps", "serviceaccounts,roles,rolebindings", "clusterroles,clusterrolebindings"].map(ifAllowed),
  );
  const documents = [set, services, configMaps, ...access].flatMap((each) => each ?? []);
  return manifestsOf(documents, access.every(Boolean) ? "cluster" : "cluster without its Roles");
}

function format({ kind, name }: Workload, faults: readonly Fault[]): string {
  const paragraphs = faults.map(({ severity, message, remedy }) =>
    [
      `\n  ${severity.toUpperCase()}: ${harmless(message)}\n`,
      ...remedy.map((line) => `    ${line.replace(/\S.*/s, harmless)}\n`),
    ].join(""),
  );
  return `${kind} ${harmless(name)}:${faults.length === 0 ? " nothing would break, and nothing is missing." : ""}\n${paragraphs.join("")}`;
}

export async function check(sources: readonly string[], options: KubectlOptions): Promise<number> {
  const [first = ""] = sources;
  if (sources.length === 0 || (sources.length > 1 && sources.some((source) => LIVE.test(source))))
    throw new InputError("Name files, or - for standard input, or one statefulset/NAME.");
  const manifests = LIVE.test(first)
    ? await readCluster(first.replace(LIVE, "").trim().toLowerCase(), options)
    : manifestsOf((await Promise.all(sources.map(readPath))).flat(), "files");
  const results = checkManifests(manifests);
  if (results.length === 0)
    throw new InputError("There is no StatefulSet or Deployment here that runs mongod or the sidecar.");
  process.stdout.write(results.map(({ workload, faults }) => format(workload, faults)).join("\n"));
  return Number(results.some(({ faults }) => faults.some(({ severity }) => severity === "breaks")));
}
