// npm run simulate -- [histories] [first seed]
import { explore } from "./histories.js";

const BATCH = 2000;
const [total = 200_000, firstSeed = 1] = process.argv.slice(2).map(Number);
const tally = { converged: 0, "needs-recover": 0, violations: 0 };
for (let done = 0, seed = firstSeed; done < total; done += BATCH, seed++) {
  try {
    for (const [end, count] of Object.entries(explore(seed, Math.min(BATCH, total - done)))) tally[end] += count;
  } catch (error) {
    console.log(error.message);
    tally.violations++;
    process.exitCode = 1;
  }
  console.log(`seed ${seed}: ${JSON.stringify(tally)}`);
}
