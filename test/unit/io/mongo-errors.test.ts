// What an error of the driver is taken to say about a mongod, an old address, or a command.
import { MongoCompatibilityError, MongoNetworkError, MongoNetworkTimeoutError } from "mongodb";
import { plainMember } from "../../../src/core/configuration.js";
import { replSetReconfig } from "../../../src/executor/repl-set-reconfig.js";
import { requestOn, runOn } from "../../../src/io/mongo/commands.js";
import { HandshakeError, hasCode, ifAllowed, silenceOf, whyForbidden } from "../../../src/io/mongo/errors.js";
import { askOldAddress } from "../../../src/io/mongo/old-address.js";
import { InputError } from "../../../src/core/values.js";
import { describe, expect, test } from "vitest";
import {
  connectionWith,
  inTurn,
  networkError,
  never,
  onClock,
  serverError,
  systemError,
  withDns,
} from "../../support/fakes.js";

const reconfigureOn = (connection, request) =>
  replSetReconfig(
    { request: (command) => requestOn(connection, command), run: (...args) => runOn(connection, ...args) },
    request,
  );

const TIMED_OUT = new Error("no answer within 3 s");
const REFUSED = new HandshakeError(networkError("ECONNREFUSED", "connect"));
const RESET = networkError("ECONNRESET", "read");

describe("a failed read", () => {
  test.each([
    ["a closed port", REFUSED, "refused", "refused"],
    ["a deadline", TIMED_OUT, "unreachable", "unreachable"],
    ["no route", new HandshakeError(networkError("EHOSTUNREACH", "connect")), "unreachable", "unreachable"],
    [
      "a first hello that times out",
      new HandshakeError(new MongoNetworkTimeoutError("late")),
      "unreachable",
      "unreachable",
    ],
    ["a first hello that the server refuses", new HandshakeError(serverError(8)), "unreachable", "unreachable"],
    ["a hang-up before the first answer", new HandshakeError(RESET), "unreachable", "tls"],
    ["a hang-up later", RESET, "unreachable", "unreachable"],
    ["an alert of OpenSSL", networkError("ERR_SSL_TLSV1_ALERT_UNKNOWN_CA"), "unreachable", "tls"],
    ["a wrong name in the certificate", networkError("ERR_TLS_CERT_ALTNAME_INVALID"), "unreachable", "tls"],
    ["a TLS error that is not the network's", systemError("ERR_TLS_INVALID_CONTEXT"), "unreachable", "unreachable"],
    ["an old server", new HandshakeError(new MongoCompatibilityError("wire version 8")), "too-old", "too-old"],
    ["a secret that cannot be read", new Error("login", { cause: new InputError("empty") }), "secret", "secret"],
    ["something that is no error", "ECONNREFUSED", "unreachable", "unreachable"],
  ])("%s", (_name, error, plain, withTls) => {
    expect([silenceOf(error, false), silenceOf(error, true)]).toMatchObject([
      { kind: "silent", cause: plain },
      { kind: "silent", cause: withTls },
    ]);
  });

  test.each([91, 11_600])("%i is a mongod that is stopping, also in a first hello", (code) => {
    expect(silenceOf(serverError(code), false)).toEqual({ kind: "stopping" });
    expect(silenceOf(new HandshakeError(serverError(code)), true)).toEqual({ kind: "stopping" });
  });

  test.each([
    ["connection 12 to 10.0.0.1:27017 closed", "to 10.0.0.1:27017 closed"],
    ["connection <monitor> to 10.0.0.1:27017 closed", "to 10.0.0.1:27017 closed"],
    ["80A7F3:error:0A000418:SSL routines:error:48\n", "0A000418:SSL routines:error:48"],
    ["alert 48:error:unknown ca", "alert 48:error:unknown ca"],
  ])("%j reads the same each time", (message, detail) => {
    expect(silenceOf(new HandshakeError(new MongoNetworkError(message)), false).detail).toBe(detail);
  });

  test("only the server's own errors have its codes", () => {
    expect(hasCode(Object.assign(new Error("exit"), { code: 13 }), 13)).toBe(false);
  });

  test("only 13 means that a read is not allowed", async () => {
    expect(await ifAllowed(Promise.resolve("reply"))).toBe("reply");
    expect(await ifAllowed(Promise.reject(serverError(13)))).toBeUndefined();
    for (const error of [serverError(18), TIMED_OUT])
      await expect(ifAllowed(Promise.reject(error))).rejects.toBe(error);
  });

  test.each([
    [serverError(13), expect.stringContaining("its login may not")],
    [serverError(2, "bad value"), "the server refused with 2: bad value"],
    ...[10_107, 91, 11_600, 11_602].map((code) => [serverError(code), undefined]),
    [RESET, undefined],
  ])("refusal number %# lasts or passes", (error, why) => expect(whyForbidden(error)).toEqual(why));
});

