// The keys and the JSON records of a backup store's objects, as docs/backups.md describes them.
import { randomBytes } from "node:crypto";
import * as z from "zod/mini";
import { InputError } from "../../../core/values.js";
import {
  type Base,
  baseIdPrefixAt,
  type Check,
  type OplogRange,
  type Owner,
  type Slice,
} from "../decisions/catalog.js";
import type { Position } from "../decisions/position.js";

/**
 * The `version` in every record and oplog slice that this release writes. The mongodump archives and slices of release 8672e97 have version
 * 1.
 */
export const VERSION = 4;

const SLICE_KEY =
  /^slices\/(\d+-\d+-\d+-\d+)_(\d+-\d+-\d+-\d+)_([\da-f]{64})(?:_(\d+)_(\d+))?\.bson\.gz(\.encrypted)?$/;
const CHECK_KEY = /^checks\/(\w+)-(\d+)(?:-(\d+)-(passed|failed))?\.json$/;
const BASE_OBJECT_KEY = /^(?:bases|parts)\/(\w+)\./;

const position = z.object({ seconds: z.number(), increment: z.number(), term: z.number(), wall: z.number() });
const anyManifest = { setId: z.string(), server: z.string(), end: position, bytes: z.number() };
const pathInDirectory = z.string().check(z.refine((path) => !/(^|\/)\.\.(\/|$)/.test(path)));
const filesManifest = z.object({
  ...anyManifest,
  branch: z.number(),
  featureVersion: z.string(),
  encrypted: z.boolean(),
  partBytes: z.number().check(z.positive()),
  files: z.array(z.object({ path: pathInDirectory, bytes: z.number() })),
  /** The CRC-32 of each part of the base backup, before any encryption. */
  parts: z.array(z.string()),
});

export const manifestSchema = z.union([filesManifest, z.object({ ...anyManifest, sha256: z.string() })]);
export type Manifest = z.infer<typeof manifestSchema>;
export type FilesManifest = z.infer<typeof filesManifest>;

export const ownerSchema: z.ZodMiniType<Owner> = z.object({
  setId: z.string(),
  hosts: z.array(z.string()),
  volumes: z.array(z.string()),
  sequence: z.number(),
  branch: z.number(),
});

export function baseOf(id: string, manifest: Manifest): Base {
  const { setId, server, end, bytes } = manifest;
  if (!("files" in manifest)) return { id, kind: "dump", branch: 0, setId, server, end, bytes, encrypted: false };
  const { branch, featureVersion, encrypted } = manifest;
  return { id, kind: "files", branch, setId, server, featureVersion, end, bytes, encrypted };
}

export function requireKnownVersion(key: string, version: unknown): void {
  if (typeof version === "number" && version > VERSION)
    throw new InputError(`${key} has format ${version}, which needs a newer mongo-k8s-sidecar.`);
}

export const newBaseId = (): string => `${baseIdPrefixAt(Date.now())}_${randomBytes(4).toString("hex")}`;
/** The id of the base backup to which an object in the backup store (a manifest, a part or a mongodump archive) belongs. */
export const baseIdIn = (key: string): string | undefined => BASE_OBJECT_KEY.exec(key)?.[1];

const padded = (number: number): string => String(number).padStart(8, "0");
export const manifestKey = (id: string): string => `bases/${id}.json`;
export const archiveKey = (id: string): string => `bases/${id}.archive.gz`;
export const partKey = (id: string, index: number, suffix: string): string => `parts/${id}.${padded(index)}${suffix}`;
/** Two sets that claim a backup store at once write their ownership records under different names, and the name that sorts last wins. */
export const newOwnerKey = ({ sequence }: Owner): string =>
  `owner/${padded(sequence)}-${randomBytes(4).toString("hex")}.json`;
export const lockKey = (host: string): string => `locks/${host.toLowerCase().replace(/[^\w.-]/g, "_")}.json`;
export const damageKey = (key: string): string => `damaged/${key.replace("/", "-")}`;
export const keyMarkedBy = (marker: string): string => marker.replace(/^damaged\/(\w+)-/, "$1/");

const nameOf = ({ seconds, increment, term, wall }: Position): string => [seconds, increment, term, wall].join("-");

function positionNamed(name = ""): Position {
  const [seconds = 0, increment = 0, term = 0, wall = 0] = name.split("-").map(Number);
  return { seconds, increment, term, wall };
}

export const sliceKey = ({ branch, from, to }: OplogRange, sha256: string, bytes: number, suffix: string): string =>
  `slices/${nameOf(from)}_${nameOf(to)}_${sha256}_${branch}_${bytes}.bson.gz${suffix}`;

export function sliceAt(key: string): Slice | undefined {
  const [, from, to, sha256, branch = 0, bytes] = SLICE_KEY.exec(key) ?? [];
  if (!sha256) return undefined;
  return {
    key,
    branch: +branch,
    from: positionNamed(from),
    to: positionNamed(to),
    sha256,
    bytes: bytes ? +bytes : undefined,
  };
}

export const checkKey = ({ base, to, at, passed }: Omit<Check, "key">): string =>
  `checks/${base}-${to}-${at}-${passed ? "passed" : "failed"}.json`;

export function checkAt(key: string): Check | undefined {
  const [, base, to, at = to, result] = CHECK_KEY.exec(key) ?? [];
  return base ? { key, base, to: Number(to), at: Number(at), passed: result !== "failed" } : undefined;
}
