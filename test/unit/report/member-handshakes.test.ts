// Tests how the status interprets the message that `replSetGetStatus` gives for a failed heartbeat.
import { expect, test } from "vitest";
import { given, THREE } from "../../support/given.js";

const EXPIRED = "Error connecting :: caused by :: SSL peer certificate validation failed: certificate has expired";

/** The member statuses as the mongod of pod `ordinal` reports them, with member `id` down and `note` as its heartbeat message. */
const seenFrom = (ordinal: number, id: number, note: string) =>
  given(THREE)
    .from(ordinal)
    .snapshot.local.statuses.map((status) => ({
      ...status,
      uptimeSeconds: 5,
      ...(status.id === id && { state: "down", note }),
    }));

function findingAfterRestart(note: string) {
  const set = given("0:primary 1:down 2:secondary").with({ scope: "all" });
  const restarted = given(THREE).from(1).snapshot.local;
  const statuses = restarted.statuses.map((status) => ({ ...status, uptimeSeconds: 5 }));
  return set
    .mongod(0, { statuses: seenFrom(0, 1, note) })
    .mongod(1, { ...restarted, statuses })
    .status().findings;
}

test.each([
  ["a failed TLS handshake is reported as tls-failed", EXPIRED, "tls-failed"],
  [
    "a DNS name that does not resolve yet is reported as a member that is still rejoining",
    "Could not find address for mongo-1",
    "joining",
  ],
])("in the first minute after a member's restart, %s, with the heartbeat's message quoted", (_name, note, reason) =>
  expect(findingAfterRestart(note)).toEqual([{ pod: "mongo-1", reason, message: expect.stringContaining(note) }]),
);

test("a member that looks healthy to the primary is reported as tls-failed if the primary hangs up on that member's heartbeats", () => {
  const set = given(THREE)
    .with({ scope: "all" })
    .mongod(1, { statuses: seenFrom(1, 0, "stream truncated") });
  expect(set.status().findings).toEqual([
    {
      pod: "mongo-1",
      reason: "tls-failed",
      message: expect.stringMatching(/of mongo-1 to mongo-0 .*\(stream truncated\)/),
    },
  ]);
});
