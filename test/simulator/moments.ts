// Records the state of the simulated set after each tick of the clock, for the comparison between a set with sidecars and MongoDB
// alone. Sets of servers are stored as bit masks, with one bit for each server.
import { diskOf } from "./promises.js";
import { newer, voters } from "./replication.js";
import type { World } from "./world.js";

const maskOf = (indexes: number[]) => indexes.reduce((mask, index) => mask | (1 << index), 0);

export function momentOf({ mongo, kubernetes, promises, api, httpBlocked }: World) {
  const { primary, servers, now } = mongo;
  const newest = servers.reduce(
    (found, { config }) => (config && (!found || newer(config, found)) ? config : found),
    undefined,
  );
  const isFit = (server) =>
    server.phase === "running" &&
    !server.stall &&
    now >= Math.max(server.lagsUntil, server.nameFailsUntil, server.loginFailsUntil) &&
    kubernetes.pods[server.index]?.ready &&
    kubernetes.pods[server.index].deletedAt === undefined &&
    primary?.connects(server) &&
    server.connects(primary);
  return {
    at: now,
    writtenAt: promises.acknowledged?.at ?? 0,
    primary: primary?.index,
    running: maskOf(servers.filter(({ phase }) => phase === "running").map(({ index }) => index)),
    hung: maskOf(servers.filter(({ stall }) => stall).map(({ index }) => index)),
    fit: maskOf(servers.filter(isFit).map(({ index }) => index)),
    voters: newest ? maskOf(voters(newest).map(diskOf)) : 0,
    members: newest ? maskOf(newest.members.map(diskOf)) : 0,
    held: kubernetes.pods.some((pod) => pod?.emptyVolume && !pod.mayStart),
    emptied: maskOf(servers.filter(({ wasWiped }) => wasWiped).map(({ index }) => index)),
    sidecarsWork: now >= api.downUntil && !httpBlocked && kubernetes.pods.every((pod) => !pod?.sidecarFault),
  };
}