describe("an old address", () => {
  const [OLD, OTHER, NAMED] = ["10.0.0.1:27018", "10.0.0.2:27018", "db-0.db.old.svc:27018"];
  const found = async () => ({ address: "10.0.0.1" });
  function ask(
    hello,
    { host = OLD, hosts = [host, OTHER, "10.0.0.3:27018"], podIp = "10.0.0.9", lookup = found } = {},
  ) {
    const config = { name: "rs0", members: hosts.map((each, id) => plainMember(id, each)) };
    const connection = connectionWith({ hello });
    const connect = (endpoint) => Object.assign(connection, { endpoint });
    const pods = [{ ips: ["10.0.0.8"] }, { ips: [podIp] }];
    return Object.assign(
      withDns(lookup, () => askOldAddress(host, config, pods, connect)),
      { connection },
    );
  }
  const failing = (code) => ({ host: NAMED, lookup: () => Promise.reject(systemError(code)) });

  test.each([
    ["a mongod of the set", { setName: "rs0", hosts: [OLD, OTHER] }, {}, "member"],
    ["one that lists the others as passive", { setName: "rs0", passives: [OLD], arbiters: [OTHER] }, {}, "member"],
    ["the only member", { setName: "rs0", hosts: [OLD] }, { hosts: [OLD] }, "member"],
    ["a namesake under the old DNS name", { setName: "rs0" }, { host: NAMED }, "member"],
    ["a namesake that was given the IP", { setName: "rs0", hosts: [OLD, "10.0.5.5:27018"] }, {}, "gone"],
    ["another set", { setName: "other", hosts: [OLD, OTHER] }, {}, "gone"],
    ["one of our own pods", { setName: "rs0", hosts: [OLD, OTHER] }, { podIp: "10.0.0.1" }, "gone"],
    ["a closed port", REFUSED, {}, "gone"],
    ["a name that does not exist", {}, failing("ENOTFOUND"), "gone"],
    ["DNS that fails", {}, failing("EAI_AGAIN"), "unknown"],
    ["silence", TIMED_OUT, {}, "unknown"],
    ["no route", new HandshakeError(networkError("EHOSTUNREACH", "connect")), {}, "unknown"],
    ["a hang-up", new HandshakeError(RESET), {}, "unknown"],
    ["a mongod that is stopping", serverError(91), {}, "unknown"],
  ])("%s", async (_name, hello, options, state) => expect(await ask(hello, options)).toBe(state));

  test(
    "DNS that is silent for a second",
    onClock(async (advance) => {
      const asking = ask({}, { host: NAMED, lookup: never });
      await advance(1000);
      expect(await asking).toBe("unknown");
    }),
  );

  test("it gets one hello at its IP, and the connection is closed", async () => {
    const asking = ask(TIMED_OUT, { host: NAMED });
    await asking;
    expect(asking.connection).toMatchObject({
      endpoint: { ip: "10.0.0.1", port: 27_018, names: ["db-0.db.old.svc"] },
      sent: [{ hello: 1 }],
      closed: true,
    });
  });
});

describe("a command", () => {
  test.each([
    ...[10_107, 109, 308, 23, 91].map((code) => [serverError(code), { result: "stale", detail: "no" }]),
    ...[50, 189, 11_602, 11_600].map((code) => [serverError(code), { result: "uncertain", detail: "no" }]),
    [TIMED_OUT, { result: "uncertain", detail: "no answer within 3 s" }],
    [RESET, { result: "uncertain", detail: "ECONNRESET" }],
    ...[13, 74, 93, 103, 262].map((code) => [
      serverError(code),
      { result: "refused", reason: "step-refused", detail: `The server refused with ${code}: no`, code },
    ]),
  ])("failure number %# is stale, uncertain or refused", async (error, outcome) => {
    expect(await runOn(connectionWith({ replSetStepUp: error }), { replSetStepUp: 1 }, 1)).toEqual(outcome);
  });
});

