// What the log and the status say while a replica set has no primary.
import { describe } from "vitest";
import { given, givenByIp, table, THREE } from "../../support/given.js";

const ALONE = "0:secondary 1:down 2:down";
const AVAILABLE = { MONGO_SIDECAR_RECOVERY: "available" };
const moved = () =>
  [0, 1, 2].reduce(
    (set, ordinal) => set.state(ordinal, "outside").pod(ordinal, { ip: `10.0.1.${ordinal}` }),
    givenByIp(THREE),
  );

describe("messages without a primary", () =>
  table({
    "the log line for a forced reconfiguration to new IPs says that the voters stay the same, and that too few find themselves in the configuration to elect a primary":
      () => moved().expectMessage("forced-addresses", /same voters at their new addresses: too few find themselves/),
    "the log line for a forced reconfiguration under RECOVERY=available names the members that it drops, and warns that writes may be lost":
      () =>
        givenByIp(ALONE, AVAILABLE)
          .pod(1, "absent")
          .pod(2, "absent")
          .expectMessage("forced-recovery", /drops 10.0.0.1:27017, 10.0.0.2:27017, .*may be lost/),
    "the status of a set that has just lost its primary says that it waits for an election": () =>
      given(ALONE).expectMessage("no-primary", "There is no primary. Waiting for an election."),
    "when every pod has a new IP, the other sidecars name the pod that will force a reconfiguration to the new IPs":
      () =>
        moved()
          .from(1)
          .expectMessage("no-primary", /mongo-0 will rewrite them/),
    "when the status advises the `recover` command and says how many voters answer, it leaves out non-voters and pods that are not members":
      () =>
        given("0:secondary 1:secondary 2:down 3:secondary,spare 4:outside")
          .after("15s")
          .expectMessage("needs-recover", /2 of 3 voters answer from here. Check/),
    "when the status advises the `recover` command, it does not blame the login's privileges for the unreadable oplog of a mongod that is only starting":
      () => {
        const set = given("0:secondary 1:down 2:down");
        set
          .mongod(1, { kind: "loading", config: set.config })
          .after("16s")
          .expectMessage("needs-recover", /would lose\.$/);
      },
    "the advice to run the `recover` command names the members whose oplogs cannot be read": () =>
      moved()
        .mongod(1, { position: undefined })
        .mongod(2, { position: undefined })
        .after("15s")
        .expectMessage("needs-recover", /oplog of mongo-1, mongo-2 cannot be read/),
  }));
