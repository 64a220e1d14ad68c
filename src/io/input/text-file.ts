// Reads text files that people supply. Most of these files are mounted from a Secret.
import { readFileSync, statSync } from "node:fs";
import { limit, LIMITS } from "./limits.js";
import { messageOf } from "../../core/values.js";

/** Reads a text file. An error gives the cause but not the path, because the "path" may be a secret pasted into the wrong setting. */
export function readText(path: string, maxBytes: number): string {
  try {
    const stats = statSync(path);
    // Only regular files are read, because reading a pipe or a device may never end.
    if (!stats.isFile()) throw new Error("it is not a regular file");
    limit("it", stats.size, maxBytes, "bytes");
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const remedy = `: user ${process.getuid?.()} may not read it. Give the sidecar's container \`securityContext: { runAsUser: 0 }\`, or mount the Secret for it with \`defaultMode: 0444\``;
    throw new Error(code === "EACCES" ? code + remedy : (code ?? messageOf(error)));
  }
}

/** Removes the line end that an editor or `echo` adds to a text. Keeps trailing spaces, which may be part of a password. */
export function withoutLineEnd(text: string): string {
  const end = text.trimEnd().length;
  return text.slice(0, end) + text.slice(end).replace(/[\r\n].*/s, "");
}

export function readSecretFile(path: string, maxBytes: number = LIMITS.fileBytes): string {
  const text = withoutLineEnd(readText(path, maxBytes));
  if (text.trim() === "") throw new Error("it is empty");
  return text;
}

/** Formats a path setting for a message. A value that does not look like a path is hidden: people paste the secret itself there. */
export function showPath(given: string): string {
  return /^(\.{1,2}|\/[\w.@-]{1,63})(\/[\w.@-]{1,63})+$/.test(given)
    ? JSON.stringify(given)
    : "not shown, in case it is the secret itself";
}
