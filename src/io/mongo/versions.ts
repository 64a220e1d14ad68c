// Reads the MongoDB version that a mongod runs, and the replica set's feature compatibility version.
import { parseAddress } from "../../core/addresses.js";
import type { Configuration, Member } from "../../core/configuration.js";
import { releaseOf } from "../../core/declared.js";
import { CODE } from "./codes.js";
import { Connection } from "./connection.js";
import { hasCode } from "./errors.js";

/** The MongoDB release for each `maxWireVersion` in a `hello` reply. */
const RELEASES: Readonly<Record<number, string>> = {
  9: "4.4",
  13: "5.0",
  17: "6.0",
  21: "7.0",
  25: "8.0",
  26: "8.1",
  27: "8.2",
  28: "8.3",
};

/**
 * Reads a mongod's version from `buildInfo`. Newer servers require a login for that, and the driver never logs in to an arbiter.
 * Without a login only the release, such as "8.0", can be had, from `hello`.
 */
export async function readServerVersion(connection: Connection): Promise<string | undefined> {
  try {
    return (await connection.read<{ version: string }>({ buildInfo: 1 })).version;
  } catch (error) {
    if (!hasCode(error, CODE.authenticationFailed, CODE.userNotFound, CODE.unauthorized)) throw error;
    return RELEASES[(await connection.greet()).maxWireVersion as number];
  }
}

/** Reads `featureCompatibilityVersion`. While the version is being raised, this still returns the old version. */
export async function readFeatureVersion(connection: Connection): Promise<string> {
  const reply = await connection.read({ getParameter: 1, featureCompatibilityVersion: 1 });
  return reply.featureCompatibilityVersion.version;
}

/** Reads each member's MongoDB release. Members are reached at their hosts in the configuration, because not every member has a pod. */
export async function readReleases({ members }: Configuration, { access }: Connection): Promise<Map<string, string>> {
  const ask = async ({ host }: Member): Promise<[string, string][]> => {
    const { name, port } = parseAddress(host);
    const connection = new Connection({ ip: name, port, names: [name] }, access, { appName: "mongo-k8s-sidecar" });
    const version = await readServerVersion(connection).catch(() => undefined);
    connection.close();
    return version ? [[host, releaseOf(version)]] : [];
  };
  return new Map((await Promise.all(members.map(ask))).flat());
}
