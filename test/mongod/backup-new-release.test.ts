// Runs the three programs of the chart's restore as its pods would, beside real mongods with logins.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../src/tools/kit/ports.js";
import { many, refusal, setOfOne } from "../support/backup-sets.js";
import { sourceOf, uriOf } from "../support/backups.js";
import { backupsTo } from "../support/fixture.js";
import { rolesOf, securedBed } from "../support/login.js";
import { until } from "../support/wait.js";

test("a restore into a new Helm release fills the first pod's volume before mongod starts, and only once, and the release's first base backup holds the restored data", async () => {
  const [source, bed, port] = await Promise.all([setOfOne(), securedBed({ quickElections: false }), freePort()]);
  await source.shop.collection("orders").insertMany(many(10));
  await source.pod.run({ createUser: "admin", pwd: "old", roles: ["read"] });
  await source.shop.command({ createUser: "app", pwd: "app", roles: ["read"] });
  await source.takeBase();
  const [first] = await bed.declare(1);
  const login = { MONGO_SIDECAR_KEYFILE: bed.options.keyFile, MONGODB_USERNAME: "admin", MONGODB_PASSWORD: "new" };
  Object.assign(bed.env, login);
  const programs = backupsTo(source.store, { ...login, MONGODB_URI: uriOf(bed) });
  const url = `http://127.0.0.1:${port}`;
  const request = (time: string) => [`--time=${time}`, `--attempt=${time}`];
  const fill = (directory: string, pod = "mongo-0") =>
    programs.succeed(["fill", url, directory, pod], { MONGO_BACKUP_STORE: "" });
  const newBackups = backupsTo(join(bed.directory, "store"), { ...login, MONGODB_URI: uriOf(bed), ...sourceOf(first) });

  const filled = fill(first.volume);
  const wrongOffer = programs.launch(["offer", String(port), ...request("2020-01-01 10:00 UTC")]);
  onTestFinished(() => programs.kill(wrongOffer));
  expect(await programs.command(["await", url, ...request("2020-01-01 10:00 UTC")])).toMatchObject(
    refusal(/do not hold 2020/),
  );
  expect((await fetch(url, { method: "POST", body: '{"list":"bases"}' })).status).toBe(400);
  await programs.kill(wrongOffer);
  expect(existsSync(join(first.volume, "WiredTiger"))).toBe(false);

  const results = Promise.all(
    [
      ["offer", String(port)],
      ["await", url],
    ].map((args) => programs.succeed([...args, ...request("latest")])),
  );
  const restored = await filled;
  expect(restored).toMatch(/^Restored .* up to the position/);
  await bed.form(1);
  expect(await results).toEqual([restored, restored]);
  expect(await rolesOf(first, "admin", "new")).toEqual([{ role: "root", db: "admin" }]);
  expect(await rolesOf(first, "app", "app", "shop")).toEqual([{ role: "read", db: "shop" }]);
  await newBackups.start("--lock-voter");
  await until(() => newBackups.log.some(({ msg }) => msg.includes("10 documents in 1 collections are valid")));

  expect(await fill(first.volume)).toContain("has data");
  expect(await fill(join(bed.directory, "emptied"))).toContain("The replica set exists");
  expect(await fill(join(bed.directory, "second"), "mongo-1")).toContain("Only the first pod");
  expect(await programs.command(["offer", String(port), ...request("2030-01-01 10:00 UTC")])).toMatchObject(
    refusal(/already exists, restored to/),
  );
});
