// Tests what the driver's errors are taken to mean for a mongod's state, a member's old address, a command, and `replSetReconfig`.
import { MongoCompatibilityError, MongoNetworkError, MongoNetworkTimeoutError } from "mongodb";
import { plainMember } from "../../../src/core/configuration.js";
import { replSetReconfig } from "../../../src/executor/repl-set-reconfig.js";
import { requestOn, runOn } from "../../../src/io/mongo/commands.js";
import {
  HandshakeError,
  hasCode,
  ifAllowed,
  stateAfterFailedRead,
  lastingRefusalOf,
} from "../../../src/io/mongo/errors.js";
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
/** MongoDB's names for the error codes in this file, for use in the tests' names. */
const CODE_NAMES = {
  2: "BadValue",
  13: "Unauthorized",
  23: "AlreadyInitialized",
  50: "MaxTimeMSExpired",
  74: "NodeNotFound",
  91: "ShutdownInProgress",
  93: "InvalidReplicaSetConfig",
  103: "NewReplicaSetConfigurationIncompatible",
  109: "ConfigurationInProgress",
  189: "PrimarySteppedDown",
  262: "ExceededTimeLimit",
  308: "CurrentConfigNotCommittedYet",
  10_107: "NotWritablePrimary",
  11_600: "InterruptedAtShutdown",
  11_602: "InterruptedDueToReplStateChange",
};
const nameOf = ({ code, message }) => (code in CODE_NAMES ? `${CODE_NAMES[code]} (${code})` : `"${message}"`);

