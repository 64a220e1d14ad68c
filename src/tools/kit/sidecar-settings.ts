// The settings that the test kit gives its sidecars.
import { InputError } from "../../core/values.js";
import { readSettings } from "../../io/settings/settings.js";
import type { KeyFile } from "./local-pod.js";
import type { SetOptions } from "./options.js";

const SHORT_WAITS = {
  MONGO_SIDECAR_SLEEP_SECONDS: "1",
  MONGO_SIDECAR_UNHEALTHY_SECONDS: "2",
  MONGO_SIDECAR_STABLE_SECONDS: "0.2",
  MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS: "3",
  MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS: "0.2",
  MONGO_SIDECAR_HEARTBEAT_TIMEOUT_SECONDS: "2",
};

/**
 * The environment of the test kit's sidecars: shortened waiting times and, if the set requires a login, the keyfile and the administrator's
 * credentials. The caller's settings override those. Throws an InputError if a value is invalid.
 */
export function sidecarSettings({ login, settings }: SetOptions, key?: KeyFile): Record<string, string> {
  const access = login &&
    key && { MONGO_SIDECAR_KEYFILE: key.path, MONGODB_USERNAME: login.username, MONGODB_PASSWORD: login.password };
  const all = { ...SHORT_WAITS, ...access, ...settings };
  // A real sidecar only reports an invalid election or heartbeat timer, and goes on. The test kit throws instead, so that the user's test
  // fails.
  const { fault } = readSettings(all).declarations;
  if (fault) throw new InputError(fault);
  return all;
}
