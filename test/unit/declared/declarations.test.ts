// What the sidecar's changes to declared users, settings and certificates have in common: when they are made, retried and refused.
import { describe, expect, test } from "vitest";
import { check } from "../../../src/executor/checker.js";
import { readSettings } from "../../../src/io/settings/settings.js";
import { given, table, THREE } from "../../support/given.js";

test.each([
  ["heartbeat timeout of 1.5 s", { MONGO_SIDECAR_HEARTBEAT_TIMEOUT_SECONDS: "1.5" }],
  ["election timeout of 0 s", { MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "0" }],
  ["default write concern of 0", { MONGO_SIDECAR_DEFAULT_WRITE_CONCERN: "0" }],
])(
  "an invalid declared %s does not stop the sidecar from starting, but no declared replica set setting is applied",
  (_name, env) => {
    const { declarations } = readSettings({ MONGO_SIDECAR_CHAINING: "false", ...env });
    const { fault, settings, writeConcern } = declarations;
    expect({ fault, settings, writeConcern }).toEqual({ fault: expect.stringContaining(Object.keys(env)[0]) });
  },
);

const user = { name: "app", database: "admin", roles: [], password: () => "" };
const [served, inFile] = [{ fingerprint: "old" }, { fingerprint: "new" }];
const STEPS = {
  "create-user app@admin": { users: [{ user, unknownRoles: [] }] },
  "update-user app@admin": { users: [{ user, unknownRoles: [], account: { roles: [], samePassword: false } }] },
  "update-admin app@admin": { outdatedAdmin: user },
  "update-secret app@admin": {
    users: [{ user, unknownRoles: [], account: { roles: [], samePassword: true }, secretUpdate: { name: "app" } }],
  },
  "set-settings 0": { settings: { chainingAllowed: false } },
  "set-write-concern 0": { writeConcern: { wanted: "majority" } },
  "reload-certificate 0": { certificate: { served, inFile, trust: "" } },
};
const TITLES = {
  "create-user app@admin": "creating a declared user",
  "update-user app@admin": "updating a declared user",
  "update-admin app@admin": "changing the administrator's password",
  "update-secret app@admin": "writing a user's password into its Secret",
  "set-settings 0": "applying declared replica set settings",
  "set-write-concern 0": "setting the declared default write concern",
  "reload-certificate 0": "loading a renewed TLS certificate",
};
const declaring = (declared, notation = THREE) =>
  given(notation).with({ extras: { declared: { faults: [], ...declared } } });

describe.each(Object.entries(STEPS))("%s", (step, declared) =>
  table({
    [`${TITLES[step]} is tried again 5 s after MongoDB refuses it`]: () =>
      declaring(declared)
        .expect(step, undefined, { result: "refused", reason: "step-refused", detail: "" })
        .after("5s")
        .expect(step),
    [`${TITLES[step]} waits while the StatefulSet has the paused annotation`]: () =>
      declaring(declared).replicas(3, { "mongo-k8s-sidecar/paused": "true" }).expect("wait"),
    [`${TITLES[step]} waits while the Kubernetes API is down`]: () =>
      declaring(declared).with({ apiDown: true }).expect("wait"),
    [`${TITLES[step]} waits while a member is due to be added`]: () =>
      declaring(declared, `${THREE} 3:fresh`).expect("add 3"),
    [`the safety checker refuses ${TITLES[step]} if nothing asks for that change, or if it is sent to another pod's mongod`]:
      () => {
        const set = declaring(declared);
        const planned = set.plan.proposal.step;
        const { policy } = set.settings;
        expect(check(planned, given(THREE).snapshot, policy)).toEqual(["only what is declared is changed"]);
        expect(check({ ...planned, target: "mongo-1" }, set.snapshot, policy)).toContain(
          "a sidecar takes this step only on its local mongod",
        );
      },
  }),
);

table({
  "a secondary's sidecar does not create a declared MongoDB user": () =>
    declaring(STEPS["create-user app@admin"]).from(1).expect("wait"),
  "a declared heartbeat interval that equals the election timeout is reported, and not applied": () => {
    const { proposal, problems } = declaring({
      settings: { heartbeatIntervalMillis: 2000, electionTimeoutMillis: 2000 },
    }).plan;
    expect([proposal, problems]).toMatchObject([undefined, [{ reason: "bad-declaration" }]]);
  },
});
