// Hands out ports that no other test process will take, even while the server that uses the port is down.
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:net";

// The ports that the test kit uses lie below 27017, and below the range from which the kernel assigns client ports.
const [FIRST_PORT, BLOCK_COUNT, BLOCK_SIZE] = [11_000, 320, 50];

async function listenOn(port: number): Promise<Server | undefined> {
  const server = createServer().listen(port, "127.0.0.1").unref();
  return once(server, "listening").then(
    () => server,
    () => undefined,
  );
}

/** Claims a block of ports, and returns its first port. A process owns a block for as long as it listens on that first port. */
async function claimBlock(): Promise<number> {
  const base = FIRST_PORT + BLOCK_SIZE * randomInt(BLOCK_COUNT);
  return (await listenOn(base)) ? base : claimBlock();
}

let block: Promise<number>;
let handedOut = 0;

/** The next port in this process's block on which nothing listens. */
export async function freePort(): Promise<number> {
  const index = handedOut++ % (BLOCK_SIZE - 1);
  if (index === 0) block = claimBlock();
  const port = (await block) + 1 + index;
  const server = await listenOn(port);
  if (!server) return freePort();
  await once(server.close(), "close");
  return port;
}
