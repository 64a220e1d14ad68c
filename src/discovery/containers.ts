// Tells from a pod's spec which container is mongod and which is the sidecar.
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";

const commandLineOf = ({ command = [], args = [] }: V1Container): string => [...command, ...args].join(" ");

/** The containers that run for the pod's whole life, including native sidecars (init containers with restartPolicy Always). */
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

const namesMongod = (container: V1Container): boolean =>
  /(^|[\s/])mongod(\s|$)|--replSet/.test(commandLineOf(container));

export function findMongod(containers: readonly V1Container[]): V1Container | undefined {
  return (
    containers.find(namesMongod) ??
    containers.find((each) => /(^|\/)mongo(db)?(:|@|$)/.test(each.image ?? "") && !/mongos/.test(commandLineOf(each)))
  );
}

const SERVER_IMAGE = /(^|[/-])mongo(db?)?(-[a-z]+-server)?(:|@|$)/;
/** MongoDB's image also holds mongos, the shell and the tools, so a container with that image may run no mongod. */
const OTHER_PROGRAM = /\b(mongo(s|sh|dump|restore|export|import|stat|top)|sleep|tail)\b/;

/** Whether the pod may run a mongod. False only if every container plainly runs something else. */
export function mayRunMongod(spec?: V1PodSpec): boolean {
  const containers = lastingContainers(spec);
  const mayServe = (container: V1Container): boolean =>
    SERVER_IMAGE.test(container.image ?? "") ||
    container.ports?.some(({ name = "", containerPort }) => /^mongo(db)?$/.test(name) || containerPort === 27_017) ===
      true;
  const besideSidecar = containers.length > 1 && findSidecar(containers) !== undefined;
  return (
    besideSidecar ||
    containers.some((each) => namesMongod(each) || (mayServe(each) && !OTHER_PROGRAM.test(commandLineOf(each))))
  );
}
