// Helpers for the tests in which mongod requires a login.
import { MongoClient } from "mongodb";
import { testbed } from "./fixture.js";

export const KEY = "c2VjcmV0a2V5Zm9ydGVzdHM";
export const PASSWORD = " p@ss:w/rd%20 ünï$ ";
export const INTERNAL = {
  auth: { username: "__system", password: KEY },
  authSource: "local",
  authMechanism: "SCRAM-SHA-256",
};

/** The role with the fewest privileges that a sidecar can work with, as docs/security.md gives it. */
export const LEAST_ROLE = {
  createRole: "sidecar",
  roles: [],
  privileges: [
    {
      resource: { cluster: true },
      actions: ["replSetGetStatus", "replSetGetConfig", "replSetConfigure", "replSetStateChange"],
    },
  ],
};

/** A local test cluster whose mongods have a key file, and so require a login. The sidecars have no credentials yet. */
export async function securedBed(options = {}) {
  const bed = await testbed({ client: INTERNAL, ...options });
  bed.options.keyFile = bed.file("keyfile", `${KEY.slice(0, 10)}\n${KEY.slice(10)}\n`);
  return bed;
}

/** Forms a set whose sidecars log in with the key file, and then restarts the sidecars as a user that has only LEAST_ROLE. */
export async function setWithLeastRole(replicas: number, options = {}) {
  const bed = await securedBed(options);
  bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
  const pods = await bed.form(replicas);
  const primary = await bed.primary();
  await primary.run(LEAST_ROLE);
  await primary.run({
    createUser: "sidecar",
    pwd: PASSWORD,
    roles: ["sidecar"],
    writeConcern: { w: replicas, j: true },
  });
  Object.assign(bed.env, { MONGO_SIDECAR_KEYFILE: "", MONGODB_USERNAME: "sidecar", MONGODB_PASSWORD: PASSWORD });
  for (const pod of pods) await pod.restartSidecar();
  return { bed, pods };
}

/** Logs in to the pod's mongod as the user, and returns the user's roles. Fails if the password is wrong. */
export async function rolesOf(pod, username: string, password: string, authSource = "admin") {
  const login = { auth: { username, password }, authSource };
  const client = new MongoClient(`mongodb://127.0.0.1:${pod.port}`, { ...pod.clientOptions, ...login });
  const { authInfo } = await client
    .db("admin")
    .command({ connectionStatus: 1 })
    .finally(() => client.close());
  return authInfo.authenticatedUserRoles;
}
