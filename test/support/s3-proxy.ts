// An HTTP proxy in front of a test's S3 server, which records requests, and can hold uploads or break downloads off.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { onTestFinished } from "vitest";

export async function s3Proxy(endpoint: string) {
  const proxy = {
    url: "",
    /** Each request that the S3 proxy has received so far, such as "GET /backups/slices/a". */
    requests: [] as string[],
    /** The S3 proxy holds back the uploads of a base backup's parts until this promise resolves. */
    partsWaitFor: Promise.resolve() as Promise<unknown>,
    /** The S3 proxy breaks off this many of the next large downloads halfway. */
    downloadsToBreak: 0,
  };
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    proxy.requests.push(`${method} ${url}`);
    if (method === "PUT" && url.includes("/parts/")) await proxy.partsWaitFor;
    const forwarded = request(endpoint + url, { method, headers }, (reply) => {
      outgoing.writeHead(reply.statusCode, reply.headers);
      if (Number(reply.headers["content-length"]) < 500_000 || method !== "GET" || proxy.downloadsToBreak === 0)
        return reply.pipe(outgoing);
      proxy.downloadsToBreak -= 1;
      reply.once("data", (chunk) => outgoing.write(chunk, () => outgoing.destroy()));
    });
    incoming.pipe(forwarded).on("error", () => outgoing.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
