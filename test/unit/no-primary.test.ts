import { describe, expect } from "vitest";
import { planRecover } from "../../src/membership/recover.js";
import { readRemains } from "../../src/membership/survivors.js";
import { FRESH, given, givenByIp, SILENT, table, THREE } from "../support/given.js";

function moved(env = {}) {
  const set = givenByIp(THREE, env);
  for (const ordinal of [0, 1, 2]) set.state(ordinal, "outside").pod(ordinal, { ip: `10.0.1.${ordinal}` });
  return set;
}
const hosts = ({ members }) => members.map(({ host }) => host.split(":")[0]);
const ALONE = "0:secondary 1:down 2:down";
const recover = ({ snapshot }) =>
  planRecover(snapshot.self, snapshot.local, readRemains(snapshot, snapshot.cluster, snapshot.local));

// oxfmt-ignore
describe("without a primary", () => table({
  "B8: new addresses are forced, by the first pod": () => expect(hosts(moved().after("15s").expect("force 0", "forced-addresses"))).toEqual(["10.0.1.0", "10.0.1.1", "10.0.1.2"]),
  "and by no other": () => moved().from(1).after("600s").expect("wait"),
  "an empty disk keeps its old address": () => expect(hosts(moved().mongod(2, FRESH).after("15s").expect("force 0"))[2]).toBe("10.0.0.2"),
  "not without a majority": () => moved().mongod(1, SILENT).mongod(2, FRESH).after("600s").expect("wait", "needs-recover"),
  "not when only a minority holds the newest configuration": () => { const set = moved(); set.mongod(2, { config: { ...set.config, version: 2 } }).after("600s").expect("wait", "needs-recover"); },
  "not in manual recovery": () => moved({ MONGO_SIDECAR_RECOVERY: "manual" }).after("600s").expect("wait", "needs-recover"),
  "not when the voters can elect": () => given("0:secondary 1:secondary 2:down").after("600s").expect("wait"),
  "the advice fits how many voters answer": () => expect([ALONE, "0:secondary 1:secondary 2:secondary"].map((notation) => given(notation).after("15s").plan.message)).toEqual([expect.stringContaining("Bring the others back"), expect.stringContaining("reach each other")]),
  "members that all started without DNS are forced as they are": () => given(THREE).state(0, "outside").state(1, "outside").state(2, "outside").after("15s").expect("force 0"),
  "A5, B9: a minority only reports": () => given(ALONE).expect("wait", "no-primary").after("3600s").expect("wait", "needs-recover"),
  "B12, B13: also when the others were scaled away": () => given(ALONE).replicas(1).pod(1, "absent").pod(2, "absent").after("3600s").expect("wait", "needs-recover"),
  "available recovers by itself": () => expect(given(ALONE, { MONGO_SIDECAR_RECOVERY: "available" }).pod(1, "not-ready").pod(2, "absent").after("300s").expect("force 0", "forced-recovery").members).toHaveLength(1),
}));

// oxfmt-ignore
describe("recover", () => table({
  "drops the members that do not answer": () => expect(recover(given(ALONE)).dropped.map(({ id }) => id)).toEqual([1, 2]),
  "wants by name the pods that are Ready, members or not, and foreign members": () => expect(recover(given(`${ALONE} x:down`).pod(1, "not-ready").pod(3, "ready")).unconfirmed).toEqual(["mongo-2", "mongo-3", "dr.backup.example.com:27017"]),
  "but not a Ready pod whose disk is shown to be empty": () => expect(recover(given(ALONE).mongod(1, FRESH).pod(2, "absent")).unconfirmed).toEqual([]),
  "refuses while a peer that refuses the login sees a primary": () => expect(recover(given(ALONE).mongod(1, { kind: "locked", setName: "rs0", seesPrimary: true })).refusal).toContain("reachable from mongo-1"),
  "refuses while a primary is reachable": () => expect(recover(given(THREE).from(1)).refusal).toContain("primary is reachable"),
  "refuses while a newer survivor exists": () => expect(recover(given("0:secondary 1:secondary 2:down 3:down 4:down").mongod(1, { position: { term: 2, seconds: 1, increment: 0 } })).refusal).toContain("mongo-1 has newer data"),
  "refuses while the voters can elect": () => expect(recover(given("0:secondary 1:secondary 2:down")).refusal).toContain("without force"),
  "makes a hidden survivor electable": () => expect(recover(given("0:secondary,hidden 1:down 2:down")).step.members).toMatchObject([{ votes: 1, priority: 1, hidden: false }]),
}));
