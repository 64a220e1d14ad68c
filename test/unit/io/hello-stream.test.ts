// Tests the `hello` stream from a watched mongod and the TCP handshakes that test whether its node is alive, against servers that the tests
// start on loopback.
import { EventEmitter, on, once } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { BSON } from "mongodb";
import { expect, onTestFinished, test, vi } from "vitest";
import { HelloStream } from "../../../src/io/mongo/hello-stream.js";
import { HandshakeProbe } from "../../../src/io/mongo/handshake-probe.js";

const HOST = "127.0.0.1";
const processId = new BSON.ObjectId();

async function listening() {
  const server = net.createServer((socket) => socket.on("error", () => {})).listen(0, HOST);
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { server, port: server.address().port };
}

function framed(body, length = 21 + body.length) {
  const message = Buffer.concat([Buffer.alloc(21), body]);
  message.writeInt32LE(length);
  return message;
}
const reply = (fields) => framed(BSON.serialize(fields));
const hello = (i, isWritablePrimary = true) =>
  reply({
    ok: 1,
    isWritablePrimary,
    topologyVersion: { processId, counter: BSON.Long.fromNumber(3) },
    lastWrite: { opTime: { ts: new BSON.Timestamp({ t: 100, i }), t: BSON.Long.fromNumber(2) } },
  });
const report = (increment, isPrimary = true) => [isPrimary, { term: 2, seconds: 100, increment }];

/**
 * Opens a stream of `hello` replies to a fake mongod, and waits until its first request has arrived. `next` gives the next report or
 * close, and `notifications` has them all.
 */
async function connected() {
  const [{ server, port }, other] = [await listening(), await listening()];
  const [events, notifications] = [new EventEmitter(), []];
  const notify = (...what) => {
    notifications.push(what);
    events.emit("notifications", ...what);
  };
  const queue = on(events, "notifications");
  const stream = new HelloStream({ ip: HOST, port }, other.port, "test", undefined, {
    onReport: notify,
    onClose: () => notify("closed"),
    onSilence: (silent) => events.emit("silence", silent),
  });
  onTestFinished(() => stream.close());
  const [socket] = await once(server, "connection");
  const request = async () => {
    const [bytes] = await once(socket, "data");
    return {
      whole: bytes.readInt32LE(0) === bytes.length,
      opCode: bytes.readInt32LE(12),
      flags: bytes.readInt32LE(16),
      body: BSON.deserialize(bytes.subarray(21), { useBigInt64: true }),
    };
  };
  const ended = new Promise((resolve) => socket.on("close", resolve));
  const next = async () => (await queue.next()).value;
  return { stream, server, socket, events, notifications, ended, request, next, first: await request() };
}

async function streaming() {
  const link = await connected();
  link.socket.write(hello(1));
  const [second] = await Promise.all([link.request(), link.next()]);
  return { ...link, second };
}

test("to monitor a mongod, the sidecar sends one plain hello, and then asks mongod to stream a hello reply every 0.4 s", async () => {
  const { first, second, notifications } = await streaming();
  expect(first).toEqual({
    whole: true,
    opCode: 2013,
    flags: 0,
    body: { hello: 1, client: expect.objectContaining({ application: { name: "test" } }), $db: "admin" },
  });
  expect(second).toEqual({
    whole: true,
    opCode: 2013,
    flags: 65_536,
    body: { hello: 1, topologyVersion: { processId, counter: 3n }, maxAwaitTimeMS: 400, $db: "admin" },
  });
  expect(notifications).toEqual([report(1)]);
});

test.each([2, 21, 40])(
  "the sidecar reads a mongod's streamed hello replies that arrive in one chunk, and a reply that is split after %i bytes",
  async (at) => {
    const { socket, next } = await streaming();
    const last = hello(4, false);
    socket.write(Buffer.concat([hello(2), hello(3), last.subarray(0, at)]));
    expect([await next(), await next()]).toEqual([report(2), report(3)]);
    socket.write(last.subarray(at));
    expect(await next()).toEqual(report(4, false));
  },
);

