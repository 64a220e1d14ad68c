// A restore leaves this document in its target until it has finished. The tools neither dump nor replay the `config` database.

export const RESTORE_MARKER = { database: "config", collection: "mongo_k8s_sidecar", id: "restore" } as const;
