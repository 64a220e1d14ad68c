// What a mongod runs, and which features the set may use.
import { parseAddress } from "../core/addresses.js";
import type { Configuration, Member } from "../core/configuration.js";
import { releaseOf } from "../core/declared.js";
import { Connection } from "./connection.js";

export const readServerVersion = async (connection: Connection): Promise<string> =>
  (await connection.read<{ version: string }>({ buildInfo: 1 })).version;

/** While it is being raised, this is still the old one. */
export async function readFeatureVersion(connection: Connection): Promise<string> {
  const reply = await connection.read({ getParameter: 1, featureCompatibilityVersion: 1 });
  return reply.featureCompatibilityVersion.version;
}

/** Each member is asked at its address in the configuration, since not every one has a pod. */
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
