// Checks that the Roles bound to the pods' service account grant the permissions that the sidecar needs.
import type { RbacV1Subject, V1PolicyRule, V1Role } from "@kubernetes/client-node";
import { CLAIMS_RULE } from "../../identity/claims.js";
import { breakingDefect, sharesNamespace, missing, unchecked, type Defect } from "./defect.js";
import type { Manifests } from "./read.js";
import { valueOf, type Workload } from "./workload.js";

/**
 * Permissions without which the sidecar still runs. For each RBAC verb, `losses` says what the sidecar does less well without that
 * verb.
 */
const OPTIONAL_PERMISSIONS = [
  { group: "", resource: "pods", verbs: ["watch"], losses: ["notices changes later"] },
  {
    group: "apps",
    resource: "statefulsets",
    verbs: ["list", "watch"],
    losses: ["cannot tell a scale-down from a restart, or be paused", "notices scaling later"],
  },
  {
    group: "",
    resource: "events",
    verbs: ["create", "list"],
    losses: ["writes no Events", "cannot say why a pod is stuck"],
  },
  {
    group: "",
    resource: "persistentvolumeclaims",
    verbs: ["get", "patch"],
    losses: [
      "cannot tell a new install from a replaced first volume",
      "cannot keep a volume that the recover command gives up from becoming primary",
    ],
  },
];
const LIST_PODS = { group: "", resource: "pods", verbs: ["list", "watch"] };

const GET_CLAIMS = { group: "", resource: "persistentvolumeclaims", verbs: ["get"] };

/**
 * The rules of one of Kubernetes' built-in ClusterRoles, such as `view`, which the manifests can bind but do not contain. They are
 * limited to the resources that the sidecar uses.
 */
const roleWithVerbs = (...verbs: string[]): V1Role => ({
  rules: [{ apiGroups: ["", "apps"], resources: ["pods", "statefulsets", "events", "persistentvolumeclaims"], verbs }],
});
const BUILT_IN_ROLES = Object.entries({
  view: roleWithVerbs("get", "list", "watch"),
  edit: roleWithVerbs("*"),
  admin: roleWithVerbs("*"),
  "cluster-admin": roleWithVerbs("*"),
}).map(([name, role]) => [`ClusterRole/${name}`, role] as const);

const ruleFor = ({ group, resource, verbs }: typeof LIST_PODS): string =>
  `- { apiGroups: ["${group}"], resources: [${resource}], verbs: [${verbs.join(", ")}] }`;

function allows(rules: readonly V1PolicyRule[], { group, resource, verbs }: typeof LIST_PODS): boolean {
  const has = (names: readonly string[] | undefined, name: string): boolean =>
    names?.some((each) => each === name || each === "*") === true;
  const rulesForResource = rules.filter((rule) => has(rule.apiGroups, group) && has(rule.resources, resource));
  // The sidecar patches only the set's own claims, so a rule for `patch` may be limited by `resourceNames`.
  return verbs.every((verb) =>
    rulesForResource.some((rule) => has(rule.verbs, verb) && (verb === "patch" || !rule.resourceNames?.length)),
  );
}

