// Tests the error for a mounted file that the sidecar's Unix user has no permission to read.
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readSettings } from "../../../src/io/settings/settings.js";

test("a keyfile that the sidecar's Unix user may not read stops the start, with an error that gives the securityContext to add", () => {
  const directory = mkdtempSync(join(tmpdir(), "secret-"));
  const [keyFile, user] = [join(directory, "keyfile"), process.geteuid()];
  writeFileSync(keyFile, "secretkey");
  chmodSync(keyFile, 0);
  // Root can read any file, so a test that runs as root switches to another user.
  process.seteuid(user || 1000);
  onTestFinished(() => (process.seteuid(user), rmSync(directory, { recursive: true })));
  expect(() => readSettings({ MONGO_SIDECAR_KEYFILE: keyFile })).toThrow(
    /MONGO_SIDECAR_KEYFILE.*may not read it.*runAsUser: 0/,
  );
});
