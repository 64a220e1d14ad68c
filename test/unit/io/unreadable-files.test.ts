import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readSettings } from "../../../src/io/settings/settings.js";

test("a Secret that the sidecar's user may not read stops the start, with the line to add", () => {
  const directory = mkdtempSync(join(tmpdir(), "secret-"));
  const [keyFile, user] = [join(directory, "keyfile"), process.geteuid()];
  writeFileSync(keyFile, "secretkey");
  chmodSync(keyFile, 0);
  // Root reads any file.
  process.seteuid(user || 1000);
  onTestFinished(() => (process.seteuid(user), rmSync(directory, { recursive: true })));
  expect(() => readSettings({ MONGO_SIDECAR_KEYFILE: keyFile })).toThrow(
    /MONGO_SIDECAR_KEYFILE.*may not read it.*runAsUser: 0/,
  );
});
