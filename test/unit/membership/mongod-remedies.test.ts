// What a sidecar says when its own mongod is of no use as it is.
import { describe } from "vitest";
import { given, table, THREE } from "../../support/given.js";

const beside = (mongod) => given(THREE).mongod(0, mongod);
const locked = (cause, setName?) => beside({ kind: "unauthorized", cause, setName, detail: "code 13", serving: false });

describe("a mongod of no use", () =>
  table({
    "is named while it shuts down": () =>
      beside({ kind: "stopping" }).says("mongod-stopping", "mongo-0's mongod is shutting down."),
    "that denies a read needs another role, or the key file": () =>
      locked("role", "rs0").says("role-insufficient", /^mongo-0's mongod does not allow.*\(code 13\).*role.*KEYFILE/),
    "that refuses the login in a set gets no advice on forming one": () =>
      locked("login", "rs0").says("login-failed", "mongo-0's mongod refuses the login (code 13)."),
    "that refuses the login outside a set may only have no users yet": () =>
      locked("login").says("login-failed", /\(code 13\)\. An empty mongod has no users.*MONGO_SIDECAR_KEYFILE/),
    "whose TLS fails gets the settings that fix it, and those that turn the checks off": () =>
      beside({ kind: "silent", cause: "tls", detail: "expired" }).says(
        "tls-failed",
        /\(expired\).*MONGO_TLS_CA.*MONGO_TLS_CERT.*ALLOW_INVALID_CERTIFICATES.*ALLOW_INVALID_HOSTNAMES/,
      ),
    "whose secret cannot be read needs the file back": () =>
      beside({ kind: "silent", cause: "secret", detail: "/key is missing." }).says(
        "secret-unreadable",
        /^\/key is missing\. Restore the file/,
      ),
  }));