describe("a failed read", () => {
  test.each(
    [
      ["a closed port", REFUSED, "refused", "refused"],
      ["a missed deadline", TIMED_OUT, "unreachable", "unreachable"],
      ["an unroutable host", new HandshakeError(networkError("EHOSTUNREACH", "connect")), "unreachable", "unreachable"],
      [
        "a first hello that times out",
        new HandshakeError(new MongoNetworkTimeoutError("late")),
        "unreachable",
        "unreachable",
      ],
      ["a first hello that the server refuses", new HandshakeError(serverError(8)), "unreachable", "unreachable"],
      ["a connection reset before the first reply", new HandshakeError(RESET), "unreachable", "tls"],
      ["a connection reset after the first reply", RESET, "unreachable", "unreachable"],
      ["a TLS alert", networkError("ERR_SSL_TLSV1_ALERT_UNKNOWN_CA"), "unreachable", "tls"],
      ["a wrong name in the certificate", networkError("ERR_TLS_CERT_ALTNAME_INVALID"), "unreachable", "tls"],
      ["a TLS error that is not a network error", systemError("ERR_TLS_INVALID_CONTEXT"), "unreachable", "unreachable"],
      [
        "a server too old for the driver",
        new HandshakeError(new MongoCompatibilityError("wire version 8")),
        "too-old",
        "too-old",
      ],
      ["a secret that cannot be read", new Error("login", { cause: new InputError("empty") }), "secret", "secret"],
      ["a thrown value that is not an Error", "ECONNREFUSED", "unreachable", "unreachable"],
    ].map(([name, error, plain, withTls]) => [name, plain, withTls, error]),
  )(
    "when reading a mongod fails with %s, the mongod is reported as not answering, with the cause %j when TLS is off and %j when TLS is on",
    (_name, plain, withTls, error) => {
      expect([stateAfterFailedRead(error, false), stateAfterFailedRead(error, true)]).toMatchObject([
        { kind: "silent", cause: plain },
        { kind: "silent", cause: withTls },
      ]);
    },
  );

  test.each([91, 11_600])(
    "MongoDB's shutdown error %i means that the mongod is stopping, also when a new connection's first hello gets that error",
    (code) => {
      expect(stateAfterFailedRead(serverError(code), false)).toEqual({ kind: "stopping" });
      expect(stateAfterFailedRead(new HandshakeError(serverError(code)), true)).toEqual({ kind: "stopping" });
    },
  );

  test.each([
    [
      "the connection's number is removed from the driver's error message",
      "connection 12 to 10.0.0.1:27017 closed",
      "to 10.0.0.1:27017 closed",
    ],
    [
      "the connection's name <monitor> is removed from the driver's error message",
      "connection <monitor> to 10.0.0.1:27017 closed",
      "to 10.0.0.1:27017 closed",
    ],
    [
      "OpenSSL's thread id is removed from the start of an error message",
      "80A7F3:error:0A000418:SSL routines:error:48\n",
      "0A000418:SSL routines:error:48",
    ],
    [
      "only OpenSSL's thread id, and no similar text later on, is removed from an error message",
      "alert 48:error:unknown ca",
      "alert 48:error:unknown ca",
    ],
  ])("%s, so that a repeated connection failure does not look like a new failure", (_name, message, detail) => {
    expect(stateAfterFailedRead(new HandshakeError(new MongoNetworkError(message)), false).detail).toBe(detail);
  });

  test("an error that did not come from mongod never matches a MongoDB error code", () => {
    expect(hasCode(Object.assign(new Error("exit"), { code: 13 }), 13)).toBe(false);
  });

  test("only Unauthorized (13) is taken to mean that the sidecar's login may not run a read command, and any other error is thrown", async () => {
    expect(await ifAllowed(Promise.resolve("reply"))).toBe("reply");
    expect(await ifAllowed(Promise.reject(serverError(13)))).toBeUndefined();
    for (const error of [serverError(18), TIMED_OUT])
      await expect(ifAllowed(Promise.reject(error))).rejects.toBe(error);
  });

  test.each(
    [
      [serverError(13), expect.stringContaining("its login may not")],
      [serverError(2, "bad value"), "the server refused with 2: bad value"],
      ...[10_107, 91, 11_600, 11_602].map((code) => [serverError(code), undefined]),
      [RESET, undefined],
    ].map(([error, why]) => [
      nameOf(error),
      why ? "a refusal that mongod will keep repeating" : "a temporary failure",
      error,
      why,
    ]),
  )("when a read from mongod fails with the error %s, the sidecar takes that for %s", (_code, _verdict, error, why) =>
    expect(lastingRefusalOf(error)).toEqual(why),
  );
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

  test.each(
    [
      ["a mongod of the set answers there", { setName: "rs0", hosts: [OLD, OTHER] }, {}, "member"],
      [
        "the mongod there lists the set's hosts as passives and arbiters",
        { setName: "rs0", passives: [OLD], arbiters: [OTHER] },
        {},
        "member",
      ],
      ["the only member of a set of one answers there", { setName: "rs0", hosts: [OLD] }, { hosts: [OLD] }, "member"],
      [
        "the address is a DNS name, and a set of the same name answers there",
        { setName: "rs0" },
        { host: NAMED },
        "member",
      ],
      [
        "the address is an IP, and a set of the same name with other hosts answers there",
        { setName: "rs0", hosts: [OLD, "10.0.5.5:27018"] },
        {},
        "gone",
      ],
      ["a set of another name answers there", { setName: "other", hosts: [OLD, OTHER] }, {}, "gone"],
      [
        "one of the set's current pods has that IP",
        { setName: "rs0", hosts: [OLD, OTHER] },
        { podIp: "10.0.0.1" },
        "gone",
      ],
      ["its port is closed", REFUSED, {}, "gone"],
      ["its DNS name does not exist", {}, failing("ENOTFOUND"), "gone"],
      ["the DNS lookup fails", {}, failing("EAI_AGAIN"), "unknown"],
      ["hello times out", TIMED_OUT, {}, "unknown"],
      ["there is no route to the host", new HandshakeError(networkError("EHOSTUNREACH", "connect")), {}, "unknown"],
      ["the connection is reset", new HandshakeError(RESET), {}, "unknown"],
      ["the mongod there is shutting down", serverError(91), {}, "unknown"],
    ].map(([name, hello, options, state]) => [
      {
        member: "still in use by the set",
        gone: "no longer in use by the set",
        unknown: "possibly still in use by the set",
      }[state],
      name,
      state,
      hello,
      options,
    ]),
  )(
    "after a set's pods get new names, a member's old address is judged %s when %s",
    async (_verdict, _name, state, hello, options) => expect(await ask(hello, options)).toBe(state),
  );

  test(
    "after a set's pods get new names, a member's old address is judged possibly still in use by the set when DNS gives no answer for a second",
    onClock(async (advance) => {
      const asking = ask({}, { host: NAMED, lookup: never });
      await advance(1000);
      expect(await asking).toBe("unknown");
    }),
  );

  test("to learn whether a member's old address is still in use, the sidecar sends one hello to the resolved IP, and then closes the connection", async () => {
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
  test.each(
    [
      ...[10_107, 109, 308, 23, 91].map((code) => [serverError(code), { result: "stale", detail: "no" }]),
      ...[50, 189, 11_602, 11_600].map((code) => [serverError(code), { result: "uncertain", detail: "no" }]),
      [TIMED_OUT, { result: "uncertain", detail: "no answer within 3 s" }],
      [RESET, { result: "uncertain", detail: "ECONNRESET" }],
      ...[13, 74, 93, 103, 262].map((code) => [
        serverError(code),
        { result: "refused", reason: "step-refused", detail: `The server refused with ${code}: no`, code },
      ]),
    ].map(([error, outcome]) => [
      nameOf(error),
      {
        stale: "not applied because the set had changed, and is planned again",
        uncertain: "possibly applied",
        refused: "refused by mongod",
      }[outcome.result],
      error,
      outcome,
    ]),
  )("a replica set command that fails with the error %s is treated as %s", async (_code, _result, error, outcome) => {
    expect(await runOn(connectionWith({ replSetStepUp: error }), { replSetStepUp: 1 }, 1)).toEqual(outcome);
  });
});

describe("a reconfiguration", () => {
  /** Builds members from one letter each: d is a voter with data, a is an arbiter, n is a member without a vote. */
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
    ["replSetReconfig is sent with a maxTimeMS", {}, {}, { maxTimeMS: 13_000 }],
    [
      "before MongoDB 6.0, replSetReconfig gets a longer maxTimeMS for each member that is down",
      OLD_SERVER,
      {},
      { maxTimeMS: 79_000 },
    ],
    [
      "replSetReconfig is sent with `force: true` when the sidecar has planned a forced reconfiguration",
      {},
      { force: true },
      { force: true },
    ],
  ])("%s", async (_name, answers, command, options) => {
    expect(await reconfigure(answers, command)).toEqual({
      outcome: { result: "applied" },
      sent: [{ replSetReconfig: expect.objectContaining({ _id: "rs0", version: 5 }), ...options, $db: "admin" }],
    });
  });

  test("the sidecar waits for replSetReconfig longer than the command's maxTimeMS", async () => {
    const connection = connectionWith({ replSetGetConfig: stored("dd"), hello: { maxWireVersion: 17 } });
    let margin;
    connection.run = async ({ maxTimeMS }, deadlineMs) => (margin = deadlineMs - maxTimeMS);
    await reconfigureOn(connection, { version: 5, force: false });
    expect(margin).toBeGreaterThan(0);
  });

  test("replSetReconfig is not sent if the current configuration cannot be read", async () => {
    expect(await reconfigure({ replSetGetConfig: TIMED_OUT })).toMatchObject({
      outcome: { result: "uncertain" },
      sent: [],
    });
  });

  test("a replSetReconfig that timed out is treated as possibly applied and possibly not, even if the configuration version has risen since", async () => {
    const answers = { replSetReconfig: serverError(50), replSetGetConfig: inTurn(stored("dd"), stored("dd", 5)) };
    expect((await reconfigure(answers)).outcome.result).toBe("uncertain");
  });

  const IMPLICIT = { defaultWriteConcern: { w: "majority" }, defaultWriteConcernSource: "implicit" };
  const CHOSEN = { defaultWriteConcern: { w: 1 }, defaultWriteConcernSource: "global" };
  const [OTHER, CONCERN] = ["step-refused", "write-concern-needed"].map((reason) => ({ result: "refused", reason }));
  test.each([
    [
      "is treated as overtaken, and planned again, if somebody else changed the configuration first",
      stored("dd", 5),
      "dda",
      IMPLICIT,
      { result: "stale", detail: "the configuration has changed" },
    ],
    [
      "is reported with advice to set a default write concern if an arbiter joins two voters with data",
      stored("dd"),
      "dda",
      IMPLICIT,
      { ...CONCERN, detail: expect.stringContaining("setDefaultRWConcern") },
    ],
    [
      "is reported with advice to set a default write concern if an arbiter joins two voters and two non-voters",
      stored("ddnn"),
      "ddnna",
      IMPLICIT,
      CONCERN,
    ],
    [
      "is reported with advice to set a default write concern if the arbiter leaves two voters with data",
      stored("dda"),
      "dd",
      IMPLICIT,
      CONCERN,
    ],
    [
      "is reported with advice to set a default write concern if an arbiter joins and the login may not read the default",
      stored("dd"),
      "dda",
      serverError(13),
      CONCERN,
    ],
    [
      "is reported without advice on the default write concern if an arbiter joins and a default write concern is already set",
      stored("dd"),
      "dda",
      CHOSEN,
      OTHER,
    ],
    [
      "is reported without advice on the default write concern if an arbiter joins four voters with data",
      stored("dddd"),
      "dddda",
      IMPLICIT,
      OTHER,
    ],
    [
      "is reported without advice on the default write concern if a third member with data joins",
      stored("dd"),
      "ddd",
      IMPLICIT,
      OTHER,
    ],
    [
      "is reported without advice on the default write concern if only the set's settings change",
      stored("dda"),
      undefined,
      IMPLICIT,
      OTHER,
    ],
  ])(
    "a replSetReconfig that fails as incompatible (error 103) %s",
    async (_name, replSetGetConfig, letters, getDefaultRWConcern, expected) => {
      const answers = { replSetGetConfig, getDefaultRWConcern, replSetReconfig: serverError(103) };
      const { outcome, sent } = await reconfigure(answers, { members: letters && membersOf(letters) });
      expect([outcome, sent.length]).toMatchObject([expected, 1]);
    },
  );

  test.each([
    [
      "succeeds with mongod's write concern check turned off, and the check is then turned on again",
      {},
      { result: "applied" },
      [true, false],
    ],
    [
      "fails with a message that names enableTestCommands if mongod does not know the parameter that turns off its write concern check",
      serverError(72),
      { ...CONCERN, detail: expect.stringContaining("enableTestCommands") },
      [true],
    ],
    [
      "fails with a message that names MONGO_SIDECAR_KEYFILE if the login may not turn off mongod's write concern check",
      serverError(13),
      { ...CONCERN, detail: expect.stringContaining("KEYFILE") },
      [true],
    ],
  ])("a forced replSetReconfig that drops the arbiter %s", async (_name, setParameter, outcome, values) => {
    const connection = connectionWith({
      replSetGetConfig: stored("dda"),
      replSetReconfig: inTurn(serverError(103), {}),
      setParameter,
    });
    expect(await reconfigureOn(connection, { version: 5, force: true, members: membersOf("d") })).toEqual(outcome);
    expect(connection.sent.flatMap((each) => each.enableDefaultWriteConcernUpdatesForInitiate ?? [])).toEqual(values);
  });
});
