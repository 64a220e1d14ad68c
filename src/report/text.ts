const LONGEST = 1000;

/** Other people's words, made unable to move a cursor, reorder a line or flood a log. */
export function harmless(text: string): string {
  const flat = text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, " ").trim();
  return flat.length > LONGEST ? `${flat.slice(0, LONGEST).toWellFormed()}…` : flat;
}

/** Other people's words, short enough to leave room for our remedy after them. */
export function quoted(text: string): string {
  const flat = harmless(text).replace(/\.$/, "");
  return flat.length > 400 ? `${flat.slice(0, 400).toWellFormed()}…` : flat;
}
