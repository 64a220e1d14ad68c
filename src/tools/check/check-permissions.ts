// What the pods' service account may do, by the Roles that are bound to it.
import type { RbacV1Subject, V1PolicyRule, V1Role } from "@kubernetes/client-node";
import { CLAIMS_RULE } from "../../identity/claims.js";
import { breaks, isBeside, missing, unchecked, type Defect } from "./defect.js";
import type { Manifests } from "./read.js";
import { valueOf, type Workload } from "./workload.js";

const NEEDS = [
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
    losses: ["cannot tell a new install from a replaced first volume", "cannot fence a volume that recover gives up"],
  },
];
const LIST_PODS = { group: "", resource: "pods", verbs: ["list", "watch"] };

const GET_CLAIMS = { group: "", resource: "persistentvolumeclaims", verbs: ["get"] };

/** What the roles that every cluster has grant of the above. */
const granting = (...verbs: string[]): V1Role => ({
  rules: [{ apiGroups: ["", "apps"], resources: ["pods", "statefulsets", "events", "persistentvolumeclaims"], verbs }],
});
const BUILT_IN = Object.entries({
  view: granting("get", "list", "watch"),
  edit: granting("*"),
  admin: granting("*"),
  "cluster-admin": granting("*"),
}).map(([name, role]) => [`ClusterRole/${name}`, role] as const);

const ruleFor = ({ group, resource, verbs }: typeof LIST_PODS): string =>
  `- { apiGroups: ["${group}"], resources: [${resource}], verbs: [${verbs.join(", ")}] }`;

function allows(rules: readonly V1PolicyRule[], { group, resource, verbs }: typeof LIST_PODS): boolean {
  const has = (names: readonly string[] | undefined, name: string): boolean =>
    names?.some((each) => each === name || each === "*") === true;
  const fitting = rules.filter((rule) => has(rule.apiGroups, group) && has(rule.resources, resource));
  // Only the set's own claims are ever patched, so a rule may name them.
  return verbs.every((verb) =>
    fitting.some((rule) => has(rule.verbs, verb) && (verb === "patch" || !rule.resourceNames?.length)),
  );
}

/** Those of the account, and whether they are all that it has. */
function rulesOf(
  account: string,
  workload: Workload,
  { bindings, roles, origin }: Manifests,
): { rules: V1PolicyRule[]; known: boolean } {
  const groups = ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${workload.namespace}`];
  const isOurs = (subject: RbacV1Subject): boolean =>
    subject.kind === "Group"
      ? groups.includes(subject.name)
      : subject.kind === "ServiceAccount" && subject.name === account && isBeside(workload, subject);
  const named = new Map<string, V1Role>([
    ...BUILT_IN,
    ...roles
      .filter(({ metadata }) => isBeside(workload, metadata))
      .map((role) => [`${role.kind}/${role.metadata?.name}`, role] as const),
  ]);
  const bound = bindings
    .filter(({ subjects, metadata }) => isBeside(workload, metadata) && subjects?.some(isOurs))
    .map(({ roleRef }) => named.get(`${roleRef.kind}/${roleRef.name}`));
  // A Role for listing pods that is bound to another account was meant for this one.
  const hasOwnRole = roles.some(({ rules = [] }) => allows(rules, { ...LIST_PODS, verbs: ["list"] }));
  const known =
    origin === "cluster" || (origin === "files" && (bound.length > 0 || hasOwnRole) && bound.every(Boolean));
  return { rules: bound.flatMap((role) => role?.rules ?? []), known };
}

export function checkPermissions(workload: Workload, manifests: Manifests): Defect[] {
  const { serviceAccountName, serviceAccount, automountServiceAccountToken } = workload.pod;
  const account = serviceAccountName || serviceAccount || "default";
  const declared = manifests.accounts.find(
    ({ metadata }) => metadata?.name === account && isBeside(workload, metadata),
  );
  const hasOwnToken = workload.sidecar?.volumeMounts?.some(({ mountPath }) => mountPath.includes("serviceaccount"));
  if ((automountServiceAccountToken ?? declared?.automountServiceAccountToken) === false && !hasOwnToken)
    return breaks(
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
        ...[LIST_PODS, ...NEEDS.slice(1)].map(ruleFor),
        "---",
        "apiVersion: rbac.authorization.k8s.io/v1",
        "kind: RoleBinding",
        `metadata: { name: ${workload.name} }`,
        `roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ${workload.name} }`,
        `subjects: [{ kind: ServiceAccount, name: ${account} }]`,
      ].map((line) => `  ${line}`),
    ];
    return known
      ? breaks(`The account ${account} may not list pods.`, ...remedy)
      : unchecked(
          `Nothing that could be read lets the account ${account} list pods, which the sidecar must.`,
          ...remedy,
        );
  }
  const lacking = NEEDS.flatMap((need) => {
    const verbs = need.verbs.filter((verb) => !allows(rules, { ...need, verbs: [verb] }));
    const loss = [...new Set(verbs.map((verb) => need.losses[need.verbs.indexOf(verb)]))].join(", and ");
    const message = `Without ${verbs.join(" and ")} on ${need.resource}, the sidecar ${loss}.`;
    return verbs.length > 0 ? missing(message, "In the Role's rules:", `  ${ruleFor({ ...need, verbs })}`) : [];
  });
  const decides = (valueOf(workload, "MONGO_SIDECAR_BOOTSTRAP")?.toLowerCase() ?? "auto") === "auto";
  if (workload.replicas !== 1 || !workload.hasClaims || !decides || allows(rules, GET_CLAIMS)) return lacking;
  const lone = (known ? breaks : missing)(
    "A lone pod on a claim starts no new set while it may not read claims, since other volumes could hold one. A set that exists goes on.",
    "In the Role's rules:",
    `  - ${CLAIMS_RULE}`,
  );
  return [...lone, ...lacking];
}
