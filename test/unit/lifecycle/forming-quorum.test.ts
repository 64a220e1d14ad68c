// Which pods the pod with the lowest ordinal waits for before it initiates a replica set.
import { describe, expect } from "vitest";
import { given, SILENT, table } from "../../support/given.js";
import { statefulSetManifest } from "../../support/manifests.js";

describe("initiating a set", () =>
  table({
    "with MONGO_SIDECAR_BOOTSTRAP=eager, the pod with the lowest ordinal initiates a set without waiting for a Pending pod":
      () => given("0:fresh 1:fresh", { MONGO_SIDECAR_BOOTSTRAP: "eager" }).pod(1, "pending").expect("initiate 0"),
    "no set is initiated while a scaled-away pod has started and its mongod does not answer": () =>
      given("0:fresh 1:fresh").replicas(1).mongod(1, SILENT).after("600s").expect("wait", "awaiting-pods"),
    "when StatefulSets cannot be read, a replaced pod restarts the 3 s wait before the set is initiated": () =>
      given("0:fresh 1:fresh").listOnly().after("2s").pod(1, { uid: "next" }).after("3s").expect("initiate 0"),
    "the log line for replSetInitiate does not warn that other volumes may hold an earlier set when a majority of the pods runs, one is Pending, and no volume claim exists":
      () =>
        expect(given("0:fresh 1:fresh 2:fresh").pod(2, "pending").claims({}).after("60s").plan.message).toMatch(
          /holds a configuration\.$/,
        ),
    "the pod that initiates a set is the one at the StatefulSet's lowest ordinal, even if that is not 0": () =>
      given("3:fresh")
        .from(3)
        .with({ sets: [statefulSetManifest("mongo", 1, {}, { ordinals: { start: 3 } })] })
        .expect("initiate 3"),
  }));
