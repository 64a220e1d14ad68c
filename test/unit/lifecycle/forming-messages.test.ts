// What the log and the status say when a pod whose mongod has never been in a set initiates a replica set, or waits to do so.
import { describe } from "vitest";
import { FRESH, given, SILENT, table } from "../../support/given.js";

const NEW = "0:fresh 1:fresh 2:fresh";

describe("messages about initiating a set", () =>
  table({
    "the log line for replSetInitiate names the set and its first member": () =>
      given(NEW).expectMessage("bootstrap", /^Initiate the set rs0 with mongo-0\./),
    "in a new install, a pod other than the one with the lowest ordinal says which pod may initiate the set": () =>
      given(NEW)
        .from(1)
        .expectMessage(
          "awaiting-admission",
          "Only mongo-0 may initiate a set; this pod waits for a primary to add it.",
        ),
    "in a new install, the status says so when every pod's member options, such as hidden, keep it from initiating the set":
      () =>
        given("0:fresh")
          .listOnly()
          .option(0, { hidden: "yes" })
          .expectMessage("awaiting-admission", /^No pod's options allow it.*add it\.$/),
    "a pod with the lowest ordinal that has never been in a set initiates none, and names the pod that already holds a replica set configuration":
      () => given("0:fresh 1:outside").expectMessage("awaiting-admission", /^mongo-1 holds a configuration/),
    "before it initiates a set, the pod with the lowest ordinal names the pods whose mongods must still show that they have never been in a set":
      () =>
        given(NEW)
          .mongod(1, SILENT)
          .mongod(2, { kind: "unauthorized" })
          .expectMessage(
            "awaiting-pods",
            "Waiting for mongo-1, mongo-2 to show a fresh mongod before initiating a set.",
          ),
    "a Pending pod with the lowest ordinal says that it cannot initiate the set until it is eligible (Running and Ready)":
      () =>
        given(NEW)
          .pod(0, "pending")
          .pod(1, "absent")
          .pod(2, "absent")
          .replicas(1)
          .with({ settings: given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "eager" }).settings })
          .expectMessage("awaiting-pods", /this pod to be eligible/),
    "a pod that has never been in a set says so when MONGO_SIDECAR_BOOTSTRAP=never keeps it from initiating one": () =>
      given(NEW, { MONGO_SIDECAR_BOOTSTRAP: "never" }).expectMessage("bootstrap-off", /BOOTSTRAP is never/),
    "a pod that has never been in a set says so when CONFIG_SVR disagrees with mongod's --configsvr flag": () => [
      given(NEW, { CONFIG_SVR: "true" }).expectMessage(
        "config-server-mismatch",
        /is true, but mongod runs without --configsvr/,
      ),
      given(NEW, { CONFIG_SVR: "no" })
        .mongod(0, { ...FRESH, configServer: true })
        .expectMessage("config-server-mismatch", /is false, but mongod runs with --configsvr/),
    ],
    "a sidecar that cannot read the --replSet name to initiate a set says that its login needs getCmdLineOpts": () =>
      given(NEW)
        .mongod(0, { ...FRESH, setName: undefined })
        .expectMessage("role-insufficient", /getCmdLineOpts/),
    "a pod that has never been in a set says so when it cannot initiate one because the volume claims cannot be read":
      () =>
        given(NEW)
          .claims({ kind: "unknown", detail: "no answer" })
          .expectMessage("api-unavailable", /claims cannot be read \(no answer\)/),
    "the pod with the lowest ordinal names the volume claims of starting pods that it waits for before it initiates a set":
      () =>
        given(NEW)
          .mongod(1, SILENT)
          .mongod(2, SILENT)
          .claims({ 1: {}, 2: {} })
          .expectMessage("awaiting-pods", /on data-mongo-1, data-mongo-2 before/),
    "the pod that would initiate a set names the volume claims that no pod mounts, and advises scaling up or deleting those claims":
      () =>
        given(NEW)
          .claims({ 5: {}, 6: {} })
          .expectMessage("unseen-volumes", /data-mongo-5, data-mongo-6 may hold one.*Scale up.*delete those claims/),
  }));
