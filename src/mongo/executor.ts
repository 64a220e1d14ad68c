// The replSetReconfig executor. Whatever a primary's sidecar does passes the primary checks here first.
import type { Cluster } from "../discovery/types.js";
import { readRoster, type Seat } from "../membership/roster.js";
import type { Force, Initiation, Member, MemberMongod, Outcome, Snapshot, Step } from "../membership/types.js";
import { createAdmin } from "./admin.js";
import type { Connection } from "./connection.js";
import type { Connections } from "./connections.js";
import {
  memberDocument,
  nextDocument,
  parseConfiguration,
  type ConfigDocument,
  type StatusDocument,
} from "./documents.js";
import { CODE, hasCode, ifAllowed } from "./errors.js";
import { majorityOf } from "../membership/tolerance.js";
import { handOver, redirect, type Peers } from "./handover.js";
import { APPLIED, outcomeOf, RECONFIGURE_MS } from "./outcome.js";
import { readConfigDocument } from "./read.js";

const WIRE_VERSION_6_0 = 17;
const SILENT_MEMBER_MS = 33_000;

interface Primary {
  readonly stored: ConfigDocument;
  readonly wireVersion: number;
}

/** The mongod, if it is still the primary that the plan saw; else what has changed. */
async function primaryChecks(
  local: Connection,
  planned: MemberMongod,
  mustBeCommitted: boolean,
): Promise<Primary | string> {
  const hello = await local.read({ hello: 1 });
  if (hello.isWritablePrimary !== true) return "this mongod is not the writable primary";
  const { config: document, commitmentStatus } = await readConfigDocument(local, true);
  const { term } = await local.read<StatusDocument>({ replSetGetStatus: 1 });
  const config = parseConfiguration(document);
  if (term !== planned.term) return "there has been an election";
  if (config.setId !== planned.config.setId || config.version !== planned.config.version)
    return "the configuration has changed";
  if (mustBeCommitted && commitmentStatus !== true) return "the configuration is not committed";
  return { stored: document, wireVersion: hello.maxWireVersion };
}

/**
 * Before 6.0 the server first calls each member in turn, and waits half a minute for one that is silent. The sidecar
 * does not wait with it: the server finishes the command alone, refuses others meanwhile, and drops it on stepping down.
 */
function serverLimitMs({ wireVersion }: Primary, { statuses }: MemberMongod): number {
  const silent = wireVersion < WIRE_VERSION_6_0 ? statuses.filter(({ state }) => state === "down").length : 0;
  return RECONFIGURE_MS + silent * SILENT_MEMBER_MS;
}

/** The server's implicit default is w: 1 where the members with data are no more than a majority of the voters. */
function defaultsToOne(members: readonly Member[]): boolean {
  const voters = members.filter(({ votes }) => votes > 0);
  const withData = voters.filter(({ arbiter }) => !arbiter).length;
  return withData < voters.length && withData <= majorityOf(voters.length);
}

async function reconfigure(
  local: Connection,
  primary: Primary,
  members: readonly Member[],
  planned: MemberMongod,
): Promise<Outcome> {
  try {
    const command = {
      replSetReconfig: nextDocument(primary.stored, members),
      maxTimeMS: serverLimitMs(primary, planned),
    };
    await local.run(command, RECONFIGURE_MS + 2000);
    return APPLIED;
  } catch (error) {
    // This one code has many causes, so the server's state is read to tell them apart.
    if (!hasCode(error, CODE.incompatibleConfiguration)) throw error;
    const { config } = await readConfigDocument(local, false);
    if (config.version !== primary.stored.version) return { result: "stale", detail: "the configuration has changed" };
    if (defaultsToOne(members) === defaultsToOne(planned.config.members)) throw error;
    const concern = await ifAllowed(local.read({ getDefaultRWConcern: 1 }));
    if (concern?.defaultWriteConcernSource === "global") throw error;
    const detail =
      "The server first wants a cluster-wide default write concern. That choice is yours: make it with setDefaultRWConcern.";
    return { result: "refused", reason: "write-concern-needed", detail };
  }
}

async function initiate(local: Connection, { setName, member }: Initiation): Promise<Outcome> {
  await local.run({ replSetInitiate: { _id: setName, version: 1, members: [memberDocument(member)] } }, RECONFIGURE_MS);
  return APPLIED;
}

function peersIn(seats: readonly Seat[], { naming }: Cluster, connections: Connections): Peers {
  const reach = (chosen: (seat: Seat) => boolean): Connection[] =>
    seats.filter(chosen).flatMap(({ pod }) => (pod?.ips.length ? [connections.peer(pod, naming)] : []));
  return {
    named: (names) => reach(({ name }) => names.includes(name)),
    withIds: (ids) => reach(({ member }) => ids.includes(member.id)),
  };
}

async function carryOut(
  step: Exclude<Step, Force>,
  snapshot: Snapshot,
  cluster: Cluster,
  connections: Connections,
): Promise<Outcome> {
  const { local } = connections;
  if (step.kind === "initiate") return initiate(local, step);
  if (snapshot.local.kind !== "member") return { result: "stale", detail: "the plan saw no primary here" };
  const primary = await primaryChecks(local, snapshot.local, "members" in step);
  if (typeof primary === "string") return { result: "stale", detail: primary };

  const peers = peersIn(readRoster(snapshot, cluster, snapshot.local.config).seats, cluster, connections);
  switch (step.kind) {
    case "create-admin":
      return createAdmin(local);
    case "handover":
      return handOver(local, peers, step, snapshot.local.term);
    case "redirect":
      return redirect(snapshot.local, peers.named(step.followers), step.leavers);
    case "add":
    case "remove":
    case "promote":
    case "demote":
    case "rename":
    case "update":
      return reconfigure(local, primary, step.members, snapshot.local);
  }
}

/** Never throws, and never retries: after any outcome the caller observes again. */
export async function execute(
  step: Exclude<Step, Force>,
  snapshot: Snapshot,
  connections: Connections,
): Promise<Outcome> {
  if (snapshot.cluster.kind === "unknown") return { result: "stale", detail: "the pods are unknown" };
  return carryOut(step, snapshot, snapshot.cluster, connections).catch(outcomeOf);
}
