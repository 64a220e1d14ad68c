// The sidecar's HTTP server. All routes are read-only, and the number of open sockets is bounded however many clients connect.
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Logger } from "pino";
import { formatNotes } from "./history/store.js";
import { withDeadline } from "../io/deadline.js";
import type { Sidecar } from "../runtime/sidecar.js";
import type { Reporter } from "./reporter.js";

const MAX_SOCKETS = 128;
const MAX_PRESTOP_REQUESTS = 32;
const REQUEST_MS = 5000;
const CLAIMS_WAIT_MS = 1000;

type Reply = readonly [status: number, body: string, contentType?: string];

function routesOf(sidecar: Sidecar, reporter: Reporter): Map<string, (url: string) => Reply | Promise<Reply>> {
  return new Map<string, (url: string) => Reply | Promise<Reply>>([
    ["/healthz", () => (sidecar.loop.alive ? [200, "ok"] : [503, "The loop has stopped."])],
    [
      "/readyz",
      async () =>
        (await sidecar.ready()) ? [200, "ok"] : [503, "mongod is not serving or waiting to be admitted. See /status."],
    ],
    [
      "/startupz",
      async () =>
        (await sidecar.mayStart())
          ? [200, "ok"]
          : [503, "The volume is empty, and mongod may not start yet. See /status."],
    ],
    ["/volume", () => [200, JSON.stringify(sidecar.volume), "application/json"]],
    ["/prestop", async () => [200, await sidecar.depart()]],
    ["/silence", () => [200, JSON.stringify(sidecar.silence), "application/json"]],
    [
      "/history",
      (url) => {
        reporter.fetchHistoryOf(url.replace(/^.*?(\?from=|$)/, ""));
        return [200, formatNotes(reporter.history.notes), "application/json"];
      },
    ],
    [
      "/metrics",
      async () => {
        const status = reporter.status(await sidecar.statistics.read("own"));
        return [
          200,
          await reporter.metrics.render(status, reporter.history.notes),
          reporter.metrics.registry.contentType,
        ];
      },
    ],
    [
      "/status",
      async (url) => {
        const [statistics] = await Promise.all([
          sidecar.statistics.read("all"),
          sidecar.freshen(url.endsWith("?afresh")),
          withDeadline(CLAIMS_WAIT_MS, () => reporter.readClaims()).catch(() => undefined),
        ]);
        const status = reporter.statusWithAge(statistics);
        return status
          ? [200, JSON.stringify(status), "application/json"]
          : [503, "The sidecar has not finished its first check of the pods and mongods."];
      },
    ],
  ]);
}

export function serve(port: number, sidecar: Sidecar, reporter: Reporter, log: Logger): Server {
  const routes = routesOf(sidecar, reporter);
  const sockets = new Set<Socket>();
  const preStopSockets = new Set<Socket>();

  const answer = async ({ method, url = "", socket }: IncomingMessage): Promise<Reply> => {
    const path = url.split("?")[0] ?? "";
    const route = routes.get(path);
    if (!route) return [404, `Try ${[...routes.keys()].join(", ")}.`];
    if (method !== "GET" && method !== "HEAD") return [405, "Only GET is allowed."];
    if (path === "/prestop") {
      if (preStopSockets.size >= MAX_PRESTOP_REQUESTS) return [429, "Too many requests are waiting."];
      preStopSockets.add(socket);
    }
    return route(url);
  };
  const respond = (
    response: ServerResponse,
    [status, body, contentType = "text/plain; charset=utf-8"]: Reply,
  ): void => {
    response
      .writeHead(status, { "Content-Type": contentType, Connection: "close" })
      .end(body.endsWith("\n") ? body : `${body}\n`);
  };

  const limits = {
    headersTimeout: REQUEST_MS,
    requestTimeout: REQUEST_MS,
    connectionsCheckingInterval: REQUEST_MS,
    maxHeaderSize: 8192,
  };
  const server = createServer(limits, (request, response) => {
    answer(request).then(
      (reply) => respond(response, reply),
      (error: unknown) => {
        log.error({ err: error }, "An HTTP route failed.");
        respond(response, [500, "See the sidecar's log."]);
      },
    );
  });
  server.maxRequestsPerSocket = 1;
  server.on("connection", (socket: Socket) => {
    // At the limit of open HTTP connections, the oldest socket is closed to make room for the new one. Otherwise idle clients could
    // lock out the kubelet's probes.
    const oldest = sockets.size >= MAX_SOCKETS ? [...sockets].find((each) => !preStopSockets.has(each)) : undefined;
    if (oldest) sockets.delete(oldest.destroy());
    sockets.add(socket);
    socket.on("close", () => {
      sockets.delete(socket);
      preStopSockets.delete(socket);
    });
  });
  server.on("error", (error) => {
    log.warn(
      `Cannot serve HTTP on port ${port} (${error.message}). Probes, /prestop and /metrics will not work: change MONGO_SIDECAR_HTTP_PORT.`,
    );
  });
  return server.listen(port);
}
