// Parses manifests, validates the fields that the `check` command reads, and sorts the objects by kind.
import type {
  V1ConfigMap,
  V1Role,
  V1RoleBinding,
  V1Service,
  V1ServiceAccount,
  V1StatefulSet,
} from "@kubernetes/client-node";
import { FAILSAFE_SCHEMA, Type, types, YAMLException } from "js-yaml";
import * as z from "zod/mini";
import { LimitError, LIMITS } from "../../io/input/limits.js";
import { InputError } from "../../core/values.js";
import { parseYaml } from "../../io/input/yaml.js";
import { WORKLOAD_KINDS, workloadOf, type Workload } from "./workload.js";

export interface Manifests {
  readonly objects: readonly Document[];
  readonly workloads: readonly Workload[];
  readonly services: readonly V1Service[];
  readonly configMaps: readonly V1ConfigMap[];
  readonly accounts: readonly V1ServiceAccount[];
  /** `roles` includes ClusterRoles, and `bindings` includes ClusterRoleBindings. */
  readonly roles: readonly V1Role[];
  readonly bindings: readonly V1RoleBinding[];
  /**
   * Where the manifests came from, which decides whether a missing object is really absent. An object that is not in the given files may
   * be in other files, and a person may be allowed to read a cluster's workloads but not its Roles.
   */
  readonly origin: "files" | "cluster" | "cluster without its Roles";
}

declare module "js-yaml" {
  export const types: Readonly<Record<"null" | "bool" | "int" | "float" | "merge", Type>>;
}

// Kubernetes reads YAML 1.1, in which 0400 is octal.
const octal = new Type("!octal", {
  kind: "scalar",
  resolve: (text: string) => /^0[0-7]+$/.test(text),
  construct: (text: string) => Number.parseInt(text, 8),
});
const YAML_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [types.null, types.bool, octal, types.int, types.float, types.merge],
});

const list = <T extends z.ZodMiniType>(item: T): z.ZodMiniOptional<z.ZodMiniArray<T>> =>
  z.optional(z.array(item, "a list"));
const text = z.string("text in quotes");
const labels = z.optional(z.record(z.string(), text, "a map"));
// The length of a name in a manifest is limited, because the `check` command matches names against regular expressions and copies them into
// mongod's options, which would be slow with huge names. Kubernetes allows no name over 253 characters.
const textOfAtMost = (most: number): z.ZodMiniString<string> =>
  text.check(z.maxLength(most, `at most ${most} characters`));
const name = textOfAtMost(253);
const optionalText = z.optional(text);
const metadata = z.optional(z.looseObject({ name: z.optional(name), namespace: optionalText }, "a map"));
const action = z.optional(
  z.looseObject(
    {
      exec: z.optional(z.looseObject({ command: list(text) }, "a map")),
      httpGet: z.optional(z.looseObject({}, "a map")),
    },
    "a map",
  ),
);
const container = z.looseObject({
  name,
  image: z.optional(textOfAtMost(1024)),
  command: list(text),
  args: list(text),
  env: list(z.looseObject({ name: text, value: z.optional(text) })),
  ports: list(z.looseObject({ name: optionalText, containerPort: z.number("a number") })),
  volumeMounts: list(z.looseObject({ name: text, mountPath: text, subPath: optionalText })),
  livenessProbe: action,
  readinessProbe: action,
  startupProbe: action,
  lifecycle: z.optional(z.looseObject({ preStop: action, postStart: action }, "a map")),
});
const source = z.optional(z.looseObject({ items: list(z.looseObject({})) }, "a map"));
const files = { secret: source, configMap: source };
const pod = z.looseObject({
  containers: z.array(container, "a list"),
  initContainers: list(container),
  serviceAccountName: optionalText,
  terminationGracePeriodSeconds: z.optional(z.number("a number")),
  volumes: list(
    z.looseObject({ ...files, projected: z.optional(z.looseObject({ sources: list(z.looseObject(files)) })) }),
  ),
});
const template = z.looseObject(
  { metadata: z.optional(z.looseObject({ labels, annotations: labels })), spec: pod },
  "a pod template",
);
const selector = z.optional(
  z.looseObject({
    matchLabels: labels,
    matchExpressions: list(z.looseObject({ key: text, operator: text, values: list(text) })),
  }),
);
const role = z.looseObject({
  rules: list(z.looseObject({ apiGroups: list(text), resources: list(text), verbs: list(text) })),
});
const binding = z.looseObject({
  roleRef: z.looseObject({ kind: optionalText, name: optionalText }, "a role"),
  subjects: list(z.looseObject({})),
});
const anyObject = z.looseObject({
  apiVersion: optionalText,
  kind: optionalText,
  metadata: z.optional(z.looseObject({ name: optionalText }, "a map")),
});
const SCHEMA_BY_KIND: Readonly<Record<string, z.ZodMiniType>> = {
  ...Object.fromEntries(
    WORKLOAD_KINDS.map((kind) => [
      kind,
      z.looseObject({
        metadata,
        spec: z.looseObject(
          {
            template,
            selector,
            serviceName: optionalText,
            replicas: z.optional(z.number("a number")),
            volumeClaimTemplates: list(z.looseObject({ metadata })),
          },
          "a spec",
        ),
      }),
    ]),
  ),
  Service: z.looseObject({ spec: z.looseObject({ selector: labels }, "a spec") }),
  NetworkPolicy: z.looseObject({
    spec: z.optional(z.looseObject({ podSelector: selector, policyTypes: list(text) }, "a spec")),
  }),
  Role: role,
  ClusterRole: role,
  RoleBinding: binding,
  ClusterRoleBinding: binding,
};

