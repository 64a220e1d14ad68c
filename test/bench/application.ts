import { setTimeout as sleep } from "node:timers/promises";
import { MongoClient } from "mongodb";

/** Writes every 10 ms as an application would: a replica-set URI, and the driver's defaults, retryable writes among them. */
export class Application {
  readonly acknowledgedAt: number[] = [];
  errors = 0;
  readonly #running: Promise<void>;
  #stopped = false;

  constructor(hosts: string[], w: "majority" | 1) {
    this.#running = this.#write(new MongoClient(`mongodb://${hosts.join()}/?replicaSet=rs0&w=${w}`));
  }

  stop() {
    this.#stopped = true;
    return this.#running;
  }

  async #write(client: MongoClient) {
    for (; !this.#stopped; await sleep(10)) {
      try {
        await client.db("app").collection("orders").insertOne({});
        this.acknowledgedAt.push(performance.now());
      } catch {
        this.errors++;
      }
    }
    await client.close();
  }
}
