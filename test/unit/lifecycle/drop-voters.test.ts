// What the `recover` command reads, in which pod it may run, and which members it keeps.
import { describe, expect } from "vitest";
import { EMPTY_SNAPSHOT } from "../../../src/core/snapshot.js";
import {
  askForRecovery,
  forceStep,
  newestSurvivor,
  planRecover,
  survivorsOf,
} from "../../../src/lifecycle/drop-voters.js";
import { given, givenByIp, SILENT, table, THREE } from "../../support/given.js";

const ALONE = "0:secondary 1:down 2:down";
const at = (seconds) => ({ position: { term: 1, seconds, increment: 0 } });
const recover = ({ snapshot }) => planRecover(snapshot.view);
const NEEDS_NO_FORCE = "A majority of the voters is up, and can elect a primary without force.";

describe("a recovery is refused", () => {
  const behind = (others) =>
    recover(given(`0:secondary ${others} 2:down 3:down`).mongod(0, at(95)).mongod(1, SILENT)).refusal;
  table({
    "the `recover` command is refused while the volume claims cannot be read": () =>
      expect(recover(given(ALONE).claims({ kind: "unknown", detail: "timeout" })).refusal).toBe(
        "The volume claims cannot be read (timeout).",
      ),
    "the `recover` command is refused on an empty volume, even though another pod has the data": () =>
      expect(recover(given("0:secondary 1:secondary 2:down").mongod(0, { position: "empty" })).refusal).toMatch(
        /^mongo-0 holds none/,
      ),
    "the `recover` command is refused when another pod has newer data, and says to run it in that pod": () =>
      expect(behind("1:secondary x:secondary,lag")).toBe("mongo-1 has newer data than mongo-0. Run recover there."),
    "the `recover` command is refused when a member outside Kubernetes has newer data, and says to wait for that data":
      () =>
        expect(behind("1:secondary,lag x:secondary")).toBe(
          "dr.backup.example.com:27017 has newer data than mongo-0. Try again once MongoDB has copied that data here.",
        ),
    "the `recover` command is refused while a surviving member's new address does not resolve": () =>
      expect(recover(givenByIp(ALONE).pod(0, { ip: "10.0.1.0" }).with({ resolves: false })).refusal).toMatch(
        /^The new address of mongo-0 does not resolve yet/,
      ),
    "the `recover` command is refused as needless when a majority of the voters is up only by counting an arbiter, although an arbiter has no oplog position":
      () => {
        const statuses = [
          { id: 0, state: "secondary", self: true },
          { id: 1, state: "arbiter" },
        ];
        const set = given("0:secondary 1:arbiter 2:down").mongod(0, { statuses }).mongod(1, { position: "empty" });
        expect(recover(set).refusal).toBe(NEEDS_NO_FORCE);
      },
    "the `recover` command is refused as needless when a majority of the voters holds the configuration that an earlier `recover` forced":
      () => {
        const set = given("0:secondary 1:secondary 2:down").claims({ 2: { mark: { setId: "ours", before: 1000 } } });
        expect(recover(set.with({ version: 1000 })).refusal).toBe(NEEDS_NO_FORCE);
      },
  });
});

describe("a recovery", () => {
  const hidden = (...ordinals) => ordinals.map((ordinal) => `${ordinal}:secondary,hidden`).join(" ");
  table({
    "the `recover` command forces a reconfiguration although a majority is up, if no election can succeed because the only electable member lags behind a voter whose vote it needs":
      () =>
        expect(recover(given("0:secondary,hidden 1:secondary 2:down").mongod(0, at(101))).change.members).toMatchObject(
          [{ id: 0, priority: 1 }, { id: 1 }],
        ),
    "the sidecar advises running the `recover` command in a member's pod rather than in the pod of a former member with the same data":
      () =>
        expect(newestSurvivor(survivorsOf(given("0:outside 1:secondary 2:down 3:down").snapshot.view))).toBe("mongo-1"),
    "the `recover` command drops an arbiter that would weaken the default write concern": () =>
      expect(recover(given("0:secondary 1:arbiter 2:down 3:down 4:down")).change.members).toMatchObject([{ id: 0 }]),
    "the `recover` command makes the member in whose pod it runs electable when that member is one of exactly seven voters":
      () =>
        expect(recover(given(`${hidden(0, 1, 2, 3, 4, 5, 6)} 7:secondary,novote`)).change.members[0]).toMatchObject({
          votes: 1,
          priority: 1,
          hidden: false,
        }),
    "the member tag that lists the pods that the `recover` command dropped names neither the pod in which `recover` ran nor a member outside Kubernetes":
      () =>
        expect(
          recover(given(`${ALONE} x:down`).edit(0, { tags: { sidecarGivenUp: "mongo-0" } })).change.members[0].tags,
        ).toEqual({ sidecarGivenUp: "mongo-1,mongo-2" }),
    "before the `recover` command forces a reconfiguration, it checks that the local mongod still has the configuration version that it had, even if another member has a newer version":
      () => {
        const set = given("0:secondary 1:secondary 2:down");
        const { view } = set.mongod(1, { config: { ...set.config, version: 2 } }).snapshot;
        expect(forceStep(view, { kind: "force" }).precondition).toMatchObject({
          kind: "no-primary",
          config: { version: 1 },
        });
      },
  });
});

describe("before a recovery", () => {
  function factsAskedFor(set) {
    const { view } = set.claims({}).snapshot;
    const { claimsAsked, oldAddresses } = EMPTY_SNAPSHOT;
    return askForRecovery({ ...view, snapshot: { ...view.snapshot, claimsAsked, oldAddresses } });
  }
  const lost = (set) => [0, 1, 2].reduce((each, ordinal) => each.state(ordinal, "outside"), set);
  table({
    "before the `recover` command runs, the volume claims of pods that no longer exist are read too": () =>
      expect(given(ALONE).claims({}).snapshot.claimsAsked).toContain("data-mongo-7"),
    "before the `recover` command runs, the members' old IPs are checked for running mongods if the local mongod does not find itself in its configuration":
      () =>
        expect(
          factsAskedFor(
            lost(givenByIp(`${THREE} x:down`))
              .pod(0, { ip: "10.0.1.0" })
              .pod(2, "absent"),
          ).oldAddresses,
        ).toEqual(["10.0.0.0:27017", "10.0.0.2:27017"]),
    "before the `recover` command runs, the members' old addresses are not checked for running mongods if the local mongod finds itself in its configuration":
      () =>
        expect(
          factsAskedFor(givenByIp(ALONE).pod(1, { ip: "10.0.1.1" }).pod(2, "absent")).oldAddresses,
        ).toBeUndefined(),
    "before the `recover` command runs, a member's old hostname is checked for a running mongod if that member's volume is now under a new hostname":
      () => {
        const host = "mongo-1.old.db.svc.cluster.local:27017";
        const set = given(ALONE).edit(1, { host });
        const stamp = { volumeId: "b", setId: "ours", memberId: 1, host, claims: [], generation: 0 };
        expect(
          factsAskedFor(set.mongod(1, { kind: "outside", config: set.config, ...at(100), stamp })).oldAddresses,
        ).toEqual([host]);
      },
  });
});
