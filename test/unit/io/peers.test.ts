// Tests which replies from another pod's sidecar are believed. HTTP requests go to a fake, so no socket is opened.
import { EventEmitter } from "node:events";
import http from "node:http";
import { syncBuiltinESMExports } from "node:module";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { peersOverHttp } from "../../../src/io/peers.js";
import { onClock, soFar } from "../../support/fakes.js";

const POD = { name: "mongo-1", ips: ["10.0.0.1"], details: {} };
const peers = peersOverHttp({ httpPort: 9927 });

/** Calls `ask` while every HTTP request gets `body` as JSON. Without a body, no request is ever answered. */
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
  ["a sidecar that sees a primary and knows the set's health is at work", "isAtWork", AT_WORK, true],
  ["a sidecar that sees no primary is not at work", "isAtWork", { ...AT_WORK, set: {} }, false],
  [
    "a sidecar that reports the set's health as unknown is not at work",
    "isAtWork",
    { ...AT_WORK, health: "unknown" },
    false,
  ],
  [
    "a status from another pod's sidecar at the same IP does not show that a sidecar is at work",
    "isAtWork",
    { ...AT_WORK, observer: "other-1" },
    false,
  ],
  [
    "a sidecar's report that the primary's node is silent is believed",
    "silentTo",
    { observer: "mongo-1", silent: "mongo-0" },
    "mongo-0",
  ],
  [
    "a report of a silent node from another pod's sidecar at the same IP is ignored",
    "silentTo",
    { observer: "other-1", silent: "mongo-0" },
    undefined,
  ],
  [
    "a sidecar's report that its volume is empty is believed",
    "isVolumeEmpty",
    { observer: "mongo-1", empty: true },
    true,
  ],
  [
    "a report of an empty volume from another pod's sidecar at the same IP is ignored",
    "isVolumeEmpty",
    { observer: "other-1", empty: true },
    false,
  ],
  [
    "a volume does not count as empty if its sidecar's reply has no `empty` field",
    "isVolumeEmpty",
    { observer: "mongo-1" },
    false,
  ],
])("%s", async (_name, question, body, expected) => {
  expect(await withHttpReply(body, () => peers[question](POD))).toBe(expected);
});

test(
  "a sidecar that does not answer within 0.3 s confirms neither a silent node nor an empty volume",
  onClock((advance) =>
    withHttpReply(undefined, async () => {
      const answers = Promise.all([peers.silentTo(POD), peers.isVolumeEmpty(POD)]);
      await advance(300);
      expect(await soFar(answers)).toEqual([undefined, false]);
    }),
  ),
);
