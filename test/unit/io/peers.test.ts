// Tests which replies from another pod's sidecar are believed. HTTP requests go to a fake, so no socket is opened.
import { EventEmitter } from "node:events";
import http from "node:http";
import { syncBuiltinESMExports } from "node:module";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { peersOverHttp } from "../../../src/io/peers.js";
import { onClock, valueOrPending } from "../../support/fakes.js";

const POD = { name: "mongo-1", ips: ["10.0.0.1"], details: {} };
const peers = peersOverHttp({ httpPort: 9927 });

/** Calls the function `ask` while every HTTP request gets `body` as JSON. Without a body, no request is ever answered. */
async function withHttpReply(body, ask) {
  const realGet = http.get;
  http.get = (_url, _options, onResponse) => {
    if (body) onResponse(Readable.from([JSON.stringify(body)]));
    return new EventEmitter();
  };
  syncBuiltinESMExports();
  try {
    return await ask();
  } finally {
    http.get = realGet;
    syncBuiltinESMExports();
  }
}

const AT_WORK = { observer: "mongo-1", set: { primary: "mongo-0" }, health: "healthy" };

test.each([
  [
    "another pod's sidecar that sees a primary and knows the set's health is taken to be working, so no sidecar needs to act for it",
    "isAtWork",
    AT_WORK,
    true,
  ],
  [
    "another pod's sidecar that sees no primary is taken not to be working, so a secondary's sidecar may act for it",
    "isAtWork",
    { ...AT_WORK, set: {} },
    false,
  ],
  [
    "another pod's sidecar that reports the set's health as unknown is taken not to be working, so a secondary's sidecar may act for it",
    "isAtWork",
    { ...AT_WORK, health: "unknown" },
    false,
  ],
  [
    "a pod's sidecar is not taken to be working if the status from that pod's IP names a different pod",
    "isAtWork",
    { ...AT_WORK, observer: "other-1" },
    false,
  ],
  [
    "another sidecar's report that the primary's node answers no TCP handshake is believed",
    "silentTo",
    { observer: "mongo-1", silent: "mongo-0" },
    "mongo-0",
  ],
  [
    "a report that the primary's node answers no TCP handshake is ignored if it comes from a different pod than the one that was asked",
    "silentTo",
    { observer: "other-1", silent: "mongo-0" },
    undefined,
  ],
  [
    "another sidecar's report that its own data volume is empty is believed",
    "isVolumeEmpty",
    { observer: "mongo-1", empty: true },
    true,
  ],
  [
    "a report of an empty data volume is ignored if it comes from a different pod than the one that was asked",
    "isVolumeEmpty",
    { observer: "other-1", empty: true },
    false,
  ],
  [
    "another pod's data volume is not taken to be empty if that pod's sidecar's reply has no `empty` field",
    "isVolumeEmpty",
    { observer: "mongo-1" },
    false,
  ],
])("%s", async (_name, question, body, expected) => {
  expect(await withHttpReply(body, () => peers[question](POD))).toBe(expected);
});

test(
  "a sidecar that does not answer within 0.3 s confirms neither that the primary's node is unreachable nor that its own volume is empty",
  onClock((advance) =>
    withHttpReply(undefined, async () => {
      const answers = Promise.all([peers.silentTo(POD), peers.isVolumeEmpty(POD)]);
      await advance(300);
      expect(await valueOrPending(answers)).toEqual([undefined, false]);
    }),
  ),
);
