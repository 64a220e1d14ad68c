import { describe, expect } from "vitest";
import { FRESH, fullName, given, SILENT, table, THREE } from "../support/given.js";
import { statefulSetManifest } from "../support/manifests.js";

const NEW = "0:fresh 1:fresh 2:fresh";
const loading = { kind: "loading", config: given(THREE).config };

// oxfmt-ignore
describe("bootstrap", () => table({
  "the first pod initiates one member, under its mongod's set name": () => expect(given(NEW).plan.proposal.step).toMatchObject({ kind: "initiate", setName: "rs0", member: { host: fullName(0), votes: 1 } }),
  "A8: no other pod does": () => given(NEW).from(1).after("600s").expect("wait", "awaiting-admission"),
  "nobody stands in for it": () => given(NEW).from(1).pod(0, "absent").listOnly().after("600s").expect("wait"),
  "it must be eligible": () => given(NEW).pod(0, "not-ready").expect("wait", "awaiting-pods"),
  "the first StatefulSet is the first by name": () => given("0:fresh").with({ sets: [statefulSetManifest("mongo", 1), statefulSetManifest("alpha", 1)] }).expect("wait", "awaiting-admission"),
  "A9: not while a peer is down": () => given(NEW).mongod(2, SILENT).after("600s").expect("wait", "awaiting-pods"),
  "A9: not while its peers are not yet created": () => given(NEW).pod(1, "absent").pod(2, "absent").after("600s").expect("wait", "awaiting-pods"),
  "A9: not while a peer answers 94 but holds a configuration": () => given(NEW).mongod(2, loading).after("600s").expect("wait", "awaiting-admission"),
  "Unauthorized is never fresh": () => given(NEW).mongod(2, { kind: "locked", cause: "login", serving: false }).after("600s").expect("wait"),
  "a fresh majority initiates after a minute, if the rest never started": () => given(NEW).pod(2, "pending").after("60s").expect("initiate 0"),
  "also when the pod that never started has a new claim, or one that was never bound": () => [{ createdAt: -1000 }, { bound: false }].forEach((claim) => given(NEW).pod(2, "pending").claims({ 0: {}, 1: {}, 2: claim }).after("60s").expect("initiate 0")),
  "but not when its claim is older than it, or is being restored": () => [{}, { createdAt: 0, restored: true }, { bound: false, restored: true }].forEach((claim) => given(NEW).pod(2, "pending").claims({ 2: claim }).after("600s").expect("wait", "unseen-volumes")),
  "old claims are accounted for by fresh mongods": () => given(NEW).claims({ 0: {}, 1: {}, 2: {} }).expect("initiate 0"),
  "claims that cannot be read for now hold it up": () => given(NEW).claims({ kind: "unknown", detail: "" }).after("600s").expect("wait", "api-unavailable"),
  "claims that may not be read do not, and the log says so": () => expect(given(NEW).claims({ kind: "forbidden" }).plan.proposal.message).toContain("wiped first pod"),
  "a retired pod's configuration forbids it too": () => given(NEW).replicas(2).mongod(2, loading).after("600s").expect("wait"),
  "without the StatefulSet, the list must be still for 3 s": () => given("0:fresh 1:fresh").state(2, "fresh").listOnly().after("2s").pod(2, "ready").after("3s").expect("initiate 0"),
  "and the log says what that cannot rule out": () => expect(given(NEW).listOnly().after("3s").plan.message).toContain("wiped first pod"),
  "eager needs only the running pods": () => given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).pod(1, "absent").pod(2, "absent").expect("initiate 0"),
  "never": () => given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "never" }).after("600s").expect("wait", "bootstrap-off"),
  "CONFIG_SVR must agree with mongod": () => given(NEW, { CONFIG_SVR: "true" }).expect("wait", "config-server-mismatch").mongod(0, { ...FRESH, configServer: true }).expect("initiate 0"),
}));
