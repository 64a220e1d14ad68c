// npm run simulate -- [histories] [first seed]: plays many random sequences of faults ("histories") in the simulator, and prints how they
// ended.
import { bundleSimulator } from "./bundle.js";

const BATCH = 2000;
const [total = 200_000, firstSeed = 1] = process.argv.slice(2).map(Number);
const bundle = await bundleSimulator();
const { explore } = await import(bundle.url).finally(bundle.remove);
const ends = { failures: 0 };
for (let done = 0, seed = firstSeed; done < total; done += BATCH, seed++) {
  try {
    await explore(seed, Math.min(BATCH, total - done), { ends });
  } catch (error) {
    console.log(error.message);
    ends.failures++;
    process.exitCode = 1;
  }
  console.log(`seed ${seed}: ${JSON.stringify(ends)}`);
}
