// The status messages for a mongod that the sidecar cannot use or add: what is wrong, and what a person can do about it.
import type { Mongod, NoAnswerCause } from "../core/mongod.js";
import type { Wait } from "../core/reasons.js";

const SILENCES = {
  refused: "mongod-unreachable",
  unreachable: "mongod-unreachable",
  tls: "tls-failed",
  "too-old": "server-too-old",
  secret: "secret-unreadable",
} as const;

function describeSilence(cause: NoAnswerCause, detail: string, subject: string): Wait {
  const messages = {
    "mongod-unreachable": `${subject} does not answer (${detail}). Check that it runs, its port (MONGO_PORT), its TLS mode and any NetworkPolicy.`,
    "tls-failed":
      `TLS to ${subject} failed (${detail}). MONGO_TLS_CA must hold the CA that signed its certificate, that certificate must name ` +
      "the pod, and mongod must trust MONGO_TLS_CERT. MONGO_SSL_ALLOW_INVALID_CERTIFICATES and MONGO_SSL_ALLOW_INVALID_HOSTNAMES turn the checks off.",
    "server-too-old": `${subject} is too old: this sidecar needs MongoDB 4.4 or later. Upgrade the server.`,
    "secret-unreadable": `${detail} Restore the file; it is read again for each new connection.`,
  };
  return { reason: SILENCES[cause], message: messages[SILENCES[cause]] };
}

export function describeMongod(mongod: Mongod, podName: string): Wait {
  const subject = `${podName}'s mongod`;
  if (mongod.kind === "silent") return describeSilence(mongod.cause, mongod.detail, subject);
  if (mongod.kind === "stopping") return { reason: "mongod-stopping", message: `${subject} is shutting down.` };
  if (mongod.kind === "standalone")
    return { reason: "no-replset", message: `${subject} runs without --replSet. Add that flag with the set's name.` };
  if (mongod.kind !== "unauthorized") return { reason: "mongod-starting", message: `${subject} is starting.` };
  if (mongod.arbiter) {
    const message = `${podName} is an arbiter, which has no users, so its sidecar cannot log in. The other pods' sidecars manage the set.`;
    return mongod.seesPrimary
      ? { reason: "following", message }
      : { reason: "no-primary", message: `There is no primary. ${message}` };
  }
  if (mongod.cause === "role") {
    const message = `${subject} does not allow what the sidecar must read (${mongod.detail}). Give the sidecar a login with the documented role, or set MONGO_SIDECAR_KEYFILE.`;
    return { reason: "role-insufficient", message };
  }
  const hint = " An empty mongod has no users until a primary adds it; forming a new set needs MONGO_SIDECAR_KEYFILE.";
  return {
    reason: "login-failed",
    message: `${subject} refuses the login (${mongod.detail}).${mongod.setName ? "" : hint}`,
  };
}

export function addByHand(podName: string, host: string | undefined, primaryHost: string): Wait {
  const message =
    `${podName} is not added: the primary, ${primaryHost}, is none of these pods, and has no sidecar. ` +
    `Run \`rs.add("${host}")\` there, or make a pod the primary with \`rs.stepDown()\`.`;
  return { reason: "foreign-primary", message };
}
