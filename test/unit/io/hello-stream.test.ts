// The watch's connection and its knocks, against servers of the test's own on loopback.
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

/** A stream whose first request has arrived. `next` is the next report or close, and `told` has them all. */
async function connected() {
  const [{ server, port }, other] = [await listening(), await listening()];
  const [events, told] = [new EventEmitter(), []];
  const tell = (...what) => {
    told.push(what);
    events.emit("told", ...what);
  };
  const queue = on(events, "told");
  const stream = new HelloStream({ ip: HOST, port }, other.port, "test", undefined, {
    onReport: tell,
    onClose: () => tell("closed"),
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
  return { stream, server, socket, events, told, ended, request, next, first: await request() };
}

async function streaming() {
  const link = await connected();
  link.socket.write(hello(1));
  const [second] = await Promise.all([link.request(), link.next()]);
  return { ...link, second };
}

test("it says hello, and then asks for a report every 0.4 s", async () => {
  const { first, second, told } = await streaming();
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
  expect(told).toEqual([report(1)]);
});

test.each([2, 21, 40])("messages are read when joined, and when split after %i bytes", async (at) => {
  const { socket, next } = await streaming();
  const last = hello(4, false);
  socket.write(Buffer.concat([hello(2), hello(3), last.subarray(0, at)]));
  expect([await next(), await next()]).toEqual([report(2), report(3)]);
  socket.write(last.subarray(at));
  expect(await next()).toEqual(report(4, false));
});

const ENDINGS = [
  ["an error reply", (socket) => socket.write(Buffer.concat([reply({ ok: 0, topologyVersion: {} }), hello(2)]))],
  ["a reply without a topology version", (socket) => socket.write(reply({ ok: 1 }))],
  ["garbage", (socket) => socket.write(framed(Buffer.from("this is not BSON")))],
  ["a length of more than a megabyte", (socket) => socket.write(framed(Buffer.alloc(0), 1_048_577))],
  ["a length of nothing", (socket) => socket.write(framed(Buffer.alloc(0), 0))],
  ["a close", (socket) => socket.end()],
];

test.each([...ENDINGS, ["a reset", (socket) => socket.resetAndDestroy()]])("%s ends it, once", async (_name, act) => {
  const { stream, socket, next, ended, told } = await streaming();
  act(socket);
  await Promise.all([next(), ended]);
  expect([stream.closed, told]).toEqual([true, [report(1), ["closed"]]]);
});

test.each(ENDINGS)("%s before the first report is no loss", async (_name, act) => {
  const { stream, socket, ended, told } = await connected();
  act(socket);
  await ended;
  expect([stream.closed, told]).toEqual([true, []]);
});

test("nor is it one when we close it", async () => {
  const { stream, ended, told } = await streaming();
  stream.close();
  await ended;
  expect(told).toEqual([report(1)]);
});

test("a mongod that stalls on a node that answers is neither silent nor lost", async () => {
  const { stream, events } = await streaming();
  expect([await once(events, "silence"), stream.closed]).toEqual([[false], false]);
});

test("a knock is answered by a port that listens, and by one that refuses", async () => {
  const { server, port } = await listening();
  const knock = () =>
    new Promise((resolve) => {
      const handshakeProbe = new HandshakeProbe(HOST, [port], {
        onAnswer: (refusedAt) => resolve(refusedAt, handshakeProbe.stop()),
      });
      handshakeProbe.start();
    });
  expect(await knock()).toBeUndefined();
  await once(server.close(), "close");
  expect(await knock()).toBe(port);
});

/** Loopback always answers, so these knocks go to sockets that are connected to nothing. */
function knockingInVain() {
  const [sockets, told] = [[], []];
  const connect = vi.spyOn(net, "connect").mockImplementation(() => sockets[sockets.push(new net.Socket()) - 1]);
  syncBuiltinESMExports();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const handshakeProbe = new HandshakeProbe(HOST, [1, 2], {
    onSilence: () => told.push("silent"),
    onAnswer: () => told.push("answer"),
  });
  onTestFinished(() => {
    handshakeProbe.stop();
    vi.useRealTimers();
    connect.mockRestore();
    syncBuiltinESMExports();
  });
  handshakeProbe.start();
  const after = (ms) => (vi.advanceTimersByTime(ms), [...told]);
  return { handshakeProbe, sockets, after, open: () => sockets.filter(({ destroyed }) => !destroyed).length };
}

test("a node is silent after seven knocks without an answer, which is said once", () => {
  const { handshakeProbe, after } = knockingInVain();
  handshakeProbe.start();
  expect([after(1399), after(1), after(5000)]).toEqual([[], ["silent"], ["silent"]]);
});

test("a late answer at either port begins the count again, and a router's error is none", () => {
  const { sockets, after, open } = knockingInVain();
  after(1200);
  sockets[0].emit("error", { code: "EHOSTUNREACH" });
  expect(after(0)).toEqual([]);
  sockets[1].emit("connect");
  expect([open(), after(1599), after(1)]).toEqual([0, ["answer"], ["answer", "silent"]]);
});

test("knocks do not pile up, and none is left after a stop", () => {
  const { handshakeProbe, after, open } = knockingInVain();
  after(10_000);
  expect(open()).toBe(16);
  handshakeProbe.stop();
  after(1000);
  expect(open()).toBe(0);
});
