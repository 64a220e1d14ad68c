// The part of the test kit that runs in the test's own process. The mongods and sidecars are run by a child process, so that the test's
// fake timers and module sandbox do not affect them, and so that they are cleaned up however the test ends.
import { fork } from "node:child_process";
import { join } from "node:path";
import { InputError } from "../../core/values.js";
import { parseOptions } from "../library/options.js";
import { databaseName, readOptions, setSize, type SetOptions } from "./options.js";
import type { HostRequest, ReplicaSet, ReplicaSetOptions, HostReply, SetMember } from "./types.js";

export const MEMBER_ACTIONS = ["kill", "restart", "freeze", "thaw", "wipe", "lose"] as const;

function connectionString({ name, login }: SetOptions, members: readonly SetMember[], dbName: string): string {
  const user = login ? `${encodeURIComponent(login.username)}:${encodeURIComponent(login.password)}@` : "";
  // The user is defined in admin. Without authSource, a driver would look for the user in the default database.
  const authSource = login && dbName ? "&authSource=admin" : "";
  const hosts = members.map(({ host }) => host).join();
  return `mongodb://${user}${hosts}/${encodeURIComponent(dbName)}?replicaSet=${name}${authSource}`;
}

/** Starts real mongods, each beside a real sidecar, and resolves once they are a healthy replica set. */
export async function startReplicaSet(given: ReplicaSetOptions = {}): Promise<ReplicaSet> {
  if (process.platform === "win32")
    throw new InputError(
      "The test kit is not supported on Windows, because it stops and freezes mongods with POSIX signals. Run it under WSL, or in a Linux container.",
    );
  const { onLog, ...options } = readOptions(given);
  // The child has its own process group, so it survives a signal to the whole test run and can still clean up.
  const child = fork(join(__dirname, "library.cjs"), ["host"], {
    detached: true,
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: "" },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const pendingCalls = new Map<number, { resolve: (value: never) => void; reject: (error: Error) => void }>();
  const members = new Map<string, SetMember>();
  let currentMembers: SetMember[] = [];
  let lastId = 0;

  /** The child keeps the test process alive only while a call is pending, so a set that nobody stops does not block the test run's exit. */
  const keepTestProcessAlive = (keep: boolean): void => {
    for (const handle of [child, child.channel]) handle?.[keep ? "ref" : "unref"]();
  };
  const stoppedError = (): Error => new Error("The replica set has been stopped.");
  const exited = new Promise<void>((resolve) => child.once("exit", () => resolve()).on("error", () => resolve()));
  void exited.then(() => pendingCalls.forEach(({ reject }) => reject(stoppedError())));

  const call = <T>(action: string, argument?: unknown): Promise<T> =>
    new Promise<T>((resolve, reject) => {
      if (!child.connected) throw stoppedError();
      pendingCalls.set(++lastId, { resolve, reject });
      keepTestProcessAlive(true);
      child.send({ id: lastId, action, argument } satisfies HostRequest);
    });
  const memberOf = ({ name, host }: Pick<SetMember, "name" | "host">): SetMember => {
    const actions = MEMBER_ACTIONS.map((action) => [action, (): Promise<void> => call(action, name)]);
    if (!members.has(name)) members.set(name, { name, host, ...Object.fromEntries(actions) } as SetMember);
    return members.get(name) as SetMember;
  };
  child.on("message", (reply: HostReply) => {
    if ("log" in reply) return onLog?.(reply.log);
    currentMembers = reply.members.map(memberOf);
    const caller = pendingCalls.get(reply.id);
    pendingCalls.delete(reply.id);
    keepTestProcessAlive(pendingCalls.size > 0 || !child.connected);
    if (reply.error === undefined) caller?.resolve(reply.value as never);
    else caller?.reject(new Error(reply.error));
  });

  const stop = (): Promise<void> => {
    keepTestProcessAlive(true);
    if (child.connected) child.disconnect();
    return exited;
  };
  await call("start", options).catch((error: unknown) => stop().then(() => Promise.reject(error)));
  const actionReturningMember = (action: string) => async (): Promise<SetMember> =>
    members.get(await call(action)) as SetMember;
  const getUri = (dbName = options.dbName ?? ""): string =>
    connectionString(options, currentMembers, parseOptions("getUri", databaseName, dbName));
  return {
    get uri() {
      return getUri();
    },
    getUri,
    get members() {
      return currentMembers;
    },
    primary: actionReturningMember("primary"),
    crashPrimary: actionReturningMember("crashPrimary"),
    stepDown: actionReturningMember("stepDown"),
    scale: async (count) => call("scale", parseOptions("scale", setSize, count)),
    rollingRestart: () => call("rollingRestart"),
    waitUntilHealthy: () => call("waitUntilHealthy"),
    status: () => call("status"),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