const ENDINGS = [
  ["an error reply", (socket) => socket.write(Buffer.concat([reply({ ok: 0, topologyVersion: {} }), hello(2)]))],
  ["a reply without a topology version", (socket) => socket.write(reply({ ok: 1 }))],
  ["a reply that is not BSON", (socket) => socket.write(framed(Buffer.from("this is not BSON")))],
  ["a message length of more than a megabyte", (socket) => socket.write(framed(Buffer.alloc(0), 1_048_577))],
  ["a message length of zero", (socket) => socket.write(framed(Buffer.alloc(0), 0))],
  ["a close by the server", (socket) => socket.end()],
];

test.each([...ENDINGS, ["a connection reset", (socket) => socket.resetAndDestroy()]])(
  "%s ends the stream of hello replies from a monitored mongod, and the lost connection is reported once",
  async (_name, act) => {
    const { stream, socket, next, ended, notifications } = await streaming();
    act(socket);
    await Promise.all([next(), ended]);
    expect([stream.closed, notifications]).toEqual([true, [report(1), ["closed"]]]);
  },
);

test.each(ENDINGS)(
  "%s before a monitored mongod's first hello reply ends the connection, but the mongod is not reported as lost",
  async (_name, act) => {
    const { stream, socket, ended, notifications } = await connected();
    act(socket);
    await ended;
    expect([stream.closed, notifications]).toEqual([true, []]);
  },
);

test("a monitored mongod is not reported as lost when the sidecar itself closes the stream of hello replies", async () => {
  const { stream, ended, notifications } = await streaming();
  stream.close();
  await ended;
  expect(notifications).toEqual([report(1)]);
});

test("when a mongod stops sending hello replies but its node still answers TCP handshakes, the node is not reported as unreachable, and the connection is kept", async () => {
  const { stream, events } = await streaming();
  expect([await once(events, "silence"), stream.closed]).toEqual([[false], false]);
});

test("both a completed and a refused TCP handshake show that a mongod's node is still reachable", async () => {
  const { server, port } = await listening();
  const attemptHandshake = () =>
    new Promise((resolve) => {
      const handshakeProbe = new HandshakeProbe(HOST, [port], {
        onAnswer: (refusedPort) => resolve(refusedPort, handshakeProbe.stop()),
      });
      handshakeProbe.start();
    });
  expect(await attemptHandshake()).toBeUndefined();
  await once(server.close(), "close");
  expect(await attemptHandshake()).toBe(port);
});

/**
 * Starts the sidecar's check of whether a node is alive (`HandshakeProbe`), with TCP handshakes that get no answer. Loopback always
 * answers, so the probe is given sockets that connect to nothing.
 */
function unansweredProbe() {
  const [sockets, notifications] = [[], []];
  const connect = vi.spyOn(net, "connect").mockImplementation(() => sockets[sockets.push(new net.Socket()) - 1]);
  syncBuiltinESMExports();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const handshakeProbe = new HandshakeProbe(HOST, [1, 2], {
    onSilence: () => notifications.push("silent"),
    onAnswer: () => notifications.push("answer"),
  });
  onTestFinished(() => {
    handshakeProbe.stop();
    vi.useRealTimers();
    connect.mockRestore();
    syncBuiltinESMExports();
  });
  handshakeProbe.start();
  const after = (ms) => (vi.advanceTimersByTime(ms), [...notifications]);
  return { handshakeProbe, sockets, after, open: () => sockets.filter(({ destroyed }) => !destroyed).length };
}

test("a mongod's node is reported as unreachable, only once, after seven TCP handshake attempts without an answer", () => {
  const { handshakeProbe, after } = unansweredProbe();
  handshakeProbe.start();
  expect([after(1399), after(1), after(5000)]).toEqual([[], ["silent"], ["silent"]]);
});

test("a TCP handshake that completes after 1.2 s, at either of the two ports tried on the primary's pod, restarts the count of unanswered attempts after which the node is called unreachable, but EHOSTUNREACH does not", () => {
  const { sockets, after, open } = unansweredProbe();
  after(1200);
  sockets[0].emit("error", { code: "EHOSTUNREACH" });
  expect(after(0)).toEqual([]);
  sockets[1].emit("connect");
  expect([open(), after(1599), after(1)]).toEqual([0, ["answer"], ["answer", "silent"]]);
});

test("unanswered TCP handshakes with a mongod's node do not pile up, and no socket stays open after the sidecar stops probing that node", () => {
  const { handshakeProbe, after, open } = unansweredProbe();
  after(10_000);
  expect(open()).toBe(16);
  handshakeProbe.stop();
  after(1000);
  expect(open()).toBe(0);
});
