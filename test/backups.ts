// npm run test:backups -- [COUNT] [FIRST_SEED]: long runs of the backups' property test. MONGOMS_SYSTEM_BINARY chooses the mongod.
import { spawnSync } from "node:child_process";

const [count = "200", firstSeed = "1"] = process.argv.slice(2);
if (!/^[1-9]\d*$/.test(count) || !/^\d+$/.test(firstSeed))
  throw new Error("Give COUNT and FIRST_SEED as whole numbers.");
const vitest = ["npx", "vitest", "run", "--project", "mongod", "--disableConsoleIntercept", "backup-property"];
const { status } = spawnSync("test/support/private-hosts.sh", vitest, {
  stdio: "inherit",
  env: { ...process.env, BACKUP_SEEDS: count, BACKUP_FIRST_SEED: firstSeed },
});
process.exitCode = status ?? 1;
