// What a pod's containers are, as far as its spec shows.
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";

const wordsOf = ({ command = [], args = [] }: V1Container): string => [...command, ...args].join(" ");

/** Native sidecars among them. */
export const lastingContainers = (spec?: V1PodSpec): V1Container[] => [
  ...(spec?.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy === "Always"),
  ...(spec?.containers ?? []),
];

export function findSidecar(containers: readonly V1Container[]): V1Container | undefined {
  return (
    containers.find(({ image = "" }) => /mongo[^/]*sidecar/.test(image)) ??
    containers.find(
      ({ env, ports }) =>
        env?.some(({ name }) => name.startsWith("MONGO_SIDECAR_")) ||
        ports?.some(({ containerPort }) => containerPort === 9927),
    ) ??
    containers.find(({ name }) => /mongo.*sidecar/.test(name))
  );
}

const namesMongod = (container: V1Container): boolean => /(^|[\s/])mongod(\s|$)|--replSet/.test(wordsOf(container));

export function findMongod(containers: readonly V1Container[]): V1Container | undefined {
  return (
    containers.find(namesMongod) ??
    containers.find((each) => /(^|\/)mongo(db)?(:|@|$)/.test(each.image ?? "") && !/mongos/.test(wordsOf(each)))
  );
}

const SERVER_IMAGE = /(^|[/-])mongo(db?)?(-[a-z]+-server)?(:|@|$)/;
/** The server's image also holds the router, the shell and the tools. */
const OTHER_PROGRAM = /\b(mongo(s|sh|dump|restore|export|import|stat|top)|sleep|tail)\b/;

/** False only if every container is plainly something else. */
export function mayRunMongod(spec?: V1PodSpec): boolean {
  const containers = lastingContainers(spec);
  const mayServe = (container: V1Container): boolean =>
    SERVER_IMAGE.test(container.image ?? "") ||
    container.ports?.some(({ name = "", containerPort }) => /^mongo(db)?$/.test(name) || containerPort === 27_017) ===
      true;
  const besideSidecar = containers.length > 1 && findSidecar(containers) !== undefined;
  return (
    besideSidecar ||
    containers.some((each) => namesMongod(each) || (mayServe(each) && !OTHER_PROGRAM.test(wordsOf(each))))
  );
}
