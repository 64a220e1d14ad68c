// Private directories under TMPDIR, which are deleted when their work ends, or else by the next process.
import { once } from "node:events";
import { mkdtemp, readdir, rm, stat } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withUndo } from "../exit-tasks.js";

const PREFIX = "mongo-check-";
/** A backup process listens on this socket in its scratch directory, so that others can tell that the directory is still in use. */
const IN_USE = "in-use.sock";
const LISTENS_WITHIN_MS = 5000;

function isListening(socket: string): Promise<boolean> {
  const probe = connect(socket);
  return once(probe, "connect").then(
    () => probe.destroy().destroyed,
    () => false,
  );
}

/**
 * Deletes the scratch directories of killed backup processes, each of which may hold the whole database. Another user's directory is left.
 */
async function removeAbandoned(): Promise<void> {
  for (const name of (await readdir(tmpdir())).filter((each) => each.startsWith(PREFIX))) {
    const directory = join(tmpdir(), name);
    const { mtimeMs } = await stat(directory).catch(() => ({ mtimeMs: Infinity }));
    if (Date.now() - mtimeMs > LISTENS_WITHIN_MS && !(await isListening(join(directory, IN_USE))))
      await rm(directory, { recursive: true }).catch(() => undefined);
  }
}

export async function withScratchDirectory<T>(use: (directory: string) => Promise<T>): Promise<T> {
  await removeAbandoned();
  const directory = await mkdtemp(join(tmpdir(), PREFIX));
  const inUse = createServer((socket) => socket.destroy());
  const work = async (): Promise<T> => {
    await once(inUse.listen(join(directory, IN_USE)), "listening");
    return use(directory);
  };
  return withUndo(work, () =>
    rm(directory, { recursive: true, force: true, maxRetries: 3 }).finally(() => inUse.close()),
  );
}
