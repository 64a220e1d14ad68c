// What the status says when the sidecar cannot use its own mongod.
import { describe } from "vitest";
import { given, SILENT, table, THREE } from "../../support/given.js";

const withLocalMongod = (mongod) => given(THREE).mongod(0, mongod);
const unauthorized = (cause, setName?) =>
  withLocalMongod({ kind: "unauthorized", cause, setName, detail: "code 13", serving: false });

describe("a local mongod that the sidecar cannot use", () =>
  table({
    "the status says so when the local mongod is shutting down": () =>
      withLocalMongod({ kind: "stopping" }).expectMessage("mongod-stopping", "mongo-0's mongod is shutting down."),
    "when the local mongod denies the sidecar a read, the status advises giving its user the documented MongoDB role, or using the key file":
      () =>
        unauthorized("role", "rs0").expectMessage(
          "role-insufficient",
          /^mongo-0's mongod does not allow.*\(code 13\).*role.*KEYFILE/,
        ),
    "when the local mongod is already in a set and refuses the sidecar's login, the status reports that without the advice on forming a new set":
      () => unauthorized("login", "rs0").expectMessage("login-failed", "mongo-0's mongod refuses the login (code 13)."),
    "when a mongod outside any set refuses the sidecar's login, the status says that it may have no users yet": () =>
      unauthorized("login").expectMessage(
        "login-failed",
        /\(code 13\)\. An empty mongod has no users.*MONGO_SIDECAR_KEYFILE/,
      ),
    "when TLS to the local mongod fails, the status names the settings that fix it and those that turn the checks off":
      () =>
        withLocalMongod({ kind: "silent", cause: "tls", detail: "expired" }).expectMessage(
          "tls-failed",
          /\(expired\).*MONGO_TLS_CA.*MONGO_TLS_CERT.*ALLOW_INVALID_CERTIFICATES.*ALLOW_INVALID_HOSTNAMES/,
        ),
    "when a secret file cannot be read, the status says to restore the file": () =>
      withLocalMongod({ kind: "silent", cause: "secret", detail: "/key is missing." }).expectMessage(
        "secret-unreadable",
        /^\/key is missing\. Restore the file/,
      ),
    "the status says so when the local mongod is starting, or does not answer": () => [
      given(THREE)
        .mongod(0, { kind: "loading", config: given(THREE).config })
        .expectMessage("mongod-starting", /starting/),
      given(THREE)
        .mongod(0, SILENT)
        .expectMessage("mongod-unreachable", /does not answer/),
    ],
  }));
