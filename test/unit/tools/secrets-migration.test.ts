// Which of an earlier release's Secrets and claims the Secrets Job protects from deletion.
import { expect, test } from "vitest";
import { keepEarlierSecrets, keepRestoredClaims, refuseToAbandonClaims } from "../../../src/tools/secrets/migration.js";
import { byName, KEEP, LAST_APPLIED, stored, wantedWith, WITH_TLS } from "./secrets-fixtures.js";

const { "helm.sh/resource-policy": _policy, ...KEEP_FROM_ARGO } = KEEP;
const KEEP_FROM_HELM = { "helm.sh/resource-policy": "keep" };
const claimWrites = (name: string, annotations) => keepRestoredClaims(wantedWith(), [stored(name, { annotations })]);

test.each(["data-db-0", "data-db-9", "data-db-10", "data-db-49"])(
  "the volume claim %s, which an earlier chart made for a restore and protected only from Helm, is annotated so that Argo CD does not delete it either",
  (name) => expect(claimWrites(name, KEEP_FROM_HELM)).toEqual([{ name, annotations: KEEP_FROM_ARGO }]),
);

test.each(["data-db-50", "data-db-01", "data-db-x", "data-db-other-0", "data-0-db", "logs-db-0"])(
  "the Secrets Job does not protect the volume claim %s from deletion, since that is not the name of a member's claim",
  (name) => expect(claimWrites(name, KEEP_FROM_HELM)).toEqual([]),
);

test("the Secrets Job adds no annotations against deletion to a volume claim that the StatefulSet made, which lacks Helm's resource policy", () => {
  expect(claimWrites("data-db-0", {})).toEqual([]);
});

test("the Secrets Job does not patch a volume claim from a restore that already has every annotation against deletion by Helm and Argo CD", () => {
  expect(claimWrites("data-db-0", KEEP)).toEqual([]);
});

test("a volume claim that an earlier chart made for a restore loses the annotation by which kubectl apply --prune would delete it", () => {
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
])(
  "a Secret from an earlier chart that %s is annotated against deletion by Helm and Argo CD, and its data is not touched",
  (_name, name, fields, values) =>
    expect(secretWrites(name, fields, values)).toStrictEqual([{ name, annotations: KEEP }]),
);

test.each([
  ["belongs to no Helm release", "db-old", {}, WITH_TLS, []],
  ["belongs to another Helm release", "db-old", { labels: { "app.kubernetes.io/instance": "other" } }, {}, []],
  ["has a name that the chart never rendered", "ours", RELEASE_LABEL, {}, []],
  ["the Job writes data to in the same run", "db-old", RELEASE_LABEL, {}, ["db-old"]],
  ["already has every protecting annotation", "db-old", { ...RELEASE_LABEL, annotations: KEEP }, {}, []],
])(
  "when the Secrets Job protects an earlier chart's Secrets from deletion, it skips a Secret that %s",
  (_name, name, fields, values, filled) => expect(secretWrites(name, fields, values, filled)).toEqual([]),
);

const claimOf = (name: string, instance: string, chart = "mongo") =>
  stored(name, { labels: { "app.kubernetes.io/name": chart, "app.kubernetes.io/instance": instance } });
const FORMER_CLAIM = claimOf("data-db-mongo-0", "db");
const UNDER_ALIAS = wantedWith({
  labels: { "app.kubernetes.io/instance": "db_orders" },
  claimPrefix: "data-db-orders",
  alias: { name: "orders", formerClaimPrefix: "data-db-mongo" },
});

test("the Secrets Job fails rather than let a set that is named after its Helm alias start empty, while the release has volume claims under the name that an earlier chart used", () =>
  expect(() => refuseToAbandonClaims(UNDER_ALIAS, [claimOf("other-0", "other"), FORMER_CLAIM])).toThrow(
    "The release has the claims data-db-mongo-*, which may be those of the dependency orders. Nothing was changed. " +
      "If they are, set that dependency's nameOverride to mongo. If it is a new set, set its nameOverride to orders.",
  ));

test.each([
  ["the set is not named after an alias", wantedWith(), [FORMER_CLAIM]],
  ["the set has claims of its own", UNDER_ALIAS, [FORMER_CLAIM, claimOf("data-db-orders-0", "db_orders")]],
  ["the claims belong to another Helm release", UNDER_ALIAS, [claimOf("data-db-mongo-0", "other")]],
  ["the claims belong to another chart", UNDER_ALIAS, [claimOf("data-db-mongo-0", "db", "mongodb")]],
  ["the claims have another name", UNDER_ALIAS, [claimOf("data-store-0", "db")]],
])(
  "volume claims under the name that an earlier chart used do not stop the Secrets Job if %s",
  (_name, wanted, claims) => expect(() => refuseToAbandonClaims(wanted, claims)).not.toThrow(),
);
