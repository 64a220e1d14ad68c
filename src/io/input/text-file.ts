// Files that people supply, most of them from a Secret.
import { readFileSync, statSync } from "node:fs";
import { limit, LIMITS } from "./limits.js";
import { messageOf } from "../../core/values.js";

/** Its error gives the cause without the path, which may be a secret that was put in the wrong place. */
export function readText(path: string, mostBytes: number): string {
  try {
    const stats = statSync(path);
    // Reading a pipe or a device may never end.
    if (!stats.isFile()) throw new Error("it is not a regular file");
    limit("it", stats.size, mostBytes, "bytes");
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const remedy = `: user ${process.getuid?.()} may not read it. Give the sidecar's container \`securityContext: { runAsUser: 0 }\`, or mount the Secret for it with \`defaultMode: 0444\``;
    throw new Error(code === "EACCES" ? code + remedy : (code ?? messageOf(error)));
  }
}

/** Spaces may belong to a password; the line end that an editor or `echo` adds does not. */
export function withoutLineEnd(text: string): string {
  const end = text.trimEnd().length;
  return text.slice(0, end) + text.slice(end).replace(/[\r\n].*/s, "");
}

export function readSecretFile(path: string, mostBytes: number = LIMITS.fileBytes): string {
  const text = withoutLineEnd(readText(path, mostBytes));
  if (text.trim() === "") throw new Error("it is empty");
  return text;
}

/** The value is left out unless it looks like a path: people paste the secret itself in its place. */
export function showPath(given: string): string {
  return /^(\.{1,2}|\/[\w.@-]{1,63})(\/[\w.@-]{1,63})+$/.test(given)
    ? JSON.stringify(given)
    : "not shown, in case it is the secret itself";
}
