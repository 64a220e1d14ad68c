// Local stand-ins for the services to which a release is published: npm's registry, GitHub's identity tokens and releases, and the
// container registry.
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { findTool } from "./programs.js";

/** npm adds no provenance for a private repository, and so calls no signing service. */
const IDENTITY_TOKEN = `header.${btoa(JSON.stringify({ repository_visibility: "private" }))}.signature`;
const PUBLISH_TOKEN = "short-lived";

/** An npm registry that takes a package only by trusted publishing, and takes each version once. It also plays GitHub's token service. */
export async function npmRegistry() {
  const registry = { url: "", trustedPackages: new Set<string>(), packages: new Map() };

  async function answer(request) {
    const path = decodeURIComponent(request.url).slice(1);
    const hasToken = (token: string) => request.headers.authorization === `Bearer ${token}`;
    if (path.startsWith("identity?")) return [200, { value: IDENTITY_TOKEN }];
    const [, exchangeFor] = path.split("oidc/token/exchange/package/");
    if (registry.trustedPackages.has(exchangeFor) && hasToken(IDENTITY_TOKEN)) return [201, { token: PUBLISH_TOKEN }];
    const [tarballOf, file] = path.split("/-/");
    const attachment = registry.packages.get(tarballOf)?.["_attachments"][file];
    if (attachment) return [200, Buffer.from(attachment.data, "base64")];
    if (request.method === "GET" && registry.packages.has(path)) return [200, registry.packages.get(path)];
    if (request.method !== "PUT" || !hasToken(PUBLISH_TOKEN)) return [404, { error: "Not found" }];
    if (registry.packages.has(path)) return [403, { error: "This version has already been published" }];
    registry.packages.set(path, await json(request));
    return [200, {}];
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request);
    response.writeHead(status).end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  registry.url = `http://127.0.0.1:${server.address().port}`;
  return registry;
}

/** `gh release`, with the release kept in files. A published release is immutable. An upload stops halfway while the file `outage` exists. */
const GH = `#!/bin/bash
set -eu
state=$(dirname "$0")
refuse() { echo "$1" >&2; exit 1; }
upload() {
  [ "$(cat "$state/draft")" = true ] || refuse "the release is immutable"
  for file in "$@"; do
    [ -f "$file" ] || continue
    if grep -qxF "$file" "$state/assets"; then [[ " $* " == *" --clobber "* ]] || refuse "the asset exists"
    else echo "$file" >>"$state/assets"; fi
    [ ! -e "$state/outage" ] || refuse "HTTP 502"
  done
}
[ "$2" = create ] || [ -e "$state/draft" ] || refuse "release not found"
case "$2" in
  view) cat "$state/draft" ;;
  upload) upload "$@" ;;
  edit) [[ " $* " != *" --draft=false "* ]] || echo false >"$state/draft" ;;
  create)
    [ ! -e "$state/draft" ] || refuse "the release exists"
    echo true >"$state/draft"
    upload "$@"
    [[ " $* " == *" --draft "* ]] || echo false >"$state/draft" ;;
  *) refuse "unknown command" ;;
esac
`;

/** The real helm, except that `push` only records its arguments. */
const helm = () => `#!/bin/bash
[ "$1" = push ] || exec "${findTool("helm")}" "$@"
[ -f "$2" ] && echo "$2 $3" >>"$(dirname "$0")/charts"
`;

/** Puts stand-ins for `gh` and `helm` into a new directory. Returns a function that reads what they have been given. */
export function installCommands(directory: string) {
  mkdirSync(directory);
  for (const [name, text] of Object.entries({ gh: GH, helm: helm(), assets: "", charts: "" }))
    writeFileSync(join(directory, name), text, { mode: 0o755 });
  return (record: "assets" | "charts" | "draft") =>
    readFileSync(join(directory, record), "utf8").split("\n").filter(Boolean);
}
