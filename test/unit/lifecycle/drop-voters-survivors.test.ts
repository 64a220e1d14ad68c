// Which members the `recover` command keeps, drops and gives a vote to when it forces a configuration.
import { describe, expect } from "vitest";
import { planRecover } from "../../../src/lifecycle/drop-voters.js";
import { FIVE, given, SILENT, table } from "../../support/given.js";

const SEVEN = `${FIVE} 5:secondary 6:secondary`;
const recover = (set) => planRecover(set.snapshot.view);

describe("the `recover` command", () =>
  table({
    "the `recover` command drops the down voters although non-voting members make the reachable members a majority":
      () =>
        expect(recover(given("0:secondary 1:down 2:down 3:secondary,spare 4:secondary,spare")).dropped).toHaveLength(2),
    "the `recover` command refuses to force a reconfiguration when a majority of voters is up and one of them can be elected":
      () => expect(recover(given("0:secondary 1:secondary,hidden 2:down")).refusal).toContain("without force"),
    "the `recover` command, run in a non-voting member's pod, does not give that member a vote when the set already has seven voters":
      () =>
        expect(
          recover(
            given(
              `${SEVEN.replace("primary", "secondary").replaceAll("secondary", "secondary,hidden")} 7:secondary,spare`,
            ).from(7),
          ).change.members[7],
        ).toMatchObject({ votes: 0 }),
    "the `recover` command needs no confirmation to drop a pod whose mongod runs standalone, or a Pending pod": () =>
      expect(
        recover(given("0:secondary 1:down 2:down").mongod(1, { kind: "standalone" }).pod(2, "pending")).unconfirmed,
      ).toEqual([]),
    "the `recover` command keeps an arbiter that answers the local mongod's heartbeats but not the sidecar": () =>
      expect(
        recover(
          given("0:secondary 1:arbiter 2:down 3:down")
            .mongod(1, SILENT)
            .mongod(0, { position: { term: 1, seconds: 5, increment: 0 } }),
        ).change.members,
      ).toHaveLength(2),
  }));