describe("a reconfiguration", () => {
  /** A letter for each member: d holds data, a is an arbiter, n has no vote. */
  const membersOf = (letters: string) =>
    letters.split("").map((letter, id) => ({
      ...plainMember(id, `m${id}:1`),
      arbiter: letter === "a",
      votes: Number(letter !== "n"),
    }));
  const stored = (letters: string, version = 4) => ({
    config: {
      _id: "rs0",
      version,
      members: membersOf(letters).map(({ id, host, arbiter, votes }) => ({
        _id: id,
        host,
        arbiterOnly: arbiter,
        votes,
      })),
    },
  });
  async function reconfigure(answers, command = {}) {
    const usual = { replSetGetConfig: stored("dd"), hello: { maxWireVersion: 17 }, replSetReconfig: {} };
    const connection = connectionWith({ ...usual, ...answers });
    const outcome = await reconfigureOn(connection, { version: 5, force: false, ...command });
    expect(connection.sent.filter((each) => "commitmentStatus" in each)).toEqual([]);
    return { outcome, sent: connection.sent.filter((each) => "replSetReconfig" in each) };
  }
  const OLD_SERVER = {
    hello: { maxWireVersion: 13 },
    replSetGetStatus: { members: [{ health: 1 }, { health: 0 }, { health: 0 }] },
  };

  test.each([
    ["has a time limit", {}, {}, { maxTimeMS: 13_000 }],
    ["gets longer for each silent member before 6.0", OLD_SERVER, {}, { maxTimeMS: 79_000 }],
    ["is forced only when that is asked", {}, { force: true }, { force: true }],
  ])("%s", async (_name, answers, command, options) => {
    expect(await reconfigure(answers, command)).toEqual({
      outcome: { result: "applied" },
      sent: [{ replSetReconfig: expect.objectContaining({ _id: "rs0", version: 5 }), ...options, $db: "admin" }],
    });
  });

  test("is waited for beyond the server's own limit", async () => {
    const connection = connectionWith({ replSetGetConfig: stored("dd"), hello: { maxWireVersion: 17 } });
    let margin;
    connection.run = async ({ maxTimeMS }, deadlineMs) => (margin = deadlineMs - maxTimeMS);
    await reconfigureOn(connection, { version: 5, force: false });
    expect(margin).toBeGreaterThan(0);
  });

  test("is not sent if the configuration cannot be read", async () => {
    expect(await reconfigure({ replSetGetConfig: TIMED_OUT })).toMatchObject({
      outcome: { result: "uncertain" },
      sent: [],
    });
  });

  test("that timed out stays uncertain, although the version has moved", async () => {
    const answers = { replSetReconfig: serverError(50), replSetGetConfig: inTurn(stored("dd"), stored("dd", 5)) };
    expect((await reconfigure(answers)).outcome.result).toBe("uncertain");
  });

  const IMPLICIT = { defaultWriteConcern: { w: "majority" }, defaultWriteConcernSource: "implicit" };
  const CHOSEN = { defaultWriteConcern: { w: 1 }, defaultWriteConcernSource: "global" };
  const [OTHER, CONCERN] = ["step-refused", "write-concern-needed"].map((reason) => ({ result: "refused", reason }));
  test.each([
    [
      "another got there first",
      stored("dd", 5),
      "dda",
      IMPLICIT,
      { result: "stale", detail: "the configuration has changed" },
    ],
    [
      "an arbiter joins two",
      stored("dd"),
      "dda",
      IMPLICIT,
      { ...CONCERN, detail: expect.stringContaining("setDefaultRWConcern") },
    ],
    ["an arbiter joins two and two non-voters", stored("ddnn"), "ddnna", IMPLICIT, CONCERN],
    ["an arbiter leaves", stored("dda"), "dd", IMPLICIT, CONCERN],
    ["an arbiter joins, and the default may not be read", stored("dd"), "dda", serverError(13), CONCERN],
    ["an arbiter joins, and a default is set", stored("dd"), "dda", CHOSEN, OTHER],
    ["an arbiter joins four", stored("dddd"), "dddda", IMPLICIT, OTHER],
    ["a third member with data joins", stored("dd"), "ddd", IMPLICIT, OTHER],
    ["only settings change", stored("dda"), undefined, IMPLICIT, OTHER],
  ])("gets 103 when %s", async (_name, replSetGetConfig, letters, getDefaultRWConcern, expected) => {
    const answers = { replSetGetConfig, getDefaultRWConcern, replSetReconfig: serverError(103) };
    const { outcome, sent } = await reconfigure(answers, { members: letters && membersOf(letters) });
    expect([outcome, sent.length]).toMatchObject([expected, 1]);
  });

  test.each([
    ["goes through with the server's check off, which is then on again", {}, { result: "applied" }, [true, false]],
    [
      "names the parameter that a newer server needs",
      serverError(72),
      { ...CONCERN, detail: expect.stringContaining("enableTestCommands") },
      [true],
    ],
    [
      "names the login that it needs",
      serverError(13),
      { ...CONCERN, detail: expect.stringContaining("KEYFILE") },
      [true],
    ],
  ])("a force that drops the arbiter %s", async (_name, setParameter, outcome, values) => {
    const connection = connectionWith({
      replSetGetConfig: stored("dda"),
      replSetReconfig: inTurn(serverError(103), {}),
      setParameter,
    });
    expect(await reconfigureOn(connection, { version: 5, force: true, members: membersOf("d") })).toEqual(outcome);
    expect(connection.sent.flatMap((each) => each.enableDefaultWriteConcernUpdatesForInitiate ?? [])).toEqual(values);
  });
});
