// Every mongod is outside its configuration, which names the pods under an old service.
import { describe, expect, test } from "vitest";
import { runThatWrote } from "../../src/mongo/documents.js";
import { isStranded } from "../../src/model/admission.js";
import { check } from "../../src/safety/check.js";
import { FRESH, given, table } from "../support/given.js";

const position = { term: 1, seconds: 100, increment: 0 };
const oldName = (ordinal) => `mongo-${ordinal}.old.db.svc.cluster.local:27017`;
const RESTORE = { MONGO_SIDECAR_RECOVERY: "restore" };

function renamed({ occupant = "gone", runs = ["a", "b", "c"], env = {} } = {}) {
  const set = given("0:down 1:down 2:down", env);
  for (const id of [0, 1, 2]) set.edit(id, { host: oldName(id) });
  for (const [id, lastRun] of runs.entries())
    set.mongod(id, { kind: "outside", config: set.config, position, lastRun });
  return set.with({ extras: { oldAddresses: new Map([0, 1, 2].map((id) => [oldName(id), occupant])) } });
}
const waits = (set, words) => set.after("400s").says("needs-recover", words);

describe("by itself", () =>
  table({
    "the same volumes get their new names": () => {
      const { members } = renamed().after("15s").expect("force 0", "forced-addresses");
      expect(members.map(({ id, host }) => `${id} ${host}`)).toEqual(
        [0, 1, 2].map((id) => `${id} mongo-${id}.mongo.db.svc.cluster.local:27017`),
      );
    },
    "not beside the first set": () =>
      waits(renamed({ occupant: "member" }), /still answers as a member.*recover.*mongo-0/),
    "not while an old name is silent": () => waits(renamed({ occupant: "unknown" }), /may still be running/),
    "not from copies of one volume": () => waits(renamed({ runs: ["a", "a", "c"] }), /copies of one volume/),
    "not with a volume unseen": () => waits(renamed().pod(2, "absent"), /no running pod shows the volume of mongo-2/),
    "not from a restored claim": () =>
      waits(renamed().claims({ 1: { restored: true, createdAt: 200_000 } }), /data-mongo-1 was restored/),
    "not by taking a former member's volume for that of a member with another ordinal": () => {
      const onlyMember = (host) => {
        const set = given("0:down").edit(0, { host });
        set.mongod(0, { kind: "outside", config: set.config, position, lastRun: "a" });
        return set.with({ extras: { oldAddresses: new Map([[host, "gone"]]) } });
      };
      const { step } = onlyMember("before-0.old.db.svc.cluster.local:27017").after("15s").plan.proposal;
      expect(step.change.kind).toBe("force");
      for (const host of [oldName(1), "before-1.old.db.svc.cluster.local:27017"]) {
        const set = waits(onlyMember(host), /no running pod shows the volume of \w+-1\./);
        expect(check(step, set.snapshot, set.settings.rules)).toEqual([expect.stringContaining("keeps the voters")]);
      }
    },
    "the checker refuses copies too": () => {
      const { step } = renamed().after("15s").plan.proposal;
      const copies = renamed({ occupant: "member" });
      expect(check(step, copies.snapshot, copies.settings.rules)).toContain("only a person starts a set from copies");
    },
  }));

describe("with RECOVERY=restore", () =>
  table({
    "copies become a set": () =>
      renamed({ occupant: "member", env: RESTORE }).after("15s").expect("force 0", "forced-restore"),
    "beside empty volumes too": () =>
      expect(
        renamed({ env: RESTORE }).mongod(1, FRESH).mongod(2, FRESH).after("15s").expect("force 0", "forced-restore")
          .members,
      ).toHaveLength(1),
    "not before every pod has answered": () =>
      waits(renamed({ occupant: "member", env: RESTORE }).pod(2, "pending"), /recover/),
    "not while paused": () =>
      renamed({ occupant: "member", env: RESTORE })
        .replicas(3, { "mongo-k8s-sidecar/paused": "true" })
        .after("60s")
        .expect("wait", "paused"),
    "a lost majority is no restore": () =>
      waits(given("0:secondary 1:down 2:down", RESTORE).pod(1, "absent").pod(2, "absent"), /1 of 3 voters/),
  }));

describe("no dead ends", () => {
  const empty = () => given("0:syncing,spare 1:down").mongod(0, { initialSync: true, position: "empty" });
  table({
    "an arbiter is not told to recover": () =>
      waits(given("0:arbiter 1:down 2:down"), /Bring back mongo-1, mongo-2: scale up/),
    "nor is an empty member": () => waits(empty(), /Bring back mongo-1: scale up/),
    "which is Ready when OrderedReady would otherwise not start the pod with the data": () =>
      expect([empty(), empty().pod(1, "absent")].map(({ snapshot }) => isStranded(snapshot.view))).toEqual([
        false,
        true,
      ]),
  });
});

describe("a standalone's volume", () => {
  const NEW = "0:fresh 1:fresh 2:fresh";
  table({
    "initiates in place of the first pod": () => {
      given(NEW).surplus(1, "some").expect("wait");
      given(NEW).surplus(1, "some").from(1).with({ scope: "all" }).after("3s").expect("initiate 1");
    },
    "unless there are two": () =>
      given(NEW)
        .surplus(0, "some")
        .surplus(2, "some")
        .says("standalone-volumes", /mongo-0, mongo-2/),
  });
});

test.each([
  ["in an earlier run", [30, 10, 5], 20, "run at 10"],
  ["in the second in which an earlier run started", [30, 10, 5], 10, "run at 10"],
  ["in the second in which the present run started", [30, 10], 30, "run at 10"],
  ["in the present run", [30, 10], 31, undefined],
  ["before every start on record", [30, 10], 9, undefined],
])("the run that made a last write %s", (_when, seconds, writtenAt, run) => {
  const starts = seconds.map((second) => ({ _id: `run at ${second}`, startTime: new Date(second * 1000) }));
  expect(runThatWrote(starts, writtenAt)).toBe(run);
});
