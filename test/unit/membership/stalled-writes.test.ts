// What happens to a secondary that stalls majority writes in a set with an arbiter.
import { describe, expect } from "vitest";
import { given, SILENT, table } from "../../support/given.js";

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

describe("which voter loses its vote when majority writes stall", () =>
  table({
    "in a set with an arbiter, the message for dropping a down voter says how long it has been down, and that majority writes wait for it":
      () =>
        given(PSA, ONE_COPY)
          .after("15s")
          .expectMessage(
            "writes-stalled",
            "Remove mongo-1: it has been down for 15 s, and majority writes wait for it.",
          ),
    "with an arbiter and MONGO_SIDECAR_ONE_COPY_WRITES=true, a secondary whose disk stores no writes loses its vote after 15 s of that stall, and stays a member":
      () =>
        given("0:primary 1:secondary,stuck 2:arbiter", ONE_COPY)
          .mongod(1, SILENT)
          .after("5s")
          .after("15s")
          .expectMessage(
            "writes-stalled",
            "Take the vote of mongo-1: it has stored nothing for 15 s, and majority writes wait for it.",
          ),
    "in a set with an arbiter, a down voter outside Kubernetes keeps its vote although majority writes wait for it":
      () => given("0:primary 1:arbiter x:down", ONE_COPY).after("900s").expect("wait"),
    "in a set with an arbiter, a down voter is not dropped after 15 s if majority writes go on without it": () =>
      given("0:primary 1:secondary 2:secondary 3:down 4:arbiter", ONE_COPY).after("60s").expect("wait"),
    "in a set with an arbiter, the status names every down voter that majority writes wait for, if the primary cannot reconfigure":
      () =>
        given("0:primary 1:secondary 2:down 3:down 4:arbiter", ONE_COPY)
          .with({ committed: false })
          .after("15s")
          .expectMessage(
            "no-safe-step",
            /^Majority writes wait for mongo-2, mongo-3, since an arbiter acknowledges none/,
          ),
  }));
