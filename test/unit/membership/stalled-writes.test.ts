// What happens to a secondary that stalls majority writes in a set with an arbiter.
import { describe, expect } from "vitest";
import { given, table } from "../../support/given.js";

const ONE_COPY = { MONGO_SIDECAR_ONE_COPY_WRITES: "true" };
const PSA = "0:primary 1:down 2:arbiter";

describe("with MONGO_SIDECAR_ONE_COPY_WRITES=true", () =>
  table({
    "with an arbiter and MONGO_SIDECAR_ONE_COPY_WRITES=true, the only secondary loses its vote after refusing connections for 15 s":
      () =>
        given(PSA, ONE_COPY)
          .mongod(1, { kind: "silent", cause: "refused" })
          .after("15s")
          .expect("demote 1", "writes-stalled"),
    "with an arbiter and MONGO_SIDECAR_ONE_COPY_WRITES=true, the only secondary is removed after not answering at all for 15 s":
      () => given(PSA, ONE_COPY).after("15s").expect("remove 1", "writes-stalled"),
    "with an arbiter and MONGO_SIDECAR_ONE_COPY_WRITES=true, a secondary that does not answer only loses its vote, instead of being removed, if a removal would lose a member tag that a person set by hand":
      () => given("0:primary 1:down,tag 2:arbiter", ONE_COPY).after("15s").expect("demote 1"),
    "in a set with an arbiter, the status says to bring a down secondary back if the primary cannot reconfigure, having made no majority write since its election":
      () =>
        given(PSA, ONE_COPY)
          .with({ committed: false })
          .after("15s")
          .expectMessage("no-safe-step", /wait for mongo-1.*bring that member back/),
    "a down secondary keeps its vote while the arbiter's heartbeats do not reach the primary, even with MONGO_SIDECAR_ONE_COPY_WRITES=true":
      () => given(`${PSA},deaf`, ONE_COPY).after("900s").expect("wait", "no-safe-step"),
    "in a set with an arbiter, the 15 s before a down secondary loses its vote count from its last heartbeat": () => {
      const set = given(PSA, ONE_COPY);
      const statuses = set.snapshot.local.statuses.map((each) => ({
        ...each,
        ...(each.id === 1 && { heardMsAgo: 11_000 }),
      }));
      expect(set.mongod(0, { statuses }).plan.dueInMs).toBe(4000);
    },
    "in a set with an arbiter, a returning secondary gets its vote first, and its priority once the vote is committed":
      () => {
        const set = given("0:primary 1:secondary,spare 2:arbiter").expect("promote 1");
        expect(set.member(1)).toMatchObject({ votes: 1, priority: 0 });
        set.with({ committed: false }).expect("wait", "uncommitted").with({ committed: true }).expect("update 1");
        expect(set.member(1)).toMatchObject({ votes: 1, priority: 1 });
      },
  }));

describe("without MONGO_SIDECAR_ONE_COPY_WRITES", () =>
  table({
    "in a set with an arbiter, the only secondary keeps its vote while it is down, and the status names MONGO_SIDECAR_ONE_COPY_WRITES":
      () =>
        given(PSA)
          .after("900s")
          .expectMessage("no-safe-step", /Majority writes wait for mongo-1.*MONGO_SIDECAR_ONE_COPY_WRITES=true/),
    "in a set with an arbiter, the only secondary keeps its vote when its pod is stuck Terminating": () =>
      given(PSA).pod(1, "terminating").after("900s").expect("wait", "no-safe-step"),
    "in a set with an arbiter, the only secondary keeps its vote when its volume was emptied": () =>
      given("0:primary 1:syncing 2:arbiter")
        .mongod(1, { initialSync: true })
        .after("900s")
        .expect("wait", "no-safe-step"),
    "in a set with an arbiter, the only secondary is removed when it is scaled away": () =>
      given("0:primary 1:arbiter 2:down").pod(2, "absent").replicas(2).expect("remove 2", "retired"),
    "in a set with an arbiter, the only secondary loses its vote when its pod is annotated with votes 0": () =>
      given("0:primary 1:secondary 2:arbiter").option(1, { votes: "0" }).expect("demote 1", "options-changed"),
    "in a set with an arbiter, a down member is removed when two other members with data remain": () =>
      given("0:primary 1:secondary 2:down 3:arbiter").after("15s").expect("remove 2", "writes-stalled"),
  }));
