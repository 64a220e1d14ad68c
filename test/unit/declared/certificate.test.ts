// When a renewed TLS certificate, CA or revocation list is loaded into the running mongod.
import { expect, test } from "vitest";
import { planReload } from "../../../src/declared/certificate.js";

const OLD = { fingerprint: "AA:AA:AA:AA:AA:AA" };
const RENEWED = { fingerprint: "BB:CC:DD:EE:FF:00" };

/** mongod serves the OLD certificate, and has loaded the CA whose digest is "old-ca". */
const planFor = (inFile, trust, local = { kind: "member" }) =>
  planReload({ served: OLD, inFile, trust }, "old-ca", { self: "mongo-1", local });

test("no TLS reload is planned while mongod has already loaded the certificate and the CA that are in the mounted files", () =>
  expect(planFor(OLD, "old-ca")).toEqual([]));

test("a renewed TLS certificate is loaded into the local mongod, provided that mongod still presents the old certificate", () =>
  expect(planFor(RENEWED, "old-ca")).toEqual([
    {
      step: {
        target: "mongo-1",
        precondition: { kind: "serves", fingerprint: OLD.fingerprint },
        change: { kind: "reload-certificate", fingerprint: RENEWED.fingerprint, trust: "old-ca", unverified: false },
      },
      reason: "certificate-renewed",
      message: "Load the renewed certificate BB:CC:DD:EE into mongo-1's mongod.",
      subjects: ["mongo-1"],
      dueInMs: 0,
    },
  ]));

test("a changed CA or revocation list is loaded although the certificate is unchanged", () =>
  expect(planFor(OLD, "new-ca")).toMatchObject([
    {
      step: { change: { fingerprint: OLD.fingerprint, trust: "new-ca" } },
      message: "Load the changed CA or revocation list into mongo-1's mongod.",
    },
  ]));

test("a TLS certificate and a CA that change together are loaded into mongod in one reload, whose message names the certificate", () =>
  expect(planFor(RENEWED, "new-ca")).toMatchObject([
    { step: { change: { trust: "new-ca" } }, message: expect.stringContaining("the renewed certificate") },
  ]));

test.each([
  [
    "is sent without verifying mongod's current certificate when the TLS handshake with mongod fails",
    { kind: "silent", cause: "tls" },
    true,
  ],
  [
    "still verifies mongod's current certificate when mongod refuses connections",
    { kind: "silent", cause: "refused" },
    false,
  ],
  [
    "still verifies mongod's current certificate when mongod refuses the login",
    { kind: "unauthorized", cause: "login" },
    false,
  ],
])("a certificate reload %s", (_name, local, unverified) =>
  expect(planFor(RENEWED, "old-ca", local)).toMatchObject([{ step: { change: { unverified } } }]),
);