/** Returns the RBAC rules that are bound to the pods' service account. `known` says whether the account is known to have no other rules. */
function rulesOf(
  account: string,
  workload: Workload,
  { bindings, roles, origin }: Manifests,
): { rules: V1PolicyRule[]; known: boolean } {
  const groups = ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${workload.namespace}`];
  const isOurs = (subject: RbacV1Subject): boolean =>
    subject.kind === "Group"
      ? groups.includes(subject.name)
      : subject.kind === "ServiceAccount" && subject.name === account && sharesNamespace(workload, subject);
  const rolesByName = new Map<string, V1Role>([
    ...BUILT_IN_ROLES,
    ...roles
      .filter(({ metadata }) => sharesNamespace(workload, metadata))
      .map((role) => [`${role.kind}/${role.metadata?.name}`, role] as const),
  ]);
  const bound = bindings
    .filter(({ subjects, metadata }) => sharesNamespace(workload, metadata) && subjects?.some(isOurs))
    .map(({ roleRef }) => rolesByName.get(`${roleRef.kind}/${roleRef.name}`));
  // If the manifests hold a Role for listing pods, the `check` command assumes that this Role was meant for the sidecar's service account,
  // even if it is bound to another account.
  const hasOwnRole = roles.some(({ rules = [] }) => allows(rules, { ...LIST_PODS, verbs: ["list"] }));
  const known =
    origin === "cluster" || (origin === "files" && (bound.length > 0 || hasOwnRole) && bound.every(Boolean));
  return { rules: bound.flatMap((role) => role?.rules ?? []), known };
}

export function checkPermissions(workload: Workload, manifests: Manifests): Defect[] {
  const { serviceAccountName, serviceAccount, automountServiceAccountToken } = workload.pod;
  const account = serviceAccountName || serviceAccount || "default";
  const accountObject = manifests.accounts.find(
    ({ metadata }) => metadata?.name === account && sharesNamespace(workload, metadata),
  );
  const hasOwnToken = workload.sidecar?.volumeMounts?.some(({ mountPath }) => mountPath.includes("serviceaccount"));
  if ((automountServiceAccountToken ?? accountObject?.automountServiceAccountToken) === false && !hasOwnToken)
    return breakingDefect(
      "The pod gets no token for the Kubernetes API.",
      "In the pod's spec:",
      "  automountServiceAccountToken: true",
    );

  const { rules, known } = rulesOf(account, workload, manifests);
  if (!allows(rules, { ...LIST_PODS, verbs: ["list"] })) {
    const remedy = [
      "Add:",
      ...[
        "apiVersion: rbac.authorization.k8s.io/v1",
        "kind: Role",
        `metadata: { name: ${workload.name} }`,
        "rules:",
        ...[LIST_PODS, ...OPTIONAL_PERMISSIONS.slice(1)].map(ruleFor),
        "---",
        "apiVersion: rbac.authorization.k8s.io/v1",
        "kind: RoleBinding",
        `metadata: { name: ${workload.name} }`,
        `roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ${workload.name} }`,
        `subjects: [{ kind: ServiceAccount, name: ${account} }]`,
      ].map((line) => `  ${line}`),
    ];
    return known
      ? breakingDefect(`The account ${account} may not list pods.`, ...remedy)
      : unchecked(
          `No Role that could be read lets the account ${account} list pods, which the sidecar must do.`,
          ...remedy,
        );
  }
  const missingPermissions = OPTIONAL_PERMISSIONS.flatMap((need) => {
    const verbs = need.verbs.filter((verb) => !allows(rules, { ...need, verbs: [verb] }));
    const loss = [...new Set(verbs.map((verb) => need.losses[need.verbs.indexOf(verb)]))].join(", and ");
    const message = `Without ${verbs.join(" and ")} on ${need.resource}, the sidecar ${loss}.`;
    return verbs.length > 0 ? missing(message, "In the Role's rules:", `  ${ruleFor({ ...need, verbs })}`) : [];
  });
  const bootstrapIsAuto = (valueOf(workload, "MONGO_SIDECAR_BOOTSTRAP")?.toLowerCase() ?? "auto") === "auto";
  if (workload.replicas !== 1 || !workload.hasClaims || !bootstrapIsAuto || allows(rules, GET_CLAIMS))
    return missingPermissions;
  const lonePodDefect = (known ? breakingDefect : missing)(
    "A lone pod on a claim starts no new set while it may not read claims, since other volumes could already hold a set. An existing set keeps working.",
    "In the Role's rules:",
    `  - ${CLAIMS_RULE}`,
  );
  return [...lonePodDefect, ...missingPermissions];
}
