// Ports that no other test process takes, even while their server is down.
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:net";

// Below 27017, and the range from which the kernel hands out client ports.
const [FIRST, BLOCKS, BLOCK] = [11_000, 320, 50];

async function listenOn(port: number): Promise<Server | undefined> {
  const server = createServer().listen(port, "127.0.0.1").unref();
  return once(server, "listening").then(
    () => server,
    () => undefined,
  );
}

/** A process owns a block of ports for as long as it listens on the first. */
async function claimBlock(): Promise<number> {
  const base = FIRST + BLOCK * randomInt(BLOCKS);
  return (await listenOn(base)) ? base : claimBlock();
}

let block: Promise<number>;
let handedOut = 0;

export async function freePort(): Promise<number> {
  const index = handedOut++ % (BLOCK - 1);
  if (index === 0) block = claimBlock();
  const port = (await block) + 1 + index;
  const server = await listenOn(port);
  if (!server) return freePort();
  await once(server.close(), "close");
  return port;
}
