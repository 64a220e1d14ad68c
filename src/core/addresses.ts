// Parses the `host` of a replica set member, and chooses the address (a DNS name or an IP) that a pod gets as a member.
import type { Cluster, Naming, Pod } from "./pod.js";

export const DEFAULT_MONGO_PORT = 27017;
export const DEFAULT_HTTP_PORT = 9927;

export interface Address {
  readonly name: string;
  readonly port: number;
}

export function parseAddress(host: string): Address {
  const colon = host.lastIndexOf(":");
  const name = host.startsWith("[") ? host.slice(1, colon - 1) : host.slice(0, colon);
  return { name: (name.endsWith(".") ? name.slice(0, -1) : name).toLowerCase(), port: Number(host.slice(colon + 1)) };
}

export function formatAddress(name: string, port: number): string {
  return name.includes(":") ? `[${name}]:${port}` : `${name}:${port}`;
}

export const isIp = (name: string): boolean => /^[\d.]+$|:/.test(name);

const suffixOf = ({ namespace, domain }: Naming): string => `.${namespace}.svc.${domain}`;

export function fullName(pod: Pick<Pod, "hostname">, service: string, naming: Naming): string {
  return `${pod.hostname}.${service}${suffixOf(naming)}`;
}

/**
 * Chooses whether members are named by DNS name or by IP, given the hosts that the configuration already has. A set that has only DNS
 * names keeps them, even when no Service is configured, because forks of the original cvallance sidecar always write DNS names.
 * `outsideConfiguration` is true when the mongod that holds the configuration does not find its own address in it.
 */
export function namingFor(
  { naming, pods }: Cluster,
  config: { readonly members: readonly { readonly host: string }[] },
  outsideConfiguration: boolean,
): Naming {
  if (naming.service !== undefined) {
    // While a rollout changes the headless Service, old and new sidecars must agree on every pod's DNS name.
    const subdomains = new Set(pods.map(({ subdomain }) => subdomain));
    const serviceIsChanging = subdomains.size > 1 && subdomains.has(naming.service) && !subdomains.has(undefined);
    return serviceIsChanging ? { ...naming, service: undefined, fromSubdomain: true } : naming;
  }
  const services = new Set<string | undefined>();
  for (const { host } of config.members) {
    const { name } = parseAddress(host);
    if (isIp(name)) return naming;
    const service = name.split(".")[1];
    const isLocalService = name.endsWith(suffixOf(naming)) || pods.some(({ subdomain }) => subdomain === service);
    if (service && isLocalService) services.add(service);
  }
  // Build each pod's DNS name from the pod's own `subdomain` field, since the pods may belong to StatefulSets with different Services,
  // or be moving to a new Service.
  const useSubdomains =
    naming.fromSubdomain || outsideConfiguration || pods.some(({ subdomain }) => services.has(subdomain));
  if (useSubdomains && pods.every(({ subdomain }) => subdomain)) return { ...naming, fromSubdomain: true };
  return services.size === 1 ? { ...naming, service: [...services][0] } : naming;
}

/** The `host` that the pod gets as a new member: a DNS name if a Service is known, else the pod's IP. */
export function addressOf(pod: Pod, naming: Naming): string | undefined {
  const service = naming.service ?? (naming.fromSubdomain ? pod.subdomain : undefined);
  const name = service === undefined ? pod.ips[0] : fullName(pod, service, naming);
  return name === undefined ? undefined : formatAddress(name, pod.port);
}

/**
 * Takes the pod's hostname from a member's DNS name, such as mongo-0 from mongo-0.mongo.db. Undefined unless the name has no dots, or
 * is a full or shortened name under one of the set's Services.
 */
export function hostnameIn(name: string, pods: readonly Pod[], naming: Naming): string | undefined {
  const dot = name.indexOf(".");
  if (dot < 0) return name;
  const rest = `${name.slice(dot + 1)}.`;
  const service = rest.slice(0, rest.indexOf("."));
  if (service !== naming.service && !pods.some(({ subdomain }) => subdomain === service)) return undefined;
  return `${service}${suffixOf(naming)}.`.startsWith(rest) ? name.slice(0, dot) : undefined;
}

/** Whether other pods cannot reach the pod at `host`: the port is wrong, the IP is not the pod's, or the name has no domain. */
export function isOutdated(host: string, pod: Pod): boolean {
  const { name, port } = parseAddress(host);
  return port !== pod.port || (!pod.ips.includes(name) && (!name.includes(".") || isIp(name)));
}

/** Whether `host` is the pod's hostname in this namespace, but under a Service that the pod does not have. */
export function isUnderOtherService(host: string, pod: Pod, naming: Naming): boolean {
  const { name } = parseAddress(host);
  const service = name.split(".")[1];
  if (service === undefined || service === pod.subdomain || service === naming.service) return false;
  return `${fullName(pod, service, naming)}.`.startsWith(`${name}.`);
}
