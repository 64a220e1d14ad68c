// npm run simulate -- [histories] [first seed]
import { explore } from "./histories.js";

const BATCH = 2000;
const [total = 200_000, firstSeed = 1] = process.argv.slice(2).map(Number);
const ends = { converged: 0, "needs-recover": 0 };
for (let done = 0, seed = firstSeed; done < total; done += BATCH, seed++) {
  for (const [end, count] of Object.entries(explore(seed, Math.min(BATCH, total - done)))) ends[end] += count;
  console.log(`seed ${seed}: ${Math.min(done + BATCH, total)} histories, no violation, ${JSON.stringify(ends)}`);
}
