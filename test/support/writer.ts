// A client that keeps writing during a test, and records the acknowledged writes so that the test can find lost ones.
import { setTimeout as sleep } from "node:timers/promises";
import { MongoClient } from "mongodb";
import { longestGap } from "../../src/tools/kit/application.js";

const ATTEMPT_MS = 3000;

/**
 * Writes, by default with w: "majority", to every mongod that calls itself primary. Each mongod gets a direct connection, so that
 * a second primary would receive writes too.
 */
export class Writer {
  readonly acknowledged: { id: number; at: number }[] = [];
  readonly #loops = new Map<string, Promise<void>>();
  #addresses = new Set<string>();
  #next = 0;

  constructor(
    private readonly options = {},
    private readonly pauseMs = 100,
    private readonly w: "majority" | 1 = "majority",
  ) {}

  writeTo(addresses: string[]) {
    this.#addresses = new Set(addresses);
    for (const address of addresses.filter((each) => !this.#loops.has(each)))
      this.#loops.set(address, this.#write(address));
    return this;
  }

  async stop() {
    this.#addresses.clear();
    await Promise.all(this.#loops.values());
  }

  /** The longest time between two acknowledged writes since `from`. */
  longestPauseMs(from = 0) {
    return longestGap(
      this.acknowledged.map(({ at }) => at),
      from,
    );
  }

  async missingFrom(primary: MongoClient) {
    const expected = this.acknowledged.map(({ id }) => id);
    const present = new Set(await primary.db("app").collection("writes").distinct("_id"));
    return expected.filter((id) => !present.has(id));
  }

  async #write(address: string) {
    const timeouts = {
      serverSelectionTimeoutMS: 1000,
      connectTimeoutMS: ATTEMPT_MS,
      heartbeatFrequencyMS: 1000,
      minHeartbeatFrequencyMS: 100,
    };
    const client = new MongoClient(`mongodb://${address}`, { directConnection: true, ...timeouts, ...this.options });
    const run = (command) => client.db("app").command(command, { signal: AbortSignal.timeout(ATTEMPT_MS) });
    for (
      let writable = false;
      this.#addresses.has(address);
      await sleep(writable ? this.pauseMs : Math.max(50, 2 * this.pauseMs))
    ) {
      try {
        // A MongoClient whose first connection failed does not connect again by itself.
        if (!writable) await client.connect();
        writable ||= (await run({ hello: 1 })).isWritablePrimary;
        if (!writable) continue;
        const id = this.#next++;
        const reply = await run({
          insert: "writes",
          documents: [{ _id: id }],
          writeConcern: { w: this.w, wtimeout: ATTEMPT_MS },
        });
        if (reply.n === 1 && !reply.writeConcernError) this.acknowledged.push({ id, at: performance.now() });
      } catch {
        writable = false;
      }
    }
    this.#loops.delete(address);
    void client.close();
  }
}
