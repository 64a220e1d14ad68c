// The child process that runs one replica set for the test kit. When the parent process disconnects or dies, this process kills the
// mongods and deletes their data.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InputError, messageOf } from "../../core/values.js";
import { MEMBER_ACTIONS } from "./kit.js";
import { LocalPod } from "./local-pod.js";
import { LocalSet } from "./local-set.js";
import type { SetOptions } from "./options.js";
import type { HostRequest, HostReply } from "./types.js";

type SetAction = "scale" | "primary" | "crashPrimary" | "stepDown" | "rollingRestart" | "waitUntilHealthy" | "status";

export function runHost(): void {
  const directory = mkdtempSync(join(tmpdir(), "mongo-k8s-sidecar-"));
  const send = (reply: HostReply): void => {
    // A failed send is ignored: it means that the parent process has gone, and `cleanUpAndExit` then runs on the disconnect event.
    process.send?.(reply, () => undefined);
  };
  let set: LocalSet | undefined;

  async function perform({ action, argument }: HostRequest): Promise<unknown> {
    // The first request carries the options, and starts the set.
    if (!set) return (set = new LocalSet(directory, argument as SetOptions, (log) => send({ log }))).start();
    const memberAction = MEMBER_ACTIONS.find((each) => each === action);
    if (!memberAction) return set[action as SetAction](argument as number);
    const pod = set.members.find(({ name }) => name === argument);
    if (!pod) throw new InputError(`${String(argument)} has been scaled away.`);
    return set[memberAction](pod);
  }

  process.on("message", (request: HostRequest) => {
    const answer = (result: { value?: unknown; error?: string }): void =>
      send({
        id: request.id,
        ...result,
        members: set?.members.map(({ name, host }) => ({ name, host })) ?? [],
      });
    perform(request).then(
      (value) => answer({ value: value instanceof LocalPod ? value.name : value }),
      (error: unknown) => answer({ error: messageOf(error) }),
    );
  });

  const cleanUpAndExit = async (): Promise<void> => {
    // Stop twice, because an action that was under way may have started another mongod during the first stop.
    await set?.stop();
    await set?.stop();
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
    process.exit();
  };
  for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP", "uncaughtException"])
    process.on(event, () => void cleanUpAndExit());
  if (!process.connected) void cleanUpAndExit();
}