export interface Document {
  readonly apiVersion?: string;
  readonly kind?: string;
  readonly metadata?: { readonly name?: string };
  readonly spec?: { readonly selector?: unknown };
  readonly items?: readonly Document[];
}

function parse(source: string, origin: string, count?: (bytes: number) => void): unknown[] {
  try {
    return parseYaml(source, origin, LIMITS.manifestBytes, YAML_SCHEMA, count);
  } catch (error) {
    if (error instanceof LimitError) throw error;
    // The YAML parser's own error message is not shown, because it would quote the file, which may hold a Secret.
    const line = error instanceof YAMLException ? ` at line ${error.mark.line + 1}` : "";
    throw new InputError(
      `${origin} is not valid YAML${line}.${source.includes("{{") ? " Render a chart first, with `helm template`." : ""}`,
    );
  }
}

export function documentsOf(values: readonly unknown[], origin: string): Document[] {
  // Kubernetes treats a field whose value is null as absent, so such fields are dropped.
  const json = JSON.stringify(values.filter(Boolean), (_key, value: unknown) => value ?? undefined);
  const documents = (JSON.parse(json) as Document[]).flatMap((each) => each.items ?? each).filter(Boolean);
  for (const document of documents) {
    if (document.kind === undefined) continue;
    const [fault] = anyObject.safeParse(document).error?.issues ?? [];
    if (fault) throw new InputError(`${origin}: an object should have ${fault.message} at ${fault.path.join(".")}.`);
    const shape = Object.hasOwn(SCHEMA_BY_KIND, document.kind) ? SCHEMA_BY_KIND[document.kind] : undefined;
    const [issue] = shape?.safeParse(document).error?.issues ?? [];
    if (issue)
      throw new InputError(
        `${origin}: ${document.kind} ${String(document.metadata?.name).slice(0, 253)} should have ${issue.message} at ${issue.path.join(".")}.`,
      );
  }
  return documents;
}

export const readDocuments = (source: string, origin: string, count?: (bytes: number) => void): Document[] =>
  documentsOf(parse(source, origin, count), origin);

export function manifestsOf(documents: readonly Document[], origin: Manifests["origin"]): Manifests {
  const ofKind = <T>(...kinds: string[]): T[] => documents.filter(({ kind = "" }) => kinds.includes(kind)) as T[];
  return {
    objects: documents,
    workloads: ofKind<V1StatefulSet>(...WORKLOAD_KINDS).map(workloadOf),
    services: ofKind("Service"),
    configMaps: ofKind("ConfigMap"),
    accounts: ofKind("ServiceAccount"),
    roles: ofKind("Role", "ClusterRole"),
    bindings: ofKind("RoleBinding", "ClusterRoleBinding"),
    origin,
  };
}
