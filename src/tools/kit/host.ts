// The process that runs one replica set for the kit. When its parent lets go of it, or dies, it ends the servers and deletes their data.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InputError, messageOf } from "../../core/values.js";
import { MEMBER_ACTIONS } from "./kit.js";
import { LocalPod } from "./local-pod.js";
import { LocalSet } from "./local-set.js";
import type { Order, ReplicaSetOptions, Reply } from "./types.js";

type OfTheSet = "scale" | "primary" | "crashPrimary" | "stepDown" | "rollingRestart" | "waitUntilHealthy" | "status";

export function host(): void {
  const directory = mkdtempSync(join(tmpdir(), "mongo-k8s-sidecar-"));
  const send = (reply: Reply): void => {
    // The parent may have gone, and `end` follows then.
    process.send?.(reply, () => undefined);
  };
  let set: LocalSet | undefined;

  async function perform({ action, argument }: Order): Promise<unknown> {
    if (!set) return (set = new LocalSet(directory, argument as ReplicaSetOptions, (log) => send({ log }))).start();
    const ofMember = MEMBER_ACTIONS.find((each) => each === action);
    if (!ofMember) return set[action as OfTheSet](argument);
    const pod = set.members.find(({ name }) => name === argument);
    if (!pod) throw new InputError(`${String(argument)} has been scaled away.`);
    return set[ofMember](pod);
  }

  process.on("message", (request: Order) => {
    const answer = (result: { value?: unknown; error?: string }): void =>
      send({
        id: request.id,
        ...result,
        uri: set?.uri ?? "",
        members: set?.members.map(({ name, host }) => ({ name, host })) ?? [],
      });
    perform(request).then(
      (value) => answer({ value: value instanceof LocalPod ? value.name : value }),
      (error: unknown) => answer({ error: messageOf(error) }),
    );
  });

  const end = async (): Promise<void> => {
    // An action that was under way may have started another mongod meanwhile.
    await set?.stop();
    await set?.stop();
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
    process.exit();
  };
  for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP", "uncaughtException"])
    process.on(event, () => void end());
  if (!process.connected) void end();
}
