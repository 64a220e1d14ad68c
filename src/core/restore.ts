// The marker document that a restore keeps in the target replica set until the restore has finished. It is in the `config`
// database, which the backup tools neither dump nor replay.

export const RESTORE_MARKER = { database: "config", collection: "mongo_k8s_sidecar", id: "restore" } as const;
