// A short notation for the contents of a backup store, and oplog entries to fill oplog slices with.
import { BSON, Timestamp } from "mongodb";

/** The oplog position of the first oplog entry of a second, written by a primary whose clock is right. */
export const at = (seconds: number, fields = {}) => ({
  seconds,
  increment: 1,
  term: 1,
  wall: 1000 * seconds,
  ...fields,
});

export const entry = (seconds: number, fields = {}) =>
  Buffer.from(
    BSON.serialize({
      ts: new Timestamp({ t: seconds, i: 1 }),
      t: 1,
      wall: new Date(1000 * seconds),
      op: "i",
      ns: "shop.orders",
      o: { _id: seconds },
      ...fields,
    }),
  );

const branchIn = (word: string) => Number(word.split("@")[1] ?? 0);

/**
 * "b10" is a base backup at 10 s, and "d10" is an earlier release's mongodump archive. "@1" at the end puts it on branch 1 of the oplog's
 * history.
 */
export const base = (id: string, fields = {}) => ({
  id,
  kind: id.startsWith("d") ? "dump" : "files",
  branch: branchIn(id),
  setId: "aa",
  server: "8.0.4",
  end: at(parseInt(id.slice(1))),
  bytes: 1,
  encrypted: false,
  ...fields,
});

/** "10-20" is an oplog slice of the entries after 10 s, up to 20 s. "@1" at the end puts it on branch 1 of the oplog's history. */
export function slice(key: string, fields = {}) {
  const [from, to] = key.split("-").map((each) => at(parseInt(each)));
  return { key, branch: branchIn(key), from, to, sha256: "", bytes: 1, ...fields };
}

/**
 * Builds a backup store's catalog from words for base backups ("b10") and ranges of the oplog ("10-20"). "b10!" has passed a restore check,
 * and "b10?" has failed one.
 */
export function catalogOf(text: string, fields = {}) {
  const words = text.split(" ").filter(Boolean);
  const bases = words.filter((word) => /^[bd]/.test(word)).map((id) => base(id));
  const ranges = words.filter((word) => word.includes("-")).map((key) => slice(key));
  return {
    bases,
    ranges: ranges.map(({ branch, from, to }) => ({ branch, from, to })),
    checks: bases
      .filter(({ id }) => /[!?]/.test(id))
      .map(({ id, end }) => ({ key: id, base: id, to: end.wall, at: end.wall, passed: id.includes("!") })),
    damaged: [],
    ...fields,
  };
}

export const rangesIn = (ranges) =>
  ranges.map(({ branch, from, to }) => `${from.seconds}-${to.seconds}${branch ? `@${branch}` : ""}`).join(" ");
export const idsOf = (bases) => bases.map(({ id }) => id).join(" ");
