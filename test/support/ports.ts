import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

// Below the range from which the kernel hands out client ports, and a block apart for each test worker.
const BLOCK = 2000;
const base = 11_000 + BLOCK * (Number(process.env.VITEST_POOL_ID ?? 4 + randomInt(6)) % 10);
let next = randomInt(BLOCK);

export async function freePort(): Promise<number> {
  const port = base + (next++ % BLOCK);
  const server = createServer().listen(port);
  try {
    await once(server, "listening");
  } catch {
    return freePort();
  }
  await once(server.close(), "close");
  return port;
}
