// The test kit, as a test's own process sees it. The servers and sidecars run in a child process, so that the test's fake timers and
// module sandbox do not touch them, and so that they are cleaned up however the test ends.
import { fork } from "node:child_process";
import { join } from "node:path";
import type { Order, ReplicaSet, ReplicaSetOptions, Reply, SetMember } from "./types.js";

export const MEMBER_ACTIONS = ["kill", "restart", "freeze", "thaw", "wipe", "lose"] as const;

/** Starts real mongods, each beside a real sidecar, and resolves once they are a healthy replica set. */
export async function startReplicaSet({ onLog, ...options }: ReplicaSetOptions = {}): Promise<ReplicaSet> {
  // In a process group of its own, it outlives a signal to the whole test run.
  const child = fork(join(__dirname, "library.cjs"), ["host"], {
    detached: true,
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: "" },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const waiting = new Map<number, { resolve: (value: never) => void; reject: (error: Error) => void }>();
  const members = new Map<string, SetMember>();
  let [uri, present, lastId] = ["", [] as SetMember[], 0];

  /** A set that nobody has stopped does not keep the test run alive. */
  const holdOpen = (held: boolean): void => {
    for (const handle of [child, child.channel]) handle?.[held ? "ref" : "unref"]();
  };
  const stopped = (): Error => new Error("The replica set has been stopped.");
  const exited = new Promise<void>((resolve) => child.once("exit", () => resolve()).on("error", () => resolve()));
  void exited.then(() => waiting.forEach(({ reject }) => reject(stopped())));

  const call = <T>(action: string, argument?: unknown): Promise<T> =>
    new Promise<T>((resolve, reject) => {
      if (!child.connected) throw stopped();
      waiting.set(++lastId, { resolve, reject });
      holdOpen(true);
      child.send({ id: lastId, action, argument } satisfies Order);
    });
  const memberOf = ({ name, host }: Pick<SetMember, "name" | "host">): SetMember => {
    const actions = MEMBER_ACTIONS.map((action) => [action, (): Promise<void> => call(action, name)]);
    if (!members.has(name)) members.set(name, { name, host, ...Object.fromEntries(actions) } as SetMember);
    return members.get(name) as SetMember;
  };
  child.on("message", (reply: Reply) => {
    if ("log" in reply) return onLog?.(reply.log);
    [uri, present] = [reply.uri, reply.members.map(memberOf)];
    const caller = waiting.get(reply.id);
    waiting.delete(reply.id);
    holdOpen(waiting.size > 0 || !child.connected);
    if (reply.error === undefined) caller?.resolve(reply.value as never);
    else caller?.reject(new Error(reply.error));
  });

  const stop = (): Promise<void> => {
    holdOpen(true);
    if (child.connected) child.disconnect();
    return exited;
  };
  await call("start", options).catch((error: unknown) => stop().then(() => Promise.reject(error)));
  const giveMember = (action: string) => async (): Promise<SetMember> => members.get(await call(action)) as SetMember;
  return {
    get uri() {
      return uri;
    },
    get members() {
      return present;
    },
    primary: giveMember("primary"),
    crashPrimary: giveMember("crashPrimary"),
    stepDown: giveMember("stepDown"),
    scale: (count) => call("scale", count),
    rollingRestart: () => call("rollingRestart"),
    waitUntilHealthy: () => call("waitUntilHealthy"),
    status: () => call("status"),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
