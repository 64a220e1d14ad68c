// Finds or downloads the mongod that the test kit runs.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { MongoBinary } from "mongodb-memory-server";
import { InputError, messageOf } from "../../core/values.js";
import type { ReplicaSetOptions } from "./types.js";

const REMEDY =
  "Put mongod on PATH, or give its path in the option binary or in MONGOMS_SYSTEM_BINARY. One way to get it: micromamba create -n mongodb -c conda-forge mongodb";

const versionOf = (path: string): string | undefined =>
  /db version v(\S+)/.exec(spawnSync(path, ["--version"], { encoding: "utf8" }).stdout ?? "")?.[1];

/** Finds a mongod of the wanted version, and puts its path in MONGOMS_SYSTEM_BINARY, where mongodb-memory-server looks first. */
export async function locateMongod({ binary, version }: Pick<ReplicaSetOptions, "binary" | "version">): Promise<void> {
  const { env } = process;
  const given = binary?.trim() || env.MONGOMS_SYSTEM_BINARY?.trim();
  if (given && !existsSync(given)) throw new InputError(`There is no mongod at ${given}. ${REMEDY}`);
  const found =
    given ||
    env.PATH?.split(delimiter)
      .map((directory) => join(directory, "mongod"))
      .find((path) => existsSync(path));
  const wanted = version?.trim().replace(/^v/i, "");
  const foundVersion = found && wanted ? versionOf(found) : undefined;
  const isSuitable = found && (!wanted || `${foundVersion}.`.startsWith(`${wanted}.`));
  if (binary && !isSuitable)
    throw new InputError(
      `${binary} is MongoDB ${foundVersion ?? "of no known version"}, and the option version is ${wanted}. Give only one of them.`,
    );
  delete env.MONGOMS_SYSTEM_BINARY;
  env.MONGOMS_SYSTEM_BINARY_VERSION_CHECK = "false";
  env.MONGOMS_SYSTEM_BINARY = isSuitable
    ? found
    : await MongoBinary.getPath(wanted ? { version: wanted } : {}).catch((error: unknown) => {
        const cause = messageOf(error).split("\n")[0];
        throw new InputError(
          `No mongod${wanted ? ` of version ${wanted}` : ""} was found, and none could be downloaded (${cause}). ${REMEDY}`,
        );
      });
}
