// The `check` command: reads manifests or a live StatefulSet, and prints the defects that it finds.
import { createReadStream, existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { hasStatus } from "../../io/kube/error.js";
import { kubectl, Kubectl, type KubectlOptions } from "../../io/kube/kubectl.js";
import { defectsOfUsers } from "../check/check-sidecar.js";
import { checkManifests } from "../check/check.js";
import { unchecked, type Defect } from "../check/defect.js";
import { documentsOf, manifestsOf, readDocuments, type Document, type Manifests } from "../check/read.js";
import { limit, limitCounter, LIMITS } from "../../io/input/limits.js";
import { InputError, messageOf } from "../../core/values.js";
import { aliasMeter } from "../../io/input/yaml.js";
import { withoutControlCharacters } from "../../report/text.js";

export const LIVE = /^\s*(sts|statefulsets?(\.apps)?)\//i;

/** Yields the name and contents of each input that the paths lead to. The contents are a stream, because a pipe's size is not known. */
async function* open(paths: readonly string[]): AsyncGenerator<[string, Readable | Buffer[]]> {
  for (const path of paths) {
    if (path === "-") yield ["Standard input", process.stdin];
    else if (!existsSync(path))
      throw new InputError(`There is no file ${path}. For a live StatefulSet, write statefulset/NAME.`);
    else if (!statSync(path).isDirectory()) yield [path, createReadStream(path)];
    else if (existsSync(join(path, "kustomization.yaml")))
      yield [path, [Buffer.from(await kubectl(["kustomize", path]))]];
    else yield* open(readdirSync(path).flatMap((name) => (/\.(ya?ml|json)$/i.test(name) ? join(path, name) : [])));
  }
}

interface Input {
  readonly manifests: Manifests;
  /** The input files that declare MongoDB users instead of Kubernetes objects, each as its name and its text. */
  readonly usersFiles?: readonly (readonly [string, string])[];
}

/** Reads and parses the input files. The size limits apply to all files together, and no file is parsed until all are known to fit. */
async function readFiles(paths: readonly string[]): Promise<Input> {
  const count = limitCounter("The input", LIMITS.manifestBytes, "bytes");
  const texts: [string, string][] = [];
  for await (const [origin, stream] of open(paths)) {
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        count(chunk.length);
        chunks.push(chunk);
      }
    } catch (error) {
      throw error instanceof InputError ? error : new InputError(`${origin} cannot be read (${messageOf(error)}).`);
    }
    texts.push([origin, new TextDecoder().decode(Buffer.concat(chunks))]);
  }
  const countExpandedAliases = aliasMeter("The input", LIMITS.manifestBytes);
  const files = texts.map(([origin, text]) => readDocuments(text, origin, countExpandedAliases));
  limit("The input", files.flat().length, LIMITS.objects, "objects");
  const isUsersFile = (document: Document): boolean =>
    !document.kind && Object.keys(document).some((key) => /^users$/i.test(key));
  return {
    manifests: manifestsOf(files.flat(), "files"),
    usersFiles: texts.filter((_text, index) => files[index]?.some(isUsersFile)),
  };
}

async function readCluster(name: string, options: KubectlOptions): Promise<Input> {
  const cluster = await Kubectl.open(options);
  const get = async (what: string): Promise<Document[]> => documentsOf([JSON.parse(await cluster.get(what))], what);
  const ifAllowed = (what: string): Promise<Document[] | undefined> =>
    get(what).catch((error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
  const [set, services] = await Promise.all([get(`statefulset/${name}`), get("services")]);
  const [configMaps, ...access] = await Promise.all(
    ["configmaps", "serviceaccounts,roles,rolebindings", "clusterroles,clusterrolebindings"].map(ifAllowed),
  );
  const documents = [set, services, configMaps, ...access].flatMap((each) => each ?? []);
  return { manifests: manifestsOf(documents, access.every(Boolean) ? "cluster" : "cluster without its Roles") };
}

function format(subject: string, defects: readonly Defect[]): string {
  const paragraphs = defects.map(({ severity, message, remedy }) =>
    [
      `\n  ${severity.toUpperCase()}: ${withoutControlCharacters(message)}\n`,
      ...remedy.map((line) => `    ${line.replace(/\S.*/s, withoutControlCharacters)}\n`),
    ].join(""),
  );
  return `${withoutControlCharacters(subject)}:${defects.length === 0 ? " nothing would break, and nothing is missing." : ""}\n${paragraphs.join("")}`;
}

export async function runCheck(sources: readonly string[], options: KubectlOptions): Promise<number> {
  const [first = ""] = sources;
  if (sources.length === 0 || (sources.length > 1 && sources.some((source) => LIVE.test(source))))
    throw new InputError("Name files, or - for standard input, or one statefulset/NAME.");
  const { manifests, usersFiles = [] } = LIVE.test(first)
    ? await readCluster(first.replace(LIVE, "").trim().toLowerCase(), options)
    : await readFiles(sources);
  const results = [
    ...checkManifests(manifests).map(({ workload: { kind, name }, defects }) => ({
      subject: `${kind} ${name}`,
      defects,
    })),
    ...usersFiles.map(([origin, text]) => ({
      subject: `Users file ${origin}`,
      defects: [
        ...defectsOfUsers(text, origin),
        ...unchecked("The password files, and whether the server has the roles."),
      ],
    })),
  ];
  if (results.length === 0)
    throw new InputError(
      "There is no StatefulSet or Deployment here that runs mongod or the sidecar, and no users file.",
    );
  process.stdout.write(results.map(({ subject, defects }) => format(subject, defects)).join("\n"));
  return Number(results.some(({ defects }) => defects.some(({ severity }) => severity === "breaks")));
}
