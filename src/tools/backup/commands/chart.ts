// The `backup` subcommands that are left out of the help, and that only the chart's pods run.
import { resolve } from "node:path";
import type { Command } from "commander";
import { ConnectionString } from "mongodb-connection-string-url";
import { messageOf } from "../../../core/values.js";
import { adminUser } from "../../../io/mongo/access.js";
import { readAccess } from "../../../io/settings/settings.js";
import { awaitRestore, fillFirstVolume, type Members, offerRestore } from "../chart/new-release.js";
import { type Offer, RelayedStore, sealerOf, serveRelay } from "../chart/relay.js";
import { parseMoment } from "../input.js";
import { install } from "../install.js";
import { findDestination } from "../restore/restore.js";
import { Server } from "../server.js";
import { openRepository } from "../store/open.js";
import type { Repository } from "../store/repository.js";
import { cacheOption, printResult, progress, uriOf, warn } from "./common.js";

function membersOfUri(): Members {
  const uri = new ConnectionString(uriOf({}));
  uri.searchParams.delete("replicaSet");
  return {
    hosts: uri.hosts,
    connect: (host, options, withLogin) =>
      Server.at(
        Object.assign(uri.clone(), { hosts: [host] }).toString(),
        withLogin ? readAccess(process.env) : {},
        options,
      ),
  };
}

const sealer = (): ReturnType<typeof sealerOf> => sealerOf(readAccess(process.env).keyFile?.());

async function offer(port: number, request: Offer): Promise<string> {
  return offerRestore(membersOfUri(), request, async () => {
    // A restore that the backup store's listing already shows to be impossible is refused here, in the restore Job, where `kubectl logs`
    // shows the refusal first.
    let repository: Repository | undefined;
    try {
      repository = openRepository(process.env.MONGO_BACKUP_STORE ?? "", process.env);
      await repository.refresh();
      await findDestination(repository, parseMoment(request.time), request.base);
    } catch (error) {
      console.error((request.failure = messageOf(error)));
    }
    serveRelay(repository?.store, request, sealer(), port);
  });
}

export function addChartCommands(backup: Command, program: string): void {
  const hidden = (name: string): Command => backup.command(name, { hidden: true });
  hidden("install <directory>").action((directory: string) => install(directory, program));

  hidden("offer <port>")
    .requiredOption("--attempt <id>")
    .requiredOption("--time <time>")
    .option("--base <id>")
    .option("--without-users")
    .action((port: string, request: Offer) => printResult(() => offer(Number(port), request)));

  hidden("await <url>")
    .requiredOption("--attempt <id>")
    .requiredOption("--time <time>")
    .action((url: string, request: Offer) =>
      printResult(() => awaitRestore(membersOfUri(), request, new RelayedStore(url, sealer()))),
    );

  hidden("fill <url> <directory> <pod>")
    .addOption(cacheOption())
    .action((url: string, directory: string, pod: string, { cacheGb }: { cacheGb?: number }) =>
      printResult(async () =>
        pod.endsWith("-0")
          ? fillFirstVolume(
              membersOfUri(),
              new RelayedStore(url, sealer()),
              resolve(directory),
              adminUser(readAccess(process.env)),
              {
                progress,
                cacheGb,
                onDamagedBase: warn,
              },
            )
          : "Only the first pod is restored. This member copies its data from the set.",
      ),
    );
}
