// What the tests of the Secrets Job share: the chart's argument, stored objects, and a generator whose output shows its input.

/** The annotations that keep Helm and Argo CD from deleting an object. */
export const KEEP = {
  "helm.sh/resource-policy": "keep",
  "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
  "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
};
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export const APP_USER = { name: "app", secret: "db-app", address: "db-0/shop" };
export const WITH_TLS = {
  tlsSecret: "db-tls",
  certificate: { caSecret: "db-ca", commonName: "db", names: ["db-0", "db-1"] },
};

/** The chart's argument for the release "db". By default it asks for no Secret. */
export const wantedWith = (fields = {}) => ({
  release: "db",
  labels: {},
  annotations: {},
  earlier: [],
  claimPrefix: "data-db",
  users: [],
  ...fields,
});

/** A Secret or claim as the Job has read it. By default it already has the annotations that protect it from deletion. */
export const stored = (name: string, fields = {}) => ({ name, labels: {}, annotations: KEEP, data: {}, ...fields });
export const byName = (...secrets) => new Map(secrets.map((secret) => [secret.name, secret]));

/** Numbers each password and key, so that a test can tell a new value from every earlier one. */
export function fakeGenerator() {
  let [texts, keys] = [0, 0];
  return {
    text: (length: number) => `text${++texts}-of-${length}`,
    key: () => `key${++keys}`,
    authority: (key: string) => `ca(${key})`,
    certificate: (commonName: string, names, key: string, authority) =>
      `${commonName} [${names.join()}] for ${key}, signed by ${authority.certificate} with ${authority.key}`,
    namesIn: (certificate: string) => /\[(.*)\]/.exec(certificate)[1].split(","),
  };
}
