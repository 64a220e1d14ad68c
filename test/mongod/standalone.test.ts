// Tests on real mongods of turning a standalone mongod's volume into a replica set.
import { expect, test } from "vitest";
import { inFullRun, testbed } from "../support/fixture.js";
import { PASSWORD, rolesOf, securedBed } from "../support/login.js";

test.each([[0, false], [1, true], ...inFullRun([0, true], [1, false])])(
  "when pod %i of three starts on a standalone's volume, the new set has the standalone's data (with users: %s)",
  async (ordinal, withUsers) => {
    const bed = await (withUsers ? securedBed() : testbed());
    if (withUsers) bed.env.MONGO_SIDECAR_KEYFILE = bed.options.keyFile;
    const pods = await bed.declare(3);
    await pods[ordinal].fillAsStandalone(async (client) => {
      await client.db("shop").collection("orders").insertOne({ _id: "old order" });
      if (withUsers) await client.db("admin").command({ createUser: "owner", pwd: PASSWORD, roles: ["root"] });
    });
    await bed.settled(await bed.scale(3));
    for (const pod of pods) {
      expect(await pod.client.db("shop").collection("orders").distinct("_id")).toEqual(["old order"]);
      if (withUsers) expect(await rolesOf(pod, "owner", PASSWORD)).toEqual([{ role: "root", db: "admin" }]);
    }
  },
);
