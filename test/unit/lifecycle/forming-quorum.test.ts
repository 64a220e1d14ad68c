// Which pods the first pod waits for before it initiates a replica set.
import { describe, expect } from "vitest";
import { given, SILENT, table } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

describe("initiating a set", () =>
  table({
    "with MONGO_SIDECAR_BOOTSTRAP=eager, the first pod initiates without waiting for a Pending pod": () =>
      given("0:fresh 1:fresh", { MONGO_SIDECAR_BOOTSTRAP: "eager" }).pod(1, "pending").expect("initiate 0"),
    "the first pod does not initiate while a scaled-away pod has started and its mongod does not answer": () =>
      given("0:fresh 1:fresh").replicas(1).mongod(1, SILENT).after("600s").expect("wait", "awaiting-pods"),
    "when StatefulSets cannot be read, a replaced pod restarts the 3 s wait before the set is initiated": () =>
      given("0:fresh 1:fresh").listOnly().after("2s").pod(1, { uid: "next" }).after("3s").expect("initiate 0"),
    "a set that is initiated with a majority of fresh pods has no warning about unchecked volumes in its message": () =>
      expect(given("0:fresh 1:fresh 2:fresh").pod(2, "pending").claims({}).after("60s").plan.message).toMatch(
        /holds a configuration\.$/,
      ),
    "the pod that initiates is the StatefulSet's first ordinal, even if that is not 0": () =>
      given("3:fresh")
        .from(3)
        .with({ sets: [statefulSetManifest("mongo", 1, {}, { ordinals: { start: 3 } })] })
        .expect("initiate 3"),
  }));
