import type { Mongod, Silence, Wait } from "./types.js";

function describeSilence(cause: Silence, detail: string, subject: string): Wait {
  switch (cause) {
    case "refused":
    case "unreachable":
      return {
        reason: "mongod-unreachable",
        message: `${subject} does not answer (${detail}). Check that it runs, its port (MONGO_PORT), its TLS mode and any NetworkPolicy.`,
      };
    case "tls":
      return {
        reason: "tls-failed",
        message:
          `TLS to ${subject} failed (${detail}). MONGO_TLS_CA must hold the CA that signed its certificate, that certificate must name ` +
          "the pod, and mongod must trust MONGO_TLS_CERT. MONGO_SSL_ALLOW_INVALID_CERTIFICATES and MONGO_SSL_ALLOW_INVALID_HOSTNAMES turn the checks off.",
      };
    case "too-old":
      return {
        reason: "server-too-old",
        message: `${subject} is too old: this sidecar needs MongoDB 4.4 or later. Upgrade the server.`,
      };
    case "secret":
      return {
        reason: "secret-unreadable",
        message: `${detail} Restore the file; it is read again for each new connection.`,
      };
  }
}

/** Why a pod's mongod is of no use as it is, and the remedy. */
export function describeTrouble(mongod: Mongod, podName: string): Wait {
  const subject = `${podName}'s mongod`;
  switch (mongod.kind) {
    case "silent":
      return describeSilence(mongod.cause, mongod.detail, subject);
    case "stopping":
      return { reason: "mongod-stopping", message: `${subject} is shutting down.` };
    case "standalone":
      return { reason: "no-replset", message: `${subject} runs without --replSet. Add that flag with the set's name.` };
    case "locked":
      if (mongod.cause === "role") {
        return {
          reason: "role-insufficient",
          message: `${subject} does not allow what the sidecar must read (${mongod.detail}). Give it a login with the documented role, or set MONGO_SIDECAR_KEYFILE.`,
        };
      }
      return {
        reason: "login-failed",
        message:
          `${subject} refuses the login (${mongod.detail}).` +
          (mongod.setName === undefined
            ? " An empty mongod has no users until a primary adds it; forming a new set needs MONGO_SIDECAR_KEYFILE."
            : ""),
      };
    case "fresh":
    case "loading":
    case "outside":
    case "member":
      return { reason: "mongod-starting", message: `${subject} is starting.` };
  }
}
