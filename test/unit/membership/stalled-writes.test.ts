// What happens to a secondary that stalls majority writes in a set with an arbiter.
import { describe, expect } from "vitest";
import { given, table } from "../../support/given.js";

const ONE_COPY = { MONGO_SIDECAR_ONE_COPY_WRITES: "true" };
const PSA = "0:primary 1:down 2:arbiter";

describe("with MONGO_SIDECAR_ONE_COPY_WRITES=true", () =>
  table({
    "beside an arbiter, with one-copy writes allowed, a secondary that refuses connections loses its vote after 15 s":
      () =>
        given(PSA, ONE_COPY)
          .mongod(1, { kind: "silent", cause: "refused" })
          .after("15s")
          .expect("demote 1", "writes-stalled"),
    "beside an arbiter, with one-copy writes allowed, a secondary that does not answer at all is removed after 15 s":
      () => given(PSA, ONE_COPY).after("15s").expect("remove 1", "writes-stalled"),
    "beside an arbiter, with one-copy writes allowed, a silent secondary with a hand-set tag is demoted instead of removed":
      () => given("0:primary 1:down,tag 2:arbiter", ONE_COPY).after("15s").expect("demote 1"),
    "beside an arbiter, the status says to bring a down secondary back if the primary has never made a majority write":
      () =>
        given(PSA, ONE_COPY)
          .with({ committed: false })
          .after("15s")
          .says("no-safe-step", /wait for mongo-1.*bring that member back/),
    "a down secondary keeps its vote while the arbiter's heartbeats do not reach the primary, even with one-copy writes allowed":
      () => given(`${PSA},deaf`, ONE_COPY).after("900s").expect("wait", "no-safe-step"),
    "beside an arbiter, the 15 s before a down secondary loses its vote count from its last heartbeat": () => {
      const set = given(PSA, ONE_COPY);
      const statuses = set.snapshot.local.statuses.map((each) => ({
        ...each,
        ...(each.id === 1 && { heardMsAgo: 11_000 }),
      }));
      expect(set.mongod(0, { statuses }).plan.dueInMs).toBe(4000);
    },
    "beside an arbiter, a returning secondary gets its vote first, and its priority once the vote is committed": () => {
      const set = given("0:primary 1:secondary,spare 2:arbiter").expect("promote 1");
      expect(set.member(1)).toMatchObject({ votes: 1, priority: 0 });
      set.with({ committed: false }).expect("wait", "uncommitted").with({ committed: true }).expect("update 1");
      expect(set.member(1)).toMatchObject({ votes: 1, priority: 1 });
    },
  }));

describe("without MONGO_SIDECAR_ONE_COPY_WRITES", () =>
  table({
    "beside an arbiter, the only secondary keeps its vote while it is down, and the status names MONGO_SIDECAR_ONE_COPY_WRITES":
      () =>
        given(PSA)
          .after("900s")
          .says("no-safe-step", /Majority writes wait for mongo-1.*MONGO_SIDECAR_ONE_COPY_WRITES=true/),
    "beside an arbiter, the only secondary keeps its vote when its pod is stuck Terminating": () =>
      given(PSA).pod(1, "terminating").after("900s").expect("wait", "no-safe-step"),
    "beside an arbiter, the only secondary keeps its vote when its volume was emptied": () =>
      given("0:primary 1:syncing 2:arbiter")
        .mongod(1, { initialSync: true })
        .after("900s")
        .expect("wait", "no-safe-step"),
    "beside an arbiter, the only secondary is removed when it is scaled away": () =>
      given("0:primary 1:arbiter 2:down").pod(2, "absent").replicas(2).expect("remove 2", "retired"),
    "beside an arbiter, the only secondary loses its vote when its pod declares votes 0": () =>
      given("0:primary 1:secondary 2:arbiter").option(1, { votes: "0" }).expect("demote 1", "options-changed"),
    "beside an arbiter, a down member is removed when two other members with data remain": () =>
      given("0:primary 1:secondary 2:down 3:arbiter").after("15s").expect("remove 2", "writes-stalled"),
  }));
