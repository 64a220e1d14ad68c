// Which of an earlier release's Secrets and claims the Secrets Job protects from deletion.
import { expect, test } from "vitest";
import { keepEarlierSecrets, keepRestoredClaims } from "../../../src/tools/secrets/migration.js";
import { byName, KEEP, LAST_APPLIED, stored, wantedWith, WITH_TLS } from "./secrets-fixtures.js";

const { "helm.sh/resource-policy": _policy, ...KEEP_FROM_ARGO } = KEEP;
const KEEP_FROM_HELM = { "helm.sh/resource-policy": "keep" };
const claimWrites = (name: string, annotations) => keepRestoredClaims(wantedWith(), [stored(name, { annotations })]);

test.each(["data-db-0", "data-db-9", "data-db-10", "data-db-49"])(
  "the restored claim %s, which only Helm would keep, gets the annotations for Argo CD",
  (name) => expect(claimWrites(name, KEEP_FROM_HELM)).toEqual([{ name, annotations: KEEP_FROM_ARGO }]),
);

test.each(["data-db-50", "data-db-01", "data-db-x", "data-db-other-0", "data-0-db", "logs-db-0"])(
  "the claim %s, whose name is not that of a member's claim, is not annotated",
  (name) => expect(claimWrites(name, KEEP_FROM_HELM)).toEqual([]),
);

test("a claim that the StatefulSet made, which lacks Helm's resource policy, is not annotated", () => {
  expect(claimWrites("data-db-0", {})).toEqual([]);
});

test("a restored claim that already has every protecting annotation is not written again", () => {
  expect(claimWrites("data-db-0", KEEP)).toEqual([]);
});

test("a restored claim loses the annotation by which kubectl apply --prune would delete it", () => {
  expect(claimWrites("data-db-0", { ...KEEP, [LAST_APPLIED]: "{}" })).toEqual([
    { name: "data-db-0", annotations: { [LAST_APPLIED]: null } },
  ]);
});

const RELEASE_LABEL = { labels: { "app.kubernetes.io/instance": "db" } };
function secretWrites(name: string, fields, values = {}, filled = []) {
  const secret = stored(name, { annotations: {}, data: { password: "old" }, ...fields });
  return keepEarlierSecrets(wantedWith({ earlier: ["db-old", "db-ca"], ...values }), byName(secret), filled);
}

test.each([
  ["has the release's instance label", "db-old", RELEASE_LABEL, {}],
  ["has Helm's annotation for the release", "db-old", { annotations: { "meta.helm.sh/release-name": "db" } }, {}],
  ["holds the CA that is in use", "db-ca", {}, WITH_TLS],
])("an earlier Secret that %s is annotated as kept, and its data is not touched", (_name, name, fields, values) =>
  expect(secretWrites(name, fields, values)).toStrictEqual([{ name, annotations: KEEP }]),
);

test.each([
  ["belongs to no release", "db-old", {}, WITH_TLS, []],
  ["belongs to another release", "db-old", { labels: { "app.kubernetes.io/instance": "other" } }, {}, []],
  ["has a name that the chart never rendered", "ours", RELEASE_LABEL, {}, []],
  ["the Job fills in the same run", "db-old", RELEASE_LABEL, {}, ["db-old"]],
  ["already has every protecting annotation", "db-old", { ...RELEASE_LABEL, annotations: KEEP }, {}, []],
])("the migration does not annotate a Secret that %s", (_name, name, fields, values, filled) =>
  expect(secretWrites(name, fields, values, filled)).toEqual([]),
);
