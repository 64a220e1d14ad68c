// The replSetReconfig executor. Whatever a primary's sidecar does passes the primary checks here first.
import type { Cluster } from "../discovery/types.js";
import { readRoster, type Seat } from "../membership/roster.js";
import type { Force, Initiation, MemberMongod, Outcome, Snapshot, Step } from "../membership/types.js";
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
import { handOver, redirect, type Peers } from "./handover.js";
import { APPLIED, outcomeOf, RECONFIGURE_MS } from "./outcome.js";
import { readConfigDocument } from "./read.js";

/** The configuration as stored, if the mongod is still the primary that the plan saw; else what has changed. */
async function primaryChecks(
  local: Connection,
  planned: MemberMongod,
  mustBeCommitted: boolean,
): Promise<ConfigDocument | string> {
  const hello = await local.read({ hello: 1 });
  if (hello.isWritablePrimary !== true) return "this mongod is not the writable primary";
  const { config: document, commitmentStatus } = await readConfigDocument(local, true);
  const { term } = await local.read<StatusDocument>({ replSetGetStatus: 1 });
  const config = parseConfiguration(document);
  if (term !== planned.term) return "there has been an election";
  if (config.setId !== planned.config.setId || config.version !== planned.config.version)
    return "the configuration has changed";
  if (mustBeCommitted && commitmentStatus !== true) return "the configuration is not committed";
  return document;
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
  const stored = await primaryChecks(local, snapshot.local, "members" in step);
  if (typeof stored === "string") return { result: "stale", detail: stored };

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
      await local.run(
        { replSetReconfig: nextDocument(stored, step.members), maxTimeMS: RECONFIGURE_MS },
        RECONFIGURE_MS + 2000,
      );
      return APPLIED;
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
